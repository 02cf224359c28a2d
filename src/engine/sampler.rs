//! When a run is sampled, for the verdict on whether it has settled.

use crate::ledger::{Sample, Sides};
use crate::scenario::Scenario;
use crate::time::{Duration, Time};

/// The samples of one run. They are evenly spaced over two equal stretches that end with `duration`.
#[derive(Default)]
pub(super) struct Sampler {
    end: Time,
    stretch: Duration,
    /// It is zero where no work is endless, as there is then nothing to settle.
    wanted: usize,
    pub samples: Vec<Sample>,
}

impl Sampler {
    pub(super) fn new(scenario: &Scenario, sides: Sides) -> Self {
        if !sides.has_clients() || !scenario.has_endless_work() {
            return Self::default();
        }
        Self {
            end: scenario.arrivals_end(),
            stretch: scenario.stretch(),
            wanted: 2 * Sample::PER_STRETCH + 1,
            samples: Vec::new(),
        }
    }

    /// When the next is due. `None` once all have been taken.
    pub(super) fn next(&self) -> Option<Time> {
        let to_come = self.wanted.checked_sub(self.samples.len() + 1)?;
        let stretches = to_come as f64 / Sample::PER_STRETCH as f64;
        Some(Time::at(
            self.end.since_start() - self.stretch.mul_f64(stretches),
        ))
    }
}
