//! All that one run of one strategy measured.

use std::collections::BTreeMap;

use super::Reason;
use crate::capacity::{Backlog, Drain};
use crate::metrics::{Measures, Quantiles, Series};
use crate::time::Duration;

#[derive(Clone, Debug)]
pub struct Measurement {
    pub measures: Measures,
    pub series: Series,
    pub detection_lag: Quantiles,
    /// The same for each polling group.
    pub group_lags: Vec<(String, Quantiles)>,
    pub acceptance_latency: Quantiles,
    pub processing_lag: Quantiles,
    /// One for each backlog that the scenario has.
    pub drains: Vec<Drain>,
    /// Why records were dead-lettered, those replayed since included.
    pub dead_letters: BTreeMap<Reason, u64>,
    /// Why pollers were interrupted.
    pub interruptions: BTreeMap<Reason, u64>,
    /// How long ingest dispatch was paused, by cause.
    pub pauses: BTreeMap<Reason, Duration>,
    /// What the engine has to say of its own part in the result, in whole sentences.
    pub cautions: Vec<String>,
    /// Whether the user stopped the run.
    pub interrupted: bool,
}

impl Measurement {
    pub fn drain(&self, backlog: Backlog) -> Option<&Drain> {
        self.drains.iter().find(|drain| drain.backlog == backlog)
    }
}
