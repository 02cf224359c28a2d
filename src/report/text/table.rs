//! Tables within [`WIDTH`]. Long text wraps, figures stay whole, and columns that still do not fit
//! continue in a block below.

use anstyle::Style;
use textwrap::WordSplitter;
use textwrap::core::display_width;

use super::{WIDTH, printable, wrapping};

const GAP: usize = 3;
/// A cell this short is never wrapped.
const SHORT_CELL: usize = 22;
/// The same for the first column, which names the rows.
const SHORT_LABEL: usize = 30;
const SHORT_HEADING: usize = 18;

/// Plain text, each line ending in a newline. The first column names the rows, and columns of
/// figures are aligned to the right.
pub fn table(header: Vec<String>, rows: Vec<Vec<String>>) -> String {
    let holds_figures = |column: usize| {
        column > 0
            && rows
                .iter()
                .filter_map(|row| row.get(column))
                .all(|cell| is_figure(cell))
    };
    let to_right = (0..header.len()).map(holds_figures).collect();
    let cells = |row: &Vec<String>| {
        row.iter()
            .map(|text| Cell::new(text, Style::new()))
            .collect()
    };
    Table {
        header: cells(&header),
        rows: rows.iter().map(cells).collect(),
        to_right,
    }
    .render()
}

fn is_figure(cell: &str) -> bool {
    let unsigned = cell.trim_start_matches(['+', '-', '−', '–']);
    let words = cell
        .split(' ')
        .filter(|word| word.contains(char::is_alphabetic))
        .count();
    ["", "never", "unknown", "unlimited"].contains(&unsigned)
        || (unsigned.starts_with(|first: char| first.is_ascii_digit()) && words <= 2)
}

#[derive(Default)]
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn new(text: &str, style: Style) -> Self {
        Self {
            text: printable(text).into_owned(),
            style,
        }
    }
}

pub struct Table {
    pub header: Vec<Cell>,
    /// A row may stop short of the last column.
    pub rows: Vec<Vec<Cell>>,
    pub to_right: Vec<bool>,
}

/// A column in a block, and the width that it is given.
type Placed = (usize, usize);

impl Table {
    pub fn render(&self) -> String {
        let blocks = self.blocks().into_iter().map(|columns| {
            let placed = self.widen(&columns);
            let rule = "─".repeat(span(placed.iter().map(|(_, width)| *width)));
            let rows: String = self
                .rows
                .iter()
                .map(|row| self.lines(row, &placed))
                .collect();
            format!("{}{rule}\n{rows}", self.lines(&self.header, &placed))
        });
        blocks.collect::<Vec<_>>().join("\n")
    }

    /// The least and the most width that a column has use for.
    fn bounds(&self, column: usize) -> (usize, usize) {
        let cells = self.rows.iter().filter_map(|row| row.get(column));
        let body = cells
            .map(|cell| display_width(&cell.text))
            .max()
            .unwrap_or(0);
        let heading = display_width(&self.header[column].text);
        let short = if column == 0 { SHORT_LABEL } else { SHORT_CELL };
        (
            body.min(short).max(heading.min(SHORT_HEADING)),
            body.max(heading),
        )
    }

    /// The columns of each block, which all start with the first.
    fn blocks(&self) -> Vec<Vec<Placed>> {
        let mut narrowest = (0..self.header.len()).map(|column| (column, self.bounds(column).0));
        let Some(first) = narrowest.next() else {
            return Vec::new();
        };
        let (mut blocks, mut block) = (Vec::new(), vec![first]);
        for next in narrowest {
            if span(block.iter().chain([&next]).map(|(_, width)| *width)) > WIDTH {
                blocks.push(std::mem::replace(&mut block, vec![first]));
            }
            block.push(next);
        }
        blocks.push(block);
        blocks
    }

    /// Deals out the spare room, to the narrowest column that still wraps.
    fn widen(&self, block: &[Placed]) -> Vec<Placed> {
        let most: Vec<usize> = block
            .iter()
            .map(|(column, _)| self.bounds(*column).1)
            .collect();
        let mut placed = block.to_vec();
        for _ in span(block.iter().map(|(_, width)| *width))..WIDTH {
            let wrapped = placed
                .iter_mut()
                .zip(&most)
                .filter(|((_, width), most)| width < *most);
            match wrapped.map(|((_, width), _)| width).min() {
                Some(width) => *width += 1,
                None => break,
            }
        }
        placed
    }

    fn lines(&self, row: &[Cell], placed: &[Placed]) -> String {
        let blank = Cell::default();
        let cells: Vec<_> = placed
            .iter()
            .map(|&(column, width)| {
                let cell = row.get(column).unwrap_or(&blank);
                (
                    textwrap::wrap(
                        &cell.text,
                        wrapping(width).word_splitter(WordSplitter::HyphenSplitter),
                    ),
                    cell.style,
                )
            })
            .collect();
        let height = cells
            .iter()
            .map(|(lines, _)| lines.len())
            .max()
            .unwrap_or(0);
        let line = |index: usize| {
            let parts = cells
                .iter()
                .zip(placed)
                .map(|((lines, style), &(column, width))| {
                    let text = lines.get(index).map_or("", |text| text);
                    let padding = " ".repeat(width.saturating_sub(display_width(text)));
                    match text {
                        "" => padding,
                        _ if self.to_right[column] => format!("{padding}{style}{text}{style:#}"),
                        _ => format!("{style}{text}{style:#}{padding}"),
                    }
                });
            format!(
                "{}\n",
                parts.collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end()
            )
        };
        (0..height).map(line).collect()
    }
}

fn span(widths: impl Iterator<Item = usize>) -> usize {
    widths.map(|width| width + GAP).sum::<usize>() - GAP
}
