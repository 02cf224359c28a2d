//! One source of settings: a preset, the file, a strategy or an override.

use std::str::FromStr;

use toml::{Table, Value};

use super::dotted;
use super::private::hide_in_toml;

/// One `KEY=VALUE`, as from `--set`, `sweep` or `solve`.
#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    pub(crate) path: Vec<String>,
    pub(crate) value: Value,
}

impl Override {
    /// `value` is TOML, or else a bare string.
    pub fn new(key: &str, value: &str) -> Result<Self, String> {
        let bad_key = || {
            // What follows a space or a colon may be a header's value, typed without an `=`.
            let start = key.trim().split([' ', ':', '?']).next().unwrap_or_default();
            let rest = if start == key.trim() { "" } else { "…" };
            format!(
                "`{start}{rest}` is not a key: expected names joined by dots, like polling.interval"
            )
        };
        // TOML's own parser reads the key, so that quoted names work as they do in a file.
        let mut node = Value::Table(format!("{key} = 0").parse().map_err(|_| bad_key())?);
        let mut path = Vec::new();
        while let Value::Table(table) = node {
            let [(name, inner)] = Vec::from_iter(table).try_into().map_err(|_| bad_key())?;
            path.push(name);
            node = inner;
        }
        let value = value.trim();
        let value = value.parse().unwrap_or_else(|_| value.into());
        Ok(Self { path, value })
    }

    /// The dotted key, in a form that TOML reads back.
    pub fn key(&self) -> String {
        dotted(&self.path)
    }

    /// Whether any of its value must never reach a message or a result.
    pub fn is_secret(&self) -> bool {
        // Text is compared, since NaN equals nothing.
        self.shown().value.to_string() != self.value.to_string()
    }

    /// The same with its private text hidden.
    pub(crate) fn shown(&self) -> Self {
        let mut shown = self.clone();
        hide_in_toml(&self.path, &mut shown.value);
        shown
    }

    pub(super) fn to_table(&self) -> Table {
        let wrap = |inner, name: &String| Value::Table(Table::from_iter([(name.clone(), inner)]));
        match self.path.iter().rev().fold(self.value.clone(), wrap) {
            Value::Table(table) => table,
            _ => Table::new(),
        }
    }
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "expected KEY=VALUE, like polling.interval=2s";
        let (key, value) = text.split_once('=').ok_or(expected)?;
        Self::new(key, value)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum LayerSource {
    Preset(&'static str),
    /// The keys of the file under a prefix, which is empty or `strategies.NAME`.
    File(Vec<String>),
    Override(Override),
}

impl LayerSource {
    pub(super) fn is_in_strategy(&self) -> bool {
        matches!(self, Self::File(prefix) if !prefix.is_empty())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Layer {
    pub origin: LayerSource,
    pub table: Table,
}

impl Layer {
    pub(super) fn of_file(prefix: &[&str], table: Table) -> Self {
        let origin = LayerSource::File(prefix.iter().map(|name| name.to_string()).collect());
        Self { origin, table }
    }

    pub(super) fn is_in_file(&self) -> bool {
        matches!(self.origin, LayerSource::File(_))
    }

    /// How many names at the start of `path` exist in this layer.
    pub(super) fn depth_of(&self, path: &[String]) -> usize {
        let mut node = path.first().and_then(|name| self.table.get(name));
        let mut depth = 0;
        while let Some(value) = node {
            depth += 1;
            node = path.get(depth).and_then(|name| child(value, name));
        }
        depth
    }

    pub(super) fn leaves(&self) -> Vec<Vec<String>> {
        leaves(&self.table)
    }
}

/// The path of every value that is not a table.
pub(super) fn leaves(table: &Table) -> Vec<Vec<String>> {
    fn walk(table: &Table, path: &[String], found: &mut Vec<Vec<String>>) {
        for (name, value) in table {
            let path = [path, std::slice::from_ref(name)].concat();
            match value {
                Value::Table(inner) => walk(inner, &path, found),
                _ => found.push(path),
            }
        }
    }
    let mut found = Vec::new();
    walk(table, &[], &mut found);
    found
}

fn child<'a>(node: &'a Value, name: &str) -> Option<&'a Value> {
    match node {
        Value::Array(list) => list.get(name.parse::<usize>().ok()?),
        _ => node.get(name),
    }
}
