//! One simulation with a standing backlog, which runs until it shows what the clients achieve.

use super::OtherTraffic;
use super::shortfall::{SaturatedPeriod, reaches};
use super::steady_state::steady_state;
use crate::capacity::{Backlog, Capacity, Shortfall, limits_on, longest_window};
use crate::engine::saturated::SaturatedRun;
use crate::ledger::Throughput;
use crate::protocol::Endpoint;
use crate::scenario::{Arrivals, LONGEST_RUN, Pacing, Scenario, Watch};
use crate::time::{Duration, Time};

/// The simulation goes on in rounds of about this many batches. The first round is not counted.
pub(super) const BATCHES_PER_ROUND: f64 = 200.0;
const USUAL_ROUNDS: u64 = 11;
const MAX_ROUNDS: u64 = 100;
/// Other traffic takes this many rounds to use up a limit's burst.
const MIN_ROUNDS_WITH_OTHERS: u64 = 4;
/// About a second's work.
const MAX_OTHER_REQUESTS: f64 = 2e6;
pub(super) const MAX_BACKLOG: f64 = 1e6;

pub(super) struct Probe<'a> {
    original: &'a Scenario,
    steady: Scenario,
    ceilings: &'a Capacity,
    batch: f64,
    has_others: bool,
}

impl<'a> Probe<'a> {
    pub(super) fn new(
        original: &'a Scenario,
        others: &OtherTraffic,
        ceilings: &'a Capacity,
        batch: f64,
    ) -> Self {
        Self {
            original,
            steady: steady_state(original, others, batch),
            ceilings,
            batch,
            has_others: others.is_any(),
        }
    }

    /// `None` if the clients reach the lowest ceiling when `backlog` records are always waiting.
    pub(super) fn run(&self, backlog: f64) -> Option<Shortfall> {
        let round = self.round_length();
        let is_shared = self.has_others && self.lowest_rate_limit().is_finite();
        let min_rounds = if is_shared { MIN_ROUNDS_WITH_OTHERS } else { 2 };
        let mut run = SaturatedRun::new(&self.steady, backlog as u64);
        let mut start = Throughput::default();
        let mut seen = None;
        for number in 1..=self.max_rounds() {
            if !run.run_until(Time::at((round * number).min(LONGEST_RUN))) {
                break;
            }
            if number == 1 {
                start = self.throughput(&run);
                continue;
            }
            let so_far = self.throughput(&run) - start;
            seen = Some(so_far);
            let is_at_ceiling = reaches(self.ceilings, so_far, self.batch, 0.005)
                || (!run.has_failures() && self.is_unhindered(backlog));
            if number >= min_rounds && is_at_ceiling {
                return None;
            }
            // The less that the other traffic leaves for the records, the noisier their figure is.
            let is_noisy = self.has_others
                && (so_far.served as f64) < 5.0 * BATCHES_PER_ROUND * self.batch
                && so_far.time < self.original.duration;
            if number >= USUAL_ROUNDS && !is_noisy {
                break;
            }
        }
        let seen = match seen {
            Some(seen) => seen,
            None if run.has_failures() => self.throughput(&run) - start,
            None => return None,
        };
        if reaches(self.ceilings, seen, self.batch, 0.01) {
            return None;
        }
        let measured = run.measure();
        let period = SaturatedPeriod {
            scenario: self.original,
            run: &measured,
            window: Time::at(start.time)..measured.ended,
            backlog: Backlog::Records,
            live_lane: false,
        };
        Some(period.explain(self.ceilings, seen.per_second()))
    }

    /// Where units bind, it counts records of the mean size, so that the luck of their sizes drops out.
    fn throughput(&self, run: &SaturatedRun<'_>) -> Throughput {
        let mut seen = run.throughput();
        let accepted = run.cost_of_accepted_records();
        if let Some(ceiling) = self.ceilings.binding()
            && ceiling.unit.has_units()
            && accepted.records > 0
        {
            let mean = |records| {
                self.steady
                    .units
                    .mean(&ceiling.unit, ceiling.charge, Endpoint::Records, records)
            };
            let each =
                ceiling.unit.last(&accepted, ceiling.charge) as f64 / accepted.records as f64;
            seen.served = (seen.served as f64 * (mean(0.0) + each * self.batch) / mean(self.batch))
                .round() as u64;
        }
        seen
    }

    /// Whether the other traffic is light enough to be simulated for several rounds.
    pub(super) fn is_affordable(&self) -> bool {
        self.max_rounds() >= MIN_ROUNDS_WITH_OTHERS
    }

