//! A comparison in words and tables, which the terminal, Markdown and JUnit share.

use super::text::checks::pass_or_fail;
use super::text::sections::ABSENT;
use super::text::{counted, labelled, metric_value, number, paragraphs, strings, table};
use crate::analysis::compare::{Broken, Change, Comparison, Verdict};
use crate::metrics::{Metric, Unit, Value};

/// A header and its rows.
pub(super) type TableData = (Vec<String>, Vec<Vec<String>>);

pub(crate) fn render(comparison: &Comparison) -> String {
    let mut parts = Vec::new();
    if !comparison.loosened.is_empty() {
        let loosened = comparison.loosened.iter();
        parts.push(loosened.map(|text| labelled("Loosened: ", text)).collect());
    }
    let lead = lead(comparison).into_iter();
    parts.push(
        lead.map(|(label, text)| labelled(&format!("{label}: "), &text))
            .collect(),
    );
    parts.retain(|part: &String| !part.is_empty());
    if let Some((header, rows)) = settings(comparison) {
        parts.push(table(header, rows));
    }
    if let Some((header, rows)) = changes(comparison, |verdict| verdict != Verdict::Same) {
        parts.push(table(header, rows));
    }
    parts.push(paragraphs(&remarks(comparison)));
    let outcome = pass_or_fail(comparison.passed);
    parts.push(format!("{outcome}: {}\n", verdict(comparison)));
    parts.join("\n")
}

/// The broken thresholds and the largest changes, each after its label.
pub(super) fn lead(comparison: &Comparison) -> Vec<(&'static str, String)> {
    const LARGEST: usize = 3;
    let mut lines = Vec::new();
    for Broken {
        strategy,
        check,
        before,
    } in &comparison.broken
    {
        let unit = Metric::named(&check.metric).map_or(Unit::Number, Metric::unit);
        let show = |value: Value| check.threshold.show(unit, value.0);
        let earlier = match before {
            Some((value, true)) => format!(" The baseline met it, with {}.", show(*value)),
            Some((value, false)) => format!(" The baseline missed it too, with {}.", show(*value)),
            None => String::new(),
        };
        lines.push((
            "Broken",
            format!(
                "{strategy}: `{} {}` fails with {}.{earlier}",
                check.metric,
                check.threshold,
                show(check.value)
            ),
        ));
    }
    for (verdict, label) in [(Verdict::Regressed, "Worse"), (Verdict::Improved, "Better")] {
        let mut changes = Vec::from_iter(
            comparison
                .changes
                .iter()
                .filter(|change| change.verdict == verdict),
        );
        changes.sort_by(|a, b| b.size().total_cmp(&a.size()));
        for change in changes.into_iter().take(LARGEST) {
            let [before, after, percent] = figures(change);
            let percent = if percent.is_empty() {
                percent
            } else {
                format!(" ({percent})")
            };
            lines.push((
                label,
                format!(
                    "{}: {} went from {before} to {after}{percent}.",
                    change.strategy, change.metric
                ),
            ));
        }
    }
    lines
}

pub(crate) fn verdict(comparison: &Comparison) -> String {
    let mut problems = Vec::new();
    for (verdict, noun) in [
        (Verdict::Regressed, "regression"),
        (Verdict::Missing, "missing metric"),
    ] {
        if count(comparison, verdict) > 0 {
            problems.push(counted(count(comparison, verdict), noun));
        }
    }
    if !comparison.missing_strategies.is_empty() {
        problems.push("a strategy missing".into());
    }
    if !problems.is_empty() {
        format!("{} against the baseline.", problems.join(" and "))
    } else if comparison.loosened.is_empty() {
        "no regression against the baseline.".into()
    } else {
        let checks = counted(comparison.loosened.len(), "check");
        format!("no regression against the baseline, but {checks} loosened.")
    }
}

fn count(comparison: &Comparison, verdict: Verdict) -> usize {
    let changes = comparison.changes.iter();
    changes.filter(|change| change.verdict == verdict).count()
}

pub(super) fn remarks(comparison: &Comparison) -> Vec<String> {
    let runs = comparison.evidence.runs_after;
    let mut summary = if !comparison.evidence.paired {
        let before = counted(comparison.evidence.runs_before, "run");
        format!("{before} against {runs}, not paired by seed.")
    } else if runs == 1 {
        "One run a side, with the same seed.".into()
    } else {
        format!("{runs} runs, paired by seed.")
    };
    if comparison.settings.is_empty() {
        summary += " No setting differs.";
    }
    let (same, total) = (count(comparison, Verdict::Same), comparison.changes.len());
    let mut remarks = vec![format!("{summary} {same} of {total} figures are the same.")];
    if count(comparison, Verdict::Unclear) > 0 {
        remarks.push(
            "\"Unclear\" is worse beyond its tolerance but within noise; more --runs would settle it."
                .into(),
        );
    }
    for name in &comparison.missing_strategies {
        remarks.push(missing_strategy(name));
    }
    for name in &comparison.new_strategies {
        remarks.push(format!("Strategy {name} is new, and has no baseline."));
    }
    remarks
}

pub(super) fn missing_strategy(name: &str) -> String {
    format!("Strategy {name} is in the baseline, and has gone missing.")
}

pub(super) fn settings(comparison: &Comparison) -> Option<TableData> {
    let mut rows = Vec::new();
    for setting in &comparison.settings {
        let before = setting.before.as_deref().unwrap_or("not set");
        let after = setting.after.as_deref().unwrap_or("not set");
        let mut strategies = setting.strategies.join(", ");
        if setting.strategies.is_empty() {
            strategies = "all".into();
        }
        rows.push(strings(&[&setting.key, before, after, &strategies]));
    }
    let header = ["Setting", "Before", "After", "Strategies"];
    (!rows.is_empty()).then(|| (strings(&header), rows))
}

/// The changes whose verdict `keep` accepts, with the most severe and then the largest first.
pub(super) fn changes(comparison: &Comparison, keep: fn(Verdict) -> bool) -> Option<TableData> {
    let mut changes: Vec<&Change> = comparison.changes.iter().collect();
    changes.retain(|change| keep(change.verdict));
    changes.sort_by(|a, b| {
        a.verdict
            .cmp(&b.verdict)
            .then(b.size().total_cmp(&a.size()))
    });
    let mut rows = Vec::new();
    for change in changes {
        let mut row = vec![change.metric.clone(), change.strategy.clone()];
        row.extend(figures(change));
        row.push(verdict_name(change.verdict).into());
        rows.push(row);
    }
    let header = ["Metric", "Strategy", "Before", "After", "Change", "Verdict"];
    (!rows.is_empty()).then(|| (strings(&header), rows))
}

/// Before, after and the change as a percentage.
pub(super) fn figures(change: &Change) -> [String; 3] {
    let mut before = metric_value(&change.metric, change.before);
    let mut after = metric_value(&change.metric, change.after);
    match change.verdict {
        Verdict::New => before = ABSENT.into(),
        Verdict::Missing => after = ABSENT.into(),
        _ => {}
    }
    if let (Some(old), Some(new)) = (change.before.0, change.after.0) {
        let percent = (new / old - 1.0) * 100.0;
        if percent.is_finite() && change.before != Value::NEVER {
            let sign = if percent > 0.0 { "+" } else { "" };
            return [before, after, format!("{sign}{}%", number(percent))];
        }
    }
    [before, after, String::new()]
}

pub(super) const fn verdict_name(verdict: Verdict) -> &'static str {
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
