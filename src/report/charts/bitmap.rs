//! A sheet as a PNG file.

use ab_glyph::{Font, ScaleFont};
use plotters::prelude::*;
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingErrorKind,
};

use super::ChartError;
use super::font::face;
use super::sheet::Sheet;

pub(super) fn render(sheet: &Sheet<'_>) -> Result<Vec<u8>, ChartError> {
    let (width, height) = sheet.size();
    let mut pixels = vec![u8::MAX; 3 * (width * height) as usize];
    {
        let root =
            Bitmap(BitMapBackend::with_buffer(&mut pixels, (width, height))).into_drawing_area();
        for (_, item) in &sheet.items {
            item.draw(&root).map_err(ChartError::of)?;
        }
    }
    encode(&halve(&pixels, width as usize), width / 2, height / 2).map_err(ChartError::of)
}

/// Each pixel is the mean of four, which smooths the edges.
fn halve(pixels: &[u8], width: usize) -> Vec<u8> {
    let mut halved = Vec::with_capacity(pixels.len() / 4);
    for rows in pixels.chunks_exact(6 * width) {
        let (upper, lower) = rows.split_at(3 * width);
        for (above, below) in upper.chunks_exact(6).zip(lower.chunks_exact(6)) {
            let sum = |at: usize| u16::from(above[at]) + u16::from(below[at]);
            halved
                .extend([0, 1, 2].map(|channel| ((sum(channel) + sum(channel + 3) + 2) / 4) as u8));
        }
    }
    halved
}

fn encode(pixels: &[u8], width: u32, height: u32) -> Result<Vec<u8>, png::EncodingError> {
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder.set_filter(png::Filter::Up);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(png)
}

/// plotters' bitmap backend, with two of its faults worked around.
struct Bitmap<'a>(BitMapBackend<'a>);

type Error<'a> = <BitMapBackend<'a> as DrawingBackend>::ErrorType;
type Done<'a> = Result<(), DrawingErrorKind<Error<'a>>>;

impl<'a> DrawingBackend for Bitmap<'a> {
    type ErrorType = Error<'a>;

    /// plotters fills a wide line as one polygon, which has holes where the line crosses itself.
    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        path: I,
        style: &S,
    ) -> Done<'a> {
        let points = Vec::from_iter(path);
        for [from, to] in points.array_windows().filter(|[from, to]| from != to) {
            self.0.draw_line(*from, *to, style)?;
        }
        Ok(())
    }

    /// plotters leaves out the space before each glyph, which spaces letters unevenly.
    fn draw_text<S: BackendTextStyle>(
        &mut self,
        text: &str,
        style: &S,
        at: BackendCoord,
    ) -> Done<'a> {
        let (width, height) = self.estimate_text_size(text, style)?;
        let mut x = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => -(width as f32) / 2.0,
            HPos::Right => -(width as f32),
        };
        // This puts the baseline where a browser does.
        let y = (style.size() * 0.2) as i32
            - match style.anchor().v_pos {
                VPos::Top => 0,
                VPos::Center => height as i32 / 2,
                VPos::Bottom => height as i32,
            };
        let (red, green, blue) = style.color().rgb;
        let font =
            FontDesc::new(style.family(), style.size(), style.style()).transform(style.transform());
        let plain = font.color(&RGBColor(red, green, blue));
        let metrics = face(style.style()).as_scaled(style.size() as f32);
        let mut previous = None;
        for letter in text.chars() {
            let glyph = metrics.glyph_id(letter);
            x += previous
                .replace(glyph)
                .map_or(0.0, |before| metrics.kern(before, glyph));
            let left = (x + metrics.h_side_bearing(glyph)).floor() as i32;
            let (dx, dy) = style.transform().transform(left, y);
            self.0.draw_text(
                letter.encode_utf8(&mut [0; 4]),
                &plain,
                (at.0 + dx, at.1 + dy),
            )?;
            x += metrics.h_advance(glyph);
        }
        Ok(())
    }

    fn get_size(&self) -> (u32, u32) {
        self.0.get_size()
    }

    fn ensure_prepared(&mut self) -> Done<'a> {
        self.0.ensure_prepared()
    }

    fn present(&mut self) -> Done<'a> {
        self.0.present()
    }

    fn draw_pixel(&mut self, at: BackendCoord, colour: BackendColor) -> Done<'a> {
        self.0.draw_pixel(at, colour)
    }

    fn draw_line<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
    ) -> Done<'a> {
        self.0.draw_line(from, to, style)
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
        fill: bool,
    ) -> Done<'a> {
        self.0.draw_rect(from, to, style, fill)
    }
}
