//! Figures over time, in a bounded number of bins.

use std::ops::Range;

use crate::time::{Duration, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// How many happened in the bin.
    Sum,
    /// The highest level in the bin.
    Peak,
}

macro_rules! columns {
    ($($column:ident $name:literal $kind:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Column {
            $($column,)*
        }

        impl Column {
            pub(crate) const ALL: &[Self] = &[$(Self::$column,)*];

            pub(crate) const fn name(self) -> &'static str {
                match self { $(Self::$column => $name,)* }
            }

            /// Whether a bin holds a count of events, rather than the highest level reached.
            pub(crate) fn is_count(self) -> bool {
                match self { $(Self::$column => Kind::$kind == Kind::Sum,)* }
            }
        }
    };
}

columns! {
    Requests "requests" Sum;
    Polls "polls" Sum;
    Concurrency "concurrency" Peak;
    Status200 "status_200" Sum;
    Status202 "status_202" Sum;
    Status304 "status_304" Sum;
    Status429 "status_429" Sum;
    Status503 "status_503" Sum;
    StatusOther "status_other" Sum;
    Timeouts "timeouts" Sum;
    ConnectionErrors "connection_errors" Sum;
    Indeterminate "indeterminate" Sum;
    RecordsArrived "records_arrived" Sum;
    Batches "batches" Sum;
    RecordsSent "records_sent" Sum;
    RecordsAccepted "records_accepted" Sum;
    RecordsDeadLettered "records_dead_lettered" Sum;
    Backlog "backlog" Peak;
    LiveBacklog "live_backlog" Peak;
    BackfillBacklog "backfill_backlog" Peak;
    OldestAge "oldest_age_s" Peak;
    JobBacklog "job_backlog" Peak;
    Deliveries "deliveries" Sum;
    Redeliveries "redeliveries" Sum;
    FalseAcks "false_acks" Sum;
    EventsApplied "events_applied" Sum;
    EventsOutstanding "events_outstanding" Peak;
    ConsumerBacklog "consumer_backlog" Peak;
    ReconciliationRequests "reconciliation_requests" Sum;
    CreationBacklog "creation_backlog" Peak;
}

type Bin = [u64; Column::ALL.len()];

/// Bins are a second wide for the first hour, and merge as the run goes on.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Series {
    width: Duration,
    closed: Vec<Bin>,
    open: Bin,
    open_ends_at: Time,
    /// The levels in force, which carry into each new bin.
    levels: Bin,
    /// Since when the oldest waiting record has waited.
    oldest: Option<Time>,
    measured: [bool; Column::ALL.len()],
}

impl Series {
    /// One more than an hour has seconds, for what happens on the stroke of the hour.
    const MAX_BINS: usize = 3_601;

    pub(crate) fn new(measured: impl Fn(Column) -> bool) -> Self {
        Self {
            width: Duration::SECOND,

            open_ends_at: Time::at(Duration::SECOND),

            measured: std::array::from_fn(|index| measured(Column::ALL[index])),
            ..Self::default()
        }
    }

    pub(crate) fn width(&self) -> Duration {
        self.width
    }

    pub(crate) fn bins(&self) -> usize {
        self.closed.len() + 1
    }

    /// The column's value in each bin, or `None` if this run did not measure it.
    pub(crate) fn values(&self, column: Column) -> Option<Vec<f64>> {
        if !self.measured[column as usize] {
            return None;
        }
        // An age is kept in nanoseconds, and read in seconds.
        let is_age = column == Column::OldestAge;
        let scale = if is_age { 1e9 } else { 1.0 };
        let bins = self.closed.iter().chain([&self.open]);
        let values = bins.map(|bin| bin[column as usize] as f64 / scale);
        Some(values.collect())
    }

    /// The column's values in the bins that overlap a stretch of time.
    pub(crate) fn values_during(&self, column: Column, window: &Range<Time>) -> Vec<f64> {
        let width = self.width.as_nanos();
        let first = window.start.as_nanos() / width;
        let end = window.end.as_nanos().div_ceil(width).max(first + 1);
        let bins = self.values(column).unwrap_or_default().into_iter();
        bins.take(end as usize).skip(first as usize).collect()
    }

    /// The sum of [`Self::values_during`].
    pub(crate) fn total(&self, column: Column, window: &Range<Time>) -> f64 {
        self.values_during(column, window).iter().sum()
    }

    /// Moves to `now`. What is counted or set next happens then.
    pub(crate) fn advance(&mut self, now: Time) {
        while now >= self.open_ends_at {
            self.close_bin();
        }
    }

    pub(crate) fn count(&mut self, column: Column, count: u64) {
        self.open[column as usize] += count;
    }

    pub(crate) fn set_level(&mut self, column: Column, level: u64) {
        self.levels[column as usize] = level;
        self.raise(column, level);
    }

    /// An age grows without any event, so the series keeps the moment that it counts from.
    pub(crate) fn set_oldest(&mut self, now: Time, oldest: Option<Time>) {
        self.note_age(now);
        self.oldest = oldest;
        self.note_age(now);
    }

    fn note_age(&mut self, now: Time) {
        if let Some(oldest) = self.oldest {
            self.raise(Column::OldestAge, (now - oldest).as_nanos());
        }
    }

    fn raise(&mut self, column: Column, level: u64) {
        self.open[column as usize] = self.open[column as usize].max(level);
    }

    #[cold]
    fn close_bin(&mut self) {
        self.note_age(self.open_ends_at);
        self.closed.push(self.open);
        self.open = self.levels;
        self.note_age(self.open_ends_at);
        self.open_ends_at = self.open_ends_at + self.width;
        if self.bins() > Self::MAX_BINS {
            self.widen();
        }
    }

    /// Merges bins until they are `width` wide, which another series has reached.
    pub(crate) fn widen_to(&mut self, width: Duration) {
        while self.width < width {
            self.widen();
        }
    }

    /// Each width divides the next, and is one that people would choose.
    fn widen(&mut self) {
        let factor = match self.width.as_secs() {
            2 | 120 => 5,
            10 | 600 => 3,
            _ => 2,
        };
        self.closed.push(self.open);
        self.closed = self.closed.chunks(factor).map(merge).collect();
        self.open = self.closed.pop().unwrap_or(self.levels);
        self.width = self.width * factor as u64;
        self.open_ends_at = Time::at(self.width * self.bins() as u64);
    }
}

/// One bin that covers all of these.
fn merge(bins: &[Bin]) -> Bin {
    std::array::from_fn(|index| {
        let values = bins.iter().map(|bin| bin[index]);
        if Column::ALL[index].is_count() {
            values.sum()
        } else {
            values.max().unwrap_or(0)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_bins_keeps_totals_and_peaks() {
        let mut series = Series::new(|_| true);
        for second in 0..86_400 {
            series.advance(Time::at(Duration::from_secs(second)));
            series.count(Column::Requests, 2);
            series.set_level(Column::Backlog, if second == 4_000 { 9 } else { 1 });
        }
        assert_eq!(series.width(), Duration::from_secs(30));
        assert_eq!(series.values(Column::Requests).unwrap(), vec![60.0; 2_880]);
        assert_eq!(series.values(Column::Backlog).unwrap()[4_000 / 30], 9.0);
    }
}
