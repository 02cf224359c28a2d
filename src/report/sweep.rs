//! A sweep as a table and as `sweep.csv`.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};

use super::csv::{cell, text};
use super::text::checks::pass_or_fail;
use super::text::{
    answers, counted, metric_value, number, paragraph, paragraphs, printable, table,
};
use crate::analysis::Objection;
use crate::analysis::sweep::{Row, Sweep};
use crate::metrics::Value;

/// A longer table shows only the front.
const MAX_LINES: usize = 30;
const MAX_TIES_NAMED: usize = 5;

/// A row for each point and strategy: the varied keys, the metrics' means and the verdict.
pub(crate) fn csv(sweep: &Sweep, out: impl Write) -> io::Result<()> {
    let names = super::csv::columns(sweep.rows.iter().flat_map(|row| row.metrics.0.keys()));
    let mut header = vec!["strategy"];
    header.extend(sweep.question.axes.iter().map(|axis| axis.key.as_str()));
    header.extend(&names);
    header.extend(["passed", "objections"]);
    let mut writer = ::csv::Writer::from_writer(out);
    writer.write_record(header.iter().map(|name| text(name).into_owned()))?;
    for row in &sweep.rows {
        writer.write_field(&*text(&row.strategy))?;
        for (_, value) in sweep.question.settings(row.point) {
            writer.write_field(&*text(value))?;
        }
        for name in &names {
            writer.write_field(cell(Value(row.metrics.named(name))))?;
        }
        let objections = answers::objections(row.all_objections());
        writer.write_record([&row.passed().to_string(), &*text(&objections)])?;
    }
    writer.flush()
}

pub(crate) fn render(sweep: &Sweep) -> String {
    let passed = sweep.rows.iter().filter(|row| row.passed()).count();
    let mut summary = String::new();
    if sweep.interrupted {
        summary += "INTERRUPTED. Until then, ";
    } else if !sweep.is_whole() {
        summary += &format!("In shard {}, ", sweep.shard);
    }
    let total = counted(sweep.rows.len(), "row");
    summary += &format!("{} of {total} passed.", number(passed as f64));
    summary += &causes(sweep);
    let objections = Vec::from_iter(sweep.rows.iter().map(Row::all_objections));
    let summary = paragraph(&summary) + &paragraphs(&answers::harm(&objections, "row"));
    let mut parts = vec![paragraph(&sweep.name), rows(sweep), summary];
    if let Some(goal) = &sweep.question.minimize
        && sweep.is_whole()
    {
        let best = sweep.recommended().zip(sweep.recommendation.as_ref());
        parts.push(match best {
            Some((index, best)) => recommendation(sweep, &sweep.rows[index], &best.toml, goal),
            None if passed == 0 => "Nothing passes, so there is nothing to recommend.\n".into(),
            None => paragraph(&format!("No row that passes has a figure for {goal}.")),
        });
    }
    parts.join("\n")
}

/// How many rows each cause failed.
fn causes(sweep: &Sweep) -> String {
    let mut counts: IndexMap<String, usize> = IndexMap::new();
    for objection in sweep.rows.iter().flat_map(|row| &row.objections) {
        let cause = match objection {
            Objection::Threshold { metric, .. } => format!("failed the threshold on {metric}"),
            Objection::Harm { metric, .. } => format!("did harm, in {metric}"),
            Objection::Runaway { .. } => "ran away, as sweep.csv explains".into(),
        };
        *counts.entry(cause).or_default() += 1;
    }
    for row in &sweep.rows {
        if row.objections.is_empty() && !row.passed() {
            let cause = "passed at first, and failed on fresh seeds";
            *counts.entry(cause.into()).or_default() += 1;
        }
    }
    let sentence = |(cause, count)| format!(" {} {cause}.", number(count as f64));
    counts.into_iter().map(sentence).collect()
}

