//! Runs a scenario for longer and longer, until it is clear where it leads.

use super::allowances::Spending;
use super::figures;
use super::reading::Reading;
use super::trend::{Direction, QueueTrend, Trend};
use crate::engine::{Control, simulated};
use crate::ledger::Measurement;
use crate::scenario::{LONGEST_RUN, MAX_WINDOWS, MIN_LOOPS, Scenario};
use crate::time::Duration;

/// The bound on one longer run, in events. It takes about a second.
const MAX_EFFORT: u64 = 12_000_000;
/// The first run cannot be shorter than its loops, so it may cost more.
pub(super) const MAX_EFFORT_OF_LOOPS: u64 = 100_000_000;
/// The first run is about long enough for this many arrivals, which often settles the matter.
const FIRST_ARRIVALS: f64 = 2_000.0;
/// Each run is at least this many times as long as the last, so that the last is most of the cost.
const STEP: u64 = 4;
/// A queue that loses a smaller share of its work than this is within 2% of keeping up.
const SHEDDING: f64 = 0.015;
/// Where the bound comes before a clear answer, a queue that rose by this share of its arrivals is growing.
const LIKELY_GROWTH: f64 = 0.02;
/// With this many, chance moves the rate of arrivals in a stretch by under 1%.
const ARRIVALS_TO_COMPARE: f64 = 50_000.0;
/// The most that arrivals are multiplied by, to see whether more could be served.
const MAX_SCALE: f64 = 4.0;

/// Where a scenario leads.
#[derive(Clone, Debug)]
pub(super) struct LongRun {
    pub reading: Reading,
    /// The queues that grow without bound, or stay level only because work is given up.
    pub overloaded: Vec<QueueTrend>,
    /// False if its bound came before it had settled.
    pub is_conclusive: bool,
}

pub(super) struct Search<'a> {
    /// What is made longer.
    pub scenario: &'a Scenario,
    /// The scenario that the user ran.
    pub asked: &'a Scenario,
    /// No run of it may be shorter than this, or it would not get past the work that has an end.
    pub shortest: Duration,
    pub control: &'a Control,
}

