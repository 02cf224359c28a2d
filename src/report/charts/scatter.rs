//! One metric against another: load against lag, and a sweep's front.

use super::data::{ChartData, display_name};
use super::figure::{Dot, Figure, Line, Marks, Panel, Point, Swatch};
use super::palette::{Fill, GREY, INK, MUTED, Marker, Pen, Rgb, Shape};
use super::scale::Scale;
use crate::analysis::sweep::Sweep;
use crate::ledger::Measurement;
use crate::metrics::{Metric, Unit};
use crate::report::sweep::settings;
use crate::report::text::counted;

/// A scale for a metric, by its full name, with a little room past the last figure.
pub(super) fn scale(metric: &str, values: &[f64]) -> Scale {
    let title = Metric::label_of(metric);
    let unit = Metric::named(metric).map_or(Unit::Number, Metric::unit);
    let min = values.iter().copied().fold(f64::INFINITY, f64::min);
    let max = values.iter().copied().fold(0.0, f64::max);
    Scale::spanning(&title, unit, min, max * 1.08)
}

fn panel(x_metric: &str, y_metric: &str, marks: Marks) -> Panel {
    let (xs, ys): (Vec<f64>, Vec<f64>) = marks.points().into_iter().unzip();
    Panel {
        x: scale(x_metric, &xs),
        y: scale(y_metric, &ys),
        marks,
        ..Panel::default()
    }
}

pub(super) fn load_against_lag(data: &ChartData<'_>) -> Figure {
    against_load(data, "Load against detection lag", Metric::DetectionLagP95)
}

pub(super) fn staleness_against_load(data: &ChartData<'_>) -> Figure {
    against_load(data, "Staleness against requests", Metric::StaleRatio)
}

/// Sets what each strategy achieves against the requests and the bytes that it spends.
fn against_load(data: &ChartData<'_>, title: &str, achieved: Metric) -> Figure {
    let note = "Nearer the lower left corner is better.";
    let mut figure = data.figure(title, note);
    figure.two_columns = true;
    for load in [Metric::Requests, Metric::BytesDown] {
        let point = |run: &Measurement| {
            let (x, y) = (run.measures.get(load)?, run.measures.get(achieved)?);
            (x.is_finite() && y.is_finite()).then_some((x, y))
        };
        let mut marks = Marks::default();
        let mut medians = Vec::new();
        for view in &data.views {
            let mut faint = view.marker;
            faint.fill = Fill::Faint;
            for at in view.strategy.runs.iter().filter_map(point) {
                marks.dots.push(Dot::new(at, faint, None));
            }
            if let Some(at) = point(view.median_run) {
                let mut large = view.marker;
                large.radius = 8.0;
                medians.push(Dot::new(at, large, Some(view.name.clone())));
            }
        }
        enlarge_covered(&mut medians);
        marks.dots.extend(medians);
        if !marks.dots.is_empty() {
            figure
                .panels
                .push(panel(load.name(), achieved.name(), marks));
        }
    }
    for view in &data.views {
        let remark = match view.median_run.measures.get(achieved) {
            None => " (unknown)",
            Some(f64::INFINITY) => " (off the chart: over 5% never finished)",
            Some(_) => "",
        };
        let label = format!("{}{remark}", view.name);
        figure.add_to_legend(&label, Swatch::Dot(view.marker));
    }
    if data.results.has_several_runs() {
        let note = "Large marks are each strategy's median run by load; faint ones are its others.";
        figure.notes.push(note.into());
    }
    figure
}

/// Enlarges each dot that later ones would cover.
fn enlarge_covered(dots: &mut [Dot]) {
    let is_near = |a: f64, b: f64| (a - b).abs() <= 0.01 * a.max(b);
    for index in 0..dots.len() {
        let (x, y) = dots[index].at;
        let covers = |dot: &&Dot| is_near(dot.at.0, x) && is_near(dot.at.1, y);
        let covering = dots[index + 1..].iter().filter(covers).count();
        dots[index].marker.radius += 4.5 * covering.min(4) as f64;
    }
}

pub(super) fn front(sweep: &Sweep) -> Figure {
    let [x_metric, y_metric] = &sweep.front;
    let (recommended, on_front) = (sweep.recommended(), sweep.on_front());
    let mut points = Vec::new();
    for (index, row) in sweep.rows.iter().enumerate() {
        if let (Some(x), Some(y)) = (row.metrics.named(x_metric), row.metrics.named(y_metric))
            && x.is_finite()
            && y.is_finite()
        {
            points.push((index, row, (x, y)));
        }
    }
    // The points that matter most are drawn last, on top.
    points.sort_by_key(|(index, row, _)| {
        (recommended == Some(*index), on_front[*index], row.passed())
    });
    let front = points.iter().filter(|(index, ..)| on_front[*index]);
    let mut line: Vec<Point> = front.map(|(.., at)| *at).collect();
    line.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut marks = Marks::default();
    for &(index, row, at) in &points {
        let mut marker = Marker::of(index % sweep.strategies.len());
        if !row.passed() {
            marker.fill = Fill::Hollow;
        }
        // On a long front, labels would hide the dots.
        let is_labelled = on_front[index] && recommended != Some(index) && line.len() <= 12;
        let label = is_labelled.then(|| settings(sweep, row));
        marks.dots.push(Dot::new(at, marker, label));
    }
    let pen = Pen::solid(GREY, 2.2);
    marks.lines.push(Line::new(line, pen, None));

    // A front says nothing where one of its metrics never moves.
    let is_flat = |of: fn(Point) -> f64| {
        points.len() > 1 && points.iter().all(|(.., at)| of(*at) == of(points[0].2))
    };
    if (is_flat(|at| at.0) || is_flat(|at| at.1)) && !sweep.thresholds.is_empty() {
        return Figure::default();
    }
    let mut figure = Figure {
        series: sweep.strategies.clone(),
        ..Figure::default()
    };
    for (index, name) in sweep.strategies.iter().enumerate() {
        figure.add_to_legend(&display_name(name, index), Swatch::Dot(Marker::of(index)));
    }
    figure.add_to_legend("front", Swatch::Line(pen));
    if points.iter().any(|(_, row, _)| !row.passed()) {
        figure.add_to_legend("hollow: does not pass", Swatch::Dot(ring(MUTED, 5.5)));
    }
    if let Some(&(index, row, at)) = points.last()
        && recommended == Some(index)
    {
        marks.dots.push(Dot::new(at, ring(INK, 13.0), None));
        let label = format!("recommended: {}, {}", row.strategy, settings(sweep, row));
        figure.add_to_legend(&label, Swatch::Dot(ring(INK, 9.0)));
    }
    figure.notes = vec!["No other point beats one on the front on both metrics.".into()];
    if points.len() < sweep.rows.len() {
        let hidden = counted(sweep.rows.len() - points.len(), "point");
        let note = format!("Not drawn: {hidden} with a metric unknown or never.");
        figure.notes.push(note);
    }
    figure.title = sweep.name.clone();
    figure.panels = vec![panel(x_metric, y_metric, marks)];
    figure
}

fn ring(colour: Rgb, radius: f64) -> Marker {
    Marker {
        shape: Shape::Circle,
        colour,
        radius,
        fill: Fill::Hollow,
        series: None,
    }
}
