//! Thresholds side by side, and the verdict on them.

use indexmap::IndexMap;

use super::{counted, value};
use crate::metrics::figures::significant;
use crate::metrics::{Unit, Value};
use crate::results::{Check, Results};

pub struct CheckRow {
    /// Such as "drain_measured_s ≤ 600".
    pub rule: String,
    /// One for each strategy; `None` where it has no such rule.
    pub outcomes: Vec<Option<Outcome>>,
}

#[derive(Clone)]
pub struct Outcome {
    /// In the rule's own unit, and with several runs, in how many it held.
    pub value: String,
    pub passed: bool,
}

pub const fn pass_or_fail(passed: bool) -> &'static str {
    if passed { "PASS" } else { "FAIL" }
}

pub fn rows(results: &Results) -> Vec<CheckRow> {
    let mut rows = IndexMap::new();
    for (column, strategy) in results.strategies.iter().enumerate() {
        for check in &strategy.checks {
            let mut value = measured(check);
            let runs = strategy.runs.len();
            if runs > 1 {
                value += &format!(" ({}/{runs})", check.runs_held);
            }
            let outcomes = rows
                .entry(rule(check))
                .or_insert_with(|| vec![None; results.strategies.len()]);
            outcomes[column] = Some(Outcome {
                value,
                passed: check.passed,
            });
        }
    }
    rows.into_iter()
        .map(|(rule, outcomes)| CheckRow { rule, outcomes })
        .collect()
}

/// Whether every check passed, and a sentence that says so. `None` without thresholds.
pub fn verdict(results: &Results) -> Option<(bool, String)> {
    let checks = || {
        results
            .strategies
            .iter()
            .flat_map(|strategy| &strategy.checks)
    };
    let stated = || checks().filter(|check| check.allowed_by.is_none());
    let (total, failed) = (
        stated().count(),
        stated().filter(|check| !check.passed).count(),
    );
    let mut outcome = match failed {
        0 => format!("{total} of {} passed", counted(total, "threshold check")),
        _ => format!("{failed} of {} failed", counted(total, "threshold check")),
    };
    // Of several strategies' figures for one kind of harm, the highest would allow them all.
    let mut harm: IndexMap<&str, &Check> = IndexMap::new();
    for check in checks().filter(|check| check.allowed_by.is_some()) {
        let worst = harm.entry(&check.metric).or_insert(check);
        if check.value.0 > worst.value.0 {
            *worst = check;
        }
    }
    if !harm.is_empty() {
        let lines = harm
            .values()
            .filter_map(|check| check.allowed_by.as_deref());
        outcome += &format!(
            ", {} there is harm that no threshold allows. {}",
            if failed == 0 { "but" } else { "and" },
            how_to_allow(lines).trim_end_matches('.')
        );
    }
    let caveat = if results.interrupted {
        ", up to the interruption"
    } else {
        ""
    };
    let unjudged = results
        .strategies
        .iter()
        .filter(|strategy| strategy.checks.is_empty());
    let unjudged = match &unjudged.map(|strategy| &*strategy.name).collect::<Vec<_>>()[..] {
        [] => String::new(),
        names => format!(" None applies to {}.", names.join(", ")),
    };
    let of_thresholds = (total > 0).then(|| format!("{outcome}{caveat}.{unjudged}"));
    let sentences: Vec<String> = results
        .failure
        .clone()
        .into_iter()
        .chain(of_thresholds)
        .collect();
    (!sentences.is_empty()).then(|| (results.passed(), sentences.join(" ")))
}

/// The sentence that gives the lines which would allow some harm.
pub fn how_to_allow<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines = Vec::from_iter(lines.map(|line| format!("`{line}`")));
    format!(
        "To accept it, add {} under [thresholds].",
        lines.join(" and ")
    )
}

/// Enough digits to give back any bound that a person wrote.
const EXACT: i32 = 15;

fn rule(check: &Check) -> String {
    let harm = if check.allowed_by.is_some() {
        " (harm)"
    } else {
        ""
    };
    format!("{} {}{harm}", check.metric, check.threshold)
}

/// With as many digits as it takes to show which side of each bound it is on.
fn measured(check: &Check) -> String {
    let Value(Some(figure)) = check.value else {
        return value(Unit::Number, check.value);
    };
    if figure.is_infinite() {
        return value(Unit::Seconds, check.value);
    }
    let bounds = [check.threshold.min, check.threshold.max];
    let is_faithful = |text: &String| {
        text.replace(',', "").parse::<f64>().is_ok_and(|shown| {
            let side = |of: f64, bound| of.partial_cmp(bound);
            bounds
                .iter()
                .flatten()
                .all(|bound| side(shown, bound) == side(figure, bound))
        })
    };
    let mut candidates = (3..=EXACT).map(|digits| significant(figure, digits));
    candidates
        .find(is_faithful)
        .unwrap_or_else(|| figure.to_string())
}
