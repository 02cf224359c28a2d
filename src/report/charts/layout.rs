//! Lays a figure out from the top: title, notes, legend, then the panels. The sheet grows to fit,
//! so no text lies over data.

use super::area::PlotArea;
use super::figure::{FaultWindow, Figure, Point, Swatch};
use super::font::TextStyle;
use super::palette::MUTED;
use super::sheet::{Item, Sheet, WIDTH};

const MARGIN: f64 = 28.0;
const CONTENT_WIDTH: f64 = WIDTH - 2.0 * MARGIN;
const SWATCH_WIDTH: f64 = 44.0;
/// The space under each panel for its tick labels.
const TICKS_HEIGHT: f64 = 40.0;
const AXIS_TITLE_HEIGHT: f64 = 26.0;

struct Page<'a> {
    sheet: Sheet<'a>,
    /// How far down it is filled.
    bottom: f64,
}

pub(super) fn lay_out(figure: &Figure) -> Sheet<'_> {
    let mut page = Page {
        sheet: Sheet::default(),
        bottom: MARGIN - 6.0,
    };
    page.full_width(&figure.title, TextStyle::TITLE);
    page.bottom += 2.0;
    page.full_width(&figure.source, TextStyle::SMALL);
    page.full_width(&figure.notes.join(" "), TextStyle::SMALL);
    page.legend(&figure.legend);
    page.panels(figure);
    page.sheet.height = page.bottom + 8.0;
    page.sheet
}

impl<'a> Page<'a> {
    fn text(&mut self, text: &str, style: TextStyle, at: Point) {
        self.sheet.add(None, Item::Text(text.into(), style, at));
    }

    /// Returns how far down it reaches.
    fn paragraph(&mut self, text: &str, style: TextStyle, (x, mut y): Point, width: f64) -> f64 {
        for line in style.wrap(text, width) {
            self.text(&line, style, (x, y));
            y += style.line_height();
        }
        y
    }

    /// Adds a paragraph under everything so far.
    fn full_width(&mut self, text: &str, style: TextStyle) {
        self.bottom = self.paragraph(text, style, (MARGIN, self.bottom), CONTENT_WIDTH);
    }

    fn legend(&mut self, entries: &[(String, Swatch)]) {
        let line_height = TextStyle::BODY.line_height() + 2.0;
        let mut x = MARGIN;
        let mut y = self.bottom + 10.0;
        for (label, swatch) in entries {
            let label = TextStyle::BODY.shorten(label, CONTENT_WIDTH - SWATCH_WIDTH);
            let width = SWATCH_WIDTH + TextStyle::BODY.width(&label);
            if x + width > MARGIN + CONTENT_WIDTH {
                x = MARGIN;
                y += line_height;
            }
            self.swatch(*swatch, (x, y + 10.0));
            self.text(&label, TextStyle::BODY, (x + SWATCH_WIDTH, y));
            x += width + 28.0;
        }
        self.bottom = y + line_height + 12.0;
    }

