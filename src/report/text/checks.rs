//! Thresholds side by side, and the verdict on them.

use indexmap::IndexMap;

use super::{counted, value};

use crate::metrics::{Unit, Value};
use crate::results::{Check, Results};

/// Each rule, such as "drain_measured_s ≤ 600", with an outcome for each strategy. That is `None`
/// where a strategy has no such rule.
pub(crate) type CheckRows = IndexMap<String, Vec<Option<Outcome>>>;

#[derive(Clone)]
pub(crate) struct Outcome {
    /// In the rule's own unit, and with several runs, in how many it held.
    pub value: String,
    pub passed: bool,
    /// Of a miss, with its interval, where the scenario asks about chance.
    pub chance: Option<String>,
}

pub(crate) const fn pass_or_fail(passed: bool) -> &'static str {
    if passed { "PASS" } else { "FAIL" }
}

pub(crate) fn rows(results: &Results) -> CheckRows {
    let mut rows = CheckRows::new();
    for (column, strategy) in results.strategies.iter().enumerate() {
        for check in &strategy.checks {
            let mut value = measured(check);
            if check.settled_after_s.is_some() {
                value += " once settled";
            }
            let runs = strategy.runs.len();
            if runs > 1 {
                value += &format!(" ({}/{runs})", check.runs_held);
            }
            let mut rule = format!("{} {}", check.metric, check.threshold);
            if check.allowed_by.is_some() {
                rule += " (harm)";
            }
            let outcomes = rows.entry(rule).or_default();
            outcomes.resize(results.strategies.len(), None);
            let passed = check.passed;
            let is_asked = results.is_uncertain() || check.threshold.share_of_runs.is_some();
            let chance = check
                .risk
                .as_ref()
                .filter(|_| is_asked)
                .map(|risk| risk.miss.to_string());
            outcomes[column] = Some(Outcome {
                value,
                passed,
                chance,
            });
        }
    }
    rows
}

pub(crate) const CHANCE: &str = "chance of a miss";

/// The cells of the row under a rule that gives the chances. `None` if there are none.
pub(crate) fn chances(outcomes: &[Option<Outcome>]) -> Option<Vec<String>> {
    let cells = Vec::from_iter(
        outcomes
            .iter()
            .map(|outcome| outcome.as_ref()?.chance.clone()),
    );
    cells
        .iter()
        .any(Option::is_some)
        .then(|| cells.into_iter().map(Option::unwrap_or_default).collect())
}

/// Whether every check passed, and a sentence that says so. `None` without thresholds.
pub(crate) fn verdict(results: &Results) -> Option<(bool, String)> {
    let mut sentences = Vec::from_iter(results.failure.clone());
    sentences.extend(thresholds_verdict(results));
    (!sentences.is_empty()).then(|| (results.passed(), sentences.join(" ")))
}

fn thresholds_verdict(results: &Results) -> Option<String> {
    let mut total = 0;
    let mut failed = 0;
    let mut harm: IndexMap<&str, (Value, &str)> = IndexMap::new();
    for check in results.checks() {
        if let Some(line) = &check.allowed_by {
            // The line that allows the highest value allows every strategy.
            let highest = harm.entry(&check.metric).or_insert((check.value, line));
            if check.value.0 > highest.0.0 {
                *highest = (check.value, line);
            }
        } else {
            total += 1;
            failed += usize::from(!check.passed);
        }
    }
    if total == 0 {
        return None;
    }
    let mut text = match failed {
        0 => format!("{total} of {} passed", counted(total, "threshold check")),
        _ => format!("{failed} of {} failed", counted(total, "threshold check")),
    };
    if let Some(failing) = only_failing(results).filter(|_| failed > 0) {
        text += &format!(", under {failing}");
    }
    if !harm.is_empty() {
        let lines: Vec<&str> = harm.values().map(|(_, line)| *line).collect();
        text += if failed == 0 { ", but" } else { ", and" };
        text += " there is harm that no threshold allows. ";
        text += how_to_allow(&lines).trim_end_matches('.');
    }
    if results.interrupted {
        text += ", up to the interruption";
    }
    let unjudged = results.strategy_names(|strategy| strategy.checks.is_empty());
    if !unjudged.is_empty() {
        text += &format!(". None applies to {}", unjudged.join(", "));
    }
    Some(text + ".")
}

/// The names of the strategies that fail, if some other passes its thresholds.
pub(crate) fn only_failing(results: &Results) -> Option<String> {
    let failing = results.strategy_names(|strategy| !strategy.passed());
    let passing =
        results.strategy_names(|strategy| strategy.passed() && !strategy.checks.is_empty());
    (!failing.is_empty() && !passing.is_empty()).then(|| failing.join(", "))
}

/// The sentence that gives the lines which would allow some harm.
pub(crate) fn how_to_allow(lines: &[&str]) -> String {
    let lines = lines.join("` and `");
    format!("To accept it, add `{lines}` under [thresholds].")
}

/// With as many digits as it takes to show which side of each bound it is on.
pub(crate) fn measured(check: &Check) -> String {
    let Value(Some(figure)) = check.value else {
        return value(Unit::Number, check.value);
    };
    if figure.is_infinite() {
        return value(Unit::Seconds, check.value);
    }
    check.threshold.digits_of(figure)
}
