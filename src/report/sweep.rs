//! A sweep as a table, as `sweep.csv` and as a front.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};

use super::charts::{Front, FrontPoint};
use super::comparison::metric_value;
use super::csv::{cell, text};
use super::text::checks::pass_or_fail;
use super::text::{answers, counted, number, printable, table, wrap};
use crate::analysis::Objection;
use crate::analysis::sweep::{Row, Sweep};
use crate::metrics::Value;

/// A longer table shows only the front.
const MAX_LINES: usize = 30;
const MAX_TIES_NAMED: usize = 5;

/// A row for each point and strategy: the varied keys, the metrics' means and the verdict.
pub fn csv(sweep: &Sweep, out: impl Write) -> io::Result<()> {
    let names = super::csv::columns(sweep.rows.iter().flat_map(|row| row.metrics.0.keys()));
    let keys = sweep.question.axes.iter().map(|axis| axis.key.as_str());
    let header = ["strategy"]
        .into_iter()
        .chain(keys)
        .chain(names.iter().copied());
    let mut writer = ::csv::Writer::from_writer(out);
    writer.write_record(
        header
            .chain(["passed", "objections"])
            .map(|name| text(name).into_owned()),
    )?;
    for row in &sweep.rows {
        let values = sweep.question.settings(row.point).map(|(_, value)| value);
        for name in [row.strategy.as_str()].into_iter().chain(values) {
            writer.write_field(&*text(name))?;
        }
        let figures = names
            .iter()
            .map(|name| cell(Value(row.metrics.named(name))));
        let verdict = [
            row.passed().to_string(),
            text(&answers::objections(row.all_objections())).into_owned(),
        ];
        writer.write_record(figures.chain(verdict))?;
    }
    writer.flush()
}

pub fn front(sweep: &Sweep) -> Front {
    let [x_metric, y_metric] = sweep.front.clone();
    let recommended = sweep.recommended();
    let points =
        sweep
            .rows
            .iter()
            .zip(sweep.on_front())
            .enumerate()
            .map(|(place, (row, on_front))| {
                let [x, y] = sweep
                    .front
                    .each_ref()
                    .map(|name| row.metrics.named(name).unwrap_or(f64::NAN));
                let settings = sweep.question.settings(row.point);
                let settings = settings.map(|(key, value)| format!("{key} = {value}"));
                FrontPoint {
                    strategy: row.strategy.clone(),
                    label: Vec::from_iter(settings).join(", "),
                    x,
                    y,
                    passed: row.passed(),
                    on_front,
                    recommended: recommended == Some(place),
                }
            });
    Front {
        title: sweep.name.clone(),
        points: points.collect(),
        x_metric,
        y_metric,
    }
}