impl Search<'_> {
    /// `None` if not even the first run could be made, or on a signal.
    pub(super) fn run(&self) -> Option<LongRun> {
        let mut reading = self.first_reading()?;
        let mut before = None;
        while !reading.is_final(before.as_ref())
            && let Some(length) = self.next_length(&reading)
            && let Ok(longer) = self.read(length, MAX_EFFORT)
        {
            // A run that has used an allowance up no longer shows the pace that was asked of it.
            if longer.has_run_out() && reading.spending.iter().any(Spending::is_exceeded) {
                break;
            }
            before = Some(std::mem::replace(&mut reading, longer));
        }

        let mut overloaded = reading.queues.clone();
        overloaded.retain(|queue| match queue.direction {
            _ if reading.has_run_out() || reading.has_any(Direction::Falling) => false,
            Direction::Growing => true,
            Direction::Unclear => queue.growth > LIKELY_GROWTH && is_well_sampled(queue),
            Direction::Level | Direction::Falling => false,
        });
        if overloaded.is_empty() && !reading.has_run_out() {
            overloaded = self.shedding(&reading);
        }
        let is_unsettled = reading.drifts || reading.has_any(Direction::Unclear);
        let is_conclusive = !overloaded.is_empty() || reading.has_run_out() || !is_unsettled;
        (!self.control.is_stopped()).then_some(LongRun {
            reading,
            overloaded,
            is_conclusive,
        })
    }

    fn first_reading(&self) -> Option<Reading> {
        let for_arrivals = Duration::from_secs_f64(FIRST_ARRIVALS / self.scenario.endless_rate());
        let length = self.rounded(for_arrivals.min(self.asked.duration).max(self.shortest));
        if self.scenario.longest_loop().is_some() {
            return self.read(length, MAX_EFFORT_OF_LOOPS).ok();
        }
        match self.read(length, MAX_EFFORT) {
            Ok(reading) => Some(reading),
            Err(reached) if self.shortest.is_zero() && !reached.is_zero() => {
                self.read(reached.mul_f64(0.5), MAX_EFFORT).ok()
            }
            Err(_) => None,
        }
    }

    /// `None` if no run that is worth making fits within the bounds.
    fn next_length(&self, reading: &Reading) -> Option<Duration> {
        let every = self
            .scenario
            .thresholds
            .values()
            .filter_map(|each| each.every);
        let longest = every.fold(LONGEST_RUN, |longest, every| {
            longest.min(every * MAX_WINDOWS)
        });
        // Rounding adds to the length, and the last run was not quite a fair sample of the cost.
        let affordable = reading.length_for(MAX_EFFORT).mul_f64(0.7).min(longest);
        let wanted = (reading.length * STEP).max(reading.length_needed.mul_f64(1.2));
        let length = self.rounded(wanted.min(affordable)).min(LONGEST_RUN);
        (length >= reading.length * 2).then_some(length)
    }

    /// Up to a whole number of loops, or else to a time that is easy to read.
    fn rounded(&self, length: Duration) -> Duration {
        let units = [86_400, 3_600, 60].map(Duration::from_secs);
        let plain = units.into_iter().find(|unit| *unit * STEP <= length);
        let plain = plain.unwrap_or(Duration::SECOND);
        let period = self.scenario.longest_loop();
        let unit = period.unwrap_or(plain);
        let least = period.map_or(1, |_| MIN_LOOPS);
        unit * length.as_nanos().div_ceil(unit.as_nanos()).max(least)
    }

    /// If the run was cut short, the error is how far it got.
    fn read(&self, length: Duration, max_effort: u64) -> Result<Reading, Duration> {
        let mut scenario = self
            .scenario
            .lengthened(length, 1.0)
            .ok_or(Duration::ZERO)?;
        // Only the thresholds need the last of the work to be finished.
        scenario.grace = Some(if scenario.thresholds.is_empty() {
            Duration::ZERO
        } else {
            length.max(self.asked.horizon() - self.asked.arrivals_end())
        });
        let run = self.simulate(&scenario, max_effort).ok_or(Duration::ZERO)?;
        let mut reading =
            Reading::of(&scenario, &run, self.asked).ok_or(run.ended.since_start())?;
        if !run.interrupted {
            let span = self
                .asked
                .duration
                .max(scenario.longest_loop().unwrap_or_default());
            reading.figures = figures::of(&scenario, &run, span);
        }
        let every = scenario.thresholds.values().filter_map(|each| each.every);
        let two_windows = every.max().unwrap_or_default() * 2;
        reading.length_needed = reading.length_needed.max(two_windows);
        Ok(reading)
    }

    fn simulate(&self, scenario: &Scenario, max_effort: u64) -> Option<Measurement> {
        // Each length has draws of its own, far from those of the user's runs, so that one run is a
        // fair check on another.
        let number = u32::MAX - scenario.duration.as_secs() as u32;
        simulated::run_hidden(scenario, number, self.control, max_effort).ok()
    }

    /// The queues that stay level only because work is given up. A fault can lose work at any load,
    /// so the test is whether the loss could be made up by sending more.
    fn shedding(&self, reading: &Reading) -> Vec<QueueTrend> {
        let places = 0..reading.queues.len();
        let losing = Vec::from_iter(places.filter(|place| is_shedding(&reading.queues[*place])));
        let shares = losing
            .iter()
            .map(|place| reading.queues[*place].share_given_up());
        let Some(worst) = shares.reduce(f64::max) else {
            return Vec::new();
        };
        let for_arrivals =
            Duration::from_secs_f64(ARRIVALS_TO_COMPARE / self.scenario.endless_rate());
        let affordable = reading.length_for(MAX_EFFORT / 16).min(LONGEST_RUN);
        let length = for_arrivals.min(affordable).max(reading.length);
        let makes_up_the_loss = |scale: f64| {
            let busier = self.with_more_arrivals(length.mul_f64(1.0 / scale), scale);
            busier.is_some_and(|busier| {
                losing.iter().all(|place| {
                    let QueueTrend { queue, arrived, .. } = busier[*place];
                    let missing = 1.0 - scale * queue.served as f64 / arrived as f64;
                    missing < reading.queues[*place].share_given_up() / 4.0
                })
            })
        };
        // The first is twice what a loss by chance calls for. A small buffer takes the second.
        let gentle = (1.0 - worst).powi(-2);
        if (gentle < MAX_SCALE && makes_up_the_loss(gentle)) || makes_up_the_loss(MAX_SCALE) {
            return Vec::new();
        }
        losing.iter().map(|place| reading.queues[*place]).collect()
    }

    /// What a peak loses could wait for the quiet part of its loop, so loops are made level.
    fn with_more_arrivals(&self, length: Duration, scale: f64) -> Option<Vec<QueueTrend>> {
        let length = length.max(self.shortest);
        let mut busier = self.scenario.without_loops().lengthened(length, scale)?;
        busier.thresholds.clear();
        busier.grace = Some(Duration::ZERO);
        let run = self.simulate(&busier, MAX_EFFORT)?;
        Some(Trend::of(&run.course.samples)?.queues())
    }
}

pub(super) fn is_shedding(queue: &QueueTrend) -> bool {
    queue.share_given_up() > SHEDDING
}

/// With fewer arrivals, the rise and fall of one batch would pass for growth.
fn is_well_sampled(queue: &QueueTrend) -> bool {
    queue.arrived >= 2_000
}
