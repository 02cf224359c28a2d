//! Charts of the thresholds themselves: in each window, against each uncertain input, and as a
//! chance of a miss over a sweep.

use indexmap::IndexMap;

use super::data::{ChartData, bands, display_name};
use super::figure::{Band, Dot, Figure, Line, Marks, Panel, Point, Span, Swatch};
use super::palette::{Fill, Marker, Pen};
use super::scale::Scale;
use crate::analysis::sweep::{Row, Sweep};
use crate::ledger::{Measurement, WindowFigures};
use crate::metrics::{Metric, Unit};
use crate::report::sweep::has_chances;
use crate::results::{Chance, Check};
use crate::scenario::{self, Input, Threshold};

const MAX_PANELS: usize = 6;

/// An axis for a judged metric that reaches its bounds too. Never lies along the top.
fn judged_scale(name: &str, threshold: &Threshold, values: impl Iterator<Item = f64>) -> Scale {
    let bounds = [threshold.min, threshold.max].into_iter().flatten();
    let finite = Vec::from_iter(values.chain(bounds).filter(|value| value.is_finite()));
    let min = finite.iter().copied().fold(f64::INFINITY, f64::min);
    let max = finite.iter().copied().fold(0.0, f64::max);
    let (title, unit) =
        Metric::named(name).map_or(("", Unit::Number), |metric| (metric.label(), metric.unit()));
    match (unit, threshold.max) {
        (Unit::Ratio, _) => Scale::between(title, unit, min, max),
        // One very bad window must not hide how near the others are to the bound.
        (_, Some(bound)) if bound > 0.0 && max > 10.0 * bound => {
            Scale::spanning(title, unit, (bound / 10.0).min(max / 101.0), max)
        }
        _ => Scale::rounded(title, unit, max * 1.05),
    }
}

fn add_bounds(marks: &mut Marks, threshold: &Threshold, x: &Scale) {
    for bound in [threshold.min, threshold.max].into_iter().flatten() {
        marks.lines.push(Line::new(
            vec![(x.low, bound), (x.high, bound)],
            Pen::DASHED,
            None,
        ));
    }
}

/// Each window's figure twice, for its start and its end. A window with no work leaves a gap.
fn step_values(figures: &WindowFigures) -> Vec<f64> {
    let values = figures
        .values
        .iter()
        .map(|value| value.and_then(|value| value.0).unwrap_or(f64::NAN));
    values.flat_map(|value| [value; 2]).collect()
}

pub(super) fn windows(data: &ChartData<'_>) -> Figure {
    let mut figure = data.figure(
        "Targets in every window",
        "Work counts in the window in which it arrived. Never is drawn along the top.",
    );
    figure.legend = data.legend();
    figure.add_to_legend("target", Swatch::Line(Pen::DASHED));
    let mut rules: IndexMap<String, (&String, &Threshold)> = IndexMap::new();
    for (name, threshold) in data
        .views
        .iter()
        .flat_map(|view| &view.strategy.scenario.thresholds)
    {
        if threshold.every.is_some() {
            rules.insert(format!("{name} {threshold}"), (name, threshold));
        }
    }
    for (rule, (name, threshold)) in rules.into_iter().take(MAX_PANELS) {
        figure
            .panels
            .extend(window_panels(data, &rule, name, threshold));
    }
    if let Some(first) = figure.panels.first_mut() {
        first.changes = data.changes(&Vec::from_iter(&data.views));
    }
    data.annotate(figure)
}

/// The metric in each window, and with several runs, how often each window was missed.
fn window_panels(
    data: &ChartData<'_>,
    rule: &str,
    name: &str,
    threshold: &Threshold,
) -> Vec<Panel> {
    let every = threshold.every.unwrap_or_default().as_secs_f64();
    let time_of = |step: usize| (step.div_ceil(2) as f64 * every).min(data.end);
    let line = |values: Vec<f64>| Vec::from_iter((0..).map(time_of).zip(values));
    let (mut marks, mut misses) = (Marks::default(), Marks::default());
    for view in data
        .views
        .iter()
        .filter(|view| view.scenario.thresholds.get(name) == Some(threshold))
    {
        let runs = &view.strategy.runs;
        let read = |run: &Measurement| Some(step_values(run.windows.get(name)?));
        marks.lines.push(Line::new(
            line(read(view.median_run).unwrap_or_default()),
            view.pen(),
            Some(view.marker),
        ));
        if runs.len() == 1 {
            continue;
        }
        marks.bands.extend(bands(
            runs.iter().filter_map(read),
            time_of,
            view.marker.colour,
        ));
        let mut shares = Vec::new();
        for (window, value) in runs
            .iter()
            .filter_map(|run| run.windows.get(name))
            .flat_map(WindowFigures::judged)
        {
            shares.resize(shares.len().max(window + 1), 0.0);
            shares[window] += f64::from(threshold.excess(value.0) > 0.0) / runs.len() as f64;
        }
        let steps = shares.into_iter().flat_map(|share| [share; 2]).collect();
        misses
            .lines
            .push(Line::new(line(steps), view.pen(), Some(view.marker)));
    }
    let lows = Vec::from_iter(
        marks
            .bands
            .iter()
            .flat_map(|band| &band.spans)
            .map(|span| span.low),
    );
    let y = judged_scale(
        name,
        threshold,
        marks.points().into_iter().map(|(_, y)| y).chain(lows),
    );
    let mut panel = data.panel(rule, y, marks);
    add_bounds(&mut panel.marks, threshold, &panel.x);
    let mut panels = vec![panel];
    if misses.highest() > 0.0 {
        let y = Scale::rounded("Share of runs", Unit::Ratio, misses.highest());
        panels.push(data.panel("How often each window was missed", y, misses));
    }
    panels
}

