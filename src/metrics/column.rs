//! The columns of the time series.

use super::Unit;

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
    Workers "workers" Peak;
    StaleResources "stale_resources" Peak;
    StatusRateLimited "status_rate_limited" Sum;
    RecordsDropped "records_dropped" Sum;
    Pollers "pollers" Peak;
}

impl Column {
    /// That of a level, or of a count as a rate.
    pub(crate) fn unit(self) -> Unit {
        match self {
            Self::OldestAge => Unit::Seconds,
            _ if self.is_count() => Unit::PerSecond,
            _ => Unit::Count,
        }
    }

    /// Whether it is a level that keeps counting what is lost for good, and so never settles.
    pub(crate) fn only_grows(self) -> bool {
        self == Self::EventsOutstanding
    }

    /// One bin's figure that covers all of these.
    pub(super) fn merge(self, bins: impl Iterator<Item = u64>) -> u64 {
        if self.is_count() {
            bins.sum()
        } else {
            bins.max().unwrap_or(0)
        }
    }

    /// An age is kept in nanoseconds, and read in seconds.
    pub(super) fn read(self, kept: u64) -> f64 {
        if self == Self::OldestAge {
            kept as f64 / 1e9
        } else {
            kept as f64
        }
    }
}
