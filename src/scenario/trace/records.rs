//! A file as a stream of CSV records that know their line.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytes;

use super::error::Place;

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub line: u64,
    /// Empty lines just above, which are not records.
    pub empty_lines: usize,
    /// Line breaks inside quoted cells.
    pub line_breaks: u64,
    cells: StringRecord,
}

impl Record {
    /// Empty if the record is too short to have one.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", trim)
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(trim)
    }

    pub fn filled_cells(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// The width without any empty cells at the end.
    pub fn filled_width(&self) -> usize {
        (0..self.width())
            .rfind(|&column| !self.cell(column).is_empty())
            .map_or(0, |last| last + 1)
    }

    pub fn place(&self, column: usize) -> Place {
        Place::new(self.line, self.cell(column))
    }
}

/// Quotes are left on a cell when a space comes before them.
pub fn trim(cell: &str) -> &str {
    cell.trim_matches(|character: char| character.is_whitespace() || character == '"')
}

pub struct Records {
    reader: csv::Reader<Box<dyn Read>>,
    current: Record,
}

impl Records {
    pub fn open(path: &Path, separator: u8) -> io::Result<Self> {
        let text = DecodeReaderBytes::new(File::open(path)?);
        // The last record must end with a line feed too, for its line to be counted like the rest.
        let lines = LineFeeds {
            text: text.chain(&b"\n"[..]),
            after_return: false,
        };
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(Box::new(lines) as Box<dyn Read>);
        Ok(Self {
            reader,
            current: Record::default(),
        })
    }

    pub fn advance(&mut self) -> io::Result<Option<&Record>> {
        let before = self.reader.position().line();
        let mut bytes = std::mem::take(&mut self.current.cells).into_byte_record();
        if !self.reader.read_byte_record(&mut bytes)? {
            return Ok(None);
        }
        // The parser's own position for a record is above any empty lines that it skipped.
        let line_breaks = bytes
            .as_slice()
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count() as u64;
        let line = self
            .reader
            .position()
            .line()
            .saturating_sub(line_breaks + 1)
            .max(before);
        let cells = StringRecord::from_byte_record_lossy(bytes);
        self.current = Record {
            line,
            empty_lines: (line - before) as usize,
            line_breaks,
            cells,
        };
        Ok(Some(&self.current))
    }
}

/// Ends every line with a line feed alone, since the CSV parser counts lines by those.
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
