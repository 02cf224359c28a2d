//! A scenario file, from which each strategy's [`Scenario`] is resolved.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use toml::{Table, Value};

use super::error::{Invalid, ScenarioError, ensure, suggest};
use super::file::File;
use super::layer::{Layer, LayerSource, Override, dotted};
use super::trace::{self, Layout, Trace};
use super::{Scenario, effect, merge, presets, validate};

/// A named set of overrides, resolved.
#[derive(Clone, Debug)]
pub(crate) struct Strategy {
    pub name: String,
    pub scenario: Arc<Scenario>,
}

/// The validated strategies of a scenario, ready to run. Only [`Source::plan`] makes one.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) strategies: Vec<Strategy>,
    /// How each trace was read.
    pub notes: Vec<String>,
    /// Settings with no effect, and arrivals that fall after `duration`.
    pub warnings: Vec<String>,
}

/// A scenario file that has been parsed, and not yet validated.
#[derive(Debug)]
pub struct Source {
    file: File,
    base: Table,
    strategies: Vec<(String, Table)>,
    provider_is_real: bool,
    /// Each trace is read once, however many strategies and sweep points use it.
    traces: Mutex<HashMap<(PathBuf, Layout), Arc<Trace>>>,
}

impl Source {
    /// Reads a scenario file. It may be UTF-8, or UTF-16 with a byte order mark.
    pub fn read(path: &Path) -> Result<Self, ScenarioError> {
        let mut text = String::new();
        std::fs::File::open(path)
            .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file).read_to_string(&mut text))
            .map_err(|error| {
                ScenarioError::plain(format!("cannot read {}: {error}", path.display()))
            })?;
        Self::parse(path, &text)
    }

    /// `path` names the text in messages, and traces are found from its folder.
    pub fn parse(path: impl Into<PathBuf>, text: &str) -> Result<Self, ScenarioError> {
        let mut source = Self {
            file: File {
                path: path.into(),
                text: text.into(),
            },
            base: Table::new(),
            strategies: Vec::new(),
            provider_is_real: false,
            traces: Mutex::default(),
        };
        source.base = text
            .parse()
            .map_err(|error: toml::de::Error| source.file.syntax_error(&error))?;
        let file = [Layer {
            origin: LayerSource::File(Vec::new()),
            table: source.base.clone(),
        }];
        source.strategies = split_strategies(&mut source.base)
            .map_err(|invalid| source.file.blame(&file, &invalid))?;
        Ok(source)
    }

    /// For a run against a real service, which needs no description of the provider.
    pub(crate) fn with_real_provider(self) -> Self {
        Self {
            provider_is_real: true,
            ..self
        }
    }

    /// The scenario's own file, and each trace that has been read for it.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let traces = self
            .traces
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        traces
            .keys()
            .map(|(path, _)| path.clone())
            .chain([self.file.path.clone()])
            .collect()
    }

    /// Resolves the strategies named in `only`, or all of them. Overrides win over a strategy.
    pub fn plan(&self, only: &[String], overrides: &[Override]) -> Result<Plan, ScenarioError> {
        let names = || self.strategies.iter().map(|(name, _)| name.as_str());
        if let Some(unknown) = only
            .iter()
            .find(|wanted| !names().any(|name| name == *wanted))
        {
            let (path, hint) = (self.file.path.display(), suggest(unknown, names()));
            return Err(ScenarioError::plain(format!(
                "{path} has no strategy `{unknown}`; {hint}"
            )));
        }
        let mut resolved = Vec::new();
        for (name, table) in self
            .strategies
            .iter()
            .filter(|(name, _)| only.is_empty() || only.contains(name))
        {
            let layers = self.layers(name, table, overrides)?;
            let scenario = self
                .resolve(&layers)
                .map_err(|invalid| self.file.blame(&layers, &invalid))?;
            resolved.push((
                Strategy {
                    name: name.clone(),
                    scenario: Arc::new(scenario),
                },
                layers,
            ));
        }
        let scenarios = || resolved.iter().map(|(strategy, _)| &*strategy.scenario);
        let notes = Vec::from_iter(IndexSet::<_>::from_iter(
            scenarios().flat_map(effect::trace_readings),
        ));
        let mut warnings = Vec::from_iter(IndexSet::<_>::from_iter(
            scenarios().flat_map(Scenario::arrivals_left_out),
        ));
        for (origin, path, reason) in
            effect::idle_settings(&resolved, resolved.len() == self.strategies.len())
        {
            warnings.push(format!(
                "{}: {} has no effect: {reason}",
                self.file.place(&origin, &path).0,
                dotted(&path)
            ));
        }
        Ok(Plan {
            strategies: resolved.into_iter().map(|(strategy, _)| strategy).collect(),
            notes,
            warnings,
        })
    }

    /// A strategy's own keys with overrides laid on them, as they would be written in the file.
    pub(crate) fn strategy_table(&self, name: &str, overrides: &[Override]) -> Option<Table> {
        let mut table = self
            .strategies
            .iter()
            .find(|(own, _)| own == name)?
            .1
            .clone();
        overrides
            .iter()
            .try_for_each(|set| merge::merge(&mut table, &set.to_table(), ""))
            .ok()?;
        Some(table)
    }

    /// Lowest first. The presets that a layer names lie just beneath it.
    fn layers(
        &self,
        name: &str,
        strategy: &Table,
        overrides: &[Override],
    ) -> Result<Vec<Layer>, ScenarioError> {
        let written = [
            Layer {
                origin: LayerSource::File(Vec::new()),
                table: self.base.clone(),
            },
            Layer {
                origin: LayerSource::File(vec!["strategies".into(), name.into()]),
                table: strategy.clone(),
            },
        ];
        let overrides = overrides.iter().map(|set| Layer {
            origin: LayerSource::Override(set.clone()),
            table: set.to_table(),
        });
        let mut layers = Vec::new();
        for mut layer in written.into_iter().chain(overrides) {
            layers.extend(
                preset_layers(&layer.table)
                    .map_err(|invalid| self.file.blame(std::slice::from_ref(&layer), &invalid))?,
            );
            layer.table.remove("presets");
            merge::join_metric_names(&mut layer.table);
            layers.push(layer);
        }
        Ok(layers)
    }

    fn resolve(&self, layers: &[Layer]) -> Result<Scenario, Invalid> {
        let mut table = Table::new();
        layers
            .iter()
            .try_for_each(|layer| merge::merge(&mut table, &layer.table, ""))?;
        // A preset describes how a workload would behave, and does not start one.
        let is_written = |key: &str| {
            layers.iter().any(|layer| {
                !matches!(layer.origin, LayerSource::Preset(_)) && layer.table.contains_key(key)
            })
        };
        table.retain(|key, _| !matches!(key, "polling" | "ingest" | "webhooks") || is_written(key));
        merge::inherit_in_groups(&mut table)?;

        let read = |keep_disabled| {
            let mut table = table.clone();
            merge::apply_switches(&mut table, keep_disabled)?;
            serde_path_to_error::deserialize::<_, Scenario>(table).map_err(Invalid::from_serde)
        };
        // A switched-off table may be incomplete, but a misspelt key in it is still a mistake.
        if let Some(typo) = read(true).err().filter(Invalid::is_unknown_key) {
            return Err(typo);
        }
        let mut scenario = read(false)?;
        if scenario.name.is_empty() {
            scenario.name = self
                .file
                .path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
        }
        validate::complete(
            &mut scenario,
            &table,
            self.provider_is_real,
            |path, layout| self.trace(path, layout),
        )?;
        Ok(scenario)
    }

    fn trace(&self, path: &Path, layout: Layout) -> Result<Arc<Trace>, String> {
        let key = (
            self.file.path.parent().unwrap_or(Path::new("")).join(path),
            layout,
        );
        let mut traces = self
            .traces
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(trace) = traces.get(&key) {
            return Ok(trace.clone());
        }
        let trace = Arc::new(
            trace::read(&key.0, &key.1).map_err(|error| format!("{}: {error}", key.0.display()))?,
        );
        traces.insert(key, trace.clone());
        Ok(trace)
    }
}

