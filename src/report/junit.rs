//! The gate as JUnit XML, for a CI system's list of tests.

use askama::Template;

use super::comparison::{figures, missing_strategy, word};
use super::text::{checks, outline, printable};
use crate::analysis::compare::Comparison;
use crate::results::Results;

#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="simctl">
{%- for (name, cases) in suites %}
  <testsuite name="{{ name }}" tests="{{ cases.len() }}" failures="{{ Case::failures(cases) }}" errors="0">
  {%- for case in cases %}
    <testcase classname="{{ case.strategy }}" name="{{ case.name }}">
    {%- if case.passed %}<system-out>{{ case.detail }}</system-out>
    {%- else %}<failure message="{{ case.detail }}"/>
    {%- endif %}</testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>

"#
)]
struct Document {
    suites: Vec<(&'static str, Vec<Case>)>,
}

struct Case {
    strategy: String,
    name: String,
    detail: String,
    passed: bool,
}

impl Case {
    fn new(strategy: &str, name: &str, detail: &str, passed: bool) -> Self {
        // XML has no way to write control characters or these two.
        let [strategy, name, detail] = [strategy, name, detail]
            .map(|text| printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"));
        Self {
            strategy,
            name,
            detail,
            passed,
        }
    }

    fn failures(cases: &[Self]) -> usize {
        cases.iter().filter(|case| !case.passed).count()
    }
}

pub fn render(results: Option<&Results>, comparison: Option<&Comparison>) -> String {
    let suites = [
        results.map(|results| ("thresholds", of_thresholds(results))),
        comparison.map(|comparison| ("baseline", of_comparison(comparison))),
    ];
    Document {
        suites: suites.into_iter().flatten().collect(),
    }
    .to_string()
}

fn of_thresholds(results: &Results) -> Vec<Case> {
    let mut cases = Vec::new();
    if results.interrupted {
        cases.push(Case::new(
            &results.name,
            "ran to the end",
            outline::INTERRUPTED,
            false,
        ));
    }
    if let Some((false, verdict)) = checks::verdict(results)
        && results
            .strategies
            .iter()
            .flat_map(|each| &each.checks)
            .any(|check| check.allowed_by.is_some())
    {
        cases.push(Case::new(&results.name, "does no harm", &verdict, false));
    }
    for row in checks::rows(results) {
        for (strategy, outcome) in results.strategies.iter().zip(&row.outcomes) {
            cases.extend(outcome.as_ref().map(|outcome| {
                let detail = format!("measured {}", outcome.value);
                Case::new(&strategy.name, &row.rule, &detail, outcome.passed)
            }));
        }
    }
    cases
}

fn of_comparison(comparison: &Comparison) -> Vec<Case> {
    let missing = comparison.missing_strategies.iter();
    let missing = missing.map(|name| Case::new(name, "is present", &missing_strategy(name), false));
    let changes = comparison.changes.iter().map(|change| {
        let [before, after, percent] = figures(change);
        let detail = format!("{}: {before} → {after} {percent}", word(change.verdict));
        Case::new(
            &change.strategy,
            &change.metric,
            detail.trim_end(),
            !change.verdict.fails(),
        )
    });
    let loosened = comparison
        .loosened
        .iter()
        .map(|text| Case::new("loosened", text, text, true));
    loosened.chain(missing).chain(changes).collect()
}
