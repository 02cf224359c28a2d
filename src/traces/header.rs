//! Finds where the data starts, by comparing the first rows with the commonest kind of row.

use std::collections::BTreeMap;

use super::datetime::DateTime;
use super::heading;
use super::number::Number;
use super::records::Record;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CellType {
    Text,
    Number,
    DateTime,
}

impl CellType {
    pub(super) fn of(cell: &str) -> Self {
        if Number::parse_either(cell).is_some() {
            Self::Number
        } else if DateTime::parse(cell).is_some() {
            Self::DateTime
        } else {
            Self::Text
        }
    }
}

/// The columns of a row that hold numbers or times.
fn value_columns(row: &Record) -> Vec<(usize, CellType)> {
    let types = row.cells().map(CellType::of).enumerate();
    types.filter(|(_, kind)| *kind != CellType::Text).collect()
}

pub(super) fn has_datetime(row: &Record) -> bool {
    row.cells().any(|cell| DateTime::parse(cell).is_some())
}

/// What most rows look like.
pub(super) struct RowPattern {
    /// The first row that looks like this.
    pub typical: Record,
    values: Vec<(usize, CellType)>,
    /// The column that most likely holds the times.
    time: usize,
    time_type: CellType,
}

impl RowPattern {
    pub(super) fn of(rows: &[Record]) -> Option<Self> {
        let mut seen = BTreeMap::new();
        for (index, row) in rows.iter().enumerate() {
            let values = value_columns(row);
            if !values.is_empty() && (!row.is_total() || has_datetime(row)) {
                let (count, _first) = seen.entry(values).or_insert((0, index));
                *count += 1;
            }
        }
        // In a tie the lower rows win, because titles are at the top.
        let (values, (_, first)) = seen.into_iter().max_by_key(|&(_, rank)| rank)?;
        let datetime = values.iter().find(|(_, kind)| *kind == CellType::DateTime);
        let &(time, time_type) = datetime.or(values.first())?;
        Some(Self {
            typical: rows[first].clone(),
            values,
            time,
            time_type,
        })
    }

    pub(super) fn matches(&self, row: &Record) -> bool {
        CellType::of(row.cell(self.time)) == self.time_type
    }

    /// One cell above several columns is a title.
    pub(super) fn is_title(&self, row: &Record) -> bool {
        row.filled_width() < self.typical.filled_width().min(2)
    }

    /// Damaged rows count as data, so that they are refused and not skipped as titles.
    pub(super) fn first_data_row(&self, rows: &[Record]) -> Option<usize> {
        let width = self.typical.filled_width();
        let could_be_title = |row: &Record| {
            !self.matches(row)
                || CellType::of(row.cell(0)) == CellType::Text
                || row.filled_width() < width
        };
        // A title such as "Exported,2024-03-01" can match too, but it has the header below it.
        let is_header = |row: &Record| heading::is_time(row.cell(self.time));
        let mut first = match rows.iter().position(is_header) {
            Some(header) if rows[..header].iter().all(could_be_title) => header,
            _ => 0,
        };
        first += rows[first..].iter().position(|row| self.matches(row))?;
        while first > 0 && self.is_damaged(&rows[first - 1]) {
            first -= 1;
        }
        // A row with no values at all is data too, if it is under a heading for times.
        if let [.., above, below] = &rows[..first]
            && heading::mentions_time(above.cell(self.time))
            && value_columns(above).is_empty()
            && above.filled_width() >= width
            && !heading::mentions_time(below.cell(self.time))
            && !below.cells().any(heading::is_count)
        {
            first -= 1;
        }
        Some(first)
    }

    fn is_damaged(&self, row: &Record) -> bool {
        let mut has_value = starts_with_digit(row.cell(self.time));
        for &(column, kind) in &self.values {
            if heading::mentions_time(row.cell(column)) {
                return false;
            }
            has_value |= CellType::of(row.cell(column)) == kind;
        }
        has_value && !self.is_title(row)
    }
}

pub(super) fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}
