//! The JSON Schema of a scenario file, for editors.

use serde_json::{Value, json};

use super::merge::SWITCHABLE;
use super::{Scenario, presets};
use crate::metrics::{Metric, Part};

pub(crate) fn schema() -> Value {
    let mut schema = schemars::schema_for!(Scenario).to_value();
    fit_to_toml(&mut schema);
    for pattern in SWITCHABLE {
        let mut table = String::new();
        for name in pattern.split('.') {
            table = pointer_to(&schema, &table, name);
        }
        if let Some(keys) = schema.pointer_mut(&format!("{table}/properties")) {
            keys["enabled"] = json!({ "type": "boolean", "default": true, "description": "Whether this table is in force." });
        }
    }
    let keys = &mut schema["properties"];
    for section in ["thresholds", "tolerances"] {
        let bound = keys[section]["additionalProperties"].clone();
        let metrics = |part: Part<'_>| -> Value {
            let mut properties = json!({});
            for metric in Metric::ALL.iter().filter(|metric| part.reports(**metric)) {
                properties[metric.name()] =
                    json!({ "$ref": bound["$ref"], "description": metric.meaning() });
            }
            properties
        };
        let mut named = metrics(Part::Whole);
        for (kind, part) in [
            ("groups", Part::Group("")),
            ("lanes", Part::Lane("")),
            ("units", Part::Unit("")),
        ] {
            named[kind] = json!({ "type": "object", "additionalProperties": { "properties": metrics(part) } });
        }
        keys[section]["properties"] = named;
    }
    keys["presets"] = json!({
        "description": "Presets that lie beneath this file or strategy, the later over the earlier.",
        "type": ["array", "string"],
        "items": { "enum": presets::ALL.iter().map(|preset| preset.name).collect::<Vec<_>>() },
    });
    keys["strategies"] = json!({
        "description": "Named sets of overrides, each merged into the rest of the file and run in a world of its own.",
        "type": "object",
        "additionalProperties": { "$ref": "#" },
    });
    schema
}

/// The tables that take a key of this name.
pub(super) fn tables_with(key: &str) -> Vec<String> {
    fn search(schema: &Value, table: &Value, path: &str, key: &str, found: &mut Vec<String>) {
        let reference = table["$ref"]
            .as_str()
            .and_then(|reference| schema.pointer(&reference[1..]));
        let table = reference.unwrap_or(table);
        let keys = table["properties"].as_object().into_iter().flatten();
        let any_name = table
            .get("additionalProperties")
            .filter(|each| each.is_object());
        for (name, inner) in keys
            .map(|(name, inner)| (name.as_str(), inner))
            .chain(any_name.map(|inner| ("NAME", inner)))
        {
            if name == key {
                found.push(if path.is_empty() {
                    "the top level".into()
                } else {
                    format!("[{}]", &path[1..])
                });
            }
            // These repeat the keys of the table that they are in, or list the metrics.
            if !matches!(name, "groups" | "strategies" | "thresholds" | "tolerances") {
                search(schema, inner, &format!("{path}.{name}"), key, found);
            }
        }
    }
    let (schema, mut found) = (schema(), Vec::new());
    search(&schema, &schema, "", key, &mut found);
    found
}

/// TOML has no null, and a required key may come from a preset or from under a strategy.
fn fit_to_toml(schema: &mut Value) {
    if let Value::Array(items) = schema {
        items.iter_mut().for_each(fit_to_toml);
    }
    let Value::Object(keywords) = schema else {
        return;
    };
    keywords.retain(|keyword, value| match keyword.as_str() {
        "required" => !value.is_array(),
        "default" => !value.is_null() && !value.is_object(),
        _ => true,
    });
    if let Some(Value::Array(types)) = keywords.get_mut("type") {
        types.retain(|kind| kind != "null");
    }
    if let Some(Value::Array(choices)) = keywords.get("anyOf").cloned()
        && let [Value::Object(only), null] = &choices[..]
        && null["type"] == "null"
    {
        keywords.shift_remove("anyOf");
        keywords.extend(only.clone());
    }
    keywords.values_mut().for_each(fit_to_toml);
}

/// The JSON pointer to the definition of the key `name` in the table defined at `at`.
fn pointer_to(schema: &Value, at: &str, name: &str) -> String {
    let key = match name {
        "*" => format!("{at}/additionalProperties"),
        _ => format!("{at}/properties/{name}"),
    };
    let reference = schema
        .pointer(&format!("{key}/$ref"))
        .and_then(Value::as_str);
    reference.map_or(key, |reference| reference.trim_start_matches('#').into())
}
