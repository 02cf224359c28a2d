//! The assumptions: every resolved setting, defaults included, by its key.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::results::{Engine, Results};
use crate::scenario::Scenario;

#[derive(Default)]
pub struct Settings {
    /// A key and each strategy's value, `None` where it is not set.
    pub differing: Vec<(String, Vec<Option<String>>)>,
    /// The other keys and their values, by table.
    pub shared: IndexMap<String, Vec<(String, String)>>,
}

pub fn of(results: &Results) -> serde_json::Result<Settings> {
    let each = results
        .strategies
        .iter()
        .map(|strategy| leaves(&strategy.scenario, results.engine));
    let each = each.collect::<Result<Vec<_>, _>>()?;
    let mut settings = Settings::default();
    for key in each
        .iter()
        .flat_map(IndexMap::keys)
        .collect::<IndexSet<_>>()
    {
        let values: Vec<_> = each.iter().map(|leaves| leaves.get(key).cloned()).collect();
        match &values[0] {
            Some(value) if values.iter().all(|other| *other == values[0]) => {
                let (table, rest) = key.split_once('.').unwrap_or(("", key));
                settings
                    .shared
                    .entry(table.into())
                    .or_default()
                    .push((rest.into(), value.clone()));
            }
            _ => settings.differing.push((key.clone(), values)),
        }
    }
    Ok(settings)
}

fn leaves(scenario: &Scenario, engine: Engine) -> serde_json::Result<IndexMap<String, String>> {
    // What the page shows elsewhere, and what played no part in the run.
    let serves = |workload: bool| workload || engine == Engine::Serve;
    let is_assumed = |key: &str| match key {
        "name" | "thresholds" | "tolerances" | "max_events" => false,
        "network" => matches!(engine, Engine::Simulated | Engine::Live),
        "provider" | "faults" => engine != Engine::Target,
        "duration" | "grace" | "polling" | "ingest" | "background" | "retry" => {
            engine != Engine::Serve
        }
        "serve" => engine == Engine::Serve,
        "target" => engine == Engine::Target,
        "dialect" => matches!(engine, Engine::Target | Engine::Serve),
        "provider.jobs" => serves(scenario.polling.is_some()),
        "provider.records" => serves(scenario.ingest.is_some()),
        _ => true,
    };
    let mut leaves = IndexMap::new();
    gather(
        "",
        &serde_json::to_value(scenario)?,
        &is_assumed,
        &mut leaves,
    );
    Ok(leaves)
}

fn gather(
    key: &str,
    value: &Value,
    is_assumed: &impl Fn(&str) -> bool,
    leaves: &mut IndexMap<String, String>,
) {
    let mut descend = |name: &str, inner| {
        let key = if key.is_empty() {
            name.into()
        } else {
            format!("{key}.{name}")
        };
        gather(&key, inner, is_assumed, leaves);
    };
    match value {
        _ if !is_assumed(key) => {}
        Value::Null => {}
        Value::Object(table) if !table.contains_key("dist") => {
            table.iter().for_each(|(name, inner)| descend(name, inner));
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                leaves.insert(format!("{key}.{index}"), inline(item));
            }
        }
        _ => _ = leaves.insert(key.into(), inline(value)),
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
