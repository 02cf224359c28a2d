//! What one client did, or all of them.

use crate::metrics::{Metric, Value};
use crate::time::Duration;

const COUNTED: usize = 2 + Grade::FAULTS.len();

#[derive(Clone, Debug, Default)]
pub(crate) struct Grade {
    counts: [u64; COUNTED],
    lag_total: Duration,
    lag_max: Duration,
    jobs_seen: u64,
    pub(super) jobs_never_seen: u64,
}

impl Grade {
    /// What a careful client keeps at zero.
    pub(crate) const FAULTS: [Metric; 9] = [
        Metric::EarlyRetries,
        Metric::EarlyPolls,
        Metric::PollsUnconditional,
        Metric::PollsAfterTerminal,
        Metric::RecordsResentInvalid,
        Metric::RecordsResentAccepted,
        Metric::RecordsDuplicated,
        Metric::JobsDuplicated,
        Metric::SynchronisedBursts,
    ];

    fn counted() -> impl Iterator<Item = Metric> {
        let totals = [Metric::Requests, Metric::Polls];
        totals.into_iter().chain(Self::FAULTS)
    }

    fn index_of(metric: Metric) -> usize {
        let index = Self::counted().position(|counted| counted == metric);
        index.expect("the metric is graded")
    }

    pub(super) fn add(&mut self, metric: Metric, count: u64) {
        self.counts[Self::index_of(metric)] += count;
    }

    pub(super) fn add_lag(&mut self, lag: Duration) {
        self.lag_total += lag;
        self.lag_max = self.lag_max.max(lag);
        self.jobs_seen += 1;
    }

    /// `metric` must be `Requests`, `Polls` or one of [`Self::FAULTS`].
    pub(crate) fn count(&self, metric: Metric) -> u64 {
        self.counts[Self::index_of(metric)]
    }

    pub(crate) fn faults(&self) -> u64 {
        Self::FAULTS.iter().map(|fault| self.count(*fault)).sum()
    }

    /// The mean and the greatest detection lag.
    pub(crate) fn lags(&self) -> [Value; 2] {
        if self.jobs_never_seen > 0 {
            return [Value::NEVER; 2];
        }
        if self.jobs_seen == 0 {
            return [Value::UNKNOWN; 2];
        }
        let mean = self.lag_total.as_secs_f64() / self.jobs_seen as f64;
        [mean.into(), self.lag_max.as_secs_f64().into()]
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = (Metric, Value)> {
        let counts = Self::counted().zip(self.counts.map(Value::from));
        let lags = [Metric::DetectionLagMean, Metric::DetectionLagMax];
        counts.chain(lags.into_iter().zip(self.lags()))
    }
}
