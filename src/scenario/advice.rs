//! A right value to show beside a wrong one.

use serde_json::Value;

use super::error::Invalid;
use super::schema::schema;

/// Values that people reach for, and how simctl says the same. Each starts with its key.
const MEANT: [(&str, &[&str], &str); 4] = [
    (
        "wait",
        &["exponential", "backoff", "exponential-backoff"],
        "for waits that grow, write `wait = \"fixed\"` and `growth = 2`",
    ),
    (
        "wait",
        &["jitter", "jittered", "random"],
        "for a random wait, write `jitter = 0.2` beside any `wait`",
    ),
    (
        "wait",
        &["etag", "conditional"],
        "for conditional polls, write `etag = true` beside any `wait`",
    ),
    (
        "algorithm",
        &["leaky-bucket", "gcra"],
        "that is `\"token-bucket\"` with `burst = 1`",
    ),
];

/// What to add to the reason, if that shows no right value itself.
pub(super) fn advice(invalid: &Invalid) -> Option<String> {
    let (key, reason) = (invalid.path.last()?, &invalid.reason);
    let is_given = |value: &&str| {
        reason
            .to_lowercase()
            .replace('_', "-")
            .contains(&format!("value `{value}`"))
    };
    if let Some((.., meant)) = MEANT
        .iter()
        .find(|(own, values, _)| own == key && values.iter().any(is_given))
    {
        return Some(format!("; {meant}"));
    }
    let (_, expected) = reason.split_once("expected ")?;
    let has_example = ["like", "such as", "one of", "`"]
        .iter()
        .any(|sign| expected.contains(sign));
    if has_example || invalid.is_unknown_key() {
        return None;
    }
    Some(format!(
        "; write it like `{key} = {}`",
        example(&invalid.path, expected)?
    ))
}

/// The key's default, or else the lowest that is expected.
fn example(path: &[String], expected: &str) -> Option<String> {
    let root = schema();
    let resolve = |node: &Value| match node["$ref"].as_str() {
        Some(reference) => root.pointer(&reference[1..]).cloned().unwrap_or_default(),
        None => node.clone(),
    };
    let mut node = root.clone();
    for name in path {
        let table = resolve(&node);
        node = table["properties"]
            .get(name)
            .unwrap_or(&table["additionalProperties"])
            .clone();
    }
    match (&node["default"], expected.split_once(" from ")) {
        (Value::Null, Some((_, range))) => {
            range.split(' ').next().map(|least| least.replace('0', "1"))
        }
        (Value::Null, None) if expected.contains("boolean") => Some("true".into()),
        (Value::Null, None) => None,
        (default, _) => Some(default.to_string()),
    }
}
