//! A comparison in words and tables, which the terminal, Markdown and JUnit share.

use super::text::checks::pass_or_fail;
use super::text::sections::ABSENT;
use super::text::{counted, number, table, value, wrap, wrap_after};
use crate::analysis::compare::{Change, Comparison, Evidence, Verdict};
use crate::metrics::{Part, Unit, Value};

/// A header and its rows.
pub(super) type Grid = (Vec<String>, Vec<Vec<String>>);

pub fn render(comparison: &Comparison) -> String {
    let tables = [
        settings(comparison),
        changes(comparison, |verdict| verdict != Verdict::Same),
    ];
    let mut parts = Vec::new();
    if !comparison.loosened.is_empty() {
        parts.push(
            comparison
                .loosened
                .iter()
                .map(|text| wrap_after("Loosened: ", text) + "\n")
                .collect(),
        );
    }
    parts.extend(
        tables
            .into_iter()
            .flatten()
            .map(|(header, rows)| table(header, rows)),
    );
    parts.push(
        remarks(comparison)
            .iter()
            .map(|remark| wrap(remark) + "\n")
            .collect(),
    );
    parts.push(format!(
        "{}: {}\n",
        pass_or_fail(comparison.passed),
        verdict(comparison)
    ));
    parts.join("\n")
}

pub fn verdict(comparison: &Comparison) -> String {
    let (regressed, missing) = (
        count(comparison, Verdict::Regressed),
        count(comparison, Verdict::Missing),
    );
    let faults = [
        (regressed > 0).then(|| counted(regressed, "regression")),
        (missing > 0).then(|| counted(missing, "missing metric")),
        (!comparison.missing_strategies.is_empty()).then(|| "a strategy missing".into()),
    ];
    match Vec::from_iter(faults.into_iter().flatten()) {
        faults if faults.is_empty() && !comparison.loosened.is_empty() => {
            format!(
                "no regression against the baseline, but {} loosened.",
                counted(comparison.loosened.len(), "check")
            )
        }
        faults if faults.is_empty() => "no regression against the baseline.".into(),
        faults => format!("{} against the baseline.", faults.join(" and ")),
    }
}

fn count(comparison: &Comparison, verdict: Verdict) -> usize {
    comparison
        .changes
        .iter()
        .filter(|change| change.verdict == verdict)
        .count()
}

pub(super) fn remarks(comparison: &Comparison) -> Vec<String> {
    let mut remarks = vec![match comparison.evidence {
        Evidence {
            runs_after: 1,
            paired: true,
            ..
        } => "One run a side, with the same seed.".into(),
        Evidence {
            runs_after,
            paired: true,
            ..
        } => format!("{runs_after} runs, paired by seed."),

        Evidence {
            runs_before,
            runs_after,
            ..
        } => {
            format!(
                "{} against {runs_after}, not paired by seed.",
                counted(runs_before, "run")
            )
        }
    }];
    if comparison.settings.is_empty() {
        remarks[0] += " No setting differs.";
    }
    let (same, total) = (count(comparison, Verdict::Same), comparison.changes.len());
    remarks[0] += &format!(" {same} of {total} figures are the same.");
    if count(comparison, Verdict::Unclear) > 0 {
        remarks.push(
            "\"Unclear\" is worse beyond its tolerance but within noise; more --runs would settle it."
                .into(),
        );
    }
    let (missing, new) = (&comparison.missing_strategies, &comparison.new_strategies);
    remarks.extend(missing.iter().map(|name| missing_strategy(name)));
    remarks.extend(
        new.iter()
            .map(|name| format!("Strategy {name} is new, and has no baseline.")),
    );
    remarks
}

pub(super) fn missing_strategy(name: &str) -> String {
    format!("Strategy {name} is in the baseline, and has gone missing.")
}

pub(super) fn settings(comparison: &Comparison) -> Option<Grid> {
    let rows = comparison.settings.iter().map(|setting| {
        let [before, after] =
            [&setting.before, &setting.after].map(|side| side.clone().unwrap_or("not set".into()));
        let strategies = match setting.strategies.is_empty() {
            true => "all".into(),
            false => setting.strategies.join(", "),
        };
        vec![setting.key.clone(), before, after, strategies]
    });
    grid(
        &["Setting", "Before", "After", "Strategies"],
        rows.collect(),
    )
}

/// Gravest first.
pub(super) fn changes(comparison: &Comparison, shown: impl Fn(Verdict) -> bool) -> Option<Grid> {
    let mut changes: Vec<&Change> = comparison
        .changes
        .iter()
        .filter(|change| shown(change.verdict))
        .collect();
    changes.sort_by_key(|change| change.verdict);
    let rows = changes.into_iter().map(|change| {
        let names = [change.metric.clone(), change.strategy.clone()];
        names
            .into_iter()
            .chain(figures(change))
            .chain([word(change.verdict).into()])
            .collect()
    });
    grid(
        &["Metric", "Strategy", "Before", "After", "Change", "Verdict"],
        rows.collect(),
    )
}

fn grid(header: &[&str], rows: Vec<Vec<String>>) -> Option<Grid> {
    (!rows.is_empty()).then(|| (header.iter().map(|name| name.to_string()).collect(), rows))
}

/// Before, after and the change.
pub(super) fn figures(change: &Change) -> [String; 3] {
    let side = |figure, absent_if| match change.verdict == absent_if {
        true => ABSENT.into(),
        false => metric_value(&change.metric, figure),
    };
    let percent = change
        .before
        .0
        .zip(change.after.0)
        .map(|(old, new)| (new / old - 1.0) * 100.0);
    let percent = percent.filter(|percent| percent.is_finite() && change.before != Value::NEVER);
    let signed = |percent: f64| {
        format!(
            "{}{}%",
            if percent > 0.0 { "+" } else { "" },
            number(percent)
        )
    };
    [
        side(change.before, Verdict::New),
        side(change.after, Verdict::Missing),
        percent.map(signed).unwrap_or_default(),
    ]
}

/// A figure in the unit of the metric with this full name.
pub(super) fn metric_value(name: &str, figure: Value) -> String {
    value(
        Part::parse(name).map_or(Unit::Number, |(_, metric)| metric.unit()),
        figure,
    )
}

pub(super) const fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Regressed => "REGRESSED",
        Verdict::Missing => "MISSING",
        Verdict::Unclear => "unclear",
        Verdict::Improved => "improved",
        Verdict::New => "new",
        Verdict::Changed => "neutral",
        Verdict::Tolerated => "tolerated",
        Verdict::Same => "same",
    }
}
