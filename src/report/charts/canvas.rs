//! Draws text, rectangles, lines and markers into an RGB image, with anti-aliasing.

use super::figure::Point;
use super::font::TextStyle;
use super::palette::{Fill, Marker, Pen, Rgb, WHITE};

#[derive(Default)]
pub(super) struct Canvas {
    width: u32,
    height: u32,
    pixels: Vec<Rgb>,
    /// How much of each pixel the current line covers. A line is blended once, at its end, so that
    /// it is no darker where it overlaps itself.
    coverage: Vec<f32>,
}

impl Canvas {
    /// Adds white rows at the bottom, or cuts rows off. The width must stay the same.
    pub(super) fn resize(&mut self, width: f64, height: f64) {
        self.width = width as u32;
        self.height = height as u32;
        let area = (self.width * self.height) as usize;
        self.pixels.resize(area, WHITE);
        self.coverage.resize(area, 0.0);
    }

    pub(super) fn to_png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, self.width, self.height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_deflate_compression(png::DeflateCompression::Level(3));
        encoder.set_filter(png::Filter::Up);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        writer.finish()?;
        Ok(png)
    }

    /// Ignores a pixel outside the image.
    fn pixel(&mut self, x: i32, y: i32, colour: Rgb, opacity: f64) {
        if (0..self.width as i32).contains(&x) && (0..self.height as i32).contains(&y) {
            let index = (y * self.width as i32 + x) as usize;
            blend(&mut self.pixels[index], colour, opacity);
        }
    }

    /// The point is the top left corner.
    pub(super) fn text(&mut self, text: &str, style: TextStyle, (left, top): Point) {
        style.rasterize(text, |x, y, coverage| {
            self.pixel(left as i32 + x, top as i32 + y, style.colour, coverage);
        });
    }

    /// The text reads upwards from its bottom left corner.
    pub(super) fn vertical_text(&mut self, text: &str, style: TextStyle, (left, bottom): Point) {
        style.rasterize(text, |x, y, coverage| {
            self.pixel(left as i32 + y, bottom as i32 - x, style.colour, coverage);
        });
    }

    /// Fills from the top left corner up to, but not including, the bottom right one.
    pub(super) fn rectangle(&mut self, from: Point, to: Point, colour: Rgb, opacity: f64) {
        for y in from.1.round() as i32..to.1.round() as i32 {
            for x in from.0.round() as i32..to.0.round() as i32 {
                self.pixel(x, y, colour, opacity);
            }
        }
    }

    pub(super) fn line(&mut self, points: &[Point], pen: Pen) {
        let mut touched = Vec::new();
        let mut travelled = 0.0;
        for &[from, to] in points.array_windows() {
            let length = ((to.0 - from.0).powi(2) + (to.1 - from.1).powi(2)).sqrt();
            if !length.is_finite() {
                continue;
            }
            // Short segments have fewer pixels around them to test. Dashes are made of them too.
            let max_length = if pen.dash.is_some() { 1.0 } else { 24.0 };
            let segments = (length / max_length).ceil().max(1.0);
            for segment in (0..segments as u32).map(f64::from) {
                if pen.dash.is_none_or(|(on, off)| travelled % (on + off) < on) {
                    let start = interpolate(from, to, segment / segments);
                    let end = interpolate(from, to, (segment + 1.0) / segments);
                    self.cover_segment(start, end, pen.width / 2.0, &mut touched);
                }
                travelled += length / segments;
            }
        }
        for index in touched {
            let coverage = std::mem::take(&mut self.coverage[index]);
            blend(&mut self.pixels[index], pen.colour, coverage.into());
        }
    }

    /// Raises the coverage of the pixels near a segment, and adds new ones to `touched`.
    fn cover_segment(&mut self, from: Point, to: Point, radius: f64, touched: &mut Vec<usize>) {
        let reach = radius + 0.5;
        let near = |a: f64, b: f64, size: u32| {
            (a.min(b) - reach).ceil() as u32..((a.max(b) + reach + 1.0) as u32).min(size)
        };
        let (dx, dy) = (to.0 - from.0, to.1 - from.1);
        let inverse = 1.0 / (dx * dx + dy * dy).max(1e-9);
        for row in near(from.1, to.1, self.height) {
            for column in near(from.0, to.0, self.width) {
                let (x, y) = (f64::from(column) - from.0, f64::from(row) - from.1);
                let along = ((x * dx + y * dy) * inverse).clamp(0.0, 1.0);
                let distance = ((x - along * dx).powi(2) + (y - along * dy).powi(2)).sqrt();
                let index = (row * self.width + column) as usize;
                let coverage = (reach - distance) as f32;
                if coverage > self.coverage[index] {
                    if self.coverage[index] == 0.0 {
                        touched.push(index);
                    }
                    self.coverage[index] = coverage.min(1.0);
                }
            }
        }
    }

    pub(super) fn marker(&mut self, at: Point, marker: Marker) {
        let reach = (marker.radius * 1.5) as i32 + 3;
        for x in at.0 as i32 - reach..=at.0 as i32 + reach {
            for y in at.1 as i32 - reach..=at.1 as i32 + reach {
                let (dx, dy) = (f64::from(x) - at.0, f64::from(y) - at.1);
                let radius = marker.shape.radius_at(dx, dy);
                let within = |edge: f64| (marker.radius + edge + 0.5 - radius).clamp(0.0, 1.0);
                let (halo, coverage) = match marker.fill {
                    Fill::Solid => (within(1.2), within(0.0)),
                    Fill::Faint => (0.0, within(0.0) * 0.35),
                    Fill::Hollow => (0.0, within(0.0) - within(-1.8)),
                };
                self.pixel(x, y, WHITE, halo);
                self.pixel(x, y, marker.colour, coverage);
            }
        }
    }
}

fn blend(pixel: &mut Rgb, colour: Rgb, opacity: f64) {
    let weight = (opacity * 256.0) as i32;
    if weight >= 255 {
        *pixel = colour;
        return;
    }
    for (old, new) in pixel.iter_mut().zip(colour) {
        let change = (i32::from(new) - i32::from(*old)) * weight / 256;
        *old = (i32::from(*old) + change) as u8;
    }
}

pub(super) fn interpolate(from: Point, to: Point, share: f64) -> Point {
    let x = from.0 + (to.0 - from.0) * share;
    let y = from.1 + (to.1 - from.1) * share;
    (x, y)
}
