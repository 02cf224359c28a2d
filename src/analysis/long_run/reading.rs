//! What one run says of the long run, and whether it is long enough to be believed.

use super::allowances::Spending;
use super::figures::{self, Figures, Standing};
use super::trend::{Direction, QueueTrend, Trend};
use crate::ledger::Measurement;
use crate::scenario::Scenario;
use crate::time::Duration;

/// A run must cover each of the model's periods this many times over.
const PERIODS: u64 = 4;
/// A stretch says nothing of a source unless it holds this many of its arrivals.
const MIN_ARRIVALS: f64 = 20.0;
/// A percentile, or a queue's growth, is not believed on fewer events. They take about 5 ms.
const MIN_EFFORT: u64 = 100_000;
/// An alert or an autoscaler may wait for a large backlog, so it is given this many events to act.
const EFFORT_TO_REACT: u64 = 2_000_000;

#[derive(Clone, Debug)]
pub(super) struct Reading {
    /// The run's `duration`.
    pub length: Duration,
    pub effort: u64,
    pub queues: Vec<QueueTrend>,
    pub spending: Vec<Spending>,
    pub figures: Figures,
    /// Whether its rates, or the levels that thresholds depend on, are still moving.
    pub drifts: bool,
    /// A run must be at least this long before what it shows is believed.
    pub length_needed: Duration,
}

impl Reading {
    /// Reads a run of `scenario`, which is `asked` or a longer form of it. `None` if it was cut short.
    pub(super) fn of(scenario: &Scenario, run: &Measurement, asked: &Scenario) -> Option<Self> {
        let trend = Trend::of(&run.course.samples)?;
        let mut thresholds = scenario.thresholds.iter();
        let has_figures = thresholds.any(|(name, each)| figures::settles(name, each));
        let mut reading = Self {
            length: scenario.duration,
            effort: run.course.effort,
            queues: trend.queues(),
            spending: Spending::all(trend, asked.duration),
            figures: Figures::new(),
            drifts: trend.rates_drift() || (has_figures && trend.levels_drift()),
            length_needed: Duration::ZERO,
        };

        let periods = reading.spending.iter().map(Spending::period_to_cover);
        let period = periods.fold(scenario.time_to_settle(), Duration::max);
        let wait = run.course.longest_wait;
        reading.length_needed = if !reading.is_growing() {
            let effort = if has_figures { MIN_EFFORT } else { 0 };
            // The longest wait is far out in its tail, so twice that covers nearly all of them often.
            (period * PERIODS)
                .max(wait * 2)
                .max(reading.length_for(effort))
                .max(length_for_rare_arrivals(scenario))
        } else if scenario.reacts_to_load() {
            (period.max(wait) * PERIODS)
                .max(reading.length_for(EFFORT_TO_REACT))
                .max(asked.duration * 2)
        } else {
            (period.max(wait) * PERIODS).max(reading.length_for(MIN_EFFORT))
        };
        Some(reading)
    }

    /// About how long a run is that costs so much to simulate.
    pub(super) fn length_for(&self, effort: u64) -> Duration {
        self.length
            .mul_f64(effort as f64 / self.effort.max(1) as f64)
    }

    pub(super) fn has_any(&self, direction: Direction) -> bool {
        self.queues.iter().any(|each| each.direction == direction)
    }

    /// While one queue is still being worked off, another may grow only for as long as that takes.
    pub(super) fn is_growing(&self) -> bool {
        self.has_any(Direction::Growing) && !self.has_any(Direction::Falling)
    }

    pub(super) fn has_run_out(&self) -> bool {
        self.spending.iter().any(Spending::has_run_out)
    }

    /// Whether every queue is level, and nothing else is still on its way somewhere.
    pub(super) fn is_settled(&self) -> bool {
        self.queues
            .iter()
            .all(|each| each.direction == Direction::Level)
            && self.spending.iter().all(Spending::is_settled)
            && !self.drifts
            && self.length >= self.length_needed
    }

    /// Whether a longer run would say the same. A figure that is not well inside its bound must
    /// have stood the same way in the run `before`.
    pub(super) fn is_final(&self, before: Option<&Self>) -> bool {
        let is_confirmed = |(name, (_, standing)): (&String, &(f64, Standing))| {
            let earlier = before.and_then(|before| before.figures.get(name));
            *standing == Standing::Holds || earlier.is_some_and(|(_, then)| then == standing)
        };
        let is_surely_exceeded = |each: &Spending| each.is_exceeded() && each.is_settled();
        let has_steady_pace = !self.drifts && self.length >= self.length_needed;
        self.has_run_out()
            || (has_steady_pace && self.spending.iter().any(is_surely_exceeded))
            || (self.is_growing() && self.length >= self.length_needed)
            || (self.is_settled() && self.figures.iter().all(is_confirmed))
    }
}

fn length_for_rare_arrivals(scenario: &Scenario) -> Duration {
    let rates = scenario.sources.values().map(|each| each.endless_rate());
    let rarest = rates
        .filter(|rate| *rate > 0.0)
        .fold(f64::INFINITY, f64::min);
    let stretches = scenario.duration.as_secs_f64() / scenario.stretch().as_secs_f64();
    Duration::from_secs_f64(stretches * MIN_ARRIVALS / rarest)
}
