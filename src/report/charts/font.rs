//! Measures, wraps and rasterizes text in the built-in font.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, Glyph, ScaleFont};

use super::palette::{INK, MUTED, Rgb};
use crate::report::text::printable;

type Face = LazyLock<FontRef<'static>>;

static REGULAR: Face = LazyLock::new(|| load(dejavu::sans::regular()));
static BOLD: Face = LazyLock::new(|| load(dejavu::sans::bold()));

fn load(bytes: &[u8]) -> FontRef<'_> {
    FontRef::try_from_slice(bytes).expect("the built-in font is valid")
}

/// Whether the font has every character.
pub(super) fn has_glyphs(text: &str) -> bool {
    let has_glyph = |character| REGULAR.glyph_id(character).0 != 0;
    printable(text).chars().all(has_glyph)
}

#[derive(Clone, Copy)]
pub(super) struct TextStyle {
    size: f32,
    face: &'static Face,
    pub colour: Rgb,
}

impl TextStyle {
    pub(super) const TITLE: Self = Self::new(27.0, &BOLD, INK);
    pub(super) const HEADING: Self = Self::new(19.0, &BOLD, INK);
    pub(super) const BODY: Self = Self::new(19.0, &REGULAR, INK);
    pub(super) const SMALL: Self = Self::new(17.0, &REGULAR, MUTED);

    const fn new(size: f32, face: &'static Face, colour: Rgb) -> Self {
        Self { size, face, colour }
    }

    pub(super) fn line_height(self) -> f64 {
        f64::from(self.size) + 5.0
    }

    /// The positioned glyphs, and their total width.
    fn layout(self, text: &str) -> (Vec<Glyph>, f32) {
        let font = self.face.as_scaled(self.size);
        let mut glyphs: Vec<Glyph> = Vec::new();
        let mut x = 0.0;
        for character in printable(text).chars() {
            let id = font.glyph_id(character);
            x += glyphs.last().map_or(0.0, |last| font.kern(last.id, id));
            glyphs.push(id.with_scale_and_position(self.size, (x, font.ascent().round())));
            x += font.h_advance(id);
        }
        (glyphs, x)
    }

    pub(super) fn width(self, text: &str) -> f64 {
        self.layout(text).1.into()
    }

    /// Calls `draw` with each pixel's offset from the top left corner, and its coverage.
    pub(super) fn rasterize(self, text: &str, mut draw: impl FnMut(i32, i32, f64)) {
        for glyph in self.layout(text).0 {
            if let Some(outline) = self.face.outline_glyph(glyph) {
                let corner = outline.px_bounds().min;
                let (left, top) = (corner.x as i32, corner.y as i32);
                outline.draw(|x, y, cover| draw(left + x as i32, top + y as i32, cover.into()));
            }
        }
    }

    /// Cuts out the middle, since names that are alike tend to differ at one end.
    pub(super) fn shorten(self, text: &str, max_width: f64) -> String {
        if self.width(text) <= max_width {
            return text.into();
        }
        let characters: Vec<char> = text.chars().collect();
        let mut longest = String::new();
        for kept in 0..characters.len() / 2 {
            let start = String::from_iter(&characters[..kept]);
            let end = String::from_iter(&characters[characters.len() - kept..]);
            let candidate = format!("{start}…{end}");
            if self.width(&candidate) > max_width {
                break;
            }
            longest = candidate;
        }
        longest
    }

    pub(super) fn wrap(self, text: &str, max_width: f64) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ').filter(|word| !word.is_empty()) {
            match lines.last_mut() {
                Some(line) if self.width(&format!("{line} {word}")) <= max_width => {
                    *line += &format!(" {word}");
                }
                _ => lines.push(self.shorten(word, max_width)),
            }
        }
        lines
    }
}