    /// A round can last a day, and heavy other traffic would take minutes to simulate for so long.
    fn max_rounds(&self) -> u64 {
        let usual = self.original.horizon().as_secs_f64() * USUAL_ROUNDS as f64;
        let seconds = usual.max(MAX_OTHER_REQUESTS / requests_of_others(&self.steady));
        ((seconds / self.round_length().as_secs_f64()) as u64).min(MAX_ROUNDS)
    }

    /// Long enough for every queue to fill, and a whole number of the longest window.
    fn round_length(&self) -> Duration {
        let steady = &self.steady;
        let batches_per_second = self.ceilings.allowed_per_second() / self.batch;
        let time_for = |batches: f64| Duration::from_secs_f64(batches / batches_per_second);
        let mut length = time_for(BATCHES_PER_ROUND);
        if self.has_others {
            // The other traffic must not be simulated for far longer than the scenario itself runs.
            let horizon = self.original.horizon().since_start();
            length = length.min(horizon.mul_f64(0.1).max(time_for(10.0)));
            length = length.max(warm_up_of_others(steady).min(horizon));
        }
        if let Some(ingest) = &steady.ingest {
            length = length.max(time_for(3.0 * f64::from(ingest.workers)));
        }
        // A round holds many penalties, since the work comes in a lump between each two.
        for (_, limit) in limits_on(steady, Endpoint::Records) {
            if let Some(penalty) = limit.penalty {
                let to_refill = Duration::from_secs_f64(
                    limit.policy().capacity() as f64 / limit.rate.per_second(),
                );
                length = length.max((penalty + to_refill) * 10);
            }
        }
        // Refusals bring waits of a second or more.
        let has_limit = limits_on(steady, Endpoint::Records).next().is_some();
        if has_limit || steady.provider.queue.is_some() {
            length = length.max(Duration::from_secs(10));
        }
        let window = longest_window(steady, Endpoint::Records);
        if window.is_zero() {
            return length;
        }
        window * length.as_nanos().div_ceil(window.as_nanos())
    }

    /// In records a second. It is infinite if there is no rate limit.
    fn lowest_rate_limit(&self) -> f64 {
        let ceilings = self.ceilings.ceilings.iter();
        let limits = ceilings.filter(|ceiling| ceiling.is_rate_limit());
        limits.fold(f64::INFINITY, |lowest, limit| lowest.min(limit.per_second))
    }

    /// Whether only random service times can have kept the clients from the ceiling: every worker
    /// is busy, there is no other traffic, and no rate limit is near.
    fn is_unhindered(&self, backlog: f64) -> bool {
        let (Some(ingest), Some(lowest)) = (&self.steady.ingest, self.ceilings.binding()) else {
            return false;
        };
        !self.has_others
            && backlog >= (f64::from(ingest.workers) * self.batch).min(MAX_BACKLOG)
            && ingest.pacing == Pacing::None
            && self.lowest_rate_limit() > 3.0 * lowest.per_second
    }
}

/// How long the pollers and the watcher take to reach their steady rate of requests.
fn warm_up_of_others(steady: &Scenario) -> Duration {
    let jobs = &steady.provider.jobs;
    let mut time = Duration::ZERO;
    if let Some(polling) = &steady.polling {
        time = (jobs.queued.mean() + jobs.mean_running()) * 3 + polling.interval;
    }
    for kind in steady
        .polled_resources()
        .map(Watch::kinds)
        .unwrap_or_default()
    {
        time = time.max(kind.interval.unwrap_or_default());
    }
    time
}

/// Roughly how many requests and deliveries the other traffic makes in a second.
fn requests_of_others(steady: &Scenario) -> f64 {
    let rate = |arrivals: &Arrivals| arrivals.profile.rate_at(Time::ZERO);
    let mut total = 0.0;
    for traffic in steady.background.values() {
        total += rate(&traffic.arrivals);
    }
    if let Some(polling) = &steady.polling {
        let jobs = &steady.provider.jobs;
        let job = (jobs.queued.mean() + jobs.running.mean()).as_secs_f64();
        let wait = polling.interval.max(polling.min_wait);
        let polls = job / wait.as_secs_f64().max(0.01);
        total += polling.arrivals.as_ref().map_or(0.0, rate) * (2.0 + polls);
    }
    for kind in steady
        .polled_resources()
        .map(Watch::kinds)
        .unwrap_or_default()
    {
        total += kind.changes.as_ref().map_or(0.0, rate) + kind.request_rate(Time::NEVER);
    }
    total
}