fn split_strategies(base: &mut Table) -> Result<Vec<(String, Table)>, Invalid> {
    let as_table = |value, path: &[&str]| match value {
        Value::Table(table) => Ok(table),
        _ => Err(Invalid::at("", "expected a table").under(path)),
    };
    let mut strategies = Vec::new();
    for (name, value) in as_table(
        base.remove("strategies").unwrap_or(Table::new().into()),
        &["strategies"],
    )? {
        let table = as_table(value, &["strategies", &name])?;
        let shared = |key| {
            ensure(
                !table.contains_key(key),
                key,
                "all strategies share it, so set it at the top of the file",
            )
        };
        (["name", "seed", "runs", "strategies"]
            .into_iter()
            .try_for_each(shared))
        .and_then(|()| validate::name(&name))
        .map_err(|invalid| invalid.under(&["strategies", &name]))?;
        strategies.push((name, table));
    }
    if strategies.is_empty() {
        strategies.push(("default".into(), Table::new()));
    }
    Ok(strategies)
}

fn preset_layers(table: &Table) -> Result<Vec<Layer>, Invalid> {
    let names = match table.get("presets") {
        None => &[][..],
        Some(Value::Array(names)) => names,
        Some(single) => std::slice::from_ref(single),
    };
    let layer = |name: &Value| {
        let name = name
            .as_str()
            .ok_or(Invalid::at("presets", "expected a list of names"))?;
        let preset = presets::ALL
            .iter()
            .find(|preset| preset.name == name)
            .ok_or_else(|| {
                Invalid::at(
                    "presets",
                    format!(
                        "unknown preset `{name}`; {}",
                        suggest(name, presets::ALL.iter().map(|preset| preset.name))
                    ),
                )
            })?;
        let table = preset
            .text
            .parse()
            .map_err(|error| Invalid::at("presets", format!("{error}")))?;
        Ok(Layer {
            origin: LayerSource::Preset(preset.name),
            table,
        })
    };
    names.iter().map(layer).collect()
}
