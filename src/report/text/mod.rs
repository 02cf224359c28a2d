//! The wording and formatting that every report shares.

pub(super) mod answers;
pub(super) mod checks;
pub(super) mod drains;

pub(super) mod outline;
pub(super) mod sections;
mod table;

use std::borrow::Cow;

pub use crate::metrics::figures::{counted, number, seconds, value};

pub use table::table;
pub(super) use table::{Cell, Table};

/// The columns that terminal output may fill.
pub const WIDTH: usize = 100;

/// Spells out the characters that would move a cursor or reorder a line, so that text stays text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_command = |character: char| {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_command) {
        return text.into();
    }
    let spell = |character: char| match is_command(character) {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    text.chars().map(spell).collect()
}

/// One paragraph within [`WIDTH`], with no final newline.
pub fn wrap(text: &str) -> String {
    wrap_after("", text)
}

/// The same, hanging from `lead`, which may be styled.
pub fn wrap_after(lead: &str, text: &str) -> String {
    let indent = " ".repeat(textwrap::core::display_width(lead));
    // Code in backticks is there to be pasted, so no line ends inside it.
    let mut glued = String::new();
    let text = printable(text);
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    for (index, piece) in text.split_inclusive('`').enumerate() {
        let is_code = is_balanced && index % 2 == 1;
        glued += &if is_code {
            piece.replace(' ', GLUE)
        } else {
            piece.into()
        };
    }
    let options = wrapping(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&indent);
    textwrap::fill(&glued, options).replace(GLUE, " ")
}

/// Stands for a space while text is wrapped. It is a noncharacter, so no real text has it.
const GLUE: &str = "\u{fdd0}";

/// Breaks at spaces alone where it can, which keeps keys, names and rates whole.
fn wrapping(width: usize) -> textwrap::Options<'static> {
    textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation)
}
