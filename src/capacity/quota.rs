//! When a usage quota runs out.

use serde::Serialize;

use super::tidy;
use crate::metrics::Value;
use crate::scenario::{Ingest, Quota, Scenario, Segment};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct QuotaOutlook {
    /// At time zero.
    pub left: f64,
    /// With the scenario's own arrivals; `None` if it lasts.
    pub exhausted_at_s: Option<f64>,
    /// If the last stated rate went on for a further year; `None` if it would last.
    pub exhausted_if_sustained_at_s: Option<f64>,
    pub last_rate_per_s: Value,
}

/// How much of the quota each record that leaves the queue has spent, by its last attempt.
pub(super) fn spend_per_record(scenario: &Scenario, ingest: &Ingest, quota: &Quota) -> f64 {
    let records = &scenario.provider.records;
    let invalid = if ingest.validate { 0.0 } else { records.reject_permanent.get() };
    let repeats = if ingest.deduplicate { 0.0 } else { ingest.repeats.get() };
    let turned_away = records.reject_retryable.get();
    let if_counted = |is_counted: bool, amount: f64| if is_counted { amount } else { 0.0 };
    let stored = (1.0 + if_counted(quota.count_duplicates, repeats)) / (1.0 + repeats);
    let retries = if_counted(quota.count_retries, turned_away / (1.0 - turned_away));
    (1.0 - invalid) * (stored + retries) + if_counted(quota.count_invalid, invalid)
}

/// The first moment at which all of a period's quota is spent.
pub(super) fn exhausted_at(quota: &Quota, departures: &[Segment], spend: f64) -> Option<f64> {
    let whole = f64::from(quota.records) / spend;
    let mut left = f64::from(quota.records.saturating_sub(quota.used)) / spend;
    let mut renewal = quota.renewal_after(Time::ZERO);
    for segment in departures.iter().filter(|segment| segment.expected() > 0.0) {
        let mut from = segment.start;
        while from < segment.end {
            if from >= renewal {
                (left, renewal) = (whole, quota.renewal_after(from));
            }
            let part = segment.within(from, renewal)?;
            if part.expected() >= left && part.expected() > 0.0 {
                return Some(tidy(part.time_of(left).as_secs_f64()));
            }
            (left, from) = (left - part.expected(), part.end);
            // Whole periods that cannot spend it are passed over.
            if let Some(period) = quota.renews
                && segment.from.max(segment.to) * period.as_secs_f64() < whole
            {
                from = from + period * ((segment.end - from).as_nanos() / period.as_nanos());
            }
        }
    }
    None
}
