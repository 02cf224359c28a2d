//! Text, lines and markers in pixels. plotters draws wide lines without smoothing, and with
//! spikes at sharp turns, so their pixels are worked out here.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::ChartError;
use super::figure::Point;
use super::lettering::Lettering;
use super::palette::{Fill, Marker, Pen};

pub type Drawn = Result<(), ChartError>;

pub struct Canvas<'a> {
    pub area: DrawingArea<BitMapBackend<'a>, Shift>,
    /// How much of each pixel the line in hand covers, so that its overlaps are no darker.
    cover: Vec<f32>,
}

impl<'a> Canvas<'a> {
    pub fn new(pixels: &'a mut [u8], size: (u32, u32)) -> Self {
        let area = BitMapBackend::with_buffer(pixels, size).into_drawing_area();
        Self {
            area,
            cover: vec![0.0; (size.0 * size.1) as usize],
        }
    }

    /// `at` is the top left corner.
    pub fn text(&self, text: &str, lettering: Lettering, at: Point) -> Drawn {
        self.letters(text, lettering, |x, y| (at.0 as i32 + x, at.1 as i32 + y))
    }

    /// Reads upwards from `at`, its bottom left corner.
    pub fn upright_text(&self, text: &str, lettering: Lettering, at: Point) -> Drawn {
        self.letters(text, lettering, |x, y| (at.0 as i32 + y, at.1 as i32 - x))
    }

    fn letters(
        &self,
        text: &str,
        lettering: Lettering,
        place: impl Fn(i32, i32) -> (i32, i32),
    ) -> Drawn {
        for (x, y, cover) in lettering.pixels(text) {
            self.area
                .draw_pixel(place(x, y), &lettering.colour.mix(cover))?;
        }
        Ok(())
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
            let colour = pen
                .colour
                .mix(std::mem::take(&mut self.cover[index]).into());
            self.area
                .draw_pixel(((index % width) as i32, (index / width) as i32), &colour)?;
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
            let radius = marker
                .shape
                .radius_at(f64::from(x) - at.0, f64::from(y) - at.1);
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
    (
        from.0 + (to.0 - from.0) * share,
        from.1 + (to.1 - from.1) * share,
    )
}
