//! The least μ with which every backlog drains within a deadline of its peak.

use serde::Serialize;

use super::{Stage, moment};
use crate::capacity::{Capacity, tidy};
use crate::metrics::Value;
use crate::queues::Drain;
use crate::scenario::{Arrivals, Scenario};
use crate::time::Duration;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Need {
    pub deadline_s: f64,
    pub capacity_per_s: f64,
    /// What then waits at the time of the peak, as more capacity keeps it from growing as far.
    pub backlog: f64,
    pub arrival_rate_per_s: f64,
    /// What every ceiling must reach, with retries and what the clients now fall short by.
    pub ceiling_per_s: Value,
    /// What the records alone take, in requests.
    pub requests_per_s: Option<Value>,
    /// The rate of the arrivals that state no end. μ must be above it, whatever the deadline.
    pub endless_rate_per_s: f64,
}

impl Need {
    pub(super) fn new(
        deadline: Duration,
        backlog: f64,
        arrival_rate: f64,
        capacity: &Capacity,
        batch: Option<f64>,
    ) -> Self {
        let deadline_s = deadline.as_secs_f64();
        let capacity_per_s = tidy(arrival_rate + backlog / deadline_s);
        let allowed = capacity.allowed_per_second();
        let shortfall = if allowed.is_finite() {
            allowed - capacity.per_second()
        } else {
            0.0
        };
        Self {
            deadline_s,
            capacity_per_s,
            backlog,
            arrival_rate_per_s: arrival_rate,
            ceiling_per_s: tidy((capacity_per_s + shortfall) / capacity.success).into(),
            requests_per_s: batch
                .map(|batch| tidy(capacity_per_s / capacity.success / batch).into()),
            endless_rate_per_s: 0.0,
        }
    }
}

/// The need of the backlog that needs most. `None` if there is none, or the settings give no λ.
pub(super) fn need(
    scenario: &Scenario,
    drains: &[Drain],
    stages: &[Stage],
    capacity: &Capacity,
    deadline: Duration,
) -> Option<Need> {
    let backlog = drains.first()?.backlog;
    let batch = backlog.batch_size(scenario);
    let endless_rate = backlog.endless_rate(scenario);
    let mut needs = Vec::new();
    for drain in drains.iter().filter(|drain| !drain.live_lane) {
        let peak_at = moment(drain.peak_at_s);
        let rate = backlog.arrival_rate(scenario, &(peak_at..peak_at + deadline))?;
        let build_up = BuildUp::new(scenario, stages, drain);
        let required = |capacity| rate + build_up.peak(capacity) / deadline.as_secs_f64();
        let enough = least(required(0.0), |capacity| capacity >= required(capacity));
        let peak = build_up.peak(enough);
        needs.push(Need::new(deadline, peak, rate, &drain.capacity, batch));
    }
    if needs.is_empty() {
        return None;
    }
    let to_keep_up = Need::new(deadline, 0.0, endless_rate, capacity, batch);
    needs.push(to_keep_up);
    needs.sort_by(|a, b| a.capacity_per_s.total_cmp(&b.capacity_per_s));
    let mut greatest = needs.pop()?;
    greatest.endless_rate_per_s = endless_rate;
    Some(greatest)
}

/// The least figure up to `ample` that suffices.
fn least(ample: f64, suffices: impl Fn(f64) -> bool) -> f64 {
    let (mut low, mut high) = (0.0_f64, ample);
    for _ in 0..60 {
        let middle = low.midpoint(high);
        if suffices(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}

/// How a simulated peak would change with more or less capacity, by following the stages up to it.
struct BuildUp {
    opening: f64,
    steps: Vec<Step>,
    /// The part of the simulated peak that the stages' rates do not account for.
    remainder: f64,
}

struct Step {
    seconds: f64,
    arrivals: f64,
    /// How much lower μ was than during the drain. It is infinite in an outage.
    capacity_lost: f64,
}

impl BuildUp {
    fn new(scenario: &Scenario, stages: &[Stage], drain: &Drain) -> Self {
        let (sources, entries) = drain.backlog.inflow(scenario).unwrap_or_default();
        let capacity = drain.capacity.per_second();
        let mut steps = Vec::new();
        for stage in stages {
            if stage.from_s >= drain.peak_at_s {
                break;
            }
            // Short steps follow a ramp or a trace within the stage.
            const STEPS: u32 = 200;
            let seconds = (stage.until_s.min(drain.peak_at_s) - stage.from_s) / f64::from(STEPS);
            let capacity_lost = match stage.capacity_per_s.0 {
                Some(f64::INFINITY) => 0.0,
                Some(own) if own > 0.0 || capacity == 0.0 => capacity - own,
                _ => f64::INFINITY,
            };
            for step in 0..STEPS {
                let start = stage.from_s + seconds * f64::from(step);
                let (from, until) = (moment(start), moment(start + seconds));
                let expected = |source: &&Arrivals| source.profile.expected(from, until);
                let arrivals = sources.iter().map(expected).sum::<f64>() * entries;
                steps.push(Step {
                    seconds,
                    arrivals,
                    capacity_lost,
                });
            }
        }
        let mut build_up = Self {
            opening: drain.backlog.opening(scenario),
            steps,
            remainder: 0.0,
        };
        let unexplained = drain.peak as f64 - build_up.peak(capacity);
        if unexplained > drain.drained_level as f64 {
            build_up.remainder = unexplained;
        }
        build_up
    }

    /// The level at the time of the peak, had μ been this during the drain.
    fn peak(&self, capacity: f64) -> f64 {
        let mut level = self.opening;
        for step in &self.steps {
            let serving = (capacity - step.capacity_lost).max(0.0);
            level = (level + step.arrivals - serving * step.seconds).max(0.0);
        }
        tidy(level + self.remainder)
    }
}