/// The check that most needs explaining against each input, with a dot for each run.
pub(super) fn inputs(data: &ChartData<'_>) -> Figure {
    const MAX_DOTS: usize = 500;
    let mut figure = data.figure(
        "What drives a miss",
        "Each mark is one run. Never is drawn along the top.",
    );
    let is_mixed = |check: &Check| {
        check
            .risk
            .as_ref()
            .is_some_and(|risk| (1..risk.miss.runs).contains(&risk.miss.missed))
    };
    let checks = Vec::from_iter(data.results.checks().filter(|check| check.risk.is_some()));
    let Some(check) = checks
        .iter()
        .find(|check| is_mixed(check))
        .or(checks.first())
    else {
        return figure;
    };
    let measure = check.measure();
    let mut inputs: IndexMap<&str, &Input> = IndexMap::new();
    for input in data
        .views
        .iter()
        .flat_map(|view| &view.strategy.scenario.inputs)
    {
        inputs.entry(&input.key).or_insert(input);
    }

    for (key, input) in inputs.into_iter().take(MAX_PANELS) {
        let mut marks = Marks::default();
        for view in &data.views {
            let scenario = &view.strategy.scenario;
            let Some(own) = scenario.inputs.iter().find(|own| own.key == key) else {
                continue;
            };
            for run in view.strategy.runs.iter().take(MAX_DOTS) {
                let Some(value) = run.measures.named(&measure) else {
                    continue;
                };
                let mut marker = Marker {
                    radius: 4.0,
                    ..view.marker
                };
                if check.threshold.excess(Some(value)) <= 0.0 {
                    marker.fill = Fill::Faint;
                }
                marks.dots.push(Dot::new(
                    (own.draw(scenario.seed, run.number).position, value),
                    marker,
                    None,
                ));
            }
        }
        let (xs, ys): (Vec<f64>, Vec<f64>) = marks.points().into_iter().unzip();
        let x = input_scale(data, input, &xs);
        add_bounds(&mut marks, &check.threshold, &x);
        figure.panels.push(Panel {
            title: key.into(),
            x,
            y: judged_scale(&measure, &check.threshold, ys.into_iter()),
            marks,
            ..Panel::default()
        });
    }
    figure.notes.push(format!(
        "Solid marks miss {} {}.",
        check.metric, check.threshold
    ));
    for view in &data.views {
        figure.add_to_legend(&view.name, Swatch::Dot(view.marker));
    }
    figure.add_to_legend("target", Swatch::Line(Pen::DASHED));
    figure
}

/// It has no title, as the panel's names the input.
fn input_scale(data: &ChartData<'_>, input: &Input, positions: &[f64]) -> Scale {
    let min = positions.iter().copied().fold(f64::INFINITY, f64::min);
    let max = positions.iter().copied().fold(0.0, f64::max);
    let mut scale = match input.typical().scale {
        None => Scale::of_labels("", input.extremes().iter().map(scenario::Draw::text)),
        Some(scenario::Scale::Seconds) if input.is_instant() => {
            Scale::time(max.max(1.0), data.results.start())
        }
        Some(scale) => Scale::between("", scale.unit(), min, max),
    };
    // Only the last panel of a figure has room for an axis title, so each tick gives its own unit.
    if let Some(own) = input.typical().scale
        && !(input.is_instant() && data.results.start().is_some())
    {
        for (tick, label) in &mut scale.ticks {
            *label = crate::report::text::value(own.unit(), (*tick).into());
        }
    }
    scale.title.clear();
    scale
}

