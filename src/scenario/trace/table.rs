//! A file as a table: named columns, and passes over its rows that account for every line.

use std::path::Path;

use super::cell::Kind;
use super::error::{Place, TraceError, shorten};
use super::head::Head;
use super::records::{self, Record, Records};
use super::remark;

pub struct Table<'a> {
    path: &'a Path,
    pub head: Head,
}

/// What became of the file's rows, the header aside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub rows: usize,
    pub titles: usize,
    pub blanks: usize,
    pub totals: usize,
    pub notes: usize,
    pub repeated_headers: usize,
}

impl<'a> Table<'a> {
    pub fn open(path: &'a Path) -> Result<Self, TraceError> {
        if !path.metadata()?.is_file() {
            return Err(TraceError::NotAFile);
        }
        Ok(Self {
            path,
            head: Head::find(path)?,
        })
    }

    pub fn width(&self) -> usize {
        self.head
            .header
            .as_ref()
            .unwrap_or(&self.head.typical)
            .width()
    }

    /// Empty if the column has none.
    pub fn heading(&self, column: usize) -> &str {
        self.head
            .header
            .as_ref()
            .map_or("", |header| header.cell(column))
    }

    /// A column as a message names it.
    pub fn label(&self, column: usize) -> String {
        match self.heading(column) {
            "" => format!("column {}", column + 1),
            heading => format!("{:?}", shorten(heading)),
        }
    }

    pub fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let mut columns = columns.into_iter();
        let mut labels: Vec<_> = columns
            .by_ref()
            .take(20)
            .map(|column| self.label(column))
            .collect();
        labels.extend(columns.next().map(|_| "…".to_owned()));
        labels.join(", ")
    }

    /// A column as a scenario key would name it.
    pub fn key(&self, column: usize) -> String {
        let heading = self.heading(column);
        let is_shared =
            (0..self.width()).any(|other| other != column && self.heading(other) == heading);
        if heading.is_empty() || is_shared || shorten(heading) != heading {
            (column + 1).to_string()
        } else {
            heading.to_owned()
        }
    }

    /// Visits every row of data. A row with a time in the column `time` is never skipped.
    pub fn each_row(
        &self,
        time: usize,
        mut visit: impl FnMut(&Record) -> Result<(), TraceError>,
    ) -> Result<Tally, TraceError> {
        let mut tally = Tally::default();
        let mut records = Records::open(self.path, self.head.separator)?;
        let header = self.head.header.as_ref();
        while let Some(row) = records.advance()? {
            self.check_quotes(row, time)?;
            tally.blanks += row.empty_lines;
            // Most times start with a digit, which spares their rows the slower tests.
            let may_be_remark = !row.cell(time).starts_with(|c: char| c.is_ascii_digit())
                && Kind::of(row.cell(time)) == Kind::Text;
            if row.filled_width() == 0 {
                tally.blanks += 1;
            } else if row.line < self.head.first_line {
                tally.titles += usize::from(header.is_none_or(|header| header.line != row.line));
            } else if !(may_be_remark && self.tally_remark(row, &mut tally)) {
                self.check_width(row)?;
                visit(row)?;
                tally.rows += 1;
            }
        }
        Ok(tally)
    }

    /// Returns whether the row was a remark.
    fn tally_remark(&self, row: &Record, tally: &mut Tally) -> bool {
        if self
            .head
            .header
            .as_ref()
            .is_some_and(|header| header.cells().eq(row.cells()))
        {
            tally.repeated_headers += 1;
        } else if remark::is_total(row) {
            tally.totals += 1;
        } else if remark::is_note(row) {
            tally.notes += 1;
        } else {
            return false;
        }
        true
    }

    /// An unquoted 1,234 would otherwise be read as 1.
    fn check_width(&self, row: &Record) -> Result<(), TraceError> {
        let (found, expected) = (row.width(), self.width());
        if row.filled_width() > expected || found > expected.max(self.head.typical.width()) {
            return Err(TraceError::TooManyCells {
                at: self.place(row),
                found,
                expected,
            });
        }
        Ok(())
    }

    /// A stray quote would otherwise swallow rows without a word.
    fn check_quotes(&self, row: &Record, time: usize) -> Result<(), TraceError> {
        if row.line_breaks == 0 {
            return Ok(());
        }
        let kind = Kind::of(self.head.typical.cell(time));
        let is_row = |line: &str| {
            let mut cells = line.split(char::from(self.head.separator));
            cells
                .nth(time)
                .is_some_and(|cell| Kind::of(records::trim(cell)) == kind)
        };
        match row.cells().find(|cell| cell.lines().skip(1).any(is_row)) {
            Some(cell) => Err(TraceError::OpenQuote {
                at: Place::new(row.line, cell),
            }),
            None => Ok(()),
        }
    }

    fn place(&self, row: &Record) -> Place {
        let separator = char::from(self.head.separator).to_string();
        Place::new(row.line, &row.cells().collect::<Vec<_>>().join(&separator))
    }
}
