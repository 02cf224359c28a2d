//! Whether the provider stayed overloaded after the last fault had ended.

use crate::metrics::Value;
use crate::protocol::Outcome;
use crate::scenario::Scenario;
use crate::time::{Duration, Time};

#[derive(Clone, Copy, Debug, Default)]
struct Bin {
    ended: u64,
    overloaded: u64,
}

/// Requests are binned by when they were sent, so that the fault's own timeouts stay out.
#[derive(Debug, Default)]
pub(super) struct Aftermath {
    /// Never, if no fault ends while work still arrives.
    from: Time,
    until: Time,
    width: Duration,
    bins: Vec<Bin>,
    has_endless_fault: bool,
}

impl Aftermath {
    /// One good bin can be luck.
    const BINS_TO_RECOVER: usize = 5;

    pub(super) fn new(scenario: &Scenario) -> Self {
        let until = scenario.arrivals_end();
        let ends = || scenario.faults.values().map(|fault| fault.until);
        let last_end = ends().filter(|end| *end < until).max();
        let from = last_end.unwrap_or(Time::NEVER);
        let width = Duration::from_secs((until - from).as_secs().div_ceil(3_600).max(1));
        Self {
            from,
            until,
            width,
            bins: Vec::new(),
            has_endless_fault: ends().any(|end| end >= until),
        }
    }

    pub(super) fn observe(&mut self, sent: Time, outcome: &Outcome) {
        if (self.from..self.until).contains(&sent) {
            self.count(sent, outcome);
        }
    }

    #[inline(never)]
    fn count(&mut self, sent: Time, outcome: &Outcome) {
        let index = ((sent - self.from).as_nanos() / self.width.as_nanos()) as usize;
        if self.bins.len() <= index {
            self.bins.resize(index + 1, Bin::default());
        }
        self.bins[index].ended += 1;
        self.bins[index].overloaded += u64::from(match outcome {
            Outcome::Answer(response) => response.status == 503,
            other => *other == Outcome::TimedOut,
        });
    }

    /// `None` if no fault ended.
    pub(super) fn lasted(&self) -> Option<Value> {
        if self.from == Time::NEVER {
            return None;
        }
        let mut lasted = Duration::ZERO;
        let mut good_bins = 0;
        for (index, bin) in (1..).zip(&self.bins) {
            if 2 * bin.overloaded > bin.ended {
                lasted = self.width * index;
                good_bins = 0;
            } else if bin.ended > 0 {
                good_bins += 1;
            }
            if good_bins == Self::BINS_TO_RECOVER {
                break;
            }
        }
        let requests_went_on_to_the_end =
            self.from + self.width * (self.bins.len() + Self::BINS_TO_RECOVER) as u64 >= self.until;
        Some(if lasted.is_zero() {
            Value::from(0.0)
        } else if self.has_endless_fault {
            Value::UNKNOWN
        } else if good_bins < Self::BINS_TO_RECOVER && requests_went_on_to_the_end {
            Value::NEVER
        } else {
            lasted.as_secs_f64().into()
        })
    }
}
