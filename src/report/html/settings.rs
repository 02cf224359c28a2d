//! The assumptions: every resolved setting, defaults included, by its key.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::results::{Engine, Results};
use crate::scenario::Scenario;
use crate::scenario::shown::concerns_the_work;

#[derive(Default)]
pub(super) struct Settings {
    /// A key and each strategy's value, `None` where it is not set.
    pub differing: Vec<(String, Vec<Option<String>>)>,
    /// The other keys and their values, by table.
    pub shared: IndexMap<String, Vec<(String, String)>>,
}

pub(super) fn of(results: &Results) -> Settings {
    let mut strategies = Vec::new();
    for strategy in &results.strategies {
        let is_shown = |key: &str| is_shown(key, &strategy.scenario, results.engine);
        let mut values = IndexMap::new();
        flatten("", &strategy.scenario.shown(), &is_shown, &mut values);
        // A typical value stands in for each of these, and no run need have had it.
        for input in &strategy.scenario.inputs {
            let below = format!("{}.", input.key);
            values.retain(|key, _| *key != input.key && !key.starts_with(&below));
        }
        strategies.push(values);
    }
    let keys: IndexSet<&String> = strategies.iter().flat_map(IndexMap::keys).collect();
    let mut settings = Settings::default();
    for key in keys {
        let values = Vec::from_iter(strategies.iter().map(|each| each.get(key).cloned()));
        if let Some(value) = &values[0]
            && values.iter().all(|other| *other == values[0])
        {
            let (table, rest) = key.split_once('.').unwrap_or(("", key));
            let table = settings.shared.entry(table.into()).or_default();
            table.push((rest.into(), value.clone()));
        } else {
            settings.differing.push((key.clone(), values));
        }
    }
    settings
}

/// False for a key that the page shows elsewhere, or that played no part in the run.
fn is_shown(key: &str, scenario: &Scenario, engine: Engine) -> bool {
    let is_serve = engine == Engine::Serve;
    match key {
        "name" | "thresholds" | "tolerances" | "max_events" => false,
        "network" => matches!(engine, Engine::Simulated | Engine::Live),
        "provider" | "faults" => engine != Engine::Target,
        "serve" => is_serve,
        "target" => engine == Engine::Target,
        "dialect" => matches!(engine, Engine::Target | Engine::Serve),
        _ => concerns_the_work(key, scenario, is_serve),
    }
}

fn flatten(
    key: &str,
    value: &Value,
    is_shown: &impl Fn(&str) -> bool,
    values: &mut IndexMap<String, String>,
) {
    if value.is_null() || !is_shown(key) {
        return;
    }
    match value {
        Value::Object(table) if !table.contains_key("dist") => {
            let dot = if key.is_empty() { "" } else { "." };
            for (name, inner) in table {
                flatten(&format!("{key}{dot}{name}"), inner, is_shown, values);
            }
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                values.insert(format!("{key}.{index}"), inline(item));
            }
        }
        _ => _ = values.insert(key.into(), inline(value)),
    }
}

/// A distribution or a stage reads best whole, such as "lognormal, median 40s, p99 2m".
fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(inline).collect::<Vec<_>>().join(", "),
        Value::Object(table) => {
            let given = table.iter().filter(|(_, inner)| !inner.is_null());
            let parts = given.map(|(name, inner)| match name.as_str() {
                "dist" => inline(inner),
                _ => format!("{name} {}", inline(inner)),
            });
            parts.collect::<Vec<_>>().join(", ")
        }
        other => other.to_string().trim_end_matches(".0").into(),
    }
}
