//! A chart as data: what it shows, with nothing yet in pixels.

use plotters::style::RGBColor;

use super::palette::{Marker, Pen};
use super::scale::Scale;

/// Across, then up. A figure that is not a number is unknown, and breaks a line.
pub type Point = (f64, f64);

#[derive(Default)]
pub struct Figure {
    pub file_name: &'static str,
    pub title: String,
    /// Which results it shows.
    pub source: String,
    /// How to read it, in sentences.
    pub notes: Vec<String>,
    pub legend: Vec<Key>,
    /// Shaded in every panel, and named above them.
    pub windows: Vec<Window>,
    /// With none, the chart does not apply.
    pub panels: Vec<Panel>,
    /// Whether the panels stand two abreast.
    pub is_paired: bool,
}

pub struct Key {
    pub label: String,
    pub pen: Option<Pen>,
    pub marker: Option<Marker>,
}

impl Key {
    pub fn line(label: &str, pen: Pen) -> Self {
        Self {
            label: label.into(),
            pen: Some(pen),
            marker: None,
        }
    }

    pub fn point(label: &str, marker: Marker) -> Self {
        Self {
            label: label.into(),
            pen: None,
            marker: Some(marker),
        }
    }
}

pub struct Window {
    pub name: String,
    pub from: f64,
    pub until: f64,
}

pub struct Panel {
    pub title: String,
    /// Under the title.
    pub caption: String,
    pub x: Scale,
    pub y: Scale,
    pub marks: Marks,
}

/// Each kind is drawn over those before it.
#[derive(Default)]
pub struct Marks {
    pub bands: Vec<Band>,
    pub lines: Vec<Line>,
    pub dots: Vec<Dot>,
}

impl Marks {
    /// Every point that a scale must reach.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        let bands = self
            .bands
            .iter()
            .flat_map(|band| &band.spans)
            .map(|span| (span.x, span.high));
        let lines = self.lines.iter().flat_map(|line| &line.points).copied();
        bands.chain(lines).chain(self.dots.iter().map(|dot| dot.at))
    }

    pub fn highest(&self) -> f64 {
        self.points().map(|(_, y)| y).fold(0.0, f64::max)
    }
}

pub struct Band {
    pub spans: Vec<Span>,
    pub colour: RGBColor,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub x: f64,
    pub low: f64,
    pub high: f64,
}

pub struct Line {
    /// From left to right.
    pub points: Vec<Point>,
    pub pen: Pen,
    /// Repeated along it, out of step with other lines' markers, so that none is hidden.
    pub marker: Option<Marker>,
}

impl Line {
    pub fn plain(points: Vec<Point>, pen: Pen) -> Self {
        Self {
            points,
            pen,
            marker: None,
        }
    }
}

pub struct Dot {
    pub at: Point,
    pub marker: Marker,
    /// Written beside it where there is room.
    pub label: Option<String>,
}
