//! A sweep as a table, as `sweep.csv` and as a front.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};

use super::charts::{Front, FrontPoint};
use super::comparison::metric_value;
use super::csv::{cell, text};
use super::text::checks::pass_or_fail;
use super::text::{counted, number, printable, table, wrap};
use crate::analysis::Objection;
use crate::analysis::sweep::{Row, Sweep};
use crate::metrics::Value;

/// A longer table shows only the front.
const MOST_LINES: usize = 30;

/// A row for each point and strategy: the varied keys, the metrics' means and the verdict.
pub fn csv(sweep: &Sweep, out: impl Write) -> io::Result<()> {
    let names = super::csv::columns(sweep.rows.iter().flat_map(|row| row.metrics.0.keys()));
    let keys = sweep.question.axes.iter().map(|axis| axis.key.as_str());
    let header = ["strategy"].into_iter().chain(keys).chain(names.iter().copied());
    let mut writer = ::csv::Writer::from_writer(out);
    writer
        .write_record(header.chain(["passed", "objections"]).map(|name| text(name).into_owned()))?;
    for row in &sweep.rows {
        let values = sweep.question.settings(row.point).map(|(_, value)| value);
        for name in [row.strategy.as_str()].into_iter().chain(values) {
            writer.write_field(&*text(name))?;
        }
        let figures = names.iter().map(|name| cell(Value(row.metrics.named(name))));
        let verdict = [row.passed().to_string(), text(&objections(&row.objections)).into_owned()];
        writer.write_record(figures.chain(verdict))?;
    }
    writer.flush()
}

pub fn front(sweep: &Sweep) -> Front {
    let [x_metric, y_metric] = sweep.front.clone();
    let recommended = sweep.recommended();
    let points =
        sweep.rows.iter().zip(sweep.on_front()).enumerate().map(|(place, (row, on_front))| {
            let [x, y] =
                sweep.front.each_ref().map(|name| row.metrics.named(name).unwrap_or(f64::NAN));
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
    Front { title: sweep.name.clone(), points: points.collect(), x_metric, y_metric }
}

pub fn render(sweep: &Sweep) -> String {
    let passed = sweep.rows.iter().filter(|row| row.passed()).count();
    let scope = match (sweep.interrupted, sweep.is_whole()) {
        (true, _) => "INTERRUPTED. Until then, ".into(),
        (_, false) => format!("In shard {}, ", sweep.shard),
        _ => String::new(),
    };
    let total = counted(sweep.rows.len(), "row");
    let count = format!("{scope}{} of {total} passed.{}", number(passed as f64), causes(sweep));
    let mut parts = vec![wrap(&sweep.name) + "\n", rows(sweep), wrap(&count) + "\n"];
    if let Some(goal) = sweep.question.minimize.as_ref().filter(|_| sweep.is_whole()) {
        parts.push(match sweep.recommended().zip(sweep.recommendation.as_ref()) {
            Some((place, best)) => recommendation(&sweep.rows[place], &best.toml, goal),
            None if passed == 0 => "Nothing passes, so there is nothing to recommend.\n".into(),
            None => wrap(&format!("No row that passes has a figure for {goal}.")) + "\n",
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
            Objection::Loss { metric, .. } => format!("had {metric}, which no threshold allows"),
            Objection::Runaway { .. } => "ran away, as sweep.csv explains".into(),
        };
        *counts.entry(cause).or_default() += 1;
    }
    counts.iter().map(|(cause, count)| format!(" {} {cause}.", number(*count as f64))).collect()
}

fn rows(sweep: &Sweep) -> String {
    let (recommended, is_cut) = (sweep.recommended(), sweep.rows.len() > MOST_LINES);
    let shown = if is_cut { along_the_front(sweep) } else { (0..sweep.rows.len()).collect() };
    let keys: Vec<&String> = sweep.question.axes.iter().map(|axis| &axis.key).collect();
    let metrics = sweep.question.minimize.iter().filter(|goal| !keys.contains(goal));
    let metrics: IndexSet<&String> = sweep.front.iter().chain(metrics).collect();
    let named = sweep.strategies.len() > 1;
    let header = keys.iter().chain(&metrics).map(|name| name.to_string());
    let mut header = Vec::from_iter(named.then(|| "Strategy".into()).into_iter().chain(header));
    header.push("Verdict".into());
    let line = |place: &usize| {
        let row = &sweep.rows[*place];
        let mut cells = Vec::from_iter(named.then(|| row.strategy.clone()));
        cells.extend(sweep.question.settings(row.point).map(|(_, value)| value.into()));
        cells.extend(metrics.iter().map(|name| metric_value(name, Value(row.metrics.named(name)))));
        let mark = if recommended == Some(*place) { ", best" } else { "" };
        cells.push(format!("{}{mark}", pass_or_fail(row.passed())));
        cells
    };
    let cut = format!("Showing {}; sweep.csv has them all.\n", counted(shown.len(), "row"));
    table(header, shown.iter().map(line).collect()) + if is_cut { &cut } else { "" }
}

/// The places of a few rows, spread along the front, and of the recommended one.
fn along_the_front(sweep: &Sweep) -> Vec<usize> {
    let across =
        |place: &usize| sweep.rows[*place].metrics.named(&sweep.front[0]).unwrap_or(f64::NAN);
    let (on_front, mut shown) = (sweep.on_front(), Vec::from_iter(0..sweep.rows.len()));
    if on_front.contains(&true) {
        shown.retain(|place| on_front[*place]);
        shown.sort_by(|a, b| across(a).total_cmp(&across(b)));
        shown.dedup_by_key(|place| across(place));
    }
    let stride = shown.len().div_ceil(MOST_LINES / 2);
    let shown = shown.into_iter().step_by(stride).chain(sweep.recommended());
    let mut shown = Vec::from_iter(IndexSet::<_>::from_iter(shown));
    shown.sort_by(|a, b| across(a).total_cmp(&across(b)));
    shown
}

fn recommendation(row: &Row, toml: &str, goal: &str) -> String {
    let figure =
        row.metrics.0.get(goal).map(|figure| format!(" ({})", metric_value(goal, *figure)));
    let lead = format!("Lowest in {goal}{} of those that pass:", figure.unwrap_or_default());
    let lines: String = toml.lines().map(|line| format!("{}\n", printable(line))).collect();
    format!("{}\n\n{lines}", wrap(&lead))
}

pub(super) fn objections(objections: &[Objection]) -> String {
    let words = objections.iter().map(|objection| match objection {
        Objection::Threshold { metric, value } => format!("{metric} is {}", exact(metric, *value)),
        Objection::Loss { metric, value } => {
            format!("{metric} is {}, which no threshold allows", exact(metric, *value))
        }
        Objection::Runaway { cause } => cause.clone(),
    });
    Vec::from_iter(words).join("; ")
}

/// In the threshold's own unit, with enough digits to show a near miss.
fn exact(metric: &str, value: Value) -> String {
    match value.0.filter(|figure| figure.is_finite()) {
        Some(figure) => format!("{figure:.5e}").parse().unwrap_or(figure).to_string(),
        None => metric_value(metric, value),
    }
}
