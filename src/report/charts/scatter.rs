//! One metric against another: load against lag, and a sweep's front.

use indexmap::IndexSet;

use super::data::{ChartData, display_name};
use super::figure::{Dot, Figure, Line, Marks, Panel, Point, Swatch};
use super::palette::{Fill, GREY, INK, MUTED, Marker, Pen, Rgb, Shape};
use super::scale::Scale;
use crate::ledger::Measurement;
use crate::metrics::{Metric, Part, Unit};
use crate::report::text::counted;

/// A sweep's points on two metrics.
#[derive(Clone, Debug)]
pub(crate) struct Front {
    pub title: String,
    /// The full name of the metric on the x axis.
    pub x_metric: String,
    /// The full name of the metric on the y axis.
    pub y_metric: String,
    pub points: Vec<FrontPoint>,
}

#[derive(Clone, Debug)]
pub(crate) struct FrontPoint {
    pub strategy: String,
    /// The settings that were varied.
    pub label: String,
    /// A point with a figure that is not finite is counted in a note, and not drawn.
    pub x: f64,
    pub y: f64,
    pub passed: bool,
    pub on_front: bool,
    pub recommended: bool,
}

/// A scale for a metric, by its full name, with a little room past the last figure.
fn scale(metric: &str, values: &[f64]) -> Scale {
    let (title, unit) = match Part::parse(metric) {
        Some((Part::Whole, metric)) => (metric.label().into(), metric.unit()),
        Some((Part::Group(part) | Part::Lane(part), metric)) => {
            (format!("{part}: {}", metric.label()), metric.unit())
        }
        None => (metric.to_owned(), Unit::Number),
    };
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
    const LAG: Metric = Metric::DetectionLagP95;
    let note = "Nearer the lower left corner is better.";
    let mut figure = data.figure("Load against detection lag", note);
    figure.two_columns = true;
    for load in [Metric::Requests, Metric::BytesDown] {
        let point = |run: &Measurement| {
            let (x, y) = (run.measures.get(load)?, run.measures.get(LAG)?);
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
            figure.panels.push(panel(load.name(), LAG.name(), marks));
        }
    }
    for view in &data.views {
        let remark = match view.median_run.measures.get(LAG) {
            None => " (lag unknown)",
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

pub(super) fn front(front: &Front) -> Figure {
    let strategies: IndexSet<&str> = front.points.iter().map(|point| &*point.strategy).collect();
    let mut points = front.points.clone();
    points.retain(|point| point.x.is_finite() && point.y.is_finite());
    // The points that matter most are drawn last, on top.
    points.sort_by_key(|point| (point.recommended, point.on_front, point.passed));
    let on_front = points.iter().filter(|point| point.on_front);
    let mut line: Vec<Point> = on_front.map(|point| (point.x, point.y)).collect();
    line.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut marks = Marks::default();
    for point in &points {
        let index = strategies.get_index_of(&*point.strategy);
        let mut marker = Marker::of(index.unwrap_or_default());
        if !point.passed {
            marker.fill = Fill::Hollow;
        }
        // On a long front, labels would hide the dots.
        let is_labelled = point.on_front && !point.recommended && line.len() <= 12;
        let label = is_labelled.then(|| point.label.clone());
        marks.dots.push(Dot::new((point.x, point.y), marker, label));
    }
    let pen = Pen::solid(GREY, 2.2);
    marks.lines.push(Line::new(line, pen, None));

    let mut figure = Figure::default();
    for (index, name) in strategies.iter().enumerate() {
        figure.add_to_legend(&display_name(name, index), Swatch::Dot(Marker::of(index)));
    }
    figure.add_to_legend("front", Swatch::Line(pen));
    if points.iter().any(|point| !point.passed) {
        figure.add_to_legend("hollow: does not pass", Swatch::Dot(ring(MUTED, 5.5)));
    }
    if let Some(best) = points.last()
        && best.recommended
    {
        let at = (best.x, best.y);
        marks.dots.push(Dot::new(at, ring(INK, 13.0), None));
        let label = format!("recommended: {}, {}", best.strategy, best.label);
        figure.add_to_legend(&label, Swatch::Dot(ring(INK, 9.0)));
    }
    figure.notes = vec!["No other point beats one on the front on both metrics.".into()];
    if points.len() < front.points.len() {
        let hidden = counted(front.points.len() - points.len(), "point");
        let note = format!("Not drawn: {hidden} with a metric unknown or never.");
        figure.notes.push(note);
    }
    figure.title = front.title.clone();
    figure.panels = vec![panel(&front.x_metric, &front.y_metric, marks)];
    figure
}

fn ring(colour: Rgb, radius: f64) -> Marker {
    Marker {
        shape: Shape::Circle,
        colour,
        radius,
        fill: Fill::Hollow,
    }
}
