//! A chart as data: what it shows, with nothing yet in pixels.

use super::palette::{Marker, Pen, Rgb};
use super::scale::Scale;

/// `(x, y)`. NaN means unknown, and leaves a gap in a line.
pub(super) type Point = (f64, f64);

#[derive(Default)]
pub(super) struct Figure {
    pub title: String,
    /// Which results it shows.
    pub source: String,
    /// How to read it, in sentences.
    pub notes: Vec<String>,
    /// The name of each strategy, or other series, that its pens and markers refer to.
    pub series: Vec<String>,
    /// Each entry's label, and the sample beside it.
    pub legend: Vec<(String, Swatch)>,
    /// Shaded in every panel, and named above them.
    pub windows: Vec<FaultWindow>,
    /// A chart with no panels is not drawn.
    pub panels: Vec<Panel>,
    pub two_columns: bool,
}

impl Figure {
    pub(super) fn add_to_legend(&mut self, label: &str, swatch: Swatch) {
        self.legend.push((label.into(), swatch));
    }
}

#[derive(Clone, Copy)]
pub(super) enum Swatch {
    Line(Pen),
    Dot(Marker),
    MarkedLine(Pen, Marker),
}

pub(super) struct FaultWindow {
    pub name: String,
    pub from: f64,
    pub until: f64,
}

#[derive(Default)]
pub(super) struct Panel {
    pub title: String,
    /// Under the title.
    pub caption: String,
    pub x: Scale,
    pub y: Scale,
    pub marks: Marks,
    /// Named above it.
    pub changes: Vec<ChangeBar>,
}

/// When one change was in force.
#[derive(Clone, PartialEq)]
pub(super) struct ChangeBar {
    pub name: String,
    pub spans: Vec<(f64, f64)>,
    pub colour: Rgb,
}

/// Each kind is drawn over those before it.
#[derive(Default)]
pub(super) struct Marks {
    pub bands: Vec<Band>,
    pub lines: Vec<Line>,
    pub dots: Vec<Dot>,
}

impl Marks {
    /// Makes them belong to no one series, as several share them.
    pub(super) fn share(&mut self) {
        self.bands
            .iter_mut()
            .for_each(|band| band.pen.series = None);
        self.lines
            .iter_mut()
            .for_each(|line| line.pen.series = None);
    }

    /// Every point that a scale must reach.
    pub(super) fn points(&self) -> Vec<Point> {
        let mut points: Vec<Point> = self.dots.iter().map(|dot| dot.at).collect();
        for band in &self.bands {
            points.extend(band.spans.iter().map(|span| (span.x, span.high)));
        }
        for line in &self.lines {
            points.extend(&line.points);
        }
        points
    }

    /// Whether two timelines would look the same but for their colours: nowhere more than a line's
    /// width apart. One that ends sooner counts as zero from there.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let slack = 0.02 * self.highest();
        let are_close = |(own, others): (&Vec<f64>, &Vec<f64>)| {
            let height = |heights: &[f64], bin: usize| heights.get(bin).copied().unwrap_or(0.0);
            (0..own.len().max(others.len()))
                .all(|bin| (height(own, bin) - height(others, bin)).abs() <= slack)
        };
        let (own, others) = (self.heights(), other.heights());
        own.len() == others.len() && own.iter().zip(&others).all(are_close)
    }

    /// Those of each band and line, from left to right.
    fn heights(&self) -> Vec<Vec<f64>> {
        let bands = self
            .bands
            .iter()
            .map(|band| band.spans.iter().map(|span| span.high).collect());
        let lines = self
            .lines
            .iter()
            .map(|line| line.points.iter().map(|(_, y)| *y).collect());
        bands.chain(lines).collect()
    }

    /// The highest value, unless a brief spike is so far above the rest that it would flatten them.
    pub(super) fn top_without_spike(&self) -> f64 {
        let mut values = Vec::from_iter(
            self.points()
                .into_iter()
                .map(|(_, y)| y)
                .filter(|y| !y.is_nan()),
        );
        values.sort_by(f64::total_cmp);
        let highest = self.highest();
        // The start of a line repeats its first bin, so a spike there has two points.
        let spike = (values.len() / 100).max(2 * self.lines.len());
        match values.iter().rev().nth(spike) {
            Some(&usual) if usual > 0.0 && highest > 5.0 * usual && values.len() > 10 * spike => {
                1.5 * usual
            }
            _ => highest,
        }
    }

    pub(super) fn highest(&self) -> f64 {
        self.points().iter().map(|(_, y)| *y).fold(0.0, f64::max)
    }
}

pub(super) struct Band {
    pub spans: Vec<Span>,
    pub pen: Pen,
    pub opacity: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    pub x: f64,
    pub low: f64,
    pub high: f64,
}

pub(super) struct Line {
    /// From left to right.
    pub points: Vec<Point>,
    pub pen: Pen,
    /// Repeated along the line. Each line's markers are offset, so that none is hidden.
    pub marker: Option<Marker>,
}

impl Line {
    pub(super) fn new(points: Vec<Point>, pen: Pen, marker: Option<Marker>) -> Self {
        Self {
            points,
            pen,
            marker,
        }
    }
}

pub(super) struct Dot {
    pub at: Point,
    pub marker: Marker,
    /// Written beside it where there is room.
    pub label: Option<String>,
}

impl Dot {
    pub(super) fn new(at: Point, marker: Marker, label: Option<String>) -> Self {
        Self { at, marker, label }
    }
}
