//! Follows a backlog to its peak and down again.

use super::{Measurement, Sides};
use crate::capacity::{self, Backlog, Drain, Ending};
use crate::metrics::Value;
use crate::scenario::Scenario;
use crate::time::Time;

#[derive(Debug)]
pub(super) struct BacklogWatch {
    batch: u64,
    peak: u64,
    /// The last time at the peak: a backlog held level by an outage starts to drain at its end.
    peak_at: Time,
    drained_at: Option<Time>,
    /// Given up since the backlog was last down to a batch.
    given_up_lately: u64,
    /// Given up on the way to the peak and down from it.
    given_up: u64,
    given_up_in_all: u64,
}

impl BacklogWatch {
    pub fn new(batch: u64) -> Self {
        Self {
            batch,
            peak: 0,
            peak_at: Time::ZERO,
            drained_at: Some(Time::ZERO),
            given_up_lately: 0,
            given_up: 0,
            given_up_in_all: 0,
        }
    }

    #[inline]
    fn drained_level(&self) -> u64 {
        self.batch.max(self.peak / 100)
    }

    #[inline]
    pub fn observe(&mut self, now: Time, level: u64) {
        if level > self.peak || (level == self.peak && level > self.batch) {
            (self.peak, self.peak_at, self.drained_at, self.given_up) =
                (level, now, None, self.given_up_lately);
        }
        if self.drained_at.is_none() && level <= self.drained_level() {
            self.drained_at = Some(now);
        }
        if level <= self.batch {
            self.given_up_lately = 0;
        }
    }

    /// An entry that was in flight when the rest had gone still belongs to the backlog.
    pub fn give_up(&mut self, arrived: Time) {
        self.given_up_lately += 1;
        self.given_up += u64::from(self.drained_at.is_none_or(|drained| arrived <= drained));
        self.given_up_in_all += 1;
    }

    pub fn report(
        &self,
        backlog: Backlog,
        scenario: &Scenario,
        sides: Sides,
        now: Time,
        measurement: &mut Measurement,
    ) {
        let end = scenario.arrivals_end();
        // One batch is no backlog, and the moment at which it gathered says nothing of the load.
        let (window, given_up) = if self.peak <= self.batch {
            (Time::ZERO..end, self.given_up_in_all)
        } else {
            (self.peak_at..self.drained_at.unwrap_or(now), self.given_up)
        };
        let Some(capacity) = backlog.capacity(scenario, &window) else { return };
        let arrival_rate = backlog.arrival_rate(scenario, &window);
        // A real service has ceilings that the scenario does not state.
        let per_second = sides.has_provider().then(|| capacity.per_second());
        let estimate = per_second.zip(arrival_rate).map_or(Value::UNKNOWN, |(mu, lambda)| {
            capacity::drain_time(self.peak as f64, mu, lambda)
        });
        // It matters that arrivals ended only if those that did not come would have been a backlog.
        let was_cut_off = |drained_at: Time| {
            let missing = |rate: f64| rate * (drained_at - end).as_secs_f64();
            estimate == Value::NEVER
                || backlog
                    .arrival_rate(scenario, &(end..end))
                    .is_none_or(|rate| missing(rate) > self.drained_level() as f64)
        };
        let (ending, measured) = match self.drained_at {
            _ if given_up * 100 > self.peak => (Ending::GivenUp, Value::UNKNOWN),
            Some(at) if at > end && at > self.peak_at && was_cut_off(at) => {
                (Ending::ArrivalsEnded, Value::UNKNOWN)
            }
            Some(at) => (Ending::Drained, (at - self.peak_at).as_secs_f64().into()),
            None if estimate == Value::NEVER => (Ending::StillWaiting, Value::NEVER),
            None => (Ending::StillWaiting, Value::UNKNOWN),
        };
        let values = [self.peak.into(), per_second.into(), arrival_rate.into(), estimate, measured];
        backlog
            .metrics()
            .iter()
            .zip(values)
            .for_each(|(metric, value)| measurement.measures.set(*metric, value));
        if sides.has_provider() {
            measurement.drains.push(Drain {
                backlog,
                peak: self.peak,
                peak_at_s: self.peak_at.as_secs_f64(),
                drained_level: self.drained_level(),
                capacity,
                arrival_rate_per_s: arrival_rate.into(),
                estimate_s: estimate,
                measured_s: measured,
                ending,
            });
        }
    }
}