fn rows(sweep: &Sweep) -> String {
    let keys: Vec<&String> = sweep.question.axes.iter().map(|axis| &axis.key).collect();
    let mut metrics: IndexSet<&String> = sweep.front.iter().collect();
    if let Some(goal) = &sweep.question.minimize
        && !keys.contains(&goal)
    {
        metrics.insert(goal);
    }
    let has_strategies = sweep.strategies.len() > 1;
    let mut header = Vec::new();
    if has_strategies {
        header.push("Strategy".into());
    }
    header.extend(keys.iter().chain(&metrics).map(|name| name.to_string()));
    header.push("Verdict".into());

    let recommended = sweep.recommended();
    let shown = rows_to_show(sweep);
    let mut rows = Vec::new();
    for &index in &shown {
        let row = &sweep.rows[index];
        let mut cells = Vec::new();
        if has_strategies {
            cells.push(row.strategy.clone());
        }
        for (_, value) in sweep.question.settings(row.point) {
            cells.push(value.into());
        }
        for name in &metrics {
            cells.push(metric_value(name, Value(row.metrics.named(name))));
        }
        let mark = match &row.confirmation {
            _ if recommended == Some(index) => ", best",
            Some(confirmation) if !confirmation.passed() => " on fresh seeds",
            _ => "",
        };
        cells.push(format!("{}{mark}", pass_or_fail(row.passed())));
        rows.push(cells);
    }
    let mut text = table(header, rows);
    if sweep.rows.len() > MAX_LINES {
        let shown = counted(shown.len(), "row");
        text += &format!("Showing {shown}; sweep.csv has them all.\n");
    }
    text
}

/// The indexes of all the rows if they fit. Otherwise, those of a few rows along the front, and of
/// the recommended one.
fn rows_to_show(sweep: &Sweep) -> Vec<usize> {
    let mut shown = Vec::from_iter(0..sweep.rows.len());
    if shown.len() <= MAX_LINES {
        return shown;
    }
    let x = |index: &usize| {
        let metrics = &sweep.rows[*index].metrics;
        metrics.named(&sweep.front[0]).unwrap_or(f64::NAN)
    };
    let on_front = sweep.on_front();
    if on_front.contains(&true) {
        shown.retain(|index| on_front[*index]);
        shown.sort_by(|a, b| x(a).total_cmp(&x(b)));
        shown.dedup_by_key(|index| x(index));
    }
    let stride = shown.len().div_ceil(MAX_LINES / 2);
    let mut shown: IndexSet<usize> = shown.into_iter().step_by(stride).collect();
    shown.extend(sweep.recommended());
    shown.sort_by(|a, b| x(a).total_cmp(&x(b)));
    shown.into_iter().collect()
}

fn recommendation(sweep: &Sweep, row: &Row, toml: &str, goal: &str) -> String {
    let ties = sweep.ties();
    let mut names = Vec::new();
    for tie in ties.iter().take(MAX_TIES_NAMED) {
        let mut name = settings(sweep, tie);
        if sweep.strategies.len() > 1 {
            name = format!("{}, {name}", tie.strategy);
        }
        names.push(name);
    }
    if ties.len() > MAX_TIES_NAMED {
        let more = number((ties.len() - MAX_TIES_NAMED) as f64);
        names.push(format!("and {more} more"));
    }
    let mut text = String::new();
    if !ties.is_empty() {
        text += &paragraph(&format!(
            "A tie in {goal} went to less load, then to fewer bytes. The best row is tied with: {}.",
            names.join("; ")
        ));
    }
    let mut lowest = format!("Lowest in {goal}");
    if let Some(figure) = row.metrics.0.get(goal) {
        lowest += &format!(" ({})", metric_value(goal, *figure));
    }
    let confirmed = match &row.confirmation {
        Some(confirmation) => answers::confirmation(confirmation),
        None => "It was not tried on fresh seeds.".into(),
    };
    text += &paragraph(&format!("{lowest} of those that pass. {confirmed}"));
    for line in toml.lines() {
        text += &format!("\n{}", printable(line));
    }
    text + "\n"
}

/// The varied keys and their values in a row.
pub(super) fn settings(sweep: &Sweep, row: &Row) -> String {
    let settings = sweep.question.settings(row.point);
    Vec::from_iter(settings.map(|(key, value)| format!("{key} = {value}"))).join(", ")
}
