//! A finished run's figures over time. They can wait on disk, so that many runs take no more memory
//! than a few.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use borsh::{BorshDeserialize, BorshSerialize};

use super::Column;
use crate::time::{Duration, Time};

/// A temporary file that many series share. It has no name, so even a kill leaves nothing behind.
#[derive(Clone, Debug)]
pub(crate) struct Spool(Arc<Mutex<File>>);

impl Spool {
    pub(crate) fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(tempfile::tempfile_in(folder)?))))
    }

    /// Returns where the values start.
    fn write(&self, values: &[u64]) -> io::Result<u64> {
        let bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(&bytes)?;
        Ok(start)
    }

    fn read(&self, start: u64, count: usize) -> io::Result<Vec<u64>> {
        let mut words = vec![[0; 8]; count];
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(words.as_flattened_mut())?;
        Ok(words.into_iter().map(u64::from_le_bytes).collect())
    }
}

#[derive(Clone, Debug)]
enum Values {
    Unmeasured,
    /// The same in every bin, as most columns of a run are zero.
    Constant(u64),
    InMemory(Vec<u64>),
    /// Where they start, and how many they are.
    OnDisk(Spool, u64, usize),
}

/// A stored column has no value if it was not measured, and one if it is constant.
impl BorshSerialize for Values {
    fn serialize<W: Write>(&self, out: &mut W) -> io::Result<()> {
        match self {
            Self::Unmeasured => Vec::<u64>::new().serialize(out),
            Self::Constant(value) => vec![*value].serialize(out),
            Self::InMemory(values) => values.serialize(out),
            Self::OnDisk(spool, start, count) => spool.read(*start, *count)?.serialize(out),
        }
    }
}

impl BorshDeserialize for Values {
    fn deserialize_reader<R: Read>(reader: &mut R) -> io::Result<Self> {
        let values = Vec::deserialize_reader(reader)?;
        Ok(match values[..] {
            [] => Self::Unmeasured,
            [value] => Self::Constant(value),
            _ => Self::InMemory(values),
        })
    }
}

#[derive(Clone, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Series {
    /// The width and the number of the bins that are kept.
    kept_width: Duration,
    kept_bins: usize,
    /// How many of those make one bin that is read.
    merged: usize,
    columns: Vec<Values>,
}

impl Series {
    pub(super) fn new(
        width: Duration,
        bins: usize,
        values: impl Fn(Column) -> Option<Vec<u64>>,
    ) -> Self {
        let keep = |column: &Column| match values(*column) {
            None => Values::Unmeasured,
            Some(values) if values.iter().all(|value| *value == values[0]) => {
                Values::Constant(values[0])
            }
            Some(values) => Values::InMemory(values),
        };
        Self {
            kept_width: width,
            kept_bins: bins,
            merged: 1,
            columns: Column::ALL.iter().map(keep).collect(),
        }
    }

    pub(crate) fn width(&self) -> Duration {
        self.kept_width * self.merged as u64
    }

    pub(crate) fn bins(&self) -> usize {
        self.kept_bins.div_ceil(self.merged)
    }

    /// Merges bins until they are `width` wide, which another series has reached.
    pub(crate) fn widen_to(&mut self, width: Duration) {
        self.merged = (width.as_nanos() / self.kept_width.as_nanos()).max(1) as usize;
    }

    pub(crate) fn move_to(&mut self, spool: &Spool) -> io::Result<()> {
        for column in &mut self.columns {
            if let Values::InMemory(values) = column {
                *column = Values::OnDisk(spool.clone(), spool.write(values)?, values.len());
            }
        }
        Ok(())
    }

    /// The column's value in each bin, or `None` if this run did not measure it.
    pub(crate) fn values(&self, column: Column) -> Option<Vec<f64>> {
        let kept = match self.columns.get(column as usize)? {
            Values::Unmeasured => return None,
            Values::Constant(value) => &vec![*value; self.kept_bins],
            Values::InMemory(values) => values,
            Values::OnDisk(spool, start, count) => &spool
                .read(*start, *count)
                .expect("what was written can be read back"),
        };
        let bins = kept
            .chunks(self.merged)
            .map(|bins| column.merge(bins.iter().copied()));
        Some(bins.map(|bin| column.read(bin)).collect())
    }

    /// The column's values in the bins that overlap a stretch of time.
    pub(crate) fn values_during(&self, column: Column, window: &Range<Time>) -> Vec<f64> {
        let width = self.width().as_nanos();
        let first = window.start.as_nanos() / width;
        let end = window.end.as_nanos().div_ceil(width).max(first + 1);
        let bins = self.values(column).unwrap_or_default().into_iter();
        bins.take(end as usize).skip(first as usize).collect()
    }

    /// The sum of [`Self::values_during`].
    pub(crate) fn total(&self, column: Column, window: &Range<Time>) -> f64 {
        self.values_during(column, window).iter().sum()
    }

    /// The highest of [`Self::values_during`].
    pub(crate) fn highest(&self, column: Column, window: &Range<Time>) -> f64 {
        self.values_during(column, window)
            .into_iter()
            .fold(0.0, f64::max)
    }
}
