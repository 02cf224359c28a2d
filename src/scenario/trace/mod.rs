//! Arrival traces: a CSV export read into arrival times or bins.

use crate::time::Duration;

/// What a trace says arrived. Offsets count from its earliest row and are sorted.
#[derive(Clone, Debug, PartialEq)]
pub enum Rows {
    /// One arrival at each offset.
    Arrivals(Vec<Duration>),
    /// Bins that do not overlap: where each starts, and how many arrive in it.
    Bins { width: Duration, bins: Vec<(Duration, f64)> },
}
