//! Text in the built-in font. plotters rounds each letter to a whole pixel and drops its bearing,
//! which runs words together, so letters are placed here.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, Glyph, ScaleFont};
use plotters::style::RGBColor;

use super::palette::{INK, MUTED};
use crate::report::text::printable;

type Face = LazyLock<FontRef<'static>>;

static REGULAR: Face = LazyLock::new(|| load(dejavu::sans::regular()));
static BOLD: Face = LazyLock::new(|| load(dejavu::sans::bold()));

fn load(bytes: &[u8]) -> FontRef<'_> {
    FontRef::try_from_slice(bytes).expect("the built-in font is valid")
}

/// Whether the font has every character.
pub fn can_spell(text: &str) -> bool {
    printable(text)
        .chars()
        .all(|character| REGULAR.glyph_id(character).0 != 0)
}

#[derive(Clone, Copy)]
pub struct Lettering {
    size: f32,
    face: &'static Face,
    pub colour: RGBColor,
}

impl Lettering {
    pub const TITLE: Self = Self {
        size: 27.0,
        face: &BOLD,
        colour: INK,
    };
    pub const HEADING: Self = Self {
        size: 19.0,
        face: &BOLD,
        colour: INK,
    };
    pub const BODY: Self = Self {
        size: 19.0,
        face: &REGULAR,
        colour: INK,
    };
    pub const SMALL: Self = Self {
        size: 17.0,
        face: &REGULAR,
        colour: MUTED,
    };

    pub fn line_height(self) -> f64 {
        f64::from(self.size) + 5.0
    }

    /// The letters in their places, and where the last ends.
    fn set(self, text: &str) -> (Vec<Glyph>, f32) {
        let font = self.face.as_scaled(self.size);
        let (mut glyphs, mut x) = (Vec::<Glyph>::new(), 0.0);
        for id in printable(text)
            .chars()
            .map(|character| font.glyph_id(character))
        {
            x += glyphs.last().map_or(0.0, |last| font.kern(last.id, id));
            glyphs.push(id.with_scale_and_position(self.size, (x, font.ascent().round())));
            x += font.h_advance(id);
        }
        (glyphs, x)
    }

    pub fn width(self, text: &str) -> f64 {
        self.set(text).1.into()
    }

    /// Each pixel, from the top left corner, and how much of it is covered.
    pub fn pixels(self, text: &str) -> Vec<(i32, i32, f64)> {
        let mut pixels = Vec::new();
        for outline in self
            .set(text)
            .0
            .into_iter()
            .filter_map(|each| self.face.outline_glyph(each))
        {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, cover| {
                let cover = f64::from(cover).min(1.0);
                pixels.push((
                    corner.x as i32 + x as i32,
                    corner.y as i32 + y as i32,
                    cover,
                ));
            });
        }
        pixels
    }

    /// Cuts out the middle, since names that are alike tend to differ at one end.
    pub fn shorten(self, text: &str, room: f64) -> String {
        if self.width(text) <= room {
            return text.into();
        }
        let characters: Vec<char> = text.chars().collect();
        let keeping = |each_end: usize| -> String {
            let (start, end) = (
                &characters[..each_end],
                &characters[characters.len() - each_end..],
            );
            start.iter().chain(&['…']).chain(end).collect()
        };
        let candidates = (0..characters.len() / 2).map(keeping);
        candidates
            .take_while(|short| self.width(short) <= room)
            .last()
            .unwrap_or_default()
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
