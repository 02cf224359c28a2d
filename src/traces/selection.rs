//! Which rows of a trace are read: those that pass `filter`, and once for each `distinct` value.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rustc_hash::FxHashSet;

use super::columns;
use super::error::Result;
use super::layout::Layout;
use super::number::is_missing;
use super::records::Record;
use super::table::Table;

#[derive(Default)]
pub(super) struct Selection {
    pub filter: Vec<(usize, Vec<String>)>,
    distinct: Option<usize>,
}

/// The hashes of the values that one pass has met.
pub(super) type Seen = FxHashSet<u64>;

impl Selection {
    pub(super) fn new(table: &Table, layout: &Layout) -> Result<Self> {
        let mut selection = Self::default();
        for (name, values) in &layout.filter {
            selection
                .filter
                .push((columns::one_named(table, "filter", name)?, values.clone()));
        }
        if let Some(name) = &layout.distinct {
            selection.distinct = Some(columns::one_named(table, "distinct", name)?);
        }
        Ok(selection)
    }

    /// Names the values of a list that no row has, which may be mistyped.
    pub(super) fn describe_unmatched(&self, table: &Table, time: usize) -> Result<String> {
        let mut unmatched = Vec::new();
        for (column, values) in self.filter.iter().filter(|(_, values)| values.len() > 1) {
            unmatched.extend(values.iter().map(|value| (*column, value)));
        }
        if !unmatched.is_empty() {
            table.each_row(time, |row| {
                unmatched.retain(|(column, value)| *value != row.cell(*column));
                Ok(())
            })?;
        }
        Ok(String::from_iter(unmatched.iter().map(|(_, value)| {
            format!("; no row matched {:?}", table.show(value))
        })))
    }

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
