//! What kind of results these are, and what was found.

use super::counted;
use crate::results::{Engine, Results, Severity};
use crate::time::Duration;

pub const INTERRUPTED: &str = "The run was stopped early. These figures cover only what was \
                               measured until then, and are no baseline.";

/// Such as "Simulated · duration 30m · seed 1 · 10 runs".
pub fn provenance(results: &Results) -> String {
    let mut parts = vec![String::from(match results.engine {
        Engine::Simulated => "Simulated",
        Engine::Live => "Live, over real sockets in wall time",
        Engine::Target => "Live, against a target whose side is not measured",
        Engine::Serve => "Live, serving clients whose side is not measured",
    })];
    parts.extend(duration(results).map(|duration| format!("duration {duration}")));
    parts.push(format!("seed {}", results.seed));
    if most_runs(results) > 1 {
        parts.push(counted(most_runs(results), "run"));
    }
    parts.join(" · ")
}

/// How long work arrived, if that was set and the same for all strategies.
pub fn duration(results: &Results) -> Option<Duration> {
    let mut durations = results
        .strategies
        .iter()
        .map(|strategy| strategy.scenario.duration);
    let first = durations
        .next()
        .filter(|_| results.engine != Engine::Serve)?;
    durations.all(|other| other == first).then_some(first)
}

/// Fewer than were asked for, after an interruption.
pub fn most_runs(results: &Results) -> usize {
    results
        .strategies
        .iter()
        .map(|strategy| strategy.runs.len())
        .max()
        .unwrap_or(0)
}

/// How to read the figures and the thresholds of several runs.
pub const SPREAD_KEY: &str =
    "Figures are means over the runs, with a 95% interval wherever it is wide enough to show.";
pub const CHECKS_KEY: &str = "Each value is from the run that decided the check; (9/10) means that \
                              it held in 9 runs of 10.";

pub const fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Overload => "Overloaded",
        Severity::Loss => "Loss",
        Severity::Warning => "Warning",
        Severity::Note => "Note",
    }
}

/// Each finding, led by the strategies that it is true of.
pub fn findings(results: &Results) -> impl Iterator<Item = (Severity, String)> {
    let findings = results.findings.iter();
    findings.map(|finding| {
        (
            finding.severity,
            about(results, &finding.strategies, &finding.text),
        )
    })
}

/// Leads a sentence with the strategies that it is true of, unless that is all of them.
pub(super) fn about(results: &Results, strategies: &[String], sentence: &str) -> String {
    match strategies.is_empty() || strategies.len() == results.strategies.len() {
        true => sentence.into(),
        false => format!("{}: {sentence}", strategies.join(", ")),
    }
}
