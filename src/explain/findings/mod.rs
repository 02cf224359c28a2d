//! Says in words what the measurements show.

mod changes;
mod drains;
mod load;
mod losses;
mod pace;
mod refusals;
mod setup;
mod watch;

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::ledger::{Measurement, Reason};
use crate::metrics::{Metric, Unit, figures};
use crate::queues::Backlog;
use crate::results::{Finding, Severity, StrategyResults};

/// Gravest first. What is true of several strategies in the same words is said once.
pub(crate) fn of(strategies: &[StrategyResults]) -> Vec<Finding> {
    let mut by_text: IndexMap<String, (Severity, Vec<String>)> = IndexMap::new();
    for strategy in strategies {
        let mut notes = Notes::new(strategy);
        losses::add_to(&mut notes);
        setup::add_to(&mut notes);
        load::add_to(&mut notes);
        watch::add_to(&mut notes);
        changes::add_to(&mut notes);
        drains::add_to(&mut notes);
        refusals::add_to(&mut notes);
        for (text, severity) in notes.said {
            let (_, names) = by_text.entry(text).or_insert((severity, Vec::new()));
            names.push(strategy.name.clone());
        }
    }
    let mut findings = Vec::new();
    for (text, (severity, names)) in by_text {
        let is_of_all = names.len() == strategies.len();
        findings.push(Finding {
            severity,
            strategies: if is_of_all { Vec::new() } else { names },
            text,
        });
    }
    findings.extend(losses::incomparable(strategies));
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// Those that `plan` gives under the working of one kind of backlog. `has_gap` is whether its mean
/// drain differs from the formula's.
pub(crate) fn about_drain(
    strategy: &StrategyResults,
    backlog: Backlog,
    has_gap: bool,
) -> Vec<String> {
    let mut notes = Notes::new(strategy);
    drains::small_batches(&mut notes, backlog);
    if has_gap {
        pace::add_to(&mut notes, backlog);
    }
    notes.said.into_keys().collect()
}

/// What `plan` says of the resources that are watched or reconciled.
pub(super) fn about_watching(strategy: &StrategyResults) -> Vec<String> {
    let mut notes = Notes::new(strategy);
    watch::request_rate(&mut notes);
    watch::outcome(&mut notes);
    watch::add_to(&mut notes);
    notes.said.into_keys().collect()
}

/// Collects the findings of one strategy.
struct Notes<'a> {
    strategy: &'a StrategyResults,
    said: IndexMap<String, Severity>,
}

impl<'a> Notes<'a> {
    fn new(strategy: &'a StrategyResults) -> Self {
        let said = IndexMap::new();
        Self { strategy, said }
    }

    fn note(&mut self, text: String) {
        self.say(Severity::Note, text);
    }

    fn warn(&mut self, text: String) {
        self.say(Severity::Warning, text);
    }

    fn say(&mut self, severity: Severity, text: String) {
        self.said.entry(text).or_insert(severity);
    }

    /// The mean of a figure over the runs that have one, and words for how many those are.
    /// Runs in which nothing happened stay out of the mean, which would then describe no run.
    fn where_seen(&self, figure: impl Fn(&Measurement) -> Option<f64>) -> Option<(f64, String)> {
        let seen: Vec<f64> = self.strategy.runs.iter().filter_map(figure).collect();
        let runs = match (seen.len(), self.strategy.runs.len()) {
            (0, _) => return None,
            (_, 1) => String::new(),
            (some, all) if some == all => format!(" in all {all} runs"),
            (some, all) => format!(" in {some} of {all} runs"),
        };
        Some((seen.iter().sum::<f64>() / seen.len() as f64, runs))
    }

    /// The same for a metric, over the runs in which its value is `wanted`.
    fn where_metric(&self, metric: Metric, wanted: fn(f64) -> bool) -> Option<(f64, String)> {
        self.where_seen(|run| run.measures.get(metric).filter(|value| wanted(*value)))
    }

    /// Such as ", because the attempts ran out", for the commonest reason over all runs.
    fn because(&self, reasons: impl Fn(&Measurement) -> &BTreeMap<Reason, u64>) -> String {
        let mut totals: BTreeMap<Reason, u64> = BTreeMap::new();
        for (reason, count) in self.strategy.runs.iter().flat_map(reasons) {
            *totals.entry(*reason).or_default() += count;
        }
        let mostly = if totals.len() > 1 { "mostly " } else { "" };
        match totals.into_iter().max_by_key(|(_, count)| *count) {
            Some((reason, _)) => format!(", {mostly}because {}", reason.words()),
            None => String::new(),
        }
    }
}

fn percent(ratio: f64) -> String {
    figures::value(Unit::Ratio, ratio.into())
}