/// The chance of a miss against the first varied key, and the cost beside it.
pub(super) fn chance(sweep: &Sweep) -> Figure {
    let mut figure = Figure {
        title: "Chance of a miss".into(),
        source: sweep.name.clone(),
        ..Figure::default()
    };
    let Some(axis) = sweep.question.axes.first().filter(|_| has_chances(sweep)) else {
        return figure;
    };
    figure.notes.push("The share of runs that miss any threshold or do harm that none allows, with its 95% interval as a band. Hollow marks do not pass.".into());
    let texts = Vec::from_iter(axis.values.iter().map(String::as_str));
    let (x, places) = match scenario::Scale::read(&texts) {
        Ok((scale, amounts)) => {
            let (min, max) = (
                amounts.iter().copied().fold(f64::INFINITY, f64::min),
                amounts.iter().copied().fold(0.0, f64::max),
            );
            // A rate keeps the period that it was typed with.
            let x = match scale {
                scenario::Scale::Per(period) => Scale::between(
                    &format!("{} (per {})", axis.key, period_name(period)),
                    Unit::Number,
                    min,
                    max,
                ),
                _ => Scale::between(&axis.key, scale.unit(), min, max),
            };
            (x, amounts)
        }
        Err(_) => (
            Scale::of_labels(&axis.key, axis.values.iter().cloned()),
            (0..texts.len()).map(|place| place as f64).collect(),
        ),
    };

    // A line for each strategy and each setting of the other keys.
    let mut lines: IndexMap<String, Vec<(f64, &Row)>> = IndexMap::new();
    for row in &sweep.rows {
        let others = sweep
            .question
            .settings(row.point)
            .skip(1)
            .map(|(key, value)| format!(", {key} = {value}"));
        let place = places[row.point / (sweep.question.points() / places.len())];
        lines
            .entry(row.strategy.clone() + &String::from_iter(others))
            .or_default()
            .push((place, row));
    }
    const MAX_LINES: usize = 12;
    if lines.len() > MAX_LINES {
        figure.notes.push(format!(
            "Only the first {MAX_LINES} of {} lines are drawn.",
            lines.len()
        ));
    }
    let (mut chances, mut costs) = (Marks::default(), Marks::default());
    for (index, (name, mut rows)) in lines.into_iter().take(MAX_LINES).enumerate() {
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let marker = Marker::of(index);
        add_line(&mut chances, &rows, marker, |row| {
            row.miss.map(Chance::share)
        });
        add_line(&mut costs, &rows, marker, |row| {
            row.metrics.get(Metric::Cost)
        });
        let span = |(x, row): &(f64, &Row)| {
            let (low, high) = row.miss?.interval();
            Some(Span { x: *x, low, high })
        };
        chances.bands.push(Band {
            spans: rows.iter().filter_map(span).collect(),
            colour: marker.colour,
            opacity: 0.15,
        });
        figure.add_to_legend(
            &display_name(&name, index),
            Swatch::MarkedLine(Pen::solid(marker.colour, 2.2), marker),
        );
    }
    if let Some(allowed) = sweep.allowed_misses {
        chances.lines.push(Line::new(
            vec![(x.low, allowed), (x.high, allowed)],
            Pen::DASHED,
            None,
        ));
        figure.add_to_legend("allowed by share_of_runs", Swatch::Line(Pen::DASHED));
    }
    for (title, unit, marks) in [
        ("Chance of a miss", Unit::Ratio, chances),
        ("Cost", Unit::Money, costs),
    ] {
        if !marks.dots.is_empty() {
            let y = Scale::rounded(title, unit, marks.highest());
            figure.panels.push(Panel {
                title: title.into(),
                x: x.clone(),
                y,
                marks,
                ..Panel::default()
            });
        }
    }
    figure.two_columns = figure.panels.len() > 1;
    figure
}

fn add_line(
    marks: &mut Marks,
    rows: &[(f64, &Row)],
    marker: Marker,
    read: fn(&Row) -> Option<f64>,
) {
    let mut points: Vec<Point> = Vec::new();
    for (x, row) in rows {
        points.push((*x, read(row).unwrap_or(f64::NAN)));
        let fill = if row.passed() {
            Fill::Solid
        } else {
            Fill::Hollow
        };
        marks
            .dots
            .extend(read(row).map(|y| Dot::new((*x, y), Marker { fill, ..marker }, None)));
    }
    marks
        .lines
        .push(Line::new(points, Pen::solid(marker.colour, 2.2), None));
}

/// Such as "minute", or "10s" for a period that has no name.
fn period_name(period: crate::time::Duration) -> String {
    let text = period.to_string();
    let names = [
        ("1s", "second"),
        ("1m", "minute"),
        ("1h", "hour"),
        ("1d", "day"),
    ];
    let name = names.into_iter().find(|(written, _)| *written == text);
    name.map_or(text, |(_, name)| name.into())
}
