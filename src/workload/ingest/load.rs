//! The room that records take in a batch, apart from their number.

use std::ops::{AddAssign, SubAssign};

use crate::scenario::{Amounts, Ingest, Units};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub bytes: u64,
    /// Their estimates, which are all that the client knows as it makes a batch.
    pub units: Amounts,
}

impl Load {
    /// The most in one batch. `None` if only the number of records is bounded.
    pub(super) fn bound(config: &Ingest, units: &Units) -> Option<Self> {
        let max_units = units.bounds(&config.batch_units);
        (config.batch_bytes.is_some() || max_units.is_some()).then(|| Self {
            bytes: config.batch_bytes.map_or(u64::MAX, |max| max.0),
            units: max_units.unwrap_or(Amounts::UNLIMITED),
        })
    }

    pub(super) fn exceeds(&self, bound: &Self) -> bool {
        self.bytes > bound.bytes || self.units.exceeds(&bound.units)
    }

    pub(super) fn reaches(&self, bound: &Self) -> bool {
        self.bytes >= bound.bytes || self.units.reaches(&bound.units)
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.units += other.units;
    }
}

impl SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.bytes -= other.bytes;
        self.units -= other.units;
    }
}
