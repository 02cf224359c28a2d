//! All that one run of one strategy measured.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::{BacklogHistory, Reason, Sides};
use crate::capacity::{Backlog, Drain, Overload};
use crate::metrics::{Histogram, Measures, Metric, Part, Quantiles, Series};
use crate::time::{Duration, Time};

#[derive(Clone, Debug, Default)]
pub(crate) struct Measurement {
    pub measures: Measures,
    pub series: Series,
    /// The distribution of each time, under the full name of its mean.
    pub distributions: IndexMap<String, Quantiles>,
    pub sides: Sides,
    /// When the run ended.
    pub ended: Time,
    /// What was seen of each kind of backlog that the scenario has.
    pub backlogs: Vec<BacklogHistory>,
    /// The verdict on those backlogs, which the analysis adds. Each kind's slowest comes first.
    pub drains: Vec<Drain>,
    /// Why the run is overloaded, which the analysis adds too.
    pub overloads: Vec<Overload>,
    /// One for each of the provider's limits.
    pub limits: Vec<LimitUse>,
    /// The last status that dead letters had been answered with.
    pub dead_letter_statuses: BTreeMap<u16, u64>,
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

/// How hard one of the provider's limits was pressed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LimitUse {
    pub refused: u64,
    /// The size of the smallest token bucket that would have admitted every request sent. `None`
    /// where the limit has an allowance for each client or endpoint.
    pub burst_needed: Option<f64>,
}

impl Measurement {
    /// Keeps the distribution of the time that has this `mean`, for its chart.
    pub(super) fn chart(&mut self, part: Part<'_>, mean: Metric, times: &Histogram) {
        self.distributions
            .insert(part.name_of(mean), times.quantiles());
    }

    /// How much of the quota each record had spent by the time that it was settled.
    pub(crate) fn quota_per_record(&self) -> Option<f64> {
        let settled = self.measures.get(Metric::RecordsArrived)?
            - self.measures.get(Metric::RecordsPending)?;
        let used = self.measures.get(Metric::QuotaUsed)?;
        (settled > 0.0 && used > 0.0).then(|| used / settled)
    }

    /// In order of time.
    pub(crate) fn backlogs_that_matter(&self, backlog: Backlog) -> Vec<&Drain> {
        let mut drains = Vec::from_iter(&self.drains);
        drains.retain(|drain| drain.backlog == backlog && drain.matters);
        drains.sort_by(|a, b| a.peak_at_s.total_cmp(&b.peak_at_s));
        drains
    }

    /// The slowest backlog of a kind.
    pub(crate) fn drain(&self, backlog: Backlog) -> Option<&Drain> {
        self.drains.iter().find(|drain| drain.backlog == backlog)
    }
}
