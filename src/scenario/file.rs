//! A scenario's text, and the location of a mistake in it.

use std::ops::Range;
use std::path::PathBuf;

use toml::de::{DeTable, DeValue};

use super::error::{Excerpt, Invalid, ScenarioError};
use super::layer::{Layer, LayerSource, dotted, is_secret_key};
use crate::protocol::hide_query;

#[derive(Debug)]
pub(super) struct File {
    pub path: PathBuf,
    pub text: String,
}

impl File {
    /// Reports the mistake in the layer that has most of the key's path. In a tie the highest wins.
    pub(super) fn blame(&self, layers: &[Layer], invalid: &Invalid) -> ScenarioError {
        let depth = |layer: &&Layer| layer.depth_of(&invalid.path);
        let with_key = layers.iter().filter(|layer| depth(layer) > 0);
        let closest = with_key.max_by_key(depth);
        let whole_file = LayerSource::File(Vec::new());
        let source = closest.map_or(&whole_file, |layer| &layer.origin);
        let (mut place, span) = self.place(source, &invalid.path);
        // A mistyped key may have been meant for a secret, so its value is treated as one.
        if let LayerSource::Override(set) = source
            && invalid.is_unknown_key()
            && !set.value.is_bool()
        {
            place = format!("{} with {}", self.path.display(), set.key());
        }
        let is_secret = is_secret_key(&invalid.path);
        let reason = match invalid.reason.rsplit_once(", expected ") {
            Some((_, expected)) if is_secret => format!("expected {expected}"),
            _ => Vec::from_iter(invalid.reason.split('"').map(hide_query)).join("\""),
        };
        let message = format!("{place}: {}: {reason}", dotted(&invalid.path));
        match span {
            Some(span) if !is_secret => self.with_excerpt(message, span, invalid.is_unknown_key()),
            _ => ScenarioError::plain(message),
        }
    }

    /// Says where a key was set, and gives its position if it is in the file.
    pub(super) fn place(
        &self,
        source: &LayerSource,
        path: &[String],
    ) -> (String, Option<Range<usize>>) {
        let file = self.path.display();
        match source {
            LayerSource::Preset(name) => (format!("preset `{name}`"), None),
            LayerSource::Override(set) if set.is_secret() => {
                (format!("{file} with {}", set.key()), None)
            }
            LayerSource::Override(set) => {
                (format!("{file} with {}={}", set.key(), set.value), None)
            }
            LayerSource::File(prefix) => {
                let span = span_of(&self.text, &[prefix, path].concat());
                (self.file_and_line(span.as_ref()), span)
            }
        }
    }

    fn file_and_line(&self, span: Option<&Range<usize>>) -> String {
        match span {
            Some(span) => format!("{}:{}", self.path.display(), self.line_number(span.start)),
            None => self.path.display().to_string(),
        }
    }

    fn line_number(&self, position: usize) -> usize {
        let before = self.text.bytes().take(position);
        before.filter(|&byte| byte == b'\n').count() + 1
    }

    pub(super) fn syntax_error(&self, error: &toml::de::Error) -> ScenarioError {
        let span = error.span();
        let start = span.as_ref().map_or(0, |span| span.start);
        let before = self.text.get(..start).unwrap_or_default();
        let line = before.rsplit('\n').next().unwrap_or_default();
        let key = match line.split_once('=') {
            Some((key, _)) if !key.trim().contains([' ', ':', '?']) => format!("{}: ", key.trim()),
            _ => String::new(),
        };
        let place = self.file_and_line(span.as_ref());
        let message = format!("{place}: {key}not valid TOML: {}", error.message());
        // Invalid TOML has no keys to check, so the line may be part of any secret above it.
        let follows_a_secret = before.lines().any(|line| {
            let without_comment = line.split(" #").next().unwrap_or_default();
            !line.starts_with('#') && may_hold_a_secret(without_comment)
        });
        match span {
            Some(span) if !follows_a_secret => self.with_excerpt(message, span, false),
            _ => ScenarioError::plain(message),
        }
    }

    /// The excerpt has only the line with the mistake, because the next line may hold a secret.
    fn with_excerpt(&self, message: String, span: Range<usize>, hide_value: bool) -> ScenarioError {
        let previous_newline = self.text[..span.start].rfind('\n');
        let start = previous_newline.map_or(0, |newline| newline + 1);
        let mut line = self.text[start..].lines().next().unwrap_or_default();
        let marked = span.start - start..(span.end - start).min(line.len());
        if hide_value && !line.trim_start().starts_with('[') {
            line = line.get(..marked.end).unwrap_or_default();
        }
        if may_hold_a_secret(line) || line.get(marked.clone()).is_none() {
            return ScenarioError::plain(message);
        }
        let excerpt = Some(Excerpt {
            line_number: self.line_number(start),
            line: line.into(),
            marked,
        });
        ScenarioError { message, excerpt }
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
    let has_query = |word: &str| hide_query(word) != word;
    words.iter().any(|word| line.contains(word)) || line.split(['"', '\'', ' ']).any(has_query)
}

/// Where the deepest key on `path` is written.
fn span_of(text: &str, path: &[String]) -> Option<Range<usize>> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let mut node = &root;
    let mut span = None;
    for name in path {
        // A group's metric is one name in the path, but it may be three names in the file.
        let parts = match child(node, name) {
            Some(_) => vec![name.as_str()],
            None => name.split('.').collect(),
        };
        for part in parts {
            let Some((at, inner)) = child(node, part) else {
                return span;
            };
            node = inner;
            span = Some(at);
        }
    }
    span
}

fn child<'a>(node: &'a DeValue<'a>, name: &str) -> Option<(Range<usize>, &'a DeValue<'a>)> {
    if let DeValue::Array(list) = node {
        let item = list.get(name.parse::<usize>().ok()?)?;
        return Some((item.span(), item.get_ref()));
    }
    let (key, value) = node.as_table()?.get_key_value(name)?;
    Some((key.span(), value.get_ref()))
}
