//! What is wrong with a scenario, and where.

use std::fmt;

use super::excerpt::Excerpt;

/// A mistake in a scenario, its presets or its overrides. The message names the file, line and key.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ScenarioError {
    pub(super) message: String,
    pub(super) excerpt: Option<Excerpt>,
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
        format!("{}: {}", dotted(&self.path), self.reason)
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
                .replace("a map", "a table")
                .replace(
                    "found unit variant, expected string only",
                    "expected one of its named values, which the scenario reference lists",
                );
            return match message.split_once("expected struct ") {
                Some((found, _)) => format!("{found}expected a table"),
                None => message.replace("expected u64", "expected a whole number, zero or more"),
            };
        }
    };
    let given = quoted.next().unwrap_or_default();
    let mut reason = format!("unknown {kind} `{given}`; ");
    let mut valid = Vec::from_iter(quoted);
    // Merging takes this key out, so serde does not know of it.
    if kind == "key" && is_typo_of(given, "enabled") && given != "enabled" {
        valid.push("enabled");
    }
    if kind == "key" && valid.contains(&"p99") {
        reason += "for other percentiles use `dist = \"quantiles\"`; ";
    } else if kind == "key"
        && let tables @ [_, ..] = &super::schema::tables_with(given)[..]
    {
        reason += &format!("it is a key of {}; ", tables.join(", "));
    }
    reason + &suggest(given, valid)
}

/// Suggests the one of the `valid` names that `given` is a slip for, or else lists some.
pub(crate) fn suggest<'a>(given: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    let given = given.to_lowercase();
    let similarity = |name: &str| {
        strsim::jaro_winkler(&given, name) + strsim::normalized_damerau_levenshtein(&given, name)
    };
    let mut nearest = valid.clone();
    nearest.sort_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    nearest.reverse();
    let is_long = valid.len() > 30;
    match nearest.first() {
        None => "there are none to choose from".into(),
        Some(name) if is_typo_of(&given, name) => {
            format!("did you mean `{name}`?")
        }
        Some(_) if is_long => format!(
            "none means just that; the nearest are `{}`",
            nearest[..5].join("`, `")
        ),
        Some(_) => format!("expected one of `{}`", valid.join("`, `")),
    }
}

/// Whether `given` is a few letters off `name`, or lacks only its unit, and has its numbers,
/// statistics and units. Taking `p99` for `p95`, or seconds for minutes, would mend the error and
/// give a wrong result.
fn is_typo_of(given: &str, name: &str) -> bool {
    const EXACT_WORDS: [&str; 12] = [
        "min", "max", "mean", "median", "up", "down", "ms", "m", "h", "d", "rpm", "rph",
    ];
    let digits = |text: &str| text.replace(|letter: char| !letter.is_ascii_digit(), "");
    let has = |text: &str, word| text.split(['_', '.', '-']).any(|own| own == word);
    strsim::damerau_levenshtein(given, name) <= (given.len() / 3).clamp(1, 2)
        && digits(given) == digits(name)
        && EXACT_WORDS
            .into_iter()
            .all(|word| !has(given, word) || has(name, word))
}

/// A key as TOML writes it, with any unusual name in quotes.
pub(crate) fn dotted(path: &[String]) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let mut names = path.to_vec();
    for name in &mut names {
        if name.is_empty() || !name.chars().all(is_bare) {
            *name = toml::Value::from(name.as_str()).to_string();
        }
    }
    names.join(".")
}
