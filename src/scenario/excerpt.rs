//! The line of a scenario that an error points at, without anything that may be a secret.

use std::ops::Range;

use toml::de::DeValue;

/// Of a longer line, about so much is shown on each side of the mistake.
const MAX_BYTES_AROUND: usize = 80;

/// The line that has the mistake.
#[derive(Clone, Debug)]
pub(crate) struct Excerpt {
    pub line_number: usize,
    pub before: String,
    /// What to point at.
    pub marked: String,
    pub after: String,
}

impl Excerpt {
    /// The line around `marked`, as far as `end`. The text in `hidden` is left out.
    pub(super) fn new(
        text: &str,
        line_number: usize,
        marked: Range<usize>,
        end: usize,
        hidden: &[Range<usize>],
    ) -> Self {
        let line = line_at(text, marked.start);
        let part = |range: Range<usize>| {
            let mut shown = String::new();
            let (mut from, until) = (range.start, range.end.min(line.end));
            for gap in hidden {
                if from < gap.end && gap.start < until {
                    shown.extend([&text[from..gap.start.max(from)], "…"]);
                    from = gap.end;
                }
            }
            shown + text.get(from..until).unwrap_or_default()
        };
        let mut before = part(line.start..marked.start);
        if before.len() > MAX_BYTES_AROUND {
            let cut = before.ceil_char_boundary(before.len() - MAX_BYTES_AROUND);
            before.replace_range(..cut, "…");
        }
        Self {
            line_number,
            before,
            after: start_of(part(marked.end..end)),
            marked: start_of(part(marked)),
        }
    }
}

fn start_of(mut text: String) -> String {
    if text.len() > MAX_BYTES_AROUND {
        text.replace_range(text.floor_char_boundary(MAX_BYTES_AROUND).., "…");
    }
    text
}

/// The line that holds a position, without its line ending.
pub(super) fn line_at(text: &str, position: usize) -> Range<usize> {
    let start = text[..position]
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    start..start + text[start..].lines().next().unwrap_or_default().len()
}

/// Adds the place of every string at or under `node`, which is written at `span`.
pub(super) fn find_strings(node: &DeValue<'_>, span: Range<usize>, found: &mut Vec<Range<usize>>) {
    let children = match node {
        DeValue::String(_) => return found.push(span),
        DeValue::Array(items) => Vec::from_iter(items.iter()),
        DeValue::Table(table) => Vec::from_iter(table.values()),
        _ => return,
    };
    for child in children {
        find_strings(child.get_ref(), child.span(), found);
    }
}
