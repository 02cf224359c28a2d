//! The built-in font, and how to fit text into a width.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef};
use plotters::style::{FontDesc, FontFamily, FontStyle, register_font};

use super::palette::{INK, MUTED, Rgb};
use crate::report::text::printable;

/// The regular and the bold face. plotters knows them from their first use on.
static FACES: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
    let faces = [
        (FontStyle::Normal, dejavu::sans::regular()),
        (FontStyle::Bold, dejavu::sans::bold()),
    ];
    faces.map(|(style, bytes)| {
        register_font(FontFamily::SansSerif.as_str(), style, bytes).ok();
        FontRef::try_from_slice(bytes).expect("the built-in font is valid")
    })
});

pub(super) fn face(style: FontStyle) -> &'static FontRef<'static> {
    &FACES[usize::from(matches!(style, FontStyle::Bold))]
}

/// Whether the font has every character.
pub(super) fn has_glyphs(text: &str) -> bool {
    let has_glyph = |character| face(FontStyle::Normal).glyph_id(character).0 != 0;
    printable(text).chars().all(has_glyph)
}

#[derive(Clone, Copy)]
pub(super) struct TextStyle {
    size: f64,
    weight: FontStyle,
    pub colour: Rgb,
}

impl TextStyle {
    pub(super) const TITLE: Self = Self::new(27.0, FontStyle::Bold, INK);
    pub(super) const HEADING: Self = Self::new(19.0, FontStyle::Bold, INK);
    pub(super) const BODY: Self = Self::new(19.0, FontStyle::Normal, INK);
    pub(super) const SMALL: Self = Self::new(17.0, FontStyle::Normal, MUTED);

    const fn new(size: f64, weight: FontStyle, colour: Rgb) -> Self {
        Self {
            size,
            weight,
            colour,
        }
    }

    pub(super) fn line_height(self) -> f64 {
        self.size + 5.0
    }

    pub(super) fn font(self, magnification: f64) -> FontDesc<'static> {
        LazyLock::force(&FACES);
        FontDesc::new(
            FontFamily::SansSerif,
            self.size * magnification,
            self.weight,
        )
    }

    pub(super) fn width(self, text: &str) -> f64 {
        let size = self.font(1.0).box_size(&printable(text));
        size.map_or(0.0, |(width, _)| width.into())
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
