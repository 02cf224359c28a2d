//! Charts of the thresholds themselves: in each window, and against each uncertain input.

use indexmap::IndexMap;

use super::data::{ChartData, bands};
use super::figure::{Dot, Figure, Line, Marks, Panel, Swatch};
use super::palette::{Fill, Marker, Pen};
use super::scale::Scale;
use crate::ledger::{Measurement, WindowFigures};
use crate::metrics::{Metric, Unit};
use crate::results::Check;
use crate::scenario::{self, Input, Threshold};

const MAX_PANELS: usize = 6;

/// An axis for a judged metric that reaches its bounds too. Never lies along the top.
pub(super) fn judged_scale(
    name: &str,
    threshold: &Threshold,
    values: impl Iterator<Item = f64>,
) -> Scale {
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

pub(super) fn add_bounds(marks: &mut Marks, threshold: &Threshold, x: &Scale) {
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
        "Work counts in the window in which it arrived.",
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
        marks
            .bands
            .extend(bands(runs.iter().filter_map(read), time_of, view.pen()));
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
    let mut figure = data.figure("What drives a miss", "Each mark is one run.");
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
