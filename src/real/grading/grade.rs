//! What one client did, or all of them.

use crate::metrics::{Metric, Value};
use crate::time::Duration;

const COUNTED: usize = 2 + Grade::MISTAKES.len();

#[derive(Clone, Debug, Default)]
pub(crate) struct Grade {
    counts: [u64; COUNTED],
    /// For each of those, whether there were cases that simctl could not judge.
    doubts: [bool; COUNTED],
    lag_total: Duration,
    lag_max: Duration,
    jobs_seen: u64,
    pub(super) jobs_never_seen: u64,
}

impl Grade {
    /// What a careful client keeps at zero.
    pub(crate) const MISTAKES: [Metric; 13] = [
        Metric::EarlyRetries,
        Metric::EarlyPolls,
        Metric::PollsUnconditional,
        Metric::PollsAfterTerminal,
        Metric::RecordsResentInvalid,
        Metric::RecordsResentAccepted,
        Metric::RecordsDuplicated,
        Metric::JobsDuplicated,
        Metric::SynchronisedBursts,
        Metric::UnsafeResends,
        Metric::HastyRetries,
        Metric::HopelessRetries,
        Metric::RejectionsIgnored,
    ];

    fn counted() -> impl Iterator<Item = Metric> {
        let totals = [Metric::Requests, Metric::Polls];
        totals.into_iter().chain(Self::MISTAKES)
    }

    fn index_of(metric: Metric) -> usize {
        let index = Self::counted().position(|counted| counted == metric);
        index.expect("the metric is graded")
    }

    pub(super) fn add(&mut self, metric: Metric, count: u64) {
        self.counts[Self::index_of(metric)] += count;
    }

    pub(super) fn doubt(&mut self, metric: Metric) {
        self.doubts[Self::index_of(metric)] = true;
    }

    pub(crate) fn is_in_doubt(&self, metric: Metric) -> bool {
        self.doubts[Self::index_of(metric)]
    }

    /// Unknown where a zero would clear a client that simctl could not judge.
    pub(crate) fn value(&self, metric: Metric) -> Value {
        match self.count(metric) {
            0 if self.is_in_doubt(metric) => Value::UNKNOWN,
            count => count.into(),
        }
    }

    pub(super) fn add_lag(&mut self, lag: Duration) {
        self.lag_total += lag;
        self.lag_max = self.lag_max.max(lag);
        self.jobs_seen += 1;
    }

    /// `metric` must be `Requests`, `Polls` or one of [`Self::MISTAKES`].
    pub(crate) fn count(&self, metric: Metric) -> u64 {
        self.counts[Self::index_of(metric)]
    }

    pub(crate) fn mistakes(&self) -> u64 {
        Self::MISTAKES.iter().map(|kind| self.count(*kind)).sum()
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
        let mut values = Vec::from_iter(Self::counted().map(|metric| (metric, self.value(metric))));
        let lags = [Metric::DetectionLagMean, Metric::DetectionLagMax];
        values.extend(lags.into_iter().zip(self.lags()));
        values.push((Metric::ClientMistakes, self.mistakes().into()));
        values.into_iter()
    }
}
