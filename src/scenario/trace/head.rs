//! Finds the separator, the header and the first row of data at the top of a file.

use std::collections::BTreeMap;
use std::path::Path;

use super::cell::Kind;
use super::error::TraceError;
use super::records::{Record, Records};
use super::{heading, remark};

/// A tie goes to the later one: commas also stand inside numbers, and the others do not.
const SEPARATORS: [u8; 4] = [b',', b'|', b';', b'\t'];
const SAMPLE: usize = 256;

/// The columns of a row that hold numbers or times.
type Shape = Vec<(usize, Kind)>;

pub struct Head {
    pub separator: u8,
    pub header: Option<Record>,
    /// Lines from here on are data, or must be accounted for.
    pub first_line: u64,
    /// The first row of the commonest shape.
    pub typical: Record,
    /// The first rows of data.
    pub sample: Vec<Record>,
}

impl Head {
    pub fn find(path: &Path) -> Result<Self, TraceError> {
        let mut heads = Vec::new();
        for separator in SEPARATORS {
            heads.extend(Self::locate(separator, sample(path, separator)?));
        }
        // Under the wrong separator, a date in a title may be all that looks like data.
        let most = heads.iter().map(|head| head.sample.len()).max().unwrap_or(0);
        heads.retain(|head| head.sample.len() * 2 >= most);
        heads.into_iter().max_by_key(Self::merit).ok_or(TraceError::NoRows)
    }

    fn merit(&self) -> (bool, bool, bool) {
        let has_moment = self.typical.cells().any(is_moment);
        let is_split = self.typical.width() > 1;
        let header_fits = self.header.as_ref().is_some_and(|header| {
            header.width() >= self.typical.filled_width()
                && (is_split || heading::mentions_time(header.cell(0)))
        });
        (has_moment, header_fits, is_split)
    }

    fn locate(separator: u8, mut rows: Vec<Record>) -> Option<Self> {
        let (shape, typical) = commonest_shape(&rows)?;
        let typical = rows[typical].clone();
        let &(anchor, kind) =
            shape.iter().find(|(_, kind)| *kind == Kind::Moment).or(shape.first())?;
        let fits = |row: &Record| Kind::of(row.cell(anchor)) == kind;
        let names_time = |row: &Record| {
            !fits(row) && shape.iter().any(|&(column, _)| heading::mentions_time(row.cell(column)))
        };

        let mut first = rows.iter().position(fits)?;
        // A title such as "Exported,2024-03-01" can fit too, but has the header below it.
        let could_be_title = |row: &Record| {
            Kind::of(row.cell(0)) == Kind::Text || row.filled_width() < typical.filled_width()
        };
        let is_header = |row: &Record| !fits(row) && heading::is_time(row.cell(anchor));
        if let Some(header) = rows.iter().position(is_header)
            && header > first
            && rows[..header].iter().filter(|row| fits(row)).all(could_be_title)
            && !rows[..first].iter().any(|row| row.cells().eq(rows[header].cells()))
        {
            first = header + rows[header..].iter().position(fits)?;
        }

        // A row whose time is spoilt is still data, to be refused and not taken for a title.
        let is_spoilt = |row: &Record| {
            row.cell(anchor).starts_with(|character: char| character.is_ascii_digit())
                || shape.iter().any(|&(column, kind)| Kind::of(row.cell(column)) == kind)
        };
        let can_head = |row: &Record| row.filled_width() >= typical.filled_width().min(2);
        while first > 0
            && !names_time(&rows[first - 1])
            && can_head(&rows[first - 1])
            && is_spoilt(&rows[first - 1])
        {
            first -= 1;
        }
        // So is a row with no values at all, if it lies under a plain header.
        if let [.., above, below] = &rows[..first]
            && is_header(above)
            && shape_of(above).is_empty()
            && above.filled_width() >= typical.filled_width()
            && !is_header(below)
            && !below.cells().any(heading::is_count)
        {
            first -= 1;
        }

        let header = rows[..first].last().filter(|row| can_head(row)).cloned();
        let first_line = header.as_ref().map_or(rows[first].line, |header| header.line + 1);
        let sample = rows.drain(first..).filter(fits).collect();
        Some(Self { separator, header, first_line, typical, sample })
    }
}

fn sample(path: &Path, separator: u8) -> Result<Vec<Record>, TraceError> {
    let mut records = Records::open(path, separator)?;
    let mut rows = Vec::new();
    while rows.len() < SAMPLE
        && let Some(record) = records.advance()?
    {
        if record.filled_width() > 0 && !remark::is_note(record) {
            rows.push(record.clone());
        }
    }
    Ok(rows)
}

fn is_moment(cell: &str) -> bool {
    Kind::of(cell) == Kind::Moment
}

fn shape_of(row: &Record) -> Shape {
    row.cells().map(Kind::of).enumerate().filter(|&(_, kind)| kind != Kind::Text).collect()
}

/// With the index of its first row. A tie goes to the lower rows, as titles are at the top.
fn commonest_shape(rows: &[Record]) -> Option<(Shape, usize)> {
    let mut shapes = BTreeMap::new();
    for (index, row) in rows
        .iter()
        .enumerate()
        .filter(|(_, row)| !remark::is_total(row) || row.cells().any(is_moment))
    {
        shapes.entry(shape_of(row)).or_insert((0, index)).0 += 1;
    }
    shapes.remove(&Shape::new());
    shapes.into_iter().max_by_key(|&(_, rank)| rank).map(|(shape, (_, index))| (shape, index))
}
