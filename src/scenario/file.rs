//! A scenario's text, and where in it a mistake lies.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use miette::NamedSource;
use toml::de::{DeTable, DeValue};

use super::error::{Invalid, ScenarioError};
use super::layer::{Layer, Origin, dotted};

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
        let (place, span) = self
            .place(closest.map_or(&Origin::File(Vec::new()), |layer| &layer.origin), &invalid.path);
        self.error(format!("{place}: {}: {}", dotted(&invalid.path), invalid.reason), span)
    }

    pub fn place(&self, origin: &Origin, path: &[String]) -> (String, Option<Range<usize>>) {
        match origin {
            Origin::Preset(name) => (format!("preset `{name}`"), None),
            Origin::Override(set) => {
                (format!("{} with {}={}", self.path.display(), set.key(), set.value), None)
            }
            Origin::File(prefix) => {
                let span = span_of(&self.text, &[prefix, path].concat());
                (self.file_and_line(span.as_ref()), span)
            }
        }
    }

    fn file_and_line(&self, span: Option<&Range<usize>>) -> String {
        let line = |span: &Range<usize>| {
            self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1
        };
        format!(
            "{}{}",
            self.path.display(),
            span.map(|span| format!(":{}", line(span))).unwrap_or_default()
        )
    }

    pub fn syntax_error(&self, error: &toml::de::Error) -> ScenarioError {
        let span = error.span();
        let before = span.as_ref().and_then(|span| self.text.get(..span.start)).unwrap_or_default();
        let key = before
            .rsplit('\n')
            .next()
            .and_then(|line| line.split_once('='))
            .map(|(key, _)| format!("{}: ", key.trim()));
        let message = format!(
            "{}: {}not valid TOML: {}",
            self.file_and_line(span.as_ref()),
            key.unwrap_or_default(),
            error.message()
        );
        self.error(message, span)
    }

    fn error(&self, message: String, span: Option<Range<usize>>) -> ScenarioError {
        let text = span.is_some().then(|| {
            Arc::new(NamedSource::new(self.path.display().to_string(), self.text.clone()))
        });
        ScenarioError { message, text, span: span.map(Into::into) }
    }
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
            DeValue::Array(list) => {
                list.get(name.parse::<usize>().ok()?).map(|inner| (inner.span(), inner))?
            }
            _ => return None,
        };
        (node, span) = (inner.get_ref(), Some(at));
        Some(())
    };
    // A group's metric is one name here, but may be three in the file.
    path.iter().try_for_each(|name| step(name).or_else(|| name.split('.').try_for_each(&mut step)));
    span
}
