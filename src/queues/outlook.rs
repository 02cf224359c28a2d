//! What the long run showed: where a run's load leads if it goes on.

use borsh::{BorshDeserialize, BorshSerialize};
use indexmap::IndexMap;

use super::Backlog;
use crate::metrics::Value;
use crate::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Outlook {
    pub overloads: Vec<Overload>,
    /// For each threshold that clearly fails once things have settled, by the name of its metric.
    pub settled: IndexMap<String, Settled>,
    /// Where each backlog settles.
    pub floors: Vec<Floor>,
    /// What else the reader must know of the time after `duration`, in whole sentences.
    pub warnings: Vec<String>,
}

/// One reason why work that states no end cannot be kept up with.
#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Overload {
    /// The backlog that cannot be kept down, if reports give one for it.
    pub backlog: Option<(Backlog, Throughput)>,
    /// A clause that gives the figures, and any sentences of advice.
    pub reason: String,
}

/// How many wait in a backlog once things have settled. An autoscaler keeps many waiting on purpose.
#[derive(Clone, Copy, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Floor {
    pub backlog: Backlog,
    pub low: u64,
    pub median: u64,
}

/// A metric's figure in a longer run.
#[derive(Clone, Copy, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Settled {
    pub value: Value,
    /// A `duration` that shows it.
    pub duration: Duration,
}

/// So many served in so long.
#[derive(Clone, Copy, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Throughput {
    pub served: u64,
    pub time: Duration,
}

impl Throughput {
    pub(crate) fn per_second(self) -> f64 {
        self.served as f64 / self.time.as_secs_f64()
    }
}
