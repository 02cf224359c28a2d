//! Reads a file as a stream of CSV records with their line numbers.

use std::io::{self, Read, Take};
use std::path::Path;

use csv::StringRecord;

use super::heading;

/// A longer row is no row of a trace, and is not held in memory.
const MAX_ROW_BYTES: u64 = 1 << 20;
/// As many as a spreadsheet can have.
const MAX_CELLS: usize = 16_384;

#[derive(Clone, Default)]
pub(super) struct Record {
    pub line: u64,
    /// The number of empty lines just above. They are not records.
    pub empty_lines: usize,
    cells: StringRecord,
}

impl Record {
    pub(super) fn new<T: AsRef<str>>(line: u64, cells: impl IntoIterator<Item = T>) -> Self {
        Self {
            line,
            empty_lines: 0,
            cells: cells.into_iter().collect(),
        }
    }

    /// Returns an empty cell if the record is too short.
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", trim)
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(trim)
    }

    pub(super) fn width(&self) -> usize {
        self.cells.len()
    }

    /// The width without any empty cells at the end.
    pub(super) fn filled_width(&self) -> usize {
        let last = self.cells.iter().rev();
        self.width() - last.take_while(|cell| trim(cell).is_empty()).count()
    }

    /// Whether it is a rule of dashes, a `#` comment, or the "(3 rows)" under a query's result.
    pub(super) fn is_comment(&self) -> bool {
        let is_rule = |cell: &str| cell.len() != 1 && cell.chars().all(|c| "-=+ ".contains(c));
        let first = self.cell(0);
        let is_note = first.starts_with("# ") || first.starts_with('(') && first.contains(" row");
        self.cells().all(is_rule) || is_note && self.filled_width() == 1
    }

    pub(super) fn is_total(&self) -> bool {
        let label = self.cells().find(|cell| !cell.is_empty());
        label.is_some_and(heading::is_total)
    }
}

/// Also removes quotes, because the CSV parser keeps them when a space comes before them.
pub(super) fn trim(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '"')
}

pub(super) fn read(
    path: &Path,
    separator: u8,
) -> io::Result<impl Iterator<Item = io::Result<Record>>> {
    // The last record must end with a line feed too, so that its line is counted.
    let text = crate::logs::open(path)?.chain(&b"\n"[..]);
    let after_return = false;
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(LineFeeds { text, after_return }.take(0));
    Ok(std::iter::from_fn(move || next(&mut reader).transpose()))
}

fn next(reader: &mut csv::Reader<Take<impl Read>>) -> io::Result<Option<Record>> {
    let start = reader.position().line();
    let mut bytes = csv::ByteRecord::with_capacity(128, 8);
    reader.get_mut().set_limit(MAX_ROW_BYTES);
    let is_read = reader.read_byte_record(&mut bytes)?;
    if reader.get_ref().limit() == 0 || bytes.len() > MAX_CELLS {
        return Err(io::Error::other(format!(
            "the row at line {start} is over 1 MiB or {MAX_CELLS} cells long; is a quote left open?"
        )));
    }
    if !is_read {
        return Ok(None);
    }
    // `start` is above any empty lines that the parser skipped, so count back from the end.
    let height = bytes.as_slice().split(|&byte| byte == b'\n').count() as u64;
    let line = reader.position().line().saturating_sub(height).max(start);
    Ok(Some(Record {
        line,
        empty_lines: (line - start) as usize,
        cells: StringRecord::from_byte_record_lossy(bytes),
    }))
}

/// Replaces CR and CRLF with LF, because the CSV parser counts lines by LF alone.
struct LineFeeds<R> {
    text: R,
    after_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.text.read(buffer)?;
            let mut kept = 0;
            for index in 0..length {
                let byte = buffer[index];
                if !(self.after_return && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.after_return = byte == b'\r';
            }
            if kept > 0 || length == 0 {
                return Ok(kept);
            }
        }
    }
}
