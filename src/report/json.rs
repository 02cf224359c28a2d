//! `summary.json`, and the form that all JSON output takes.

use serde::Serialize;
use serde_json::{Value, json};

use crate::results::stored::{FORMAT_VERSION, Settings};
use crate::results::{Results, StrategyResults};

/// Indented, with a final newline.
pub(crate) fn text(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every key is text") + "\n"
}

/// It holds no date, output folder or thread count, so the same run always gives the same bytes.
pub(crate) fn summary(results: &Results) -> String {
    text(&json!({
        "format_version": FORMAT_VERSION,
        "name": results.name,
        "engine": results.engine,
        "seed": results.seed,
        "runs": results.runs,
        "command": results.command,
        "interrupted": results.interrupted,
        "passed": results.passed() && !results.interrupted,
        "failure": results.failure,
        "loosened": results.loosened,
        "findings": results.findings,
        "notes": results.notes,
        "strategies": Vec::from_iter(results.strategies.iter().map(strategy)),
    }))
}

fn strategy(strategy: &StrategyResults) -> Value {
    let runs = (1u32..).zip(&strategy.runs).map(|(number, run)| {
        json!({
            "run": number,
            "metrics": run.measures,
            "drains": run.drains,
            "dead_letters": run.dead_letters,
            "interruptions": run.interruptions,
        })
    });
    json!({
        "name": strategy.name,
        "checks": strategy.checks,
        "metrics": strategy.metrics,
        "runs": Vec::from_iter(runs),
        "scenario": Settings::of(&strategy.scenario),
    })
}
