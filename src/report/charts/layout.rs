//! Lays a figure out from the top: title, notes, legend, then the panels. The image grows to fit,
//! so no text lies over data.

use plotters::style::Color;

use super::canvas::{Canvas, Drawn};
use super::figure::{Figure, Key, Panel, Point};
use super::lettering::Lettering;
use super::palette::MUTED;
use super::panel::{self, Frame};
use super::{Chart, ChartError};

const WIDTH: f64 = 1_200.0;
const MARGIN: f64 = 28.0;
const ROOM: f64 = WIDTH - 2.0 * MARGIN;
const SWATCH: f64 = 44.0;
/// Under a panel, for its ticks; and for its axis title, in the last row.
const TICKS: f64 = 40.0;
const AXIS_TITLE: f64 = 26.0;

enum Item<'a> {
    Text(String, Lettering, Point),
    Swatch(&'a Key, Point),
    /// The extent of a window, over its name.
    Bar(Point, f64),
    Panel(&'a Panel, Frame),
}

#[derive(Default)]
struct Page<'a> {
    items: Vec<Item<'a>>,
    /// How far down it is filled.
    bottom: f64,
}

pub fn render(figure: &Figure) -> Result<Chart, ChartError> {
    let mut page = Page {
        bottom: MARGIN - 6.0,
        ..Page::default()
    };
    page.bottom =
        page.paragraph(&figure.title, Lettering::TITLE, (MARGIN, page.bottom), ROOM) + 2.0;
    for note in [&figure.source, &figure.notes.join(" ")] {
        page.bottom = page.paragraph(note, Lettering::SMALL, (MARGIN, page.bottom), ROOM);
    }
    page.legend(&figure.legend);
    page.panels(figure);

    let (width, height) = (WIDTH as u32, page.bottom as u32 + 8);
    let mut pixels = vec![u8::MAX; (width * height * 3) as usize];
    page.draw(figure, Canvas::new(&mut pixels, (width, height)))?;
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder.set_filter(png::Filter::Up);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(Chart {
        file_name: figure.file_name.into(),
        title: figure.title.clone(),
        png,
    })
}

impl<'a> Page<'a> {
    /// Returns how far down it reaches.
    fn paragraph(&mut self, text: &str, lettering: Lettering, (x, mut y): Point, room: f64) -> f64 {
        for line in lettering.wrap(text, room) {
            self.items.push(Item::Text(line, lettering, (x, y)));
            y += lettering.line_height();
        }
        y
    }

    fn legend(&mut self, keys: &'a [Key]) {
        let (line_height, mut x) = (Lettering::BODY.line_height() + 2.0, MARGIN);
        self.bottom += 10.0;
        for key in keys {
            let label = Lettering::BODY.shorten(&key.label, ROOM - SWATCH);
            let width = SWATCH + Lettering::BODY.width(&label);
            if x + width > MARGIN + ROOM {
                (x, self.bottom) = (MARGIN, self.bottom + line_height);
            }
            self.items.push(Item::Swatch(key, (x, self.bottom + 10.0)));
            self.items.push(Item::Text(
                label,
                Lettering::BODY,
                (x + SWATCH, self.bottom),
            ));
            x += width + 28.0;
        }
        self.bottom += line_height + 12.0;
    }

    fn panels(&mut self, figure: &'a Figure) {
        let abreast = if figure.is_paired { 2 } else { 1 };
        let rows = figure.panels.len().div_ceil(abreast);
        let height = [400.0, 250.0, 190.0]
            .get(rows - 1)
            .copied()
            .unwrap_or(150.0);
        let labels = figure
            .panels
            .iter()
            .flat_map(|panel| &panel.y.ticks)
            .map(|(_, label)| label);
        let gutter = labels
            .map(|label| Lettering::SMALL.width(label))
            .fold(30.0, f64::max)
            .ceil()
            + 38.0;
        let pitch = ROOM / abreast as f64;
        let room = pitch - gutter - 24.0;
        let left = |column: usize| MARGIN + gutter + pitch * column as f64;
        for (row, panels) in figure.panels.chunks(abreast).enumerate() {
            let top = self.bottom;
            for (column, panel) in panels.iter().enumerate() {
                let x = left(column);
                let below = self.paragraph(&panel.title, Lettering::HEADING, (x, top), room);
                let below = self.paragraph(&panel.caption, Lettering::SMALL, (x, below), room);
                self.bottom = self.bottom.max(below);
            }
            let frame = |column, top| Frame {
                left: left(column),
                top,
                width: room,
                height,
                gutter,
            };
            if row == 0 {
                let ends = panels.iter().enumerate();
                let ends =
                    ends.map(|(column, panel)| self.windows(figure, panel, frame(column, 0.0)));
                self.bottom = ends.fold(0.0, f64::max);
            }
            self.bottom += 8.0;
            for (column, panel) in panels.iter().enumerate() {
                let frame = frame(column, self.bottom);
                self.items.push(Item::Panel(panel, frame));
                if row + 1 == rows {
                    let x = frame.left + (room - Lettering::SMALL.width(&panel.x.title)) / 2.0;
                    let at = (x, self.bottom + height + TICKS - 6.0);
                    self.items
                        .push(Item::Text(panel.x.title.clone(), Lettering::SMALL, at));
                }
            }
            self.bottom += height + TICKS;
        }
        self.bottom += AXIS_TITLE;
    }

    /// Names each window over a bar of its extent, in the lowest tier that has room. Returns how
    /// far down they reach.
    fn windows(&mut self, figure: &Figure, panel: &Panel, frame: Frame) -> f64 {
        const TIER: f64 = 27.0;
        let (mut ends, mut placed) = (Vec::new(), Vec::new());
        for window in &figure.windows {
            let (from, until) = frame.extent(panel, window);
            let name = Lettering::SMALL.shorten(&window.name, frame.width / 2.0);
            let width = Lettering::SMALL.width(&name);
            let x = ((from + until - width) / 2.0).clamp(frame.left, frame.right() - width);
            let tier = ends
                .iter()
                .position(|end| end + 10.0 <= x.min(from))
                .unwrap_or(ends.len());
            ends.resize(ends.len().max(tier + 1), 0.0);
            ends[tier] = until.max(x + width);
            placed.push((tier, name, x, from, until));
        }
        let bottom = self.bottom + TIER * ends.len() as f64;
        for (tier, name, x, from, until) in placed {
            let base = bottom - TIER * tier as f64;
            self.items
                .push(Item::Text(name, Lettering::SMALL, (x, base - 19.0)));
            self.items.push(Item::Bar((from, base + 1.0), until));
        }
        bottom
    }

    fn draw(&self, figure: &Figure, mut canvas: Canvas<'_>) -> Drawn {
        for item in &self.items {
            match *item {
                Item::Text(ref text, lettering, at) => canvas.text(text, lettering, at)?,
                Item::Bar(from, until) => {
                    canvas.shade(from, (until, from.1 + 3.0), MUTED.mix(1.0))?
                }
                Item::Panel(panel, frame) => {
                    panel::draw(&mut canvas, panel, frame, &figure.windows)?
                }
                Item::Swatch(key, (x, y)) => {
                    if let Some(pen) = key.pen {
                        canvas.line(&[(x, y), (x + SWATCH - 10.0, y)], pen)?;
                    }
                    if let Some(marker) = key.marker {
                        let inset = if key.pen.is_some() { 27.0 } else { 16.0 };
                        canvas.marker((x + SWATCH - inset, y), marker)?;
                    }
                }
            }
        }
        Ok(())
    }
}
