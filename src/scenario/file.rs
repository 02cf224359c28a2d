//! A scenario's text, and where in it a mistake lies.

use std::ops::Range;
use std::path::PathBuf;

use toml::de::{DeTable, DeValue};

use super::error::{Excerpt, Invalid, ScenarioError};
use super::layer::{Layer, Origin, dotted, is_secret_key};
use crate::protocol::hide_query;

#[derive(Debug)]
pub(super) struct File {
    pub path: PathBuf,
    pub text: String,
}

impl File {
    /// Points at the highest layer that comes closest to the key.
    pub fn blame(&self, layers: &[Layer], invalid: &Invalid) -> ScenarioError {
        let closest = layers
            .iter()
            .filter(|layer| layer.depth_of(&invalid.path) > 0)
            .max_by_key(|layer| layer.depth_of(&invalid.path));
        let whole_file = Origin::File(Vec::new());
        let origin = closest.map_or(&whole_file, |layer| &layer.origin);
        let (mut place, span) = self.place(origin, &invalid.path);
        // A mistyped key may have been meant for a secret, so its value is treated as one.
        if let Origin::Override(set) = origin
            && invalid.is_unknown_key()
            && !set.value.is_bool()
        {
            place = format!("{} with {}", self.path.display(), set.key());
        }
        let is_secret = is_secret_key(&invalid.path);
        let reason = match invalid.reason.rsplit_once(", expected ") {
            Some((_, expected)) if is_secret => format!("expected {expected}"),
            _ => invalid
                .reason
                .split('"')
                .map(hide_query)
                .collect::<Vec<_>>()
                .join("\""),
        };
        let message = format!("{place}: {}: {reason}", dotted(&invalid.path));
        self.error(
            message,
            span.filter(|_| !is_secret),
            invalid.is_unknown_key(),
        )
    }

    pub fn place(&self, origin: &Origin, path: &[String]) -> (String, Option<Range<usize>>) {
        match origin {
            Origin::Preset(name) => (format!("preset `{name}`"), None),
            Origin::Override(set) if set.is_secret() => {
                (format!("{} with {}", self.path.display(), set.key()), None)
            }
            Origin::Override(set) => (
                format!("{} with {}={}", self.path.display(), set.key(), set.value),
                None,
            ),
            Origin::File(prefix) => {
                let span = span_of(&self.text, &[prefix, path].concat());
                (self.file_and_line(span.as_ref()), span)
            }
        }
    }

    fn file_and_line(&self, span: Option<&Range<usize>>) -> String {
        let line = |span: &Range<usize>| {
            self.text
                .bytes()
                .take(span.start)
                .filter(|byte| *byte == b'\n')
                .count()
                + 1
        };
        format!(
            "{}{}",
            self.path.display(),
            span.map(|span| format!(":{}", line(span)))
                .unwrap_or_default()
        )
    }

    pub fn syntax_error(&self, error: &toml::de::Error) -> ScenarioError {
        let span = error.span();
        let before = span
            .as_ref()
            .and_then(|span| self.text.get(..span.start))
            .unwrap_or_default();
        let line = before.rsplit('\n').next().unwrap_or_default();
        let key = match line.split_once('=') {
            Some((key, _)) if !key.trim().contains([' ', ':', '?']) => format!("{}: ", key.trim()),
            _ => String::new(),
        };
        let place = self.file_and_line(span.as_ref());
        let message = format!("{place}: {key}not valid TOML: {}", error.message());
        // Text that does not parse has no keys to go by, so any secret above the line may reach it.
        let mut above = before
            .lines()
            .map(|line| line.split(" #").next().unwrap_or_default());
        let follows_a_secret = above.any(|line| !line.starts_with('#') && may_hold_a_secret(line));
        self.error(message, span.filter(|_| !follows_a_secret), false)
    }

    /// The excerpt is the one line at fault, so that a secret on the next cannot show.
    fn error(
        &self,
        message: String,
        span: Option<Range<usize>>,
        hide_value: bool,
    ) -> ScenarioError {
        let Some(span) = span else {
            return ScenarioError::plain(message);
        };
        let start = self.text[..span.start]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        let mut line = self.text[start..].lines().next().unwrap_or_default();
        let marked = span.start - start..(span.end - start).min(line.len());
        if hide_value && !line.trim_start().starts_with('[') {
            line = line.get(..marked.end).unwrap_or_default();
        }
        if may_hold_a_secret(line) || line.get(marked.clone()).is_none() {
            return ScenarioError::plain(message);
        }
        let line_number = self.text[..start].matches('\n').count() + 1;
        ScenarioError {
            message,
            excerpt: Some(Excerpt {
                line_number,
                line: line.into(),
                marked,
            }),
        }
    }
}

fn may_hold_a_secret(line: &str) -> bool {
    let line = line.to_lowercase();
    let words = [
        "headers",
        "target.",
        "[target",
        "secret",
        "webhook_url",
        "authorization",
    ];
    words.iter().any(|word| line.contains(word))
        || line
            .split(['"', '\'', ' '])
            .any(|word| hide_query(word) != word)
}

/// Where the deepest key on `path` is written.
fn span_of(text: &str, path: &[String]) -> Option<Range<usize>> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut node, mut span) = (&root, None);
    let mut step = |name: &str| {
        let (at, inner) = match node {
            DeValue::Table(table) => table
                .iter()
                .find(|(key, _)| key.get_ref() == name)
                .map(|(key, inner)| (key.span(), inner))?,
            DeValue::Array(list) => list
                .get(name.parse::<usize>().ok()?)
                .map(|inner| (inner.span(), inner))?,
            _ => return None,
        };
        (node, span) = (inner.get_ref(), Some(at));
        Some(())
    };
    // A group's metric is one name here, but may be three in the file.
    path.iter()
        .try_for_each(|name| step(name).or_else(|| name.split('.').try_for_each(&mut step)));
    span
}
