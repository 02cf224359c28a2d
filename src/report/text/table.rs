//! Tables within [`WIDTH`]. Long text wraps, figures stay whole, and columns that still do not fit
//! continue in a block below.

use anstyle::Style;
use textwrap::core::display_width;

use super::{WIDTH, printable};

const GAP: usize = 3;
/// A cell this short is never wrapped.
const SHORT_CELL: usize = 22;
/// The same for the columns that name the rows, together. `grep` must find a row by its name.
const SHORT_LABEL: usize = 56;
const SHORT_HEADING: usize = 18;
/// The widest heading that still fits beside the labels.
const LONG_NAME: usize = WIDTH - SHORT_LABEL - GAP;

/// Plain text, each line ending in a newline. The first column names the rows, and columns of
/// figures are aligned to the right.
pub(crate) fn table(header: Vec<String>, rows: Vec<Vec<String>>) -> String {
    labelled_table(header, rows, 1)
}

/// The same where it takes the first so many columns to name a row.
pub(crate) fn labelled_table(header: Vec<String>, rows: Vec<Vec<String>>, labels: usize) -> String {
    let holds_figures = |column: usize| {
        let mut cells = rows.iter().filter_map(|row| row.get(column));
        column > 0 && cells.all(|cell| is_figure(cell))
    };
    let plain = |text: &String| Cell::new(text, Style::new());
    let cells = |row: &Vec<String>| -> Vec<Cell> { row.iter().map(plain).collect() };
    let body: Vec<_> = rows.iter().map(cells).collect();
    styled_table(&cells(&header), &body, labels, holds_figures)
}

fn is_figure(cell: &str) -> bool {
    let cell = cell
        .split_once(" (")
        .map_or(cell, |(figure, _remark)| figure);
    let unsigned = cell.trim_start_matches(['+', '-', '−', '–']);
    let is_word = |word: &&str| word.contains(char::is_alphabetic);
    let words = cell.split(' ').filter(is_word).count();
    ["", "never", "unknown", "unlimited"].contains(&unsigned)
        || (unsigned.starts_with(|first: char| first.is_ascii_digit()) && words <= 2)
}

pub(crate) struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub(crate) fn new(text: &str, style: Style) -> Self {
        let text = printable(text);
        Self { text, style }
    }
}

#[derive(Clone, Copy)]
struct Column {
    index: usize,
    width: usize,
    /// The width at which none of its cells wraps.
    full_width: usize,
    align_right: bool,
}

/// The first `labels` columns name the rows. A row may have fewer cells than the header.
pub(crate) fn styled_table(
    header: &[Cell],
    rows: &[Vec<Cell>],
    labels: usize,
    align_right: impl Fn(usize) -> bool,
) -> String {
    let mut blocks: Vec<Vec<Column>> = Vec::new();
    for (index, heading) in header.iter().enumerate() {
        let cells = rows.iter().filter_map(|row| row.get(index));
        let widths = cells.map(|cell| display_width(&cell.text));
        let body = widths.max().unwrap_or(0);
        // A key or a metric's name that is cut in two can be neither read nor searched for.
        let longest_word = heading.text.split(' ').map(display_width).max();
        let unbroken = longest_word.unwrap_or(0).clamp(SHORT_HEADING, LONG_NAME);
        let heading = display_width(&heading.text);
        let short = if index < labels {
            (SHORT_LABEL / labels).max(SHORT_HEADING)
        } else {
            SHORT_CELL
        };
        let column = Column {
            index,
            width: body.min(short).max(heading.min(unbroken)),
            full_width: body.max(heading),
            align_right: align_right(index),
        };
        match blocks.last_mut() {
            None => blocks.push(vec![column]),
            Some(block) if index <= labels || total_width(block) + GAP + column.width <= WIDTH => {
                block.push(column)
            }
            // Each block repeats the columns that name the rows.
            Some(_) => blocks.push([&blocks[0][..labels], &[column]].concat()),
        }
    }
    let mut texts = Vec::new();
    for mut block in blocks {
        widen(&mut block);
        let rule = "─".repeat(total_width(&block));
        let body: String = rows.iter().map(|row| render_row(row, &block)).collect();
        texts.push(format!("{}{rule}\n{body}", render_row(header, &block)));
    }
    texts.join("\n")
}

/// Gives each spare character of width to the narrowest column that still wraps.
fn widen(columns: &mut [Column]) {
    for _ in total_width(columns)..WIDTH {
        let wrapped = columns.iter_mut().filter(|col| col.width < col.full_width);
        if let Some(column) = wrapped.min_by_key(|column| column.width) {
            column.width += 1;
        }
    }
}

fn render_row(row: &[Cell], columns: &[Column]) -> String {
    let mut cells = Vec::new();
    for column in columns {
        if let Some(cell) = row.get(column.index) {
            cells.push((textwrap::wrap(&cell.text, column.width), cell.style, column));
        }
    }
    let height = cells.iter().map(|(lines, ..)| lines.len()).max();
    let mut rendered = String::new();
    for index in 0..height.unwrap_or(1) {
        let mut line = String::new();
        for (lines, style, column) in &cells {
            let text = lines.get(index).map_or("", |text| text);
            let padding = " ".repeat(column.width.saturating_sub(display_width(text)));
            line += &match text {
                "" => padding,
                _ if column.align_right => format!("{padding}{style}{text}{style:#}"),
                _ => format!("{style}{text}{style:#}{padding}"),
            };
            line += &" ".repeat(GAP);
        }
        rendered += line.trim_end();
        rendered.push('\n');
    }
    rendered
}

fn total_width(columns: &[Column]) -> usize {
    columns.iter().map(|col| col.width + GAP).sum::<usize>() - GAP
}
