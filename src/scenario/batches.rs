//! How many records fit in a batch that bytes or units bound.

use super::cost::Amounts;
use super::{Ingest, Units};
use crate::random::Estimate;

/// The mean number in a full batch. `None` if only `batch_size` bounds it.
pub(super) fn packed_batch(ingest: &Ingest, units: &Units) -> Option<f64> {
    let max_bytes = ingest
        .batch_bytes
        .filter(|_| !ingest.record_bytes.is_zero());
    let max_units = units.bounds(&ingest.batch_units);
    if max_units.is_none() {
        let max = max_bytes?;
        if let Some(size) = ingest.record_bytes.constant() {
            return Some((max.0 / size.0).max(1) as f64);
        }
    }
    // Packing has no closed form, so a fixed sample is packed as the workers would pack it.
    let max_bytes = max_bytes.map_or(u64::MAX, |max| max.0);
    let mut stream = Estimate::BatchSize.stream();
    let (mut batches, mut packed, mut records, mut bytes) = (0, 0, 0, 0);
    let mut amounts = Amounts::default();
    for record in units.sample(ingest.batch_size.max(50_000) * 2) {
        let size = ingest.record_bytes.draw(&mut stream).0;
        let own = record.estimate;
        bytes += size;
        amounts += own;
        let is_over = bytes > max_bytes || max_units.is_some_and(|max| amounts.exceeds(&max));
        if records == ingest.batch_size || (records > 0 && is_over) {
            batches += 1;
            packed += records;
            records = 0;
            bytes = size;
            amounts = own;
        }
        records += 1;
    }
    Some(f64::from(packed) / f64::from(batches))
}
