//! Which rows of a trace are read: those that pass `filter`, and once for each `distinct` value.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rustc_hash::FxHashSet;

use super::number::is_missing;
use super::records::Record;

#[derive(Default)]
pub(super) struct Selection {
    pub filter: Vec<(usize, Vec<String>)>,
    pub distinct: Option<usize>,
}

/// The hashes of the values that one pass has met.
pub(super) type Seen = FxHashSet<u64>;

impl Selection {
    pub(super) fn passes_filter(&self, row: &Record) -> bool {
        self.filter
            .iter()
            .all(|(column, values)| values.iter().any(|value| value == row.cell(*column)))
    }

    /// A row with no value in the `distinct` column repeats no other.
    pub(super) fn reason_to_skip(&self, row: &Record, seen: &mut Seen) -> Option<&'static str> {
        if !self.passes_filter(row) {
            return Some("filtered row");
        }
        let value = row.cell(self.distinct?);
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(value);
        (!is_missing(value) && value != "-" && !seen.insert(hash)).then_some("repeated value")
    }
}
