//! Text, lines and markers in pixels. plotters draws wide lines without smoothing, and with
//! spikes at sharp turns, so their pixels are worked out here.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::register_font;

use super::ChartError;
use super::figure::Point;
use super::palette::{Fill, INK, MUTED, Marker, Pen};
use crate::report::text::printable;

pub type Drawn = Result<(), ChartError>;

const FAMILY: &str = "sans-serif";

/// The regular face. Its first use gives both faces to plotters.
static FACE: LazyLock<FontRef<'static>> = LazyLock::new(|| {
    let (regular, bold) = (dejavu::sans::regular(), dejavu::sans::bold());
    for (style, bytes) in [(FontStyle::Normal, regular), (FontStyle::Bold, bold)] {
        assert!(register_font(FAMILY, style, bytes).is_ok(), "the built-in font is valid");
    }
    FontRef::try_from_slice(regular).expect("the built-in font is valid")
});

/// Whether the font has every character.
pub fn can_spell(text: &str) -> bool {
    text.chars().all(|character| FACE.glyph_id(character).0 != 0)
}

#[derive(Clone, Copy)]
pub struct Lettering(f64, FontStyle, RGBColor);

impl Lettering {
    pub const TITLE: Self = Self(27.0, FontStyle::Bold, INK);
    pub const HEADING: Self = Self(19.0, FontStyle::Bold, INK);
    pub const BODY: Self = Self(19.0, FontStyle::Normal, INK);
    pub const SMALL: Self = Self(17.0, FontStyle::Normal, MUTED);

    pub fn style(self) -> TextStyle<'static> {
        LazyLock::force(&FACE);
        FontDesc::new(FAMILY.into(), self.0, self.1).color(&self.2)
    }

    pub fn line_height(self) -> f64 {
        self.0 + 5.0
    }

    pub fn width(self, text: &str) -> f64 {
        let size = self.style().font.box_size(&printable(text));
        size.expect("the font is registered").0.into()
    }

    /// Cuts out the middle, since names that are alike tend to differ at one end.
    pub fn shorten(self, text: &str, room: f64) -> String {
        if self.width(text) <= room {
            return text.into();
        }
        let characters: Vec<char> = text.chars().collect();
        let keeping = |each_end: usize| -> String {
            let (start, end) =
                (&characters[..each_end], &characters[characters.len() - each_end..]);
            start.iter().chain(&['…']).chain(end).collect()
        };
        let candidates = (0..characters.len() / 2).map(keeping);
        candidates.take_while(|short| self.width(short) <= room).last().unwrap_or_default()
    }

    pub fn wrap(self, text: &str, room: f64) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ').filter(|word| !word.is_empty()) {
            match lines.last_mut() {
                Some(line) if self.width(&format!("{line} {word}")) <= room => {
                    *line += &format!(" {word}");
                }
                _ => lines.push(self.shorten(word, room)),
            }
        }
        lines
    }
}

pub struct Canvas<'a> {
    pub area: DrawingArea<BitMapBackend<'a>, Shift>,
    /// How much of each pixel the line in hand covers, so that its overlaps are no darker.
    cover: Vec<f32>,
}

impl<'a> Canvas<'a> {
    pub fn new(pixels: &'a mut [u8], size: (u32, u32)) -> Self {
        let area = BitMapBackend::with_buffer(pixels, size).into_drawing_area();
        Self { area, cover: vec![0.0; (size.0 * size.1) as usize] }
    }

    /// `at` is the top left corner.
    pub fn text(&self, text: &str, lettering: Lettering, at: Point) -> Drawn {
        // plotters puts the baseline at half the font's size below the point that it is given.
        let at = (at.0 as i32, (at.1 + lettering.0 * 0.3) as i32);
        Ok(self.area.draw_text(&printable(text), &lettering.style(), at)?)
    }

    pub fn shade(&self, from: Point, to: Point, colour: RGBAColor) -> Drawn {
        let corners = [from, to].map(|(x, y)| (x.round() as i32, y.round() as i32));
        Ok(self.area.draw(&Rectangle::new(corners, colour.filled()))?)
    }

    pub fn line(&mut self, points: &[Point], pen: Pen) -> Drawn {
        let (mut touched, mut travelled) = (Vec::new(), 0.0);
        for (&from, &to) in points.iter().zip(points.iter().skip(1)) {
            let length = ((to.0 - from.0).powi(2) + (to.1 - from.1).powi(2)).sqrt();
            if !length.is_finite() {
                continue;
            }
            // Short pieces keep down the pixels to try, and are what dashes are made of.
            let longest = if pen.dash.is_some() { 1.0 } else { 24.0 };
            let pieces = (length / longest).ceil().max(1.0);
            for piece in (0..pieces as u32).map(f64::from) {
                if pen.dash.is_none_or(|(on, off)| travelled % (on + off) < on) {
                    let ends = [piece, piece + 1.0].map(|end| between(from, to, end / pieces));
                    self.cover_piece(ends, pen.width / 2.0, &mut touched);
                }
                travelled += length / pieces;
            }
        }
        let width = self.area.dim_in_pixel().0 as usize;
        for index in touched {
            let colour = pen.colour.mix(std::mem::take(&mut self.cover[index]).into());
            self.area.draw_pixel(((index % width) as i32, (index / width) as i32), &colour)?;
        }
        Ok(())
    }

    fn cover_piece(&mut self, [from, to]: [Point; 2], radius: f64, touched: &mut Vec<usize>) {
        let (width, height) = self.area.dim_in_pixel();
        let reach = radius + 0.5;
        let near = |a: f64, b: f64, size: u32| {
            (a.min(b) - reach).ceil() as u32..((a.max(b) + reach + 1.0) as u32).min(size)
        };
        let (across, down) = (to.0 - from.0, to.1 - from.1);
        let inverse = 1.0 / (across * across + down * down).max(1e-9);
        for row in near(from.1, to.1, height) {
            for column in near(from.0, to.0, width) {
                let (x, y) = (f64::from(column) - from.0, f64::from(row) - from.1);
                let along = ((x * across + y * down) * inverse).clamp(0.0, 1.0);
                let distance = ((x - along * across).powi(2) + (y - along * down).powi(2)).sqrt();
                let (index, cover) = ((row * width + column) as usize, (reach - distance) as f32);
                if cover > self.cover[index] {
                    if self.cover[index] == 0.0 {
                        touched.push(index);
                    }
                    self.cover[index] = cover.min(1.0);
                }
            }
        }
    }

    pub fn marker(&self, at: Point, marker: Marker) -> Drawn {
        let reach = (marker.radius * 1.5) as i32 + 3;
        let around = |centre: f64| centre as i32 - reach..=centre as i32 + reach;
        for (x, y) in around(at.0).flat_map(|x| around(at.1).map(move |y| (x, y))) {
            let radius = marker.shape.radius_at(f64::from(x) - at.0, f64::from(y) - at.1);
            let within = |edge: f64| (marker.radius + edge + 0.5 - radius).clamp(0.0, 1.0);
            let (halo, cover) = match marker.fill {
                Fill::Solid => (within(1.2), within(0.0)),
                Fill::Faint => (0.0, within(0.0) * 0.35),
                Fill::Hollow => (0.0, within(0.0) - within(-1.8)),
            };
            self.area.draw_pixel((x, y), &WHITE.mix(halo))?;
            self.area.draw_pixel((x, y), &marker.colour.mix(cover))?;
        }
        Ok(())
    }
}

pub fn between(from: Point, to: Point, share: f64) -> Point {
    (from.0 + (to.0 - from.0) * share, from.1 + (to.1 - from.1) * share)
}
