//! The values of a dialect's keys, checked as they are read.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::protocol::json::pointer_to;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(inline, extend("type" = ["string", "integer", "boolean", "array"]))]
pub(crate) struct Names(Vec<Value>);

impl Names {
    pub(super) fn of(name: &str) -> Self {
        Self(vec![name.into()])
    }

    pub(super) fn are_statuses(&self) -> bool {
        self.0
            .iter()
            .all(|name| matches!(name.as_u64(), Some(200..600)))
    }

    pub(in crate::protocol) fn first(&self) -> &Value {
        &self.0[0]
    }

    pub(in crate::protocol) fn contains(&self, value: &Value) -> bool {
        self.0.iter().any(|name| match (name, value) {
            (Value::String(name), Value::String(text)) => name.eq_ignore_ascii_case(text),
            (Value::String(text), other) | (other, Value::String(text)) => {
                text.parse::<Value>().is_ok_and(|parsed| parsed == *other)
            }
            _ => name == value,
        })
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = match Value::deserialize(deserializer)? {
            Value::Array(names) => names,
            one => vec![one],
        };
        if names.is_empty() || names.iter().any(|name| name.is_array() || name.is_object()) {
            let expected = "expected a name, or a list of at least one";
            return Err(D::Error::custom(expected));
        }
        Ok(Self(names))
    }
}

/// Defines deserializers for strings. Each row has a name, a check, and the error if it fails.
macro_rules! checked {
    ($($name:ident $test:expr, $expected:literal;)*) => {$(
        pub(super) fn $name<'de, D: Deserializer<'de>, T: From<String>>(source: D) -> Result<T, D::Error> {
            let text = String::deserialize(source)?;
            let is_valid: fn(&str) -> bool = $test;
            if is_valid(&text) { Ok(text.into()) } else { Err(D::Error::custom($expected)) }
        }
    )*};
}

checked! {
    path |text| is_path(text, None), "expected a path like \"/v1/jobs\"";
    path_with_id |text| is_path(text, Some("{id}")), "expected a path like \"/v1/jobs/{id}\"";
    status_path |text| is_path(text, Some("{id}")) || is_path(text, None),
        "expected a path like \"/v1/jobs/{id}\"";
    path_with_ids |text| is_path(text, Some("{ids}")), "expected a path like \"/v1/jobs?ids={ids}\"";
    find_path |text| text.is_empty() || is_path(text, Some("{reference}")),
        "expected a path like \"/v1/jobs?reference={reference}\", or \"\"";
    lookup_path |text| text.is_empty() || is_path(text, None),
        "expected a path like \"/v1/records/lookup\", or \"\"";
    field |text| !text.is_empty(), "expected a field like \"data.state\"";
    header_name |text| http::HeaderName::try_from(text).is_ok(), "expected a header name";
    document |text| text.is_empty() || text.parse::<Value>().is_ok(),
        "expected JSON, with each placeholder inside quotes, or \"\" for no body";
    batch_document |text| has_placeholder(text, "{records}"),
        "expected JSON with the string \"{records}\" in place of the list";
    record_document |text| text.trim_start().starts_with('{') && has_placeholder(text, "{id}"),
        "expected a JSON object with \"{id}\" as the whole of one value";
}

fn is_path(text: &str, placeholder: Option<&str>) -> bool {
    let filled = placeholder.map_or(text.into(), |name| text.replacen(name, "0", 1));
    text.starts_with('/')
        && placeholder.is_none_or(|name| text.contains(name))
        && filled.is_ascii()
        && !filled.contains(['{', '}', '#', '"', '\\'])
        && http::uri::PathAndQuery::try_from(filled).is_ok()
}

fn has_placeholder(text: &str, placeholder: &str) -> bool {
    text.parse()
        .is_ok_and(|document| pointer_to(&document, placeholder).is_some())
}
