//! A figure that has been laid out, and how plotters draws each item of it on any backend.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::area::PlotArea;
use super::figure::Point;
use super::font::TextStyle;
use super::palette::{self, Fill, GREY, GRID, Marker, Pen, Rgb};
use super::scale::Scale;
use crate::report::text::printable;

pub(super) const WIDTH: f64 = 1_200.0;
/// plotters counts in whole pixels, so everything is drawn this many times as large and scaled down.
pub(super) const MAGNIFICATION: f64 = 2.0;

/// Lines and areas are in the units of their axes, and all else is in pixels.
pub(super) enum Item<'a> {
    /// With its top left corner.
    Text(String, TextStyle, Point),
    /// With its opacity.
    Rectangle([Point; 2], Rgb, f64),
    /// A short line in the legend.
    Sample([Point; 2], Pen),
    Marker(Point, Marker),
    Axes(PlotArea<'a>),
    Area(PlotArea<'a>, Vec<Point>, Rgb, f64),
    Line(PlotArea<'a>, Vec<Point>, Pen),
}

#[derive(Default)]
pub(super) struct Sheet<'a> {
    pub height: f64,
    /// From the back to the front, each with the series that it belongs to.
    pub items: Vec<(Option<usize>, Item<'a>)>,
}

impl<'a> Sheet<'a> {
    pub(super) fn add(&mut self, series: Option<usize>, item: Item<'a>) {
        self.items.push((series, item));
    }

    /// Its width and height on a backend.
    pub(super) fn size(&self) -> (u32, u32) {
        let magnified = |length: f64| (length.ceil() * MAGNIFICATION) as u32;
        (magnified(WIDTH), magnified(self.height))
    }
}

pub(super) type Drawn<B> = Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

pub(super) fn dots(pixels: f64) -> i32 {
    (pixels * MAGNIFICATION).round() as i32
}

fn position((x, y): Point) -> (i32, i32) {
    (dots(x), dots(y))
}

fn colour([red, green, blue]: Rgb) -> RGBColor {
    RGBColor(red, green, blue)
}

fn stroke(rgb: Rgb, width: f64) -> ShapeStyle {
    colour(rgb).stroke_width(dots(width) as u32)
}

fn font(style: TextStyle) -> plotters::style::TextStyle<'static> {
    style.font(MAGNIFICATION).color(&colour(style.colour))
}

impl Item<'_> {
    pub(super) fn draw<B: DrawingBackend>(&self, root: &DrawingArea<B, Shift>) -> Drawn<B> {
        match self {
            Self::Text(text, style, at) => {
                root.draw_text(&printable(text), &font(*style), position(*at))
            }
            Self::Rectangle(corners, rgb, opacity) => root.draw(&Rectangle::new(
                corners.map(position),
                colour(*rgb).mix(*opacity).filled(),
            )),
            Self::Sample(ends, pen) => {
                let (ends, style) = (ends.map(position), stroke(pen.colour, pen.width));
                match pen.dash {
                    Some((dash, gap)) => {
                        root.draw(&DashedPathElement::new(ends, dots(dash), dots(gap), style))
                    }
                    None => root.draw(&PathElement::new(ends, style)),
                }
            }
            Self::Marker(at, marker) => draw_marker(root, *at, *marker),
            Self::Axes(plot) => draw_axes(root, plot),
            Self::Area(plot, outline, rgb, opacity) => {
                let area = Polygon::new(outline.clone(), colour(*rgb).mix(*opacity));
                chart(root, plot)?.draw_series([area]).map(drop)
            }
            Self::Line(plot, points, pen) => {
                let (points, style) = (points.iter().copied(), stroke(pen.colour, pen.width));
                let mut chart = chart(root, plot)?;
                match pen.dash {
                    Some((dash, gap)) => chart.draw_series(DashedLineSeries::new(
                        points,
                        dots(dash),
                        dots(gap),
                        style,
                    )),
                    None => chart.draw_series(LineSeries::new(points, style)),
                }
                .map(drop)
            }
        }
    }
}

type Chart<'c, B> = ChartContext<'c, B, Cartesian2d<Scale, Scale>>;

/// The panel's two scales, on its part of the sheet.
fn chart<'c, B: DrawingBackend>(
    root: &DrawingArea<B, Shift>,
    plot: &PlotArea<'_>,
) -> Result<Chart<'c, B>, DrawingAreaErrorKind<B::ErrorType>> {
    /// The space under a panel for the labels of its ticks.
    const FOOT: f64 = 30.0;
    let corner = position((plot.left - plot.gutter, plot.top));
    let size = position((plot.gutter + plot.width, plot.height + FOOT));
    ChartBuilder::on(&root.clone().shrink(corner, size))
        .y_label_area_size(dots(plot.gutter))
        .x_label_area_size(dots(FOOT))
        .build_cartesian_2d(plot.panel.x.clone(), plot.panel.y.clone())
}

fn draw_axes<B: DrawingBackend>(root: &DrawingArea<B, Shift>, plot: &PlotArea<'_>) -> Drawn<B> {
    let (x, y, style) = (&plot.panel.x, &plot.panel.y, TextStyle::SMALL);
    let widest = x
        .ticks
        .iter()
        .map(|(_, label)| style.width(label))
        .fold(0.0, f64::max);
    chart(root, plot)?
        .configure_mesh()
        .x_labels((plot.width / (widest + 8.0)) as usize + 1)
        .y_labels(y.ticks.len())
        .max_light_lines(0)
        .bold_line_style(stroke(GRID, 1.0))
        .axis_style(stroke(GREY, 1.0))
        .set_all_tick_mark_size(dots(4.0))
        .label_style(font(style))
        .draw()?;
    let upwards = font(style)
        .transform(FontTransform::Rotate270)
        .pos(Pos::new(HPos::Center, VPos::Top));
    let title = printable(&style.shorten(&y.title, plot.height + 40.0));
    root.draw_text(
        &title,
        &upwards,
        position((plot.left - plot.gutter, plot.top + plot.height / 2.0)),
    )
}

fn draw_marker<B: DrawingBackend>(
    root: &DrawingArea<B, Shift>,
    (x, y): Point,
    marker: Marker,
) -> Drawn<B> {
    let shape = |radius: f64, style: ShapeStyle| {
        let corners = marker.shape.corners().iter();
        let mut corners =
            Vec::from_iter(corners.map(|(dx, dy)| position((x + dx * radius, y + dy * radius))));
        if corners.is_empty() {
            root.draw(&Circle::new(position((x, y)), dots(radius), style))
        } else if style.filled {
            root.draw(&Polygon::new(corners, style))
        } else {
            corners.extend_from_within(..2);
            root.draw(&PathElement::new(corners, style))
        }
    };
    match marker.fill {
        Fill::Solid => {
            // A white rim sets it off from what lies under it.
            shape(marker.radius + 1.2, colour(palette::WHITE).filled())?;
            shape(marker.radius, colour(marker.colour).filled())
        }
        Fill::Faint => shape(marker.radius, colour(marker.colour).mix(0.35).filled()),
        Fill::Hollow => shape(marker.radius - 0.9, stroke(marker.colour, 1.8)),
    }
}
