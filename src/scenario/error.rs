//! What is wrong with a scenario, and where.

use std::fmt;
use std::ops::Range;

/// A mistake in a scenario, its presets or its overrides. The message names the file, line and key.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ScenarioError {
    pub(super) message: String,
    pub(super) excerpt: Option<Excerpt>,
}

/// The line that has the mistake.
#[derive(Clone, Debug)]
pub(crate) struct Excerpt {
    pub line_number: usize,
    pub line: String,
    /// The bytes of the line to point at.
    pub marked: Range<usize>,
}

impl ScenarioError {
    pub(super) fn plain(message: String) -> Self {
        Self {
            message,
            excerpt: None,
        }
    }

    /// `None` if the mistake is not in the file, or if its line may hold a secret.
    pub(crate) fn excerpt(&self) -> Option<&Excerpt> {
        self.excerpt.as_ref()
    }
}

/// A mistake at a key, before the file or override that set the key is known.
#[derive(Clone, Debug)]
pub(super) struct Invalid {
    pub path: Vec<String>,
    pub reason: String,
}

/// serde's errors hold only text, so an [`Invalid`] writes this after each name in its path.
const PATH_SEPARATOR: char = '\u{1f}';

impl Invalid {
    /// `key` may be dotted.
    pub(super) fn at(key: &str, reason: impl Into<String>) -> Self {
        let names = key.split('.').filter(|name| !name.is_empty());
        Self {
            path: names.map(Into::into).collect(),
            reason: reason.into(),
        }
    }

    pub(super) fn under(mut self, parents: &[&str]) -> Self {
        let parents = parents.iter().map(|parent| parent.to_string());
        self.path.splice(..0, parents);
        self
    }

    pub(super) fn from_serde(error: serde_path_to_error::Error<toml::de::Error>) -> Self {
        use serde_path_to_error::Segment;
        let mut path = Vec::new();
        for segment in error.path() {
            match segment {
                Segment::Seq { index } => path.push(index.to_string()),
                Segment::Map { key } => path.push(key.clone()),
                Segment::Enum { .. } | Segment::Unknown => {}
            }
        }
        let mut parts: Vec<&str> = error.inner().message().split(PATH_SEPARATOR).collect();
        let reason = reword(parts.pop().unwrap_or_default());
        path.extend(parts.into_iter().map(String::from));
        Self { path, reason }
    }

    /// The key and the reason, for a message about some other key.
    pub(super) fn describe(&self) -> String {
        format!("{}: {}", super::dotted(&self.path), self.reason)
    }

    pub(super) fn is_unknown_key(&self) -> bool {
        self.reason.starts_with("unknown key")
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for name in &self.path {
            write!(f, "{name}{PATH_SEPARATOR}")?;
        }
        f.write_str(&self.reason)
    }
}

pub(super) fn refuse<T>(key: &str, reason: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid::at(key, reason))
}

pub(super) fn ensure(holds: bool, key: &str, reason: impl Into<String>) -> Result<(), Invalid> {
    if holds { Ok(()) } else { refuse(key, reason) }
}

/// Rewrites serde's messages with the words that the scenario reference uses.
fn reword(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let kind = match message.split(" `").next() {
        Some("unknown field") => "key",
        Some("unknown variant") => "value",
        Some("missing field") => {
            return format!("`{}` is required", quoted.next().unwrap_or_default());
        }
        _ => {
            let message = message
                .replace("invalid type: ", "found ")
                .replace("a sequence", "a list")
                .replace("a map", "a table");
            return match message.split_once("expected struct ") {
                Some((found, _)) => format!("{found}expected a table"),
                None => message.replace("expected u64", "expected a whole number, zero or more"),
            };
        }
    };
    let given = quoted.next().unwrap_or_default();
    format!("unknown {kind} `{given}`; {}", suggest(given, quoted))
}

/// Suggests the most similar of the `valid` names, or lists them all if none is similar.
pub(crate) fn suggest<'a>(given: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    let given = given.to_lowercase();
    let similarity = |name: &str| {
        strsim::jaro_winkler(&given, name) + strsim::normalized_damerau_levenshtein(&given, name)
    };
    let compare = |a: &&str, b: &&str| similarity(a).total_cmp(&similarity(b));
    match valid.iter().copied().max_by(compare) {
        None => "there are none to choose from".into(),
        Some(nearest) if similarity(nearest) > 1.2 || valid.len() > 30 => {
            format!("did you mean `{nearest}`?")
        }
        Some(_) => format!("expected one of `{}`", valid.join("`, `")),
    }
}