    fn panels(&mut self, figure: &'a Figure) {
        let columns = if figure.two_columns { 2 } else { 1 };
        let rows = figure.panels.len().div_ceil(columns);
        let height = [400.0, 250.0, 190.0, 150.0][rows.min(4) - 1];
        let mut widest_label: f64 = 30.0;
        for (_, label) in figure.panels.iter().flat_map(|panel| &panel.y.ticks) {
            widest_label = widest_label.max(TextStyle::SMALL.width(label));
        }
        let gutter = widest_label.ceil() + 38.0;
        let column_width = CONTENT_WIDTH / columns as f64;
        let width = column_width - gutter - 24.0;
        for (row, panels) in figure.panels.chunks(columns).enumerate() {
            let top = self.bottom;
            let mut plots = Vec::new();
            for (column, panel) in panels.iter().enumerate() {
                let left = MARGIN + gutter + column_width * column as f64;
                let below = self.paragraph(&panel.title, TextStyle::HEADING, (left, top), width);
                let below = self.paragraph(&panel.caption, TextStyle::SMALL, (left, below), width);
                self.bottom = self.bottom.max(below);
                plots.push(PlotArea {
                    panel,
                    left,
                    top,
                    width,
                    height,
                    gutter,
                });
            }
            if row == 0 {
                let ends = plots.iter().map(|plot| self.faults(&figure.windows, plot));
                self.bottom = ends.fold(0.0, f64::max);
            }
            let ends = plots.iter().map(|plot| self.changes(plot));
            self.bottom = ends.fold(0.0, f64::max) + 8.0;
            for mut plot in plots {
                // The plots of a row start level, under the tallest heading.
                plot.top = self.bottom;
                plot.add_to(&mut self.sheet, &figure.windows);
                if row + 1 == rows {
                    let title = &plot.panel.x.title;
                    let x = plot.left + (width - TextStyle::SMALL.width(title)) / 2.0;
                    let y = plot.bottom() + TICKS_HEIGHT - 6.0;
                    self.text(title, TextStyle::SMALL, (x, y));
                }
            }
            self.bottom += height + TICKS_HEIGHT;
        }
        self.bottom += AXIS_TITLE_HEIGHT;
    }

    /// Names each change over bars of the times in which it was in force. Returns how far down they reach.
    fn changes(&mut self, plot: &PlotArea<'_>) -> f64 {
        let mut base = self.bottom;
        for bar in &plot.panel.changes {
            base += 27.0;
            let name = TextStyle::SMALL.shorten(&bar.name, plot.width);
            let left = |at: f64| plot.pixel_of((at, 0.0)).0;
            let x = left(bar.spans[0].0).min(plot.right() - TextStyle::SMALL.width(&name));
            self.text(&name, TextStyle::SMALL, (x, base - 19.0));
            for &(from, until) in &bar.spans {
                let right = left(until).max(left(from) + 2.0);
                let corners = [(left(from), base + 1.0), (right, base + 5.0)];
                self.sheet
                    .add(None, Item::Rectangle(corners, bar.colour, 1.0));
            }
        }
        base
    }

    /// Names each fault over a bar of its extent, in the lowest row that has room. Returns how
    /// far down they reach.
    fn faults(&mut self, windows: &[FaultWindow], plot: &PlotArea<'_>) -> f64 {
        const ROW_HEIGHT: f64 = 27.0;
        let mut row_ends = Vec::new();
        let mut placed = Vec::new();
        for window in windows {
            let (from, until) = plot.extent(window);
            let name = TextStyle::SMALL.shorten(&window.name, plot.width / 2.0);
            let width = TextStyle::SMALL.width(&name);
            let x = ((from + until - width) / 2.0).clamp(plot.left, plot.right() - width);
            let free_row = row_ends.iter().position(|end| end + 10.0 <= x.min(from));
            let row = free_row.unwrap_or(row_ends.len());
            if free_row.is_none() {
                row_ends.push(0.0);
            }
            row_ends[row] = until.max(x + width);
            placed.push((row, name, x, from, until));
        }
        let bottom = self.bottom + ROW_HEIGHT * row_ends.len() as f64;
        for (row, name, x, from, until) in placed {
            let base = bottom - ROW_HEIGHT * row as f64;
            self.text(&name, TextStyle::SMALL, (x, base - 19.0));
            let corners = [(from, base + 1.0), (until, base + 4.0)];
            self.sheet.add(None, Item::Rectangle(corners, MUTED, 1.0));
        }
        bottom
    }

    fn swatch(&mut self, swatch: Swatch, (x, y): Point) {
        let right = x + SWATCH_WIDTH;
        if let Swatch::Line(pen) | Swatch::MarkedLine(pen, _) = swatch {
            self.sheet
                .add(pen.series, Item::Sample([(x, y), (right - 10.0, y)], pen));
        }
        let (marker, x) = match swatch {
            Swatch::Line(_) => return,
            Swatch::Dot(marker) => (marker, right - 16.0),
            Swatch::MarkedLine(_, marker) => (marker, right - 27.0),
        };
        self.sheet.add(marker.series, Item::Marker((x, y), marker));
    }
}
