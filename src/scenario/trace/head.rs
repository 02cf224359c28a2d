//! Finds the separator, the header and the first row of data at the top of a file.

use std::path::Path;

use super::cell;
use super::error::TraceError;
use super::pattern::Pattern;
use super::records::{Record, Records};
use super::{heading, remark};

/// A tie goes to the later one: commas also stand inside numbers, and the others do not.
const SEPARATORS: [u8; 4] = [b',', b'|', b';', b'\t'];
const SAMPLE: usize = 256;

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
        let most = heads
            .iter()
            .map(|head| head.sample.len())
            .max()
            .unwrap_or(0);
        heads.retain(|head| head.sample.len() * 2 >= most);
        heads
            .into_iter()
            .max_by_key(Self::merit)
            .ok_or(TraceError::NoRows)
    }

    fn merit(&self) -> (bool, bool, bool) {
        let has_moment = self.typical.cells().any(cell::is_moment);
        let is_split = self.typical.width() > 1;
        // Unsplit, "09:00:00,5" is a time with a fraction: only a plain heading vouches for that.
        let header_fits = self.header.as_ref().is_some_and(|header| {
            header.width() >= self.typical.filled_width()
                && (is_split || heading::is_time(header.cell(0)))
        });
        (has_moment, header_fits, is_split)
    }

    fn locate(separator: u8, mut rows: Vec<Record>) -> Option<Self> {
        let pattern = Pattern::of(&rows)?;
        let first = pattern.first_row(&rows)?;
        let header = rows[..first]
            .last()
            .filter(|row| pattern.is_wide_enough(row))
            .cloned();
        let first_line = header
            .as_ref()
            .map_or(rows[first].line, |header| header.line + 1);
        let sample = rows
            .drain(first..)
            .filter(|row| pattern.fits(row))
            .collect();
        Some(Self {
            separator,
            header,
            first_line,
            typical: pattern.typical,
            sample,
        })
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