pub fn render(sweep: &Sweep) -> String {
    let passed = sweep.rows.iter().filter(|row| row.passed()).count();
    let scope = match (sweep.interrupted, sweep.is_whole()) {
        (true, _) => "INTERRUPTED. Until then, ".into(),
        (_, false) => format!("In shard {}, ", sweep.shard),
        _ => String::new(),
    };
    let total = counted(sweep.rows.len(), "row");
    let count = format!(
        "{scope}{} of {total} passed.{}",
        number(passed as f64),
        causes(sweep)
    );
    let objections = Vec::from_iter(sweep.rows.iter().map(Row::all_objections));
    let summary = [count].into_iter().chain(answers::harm(&objections, "row"));
    let summary = summary.map(|line| wrap(&line) + "\n").collect();
    let mut parts = vec![wrap(&sweep.name) + "\n", rows(sweep), summary];
    if let Some(goal) = sweep
        .question
        .minimize
        .as_ref()
        .filter(|_| sweep.is_whole())
    {
        parts.push(
            match sweep.recommended().zip(sweep.recommendation.as_ref()) {
                Some((place, best)) => recommendation(sweep, &sweep.rows[place], &best.toml, goal),
                None if passed == 0 => "Nothing passes, so there is nothing to recommend.\n".into(),
                None => wrap(&format!("No row that passes has a figure for {goal}.")) + "\n",
            },
        );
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
    let unconfirmed = sweep
        .rows
        .iter()
        .filter(|row| row.objections.is_empty() && !row.passed());
    if let count @ 1.. = unconfirmed.count() {
        counts.insert("passed at first, and failed on fresh seeds".into(), count);
    }
    counts
        .iter()
        .map(|(cause, count)| format!(" {} {cause}.", number(*count as f64)))
        .collect()
}

fn rows(sweep: &Sweep) -> String {
    let (recommended, is_cut) = (sweep.recommended(), sweep.rows.len() > MAX_LINES);
    let shown = if is_cut {
        along_the_front(sweep)
    } else {
        (0..sweep.rows.len()).collect()
    };
    let keys: Vec<&String> = sweep.question.axes.iter().map(|axis| &axis.key).collect();
    let metrics = sweep
        .question
        .minimize
        .iter()
        .filter(|goal| !keys.contains(goal));
    let metrics: IndexSet<&String> = sweep.front.iter().chain(metrics).collect();
    let named = sweep.strategies.len() > 1;
    let header = keys.iter().chain(&metrics).map(|name| name.to_string());
    let mut header = Vec::from_iter(named.then(|| "Strategy".into()).into_iter().chain(header));
    header.push("Verdict".into());
    let line = |place: &usize| {
        let row = &sweep.rows[*place];
        let mut cells = Vec::from_iter(named.then(|| row.strategy.clone()));
        cells.extend(
            sweep
                .question
                .settings(row.point)
                .map(|(_, value)| value.into()),
        );
        cells.extend(
            metrics
                .iter()
                .map(|name| metric_value(name, Value(row.metrics.named(name)))),
        );
        let mark = match &row.confirmation {
            _ if recommended == Some(*place) => ", best",
            Some(confirmation) if !confirmation.passed() => " on fresh seeds",
            _ => "",
        };
        cells.push(format!("{}{mark}", pass_or_fail(row.passed())));
        cells
    };
    let cut = format!(
        "Showing {}; sweep.csv has them all.\n",
        counted(shown.len(), "row")
    );
    table(header, shown.iter().map(line).collect()) + if is_cut { &cut } else { "" }
}

/// The places of a few rows, spread along the front, and of the recommended one.
fn along_the_front(sweep: &Sweep) -> Vec<usize> {
    let across = |place: &usize| {
        sweep.rows[*place]
            .metrics
            .named(&sweep.front[0])
            .unwrap_or(f64::NAN)
    };
    let (on_front, mut shown) = (sweep.on_front(), Vec::from_iter(0..sweep.rows.len()));
    if on_front.contains(&true) {
        shown.retain(|place| on_front[*place]);
        shown.sort_by(|a, b| across(a).total_cmp(&across(b)));
        shown.dedup_by_key(|place| across(place));
    }
    let stride = shown.len().div_ceil(MAX_LINES / 2);
    let shown = shown.into_iter().step_by(stride).chain(sweep.recommended());
    let mut shown = Vec::from_iter(IndexSet::<_>::from_iter(shown));
    shown.sort_by(|a, b| across(a).total_cmp(&across(b)));
    shown
}

fn recommendation(sweep: &Sweep, row: &Row, toml: &str, goal: &str) -> String {
    let mut lines = Vec::new();
    let ties = sweep.ties();
    if !ties.is_empty() {
        let mut names = Vec::from_iter(
            ties.iter()
                .take(MAX_TIES_NAMED)
                .map(|row| label(sweep, row)),
        );
        if ties.len() > MAX_TIES_NAMED {
            names.push(format!(
                "and {} more",
                number((ties.len() - MAX_TIES_NAMED) as f64)
            ));
        }
        lines.push(format!(
            "A tie in {goal} went to less load, then to fewer bytes. The best row is tied with: {}.",
            names.join("; ")
        ));
    }
    let figure = row
        .metrics
        .0
        .get(goal)
        .map(|figure| format!(" ({})", metric_value(goal, *figure)));
    let confirmed = match &row.confirmation {
        Some(confirmation) => answers::confirmation(confirmation),
        None => "It was not tried on fresh seeds.".into(),
    };
    lines.push(format!(
        "Lowest in {goal}{} of those that pass. {confirmed}",
        figure.unwrap_or_default()
    ));
    let lead: String = lines.iter().map(|line| wrap(line) + "\n").collect();
    let block: String = toml
        .lines()
        .map(|line| format!("{}\n", printable(line)))
        .collect();
    format!("{lead}\n{block}")
}

/// A row's settings, and its strategy if there are several.
fn label(sweep: &Sweep, row: &Row) -> String {
    let settings = sweep
        .question
        .settings(row.point)
        .map(|(key, value)| format!("{key} = {value}"));
    let strategy = (sweep.strategies.len() > 1).then(|| row.strategy.clone());
    Vec::from_iter(strategy.into_iter().chain(settings)).join(", ")
}
