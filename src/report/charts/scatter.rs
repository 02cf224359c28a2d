//! One metric against another: load against lag, and a sweep's front.

use indexmap::IndexSet;

use super::figure::{Dot, Figure, Key, Line, Marks, Panel, Point};
use super::history::{History, legible};
use super::palette::{Fill, GREY, INK, MUTED, Marker, Pen, Shape};
use super::scale::Scale;
use crate::ledger::Measurement;
use crate::metrics::{Metric, Part, Unit};
use crate::report::text::{counted};

/// A sweep's points on two metrics.
#[derive(Clone, Debug)]
pub struct Front {
    pub title: String,
    /// The full name of the metric across.
    pub x_metric: String,
    /// The full name of the metric up.
    pub y_metric: String,
    pub points: Vec<FrontPoint>,
}

#[derive(Clone, Debug)]
pub struct FrontPoint {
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

fn is_finite((x, y): &Point) -> bool {
    x.is_finite() && y.is_finite()
}

/// A scale for a metric, by its full name, with a little room past the last figure.
fn scale(metric: &str, figures: impl Iterator<Item = f64>) -> Scale {
    let (title, unit) = match Part::parse(metric) {
        Some((Part::Whole, metric)) => (metric.label().into(), metric.unit()),
        Some((Part::Group(part) | Part::Lane(part), metric)) => {
            (format!("{part}: {}", metric.label()), metric.unit())
        }
        None => (metric.to_owned(), Unit::Number),
    };
    let (least, most) = figures.fold((f64::INFINITY, 0.0), |(least, most): Point, each| {
        (least.min(each), most.max(each))
    });
    Scale::spanning(&title, unit, least, most * 1.08)
}

fn panel(x_metric: &str, y_metric: &str, marks: Marks) -> Panel {
    let x = scale(x_metric, marks.points().map(|(x, _)| x));
    let y = scale(y_metric, marks.points().map(|(_, y)| y));
    Panel {
        title: String::new(),
        caption: String::new(),
        x,
        y,
        marks,
    }
}

pub fn load_against_lag(history: &History<'_>) -> Figure {
    const LAG: Metric = Metric::DetectionLagP95;
    let note = "Nearer the lower left corner is better.";
    let mut figure = history.figure("load-against-lag.png", "Load against detection lag", note);
    for load in [Metric::Requests, Metric::BytesDown] {
        let point = |run: &Measurement| {
            run.measures
                .get(load)
                .zip(run.measures.get(LAG))
                .filter(is_finite)
        };
        let (mut runs, mut shown) = (Vec::new(), Vec::new());
        for subject in &history.subjects {
            let marker = Marker {
                fill: Fill::Faint,
                ..subject.marker
            };
            let each = subject.strategy.runs.iter().filter_map(point);
            runs.extend(each.map(|at| Dot {
                at,
                marker,
                label: None,
            }));
            let (marker, label) = (
                Marker {
                    radius: 8.0,
                    ..subject.marker
                },
                Some(subject.name.clone()),
            );
            shown.extend(point(subject.shown).map(|at| Dot { at, marker, label }));
        }
        runs.extend(nested(shown));
        if !runs.is_empty() {
            figure.panels.push(panel(
                load.name(),
                LAG.name(),
                Marks {
                    dots: runs,
                    ..Marks::default()
                },
            ));
        }
    }
    for subject in &history.subjects {
        let remark = match subject.shown.measures.get(LAG) {
            None => " (lag unknown)",
            Some(f64::INFINITY) => " (off the chart: over 5% never finished)",
            Some(_) => "",
        };
        figure.legend.push(Key::point(
            &format!("{}{remark}", subject.name),
            subject.marker,
        ));
    }
    let spread = "Large marks are each strategy's median run by load; faint ones are its others.";
    figure
        .notes
        .extend(history.runs_note().map(|_| spread.into()));
    Figure {
        is_paired: true,
        ..figure
    }
}

/// Enlarges each dot that later ones would cover.
fn nested(mut dots: Vec<Dot>) -> Vec<Dot> {
    let is_near = |a: f64, b: f64| (a - b).abs() <= 0.01 * a.max(b);
    for place in 0..dots.len() {
        let (x, y) = dots[place].at;
        let over = dots[place + 1..]
            .iter()
            .filter(|dot| is_near(dot.at.0, x) && is_near(dot.at.1, y));
        dots[place].marker.radius += 4.5 * over.count().min(4) as f64;
    }
    dots
}

pub fn front(front: &Front) -> Figure {
    let strategies: IndexSet<&str> = front.points.iter().map(|point| &*point.strategy).collect();
    let mut points: Vec<_> = front
        .points
        .iter()
        .filter(|each| is_finite(&(each.x, each.y)))
        .collect();
    points.sort_by_key(|point| (point.recommended, point.on_front, point.passed));
    let ring = Marker {
        shape: Shape::Circle,
        colour: INK,
        radius: 13.0,
        fill: Fill::Hollow,
    };
    let mut marks = Marks::default();
    for point in &points {
        let (at, place) = (
            (point.x, point.y),
            strategies.get_index_of(&*point.strategy),
        );
        let fill = if point.passed {
            Fill::Solid
        } else {
            Fill::Hollow
        };
        let marker = Marker {
            fill,
            ..Marker::of(place.unwrap_or_default())
        };
        marks.dots.push(Dot {
            at,
            marker,
            label: None,
        });
    }
    let mut best: Vec<Point> = points
        .iter()
        .filter(|point| point.on_front)
        .map(|point| (point.x, point.y))
        .collect();
    best.sort_by(|a, b| a.0.total_cmp(&b.0));
    // A long front is labelled by its recommended point alone: more would bury the dots.
    for (dot, point) in marks.dots.iter_mut().zip(&points) {
        let is_named = point.on_front && !point.recommended && best.len() <= 12;
        dot.label = is_named.then(|| point.label.clone());
    }
    let edge = Pen::solid(GREY);
    marks.lines.push(Line::plain(best, edge));

    let names = strategies.iter().enumerate();
    let mut legend: Vec<_> = names
        .map(|(place, name)| Key::point(&legible(name, place), Marker::of(place)))
        .collect();
    legend.push(Key::line("front", edge));
    if points.iter().any(|point| !point.passed) {
        legend.push(Key::point(
            "hollow: does not pass",
            Marker {
                colour: MUTED,
                radius: 5.5,
                ..ring
            },
        ));
    }
    if let Some(point) = points.last().filter(|point| point.recommended) {
        marks.dots.push(Dot {
            at: (point.x, point.y),
            marker: ring,
            label: None,
        });
        legend.push(Key::point(
            &format!("recommended: {}, {}", point.strategy, point.label),
            Marker {
                radius: 9.0,
                ..ring
            },
        ));
    }
    let mut notes = vec!["No other point beats one on the front on both metrics.".to_owned()];
    let hidden = front.points.len() - points.len();
    if hidden > 0 {
        notes.push(format!(
            "Not drawn: {} with a metric unknown or never.",
            counted(hidden, "point")
        ));
    }
    let panels = vec![panel(&front.x_metric, &front.y_metric, marks)];
    Figure {
        file_name: super::FRONT_FILE,
        title: front.title.clone(),
        notes,
        legend,
        panels,
        ..Figure::default()
    }
}
