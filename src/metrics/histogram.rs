//! Distributions of times, in memory that does not grow with the count.

use super::buckets::Buckets;
use super::definition::Statistic;
use super::{Measures, Metric, Part, Timing, Value};
use crate::time::Duration;

/// Mean and maximum are exact, and percentiles are within 0.1%.
#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram {
    finite: Buckets,
    never: u64,
    total_nanos: u128,
    max: Duration,
}

/// Points of a cumulative distribution: the share of all values at or under so many seconds.
/// The last share is under 1 when some values are infinite.
pub(crate) type Quantiles = Vec<(f64, f64)>;

impl Histogram {
    pub(crate) fn record(&mut self, time: Duration) {
        let nanos = time.as_nanos();
        self.finite.record(nanos);
        self.total_nanos += u128::from(nanos);
        self.max = self.max.max(time);
    }

    /// Counts work that never finished, so that it cannot drop out of a percentile.
    pub(crate) fn record_never(&mut self, count: u64) {
        self.never += count;
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.finite.add(&other.finite);
        self.never += other.never;
        self.total_nanos += other.total_nanos;
        self.max = self.max.max(other.max);
    }

    pub(crate) fn count(&self) -> u64 {
        self.finite.len() + self.never
    }

    pub(crate) fn mean(&self) -> Value {
        self.unless_unfinished(self.total_nanos as f64 / self.count() as f64 / 1e9)
    }

    pub(crate) fn max(&self) -> Value {
        self.unless_unfinished(self.max.as_secs_f64())
    }

    fn unless_unfinished(&self, seconds: f64) -> Value {
        if self.never > 0 {
            Value::NEVER
        } else {
            Value((self.count() > 0).then_some(seconds))
        }
    }

    /// By nearest rank.
    pub(crate) fn percentile(&self, percent: u64) -> Value {
        match (self.count() * percent).div_ceil(100) {
            0 => Value::UNKNOWN,
            rank if rank > self.finite.len() => Value::NEVER,
            rank => self.at_rank(rank).into(),
        }
    }

    fn at_rank(&self, rank: u64) -> f64 {
        let found = self.finite.cumulative().find(|(_, seen)| *seen >= rank);
        self.bucket_seconds(found.map_or(u64::MAX, |(edge, _)| edge))
    }

    /// A bucket's upper edge, which must not read as more than the exact maximum.
    fn bucket_seconds(&self, nanos: u64) -> f64 {
        Duration::from_nanos(nanos).min(self.max).as_secs_f64()
    }

    pub(crate) fn quantiles(&self) -> Quantiles {
        const POINTS: u64 = 200;
        let mut points = Vec::new();

        let mut step = 0;
        for (edge, seen) in self.finite.cumulative() {
            if seen * POINTS >= step * self.finite.len() {
                step = seen * POINTS / self.finite.len() + 1;
                let seconds = self.bucket_seconds(edge);
                points.push((seen as f64 / self.count() as f64, seconds));
            }
        }
        points
    }

    /// Sets every metric that the catalogue derives from this timing.
    pub(crate) fn report(&self, part: Part<'_>, timing: Timing, measures: &mut Measures) {
        for metric in Metric::ALL {
            let value = match metric.statistic_of(timing) {
                Some(Statistic::Mean) => self.mean(),
                Some(Statistic::Percentile(percent)) => self.percentile(percent),
                Some(Statistic::Max) => self.max(),
                None => continue,
            };
            measures.set_for(part, *metric, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unfinished_work_stays_in_the_percentiles() {
        let mut histogram = Histogram::default();
        (1..=98).for_each(|seconds| histogram.record(Duration::from_secs(seconds)));
        histogram.record_never(2);
        assert!((histogram.percentile(95).0.unwrap() / 95.0 - 1.0).abs() < 0.001);
        let figures = [histogram.percentile(99), histogram.mean(), histogram.max()];
        assert_eq!(figures, [Value::NEVER; 3]);
        assert_eq!(histogram.quantiles().last(), Some(&(0.98, 98.0)));
    }

    #[test]
    fn nothing_measured_is_unknown() {
        let histogram = Histogram::default();
        let figures = [histogram.percentile(50), histogram.mean(), histogram.max()];
        assert_eq!(figures, [Value::UNKNOWN; 3]);
    }
}
