//! Tells data from the titles and header above it, by what most rows look like.

use std::collections::BTreeMap;

use super::cell::{self, Kind};
use super::records::Record;
use super::{heading, remark};

/// The columns of a row that hold numbers or times.
type Shape = Vec<(usize, Kind)>;

pub struct Pattern {
    pub typical: Record,
    shape: Shape,
    /// The column likeliest to hold times, and how they are written.
    anchor: usize,
    kind: Kind,
}

impl Pattern {
    pub fn of(rows: &[Record]) -> Option<Self> {
        let (shape, index) = commonest_shape(rows)?;
        let &(anchor, kind) = shape
            .iter()
            .find(|(_, kind)| *kind == Kind::Moment)
            .or(shape.first())?;
        Some(Self {
            typical: rows[index].clone(),
            shape,
            anchor,
            kind,
        })
    }

    pub fn fits(&self, row: &Record) -> bool {
        Kind::of(row.cell(self.anchor)) == self.kind
    }

    /// One cell above several columns is a title.
    pub fn is_wide_enough(&self, row: &Record) -> bool {
        row.filled_width() >= self.typical.filled_width().min(2)
    }

    /// Spoilt rows count as data, so that they are refused and not taken for titles.
    pub fn first_row(&self, rows: &[Record]) -> Option<usize> {
        let mut first = self.first_fit(rows)?;
        first -= rows[..first]
            .iter()
            .rev()
            .take_while(|row| self.is_spoilt(row))
            .count();
        // A row with no values at all is data too, if it lies under a heading for times.
        if let [.., above, below] = &rows[..first]
            && heading::mentions_time(above.cell(self.anchor))
            && shape_of(above).is_empty()
            && above.filled_width() >= self.typical.filled_width()
            && !heading::mentions_time(below.cell(self.anchor))
            && !below.cells().any(heading::is_count)
        {
            first -= 1;
        }
        Some(first)
    }

    /// A title such as "Exported,2024-03-01" can fit too, but has the header below it.
    fn first_fit(&self, rows: &[Record]) -> Option<usize> {
        let could_be_title = |row: &Record| {
            Kind::of(row.cell(0)) == Kind::Text || row.filled_width() < self.typical.filled_width()
        };
        let header = rows.iter().position(|row| self.is_header(row));
        let only_titles_above = |&header: &usize| {
            rows[..header]
                .iter()
                .filter(|row| self.fits(row))
                .all(could_be_title)
        };
        let start = header.filter(only_titles_above).unwrap_or(0);
        Some(start + rows[start..].iter().position(|row| self.fits(row))?)
    }

    fn is_header(&self, row: &Record) -> bool {
        heading::is_time(row.cell(self.anchor))
    }

    fn is_spoilt(&self, row: &Record) -> bool {
        let names_time = self
            .shape
            .iter()
            .any(|&(column, _)| heading::mentions_time(row.cell(column)));
        let has_value = row
            .cell(self.anchor)
            .starts_with(|first: char| first.is_ascii_digit())
            || self
                .shape
                .iter()
                .any(|&(column, kind)| Kind::of(row.cell(column)) == kind);
        has_value && !names_time && self.is_wide_enough(row)
    }
}

fn shape_of(row: &Record) -> Shape {
    row.cells()
        .map(Kind::of)
        .enumerate()
        .filter(|&(_, kind)| kind != Kind::Text)
        .collect()
}

/// With the index of its first row. A tie goes to the lower rows, as titles are at the top.
fn commonest_shape(rows: &[Record]) -> Option<(Shape, usize)> {
    let mut shapes = BTreeMap::new();
    for (index, row) in rows
        .iter()
        .enumerate()
        .filter(|(_, row)| !remark::is_total(row) || row.cells().any(cell::is_moment))
    {
        shapes.entry(shape_of(row)).or_insert((0, index)).0 += 1;
    }
    shapes.remove(&Shape::new());
    shapes
        .into_iter()
        .max_by_key(|&(_, rank)| rank)
        .map(|(shape, (_, index))| (shape, index))
}
