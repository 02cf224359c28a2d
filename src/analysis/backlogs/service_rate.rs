//! μ for records, found by simulating the clients with a backlog that always stands.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::shortfall::{Evidence, reaches};
use crate::capacity::{Backlog, Capacity, Shortfall};
use crate::engine::saturated::SaturatedRun;
use crate::limiter::Algorithm;
use crate::protocol::Endpoint;
use crate::scenario::{Arrivals, Counts, LONGEST_RUN, LimitScope, Pacing, Process, Scenario};
use crate::time::{Duration, Rate, Time};

/// The simulation goes on in rounds of about this many batches, of which the first is not counted.
const BATCHES_PER_ROUND: f64 = 200.0;
const USUAL_ROUNDS: u64 = 11;
const MAX_ROUNDS: u64 = 100;
const MAX_BACKLOG: f64 = 1e6;

/// The rates of the workloads that compete with the records. One that cannot is left at zero.
#[derive(Clone, Debug, Default)]
pub struct OtherTraffic {
    pollers: f64,
    events: f64,
    background: Vec<f64>,
}

impl OtherTraffic {
    /// Mean rates, to three digits, so that nearly equal windows share one simulation.
    pub fn during(scenario: &Scenario, window: &Range<Time>) -> Self {
        let end = scenario.arrivals_end();
        let window = window.start.min(end)..window.end.min(end);
        let round = |rate: f64| format!("{rate:.2e}").parse().unwrap_or(rate);
        let mut traffic = Self::of(scenario, |arrivals| {
            round(arrivals.profile.mean_rate(window.start, window.end))
        });
        let cohort = scenario
            .polling
            .as_ref()
            .and_then(|polling| polling.clients);
        if let Some(clients) = cohort
            && pollers_compete(scenario)
            && window == (Time::ZERO..end)
        {
            traffic.pollers = f64::from(clients) / end.as_secs_f64().max(1.0);
        }
        traffic
    }

    /// The rates in force as `duration` ends. A trace is too uneven for one moment to tell.
    pub fn at_the_end(scenario: &Scenario) -> Self {
        let end = scenario.arrivals_end();
        Self::of(scenario, |arrivals| {
            let from = if arrivals.trace.is_some() {
                scenario.duration.mul_f64(0.9)
            } else {
                scenario.duration
            };
            arrivals.profile.mean_rate(Time::at(from), end)
        })
    }

    fn of(scenario: &Scenario, rate: impl Fn(&Arrivals) -> f64) -> Self {
        let mut traffic = Self::default();
        if let Some(polling) = &scenario.polling
            && pollers_compete(scenario)
        {
            traffic.pollers = polling.arrivals.as_ref().map_or(0.0, &rate);
        }
        if let Some((webhooks, arrivals)) = scenario.shipment_events()
            && webhooks.reconcile.is_some()
        {
            // Reconciliation goes on when no events come.
            traffic.events = rate(arrivals).max(f64::MIN_POSITIVE);
        }
        traffic.background = scenario
            .background
            .values()
            .map(|each| rate(&each.arrivals))
            .collect();
        traffic
    }

    fn rates(&self) -> impl Iterator<Item = f64> {
        [self.pollers, self.events]
            .into_iter()
            .chain(self.background.iter().copied())
    }

    pub fn is_any(&self) -> bool {
        self.rates().any(|rate| rate > 0.0)
    }
}

fn pollers_compete(scenario: &Scenario) -> bool {
    let provider = &scenario.provider;
    let mut limits = provider.limits.values();
    provider.concurrency.is_some()
        || !provider.slowdown.is_zero()
        || limits.any(|limit| {
            limit.scope == LimitScope::Account
                && limit.applies_to(Endpoint::Records)
                && limit.applies_to(Endpoint::Status)
        })
}

/// What the clients can keep up, faults and the quota aside.
#[derive(Clone, Debug, Default)]
pub struct Sustained {
    /// `None` if they reach the lowest ceiling.
    pub shortfall: Option<Shortfall>,
    /// Whether a large backlog brings them below that, as when it makes requests time out.
    pub collapses: bool,
}

/// Simulates each mix of other traffic once.
pub struct ServiceRate<'a> {
    scenario: &'a Scenario,
    known: Mutex<FxHashMap<Vec<u64>, Arc<OnceLock<Sustained>>>>,
}

impl<'a> ServiceRate<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            known: Mutex::default(),
        }
    }

    pub fn beside(&self, others: &OtherTraffic) -> Sustained {
        let key = if others.is_any() {
            others.rates().map(f64::to_bits).collect()
        } else {
            Vec::new()
        };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = known.entry(key).or_default().clone();
        drop(known);
        answer
            .get_or_init(|| sustained(self.scenario, others))
            .clone()
    }

    /// Whether μ depends on what else is going on, or on how large the backlog is.
    pub fn depends_on_the_moment(&self) -> bool {
        let whole_run = Time::ZERO..self.scenario.arrivals_end();
        OtherTraffic::during(self.scenario, &whole_run).is_any()
            || self.beside(&OtherTraffic::default()).collapses
    }
}

fn sustained(scenario: &Scenario, others: &OtherTraffic) -> Sustained {
    let (Some(ingest), Some(ceilings)) = (&scenario.ingest, Backlog::Records.ceilings(scenario))
    else {
        return Sustained::default();
    };
    let allowed = ceilings.allowed_per_second();
    if allowed == 0.0 {
        return Sustained::default();
    }
    let batch = Backlog::Records.batch(scenario);
    let steady = steady_state(scenario, others, batch);
    let probe = Probe {
        original: scenario,
        round: round_length(&steady, allowed / batch, others, scenario.horizon()),
        steady,
        ceilings,
        batch,
        has_others: others.is_any(),
    };
    // Enough to keep every worker busy while some records wait out their backoff.
    let backing_off = allowed * (1.0 - probe.ceilings.success) / probe.ceilings.success * 10.0;
    let large = ((4.0 * f64::from(ingest.workers) + 100.0) * batch + backing_off).min(MAX_BACKLOG);
    let mut best = Sustained {
        shortfall: probe.run(large),
        collapses: false,
    };

    // Clients that a large backlog brings down may still keep up for good with a small one.
    let in_flight = allowed * Backlog::Records.usual_wait(scenario).as_secs_f64();
    let mut small = (in_flight / batch + 1.0).ceil() * batch;
    let achieved =
        |shortfall: &Option<Shortfall>| shortfall.as_ref().map_or(allowed, |s| s.per_second);
    let mut previous = -1.0;
    while small < large && achieved(&best.shortfall) < 0.9 * allowed {
        let shortfall = probe.run(small);
        let rate = achieved(&shortfall);
        if rate > 1.1 * achieved(&best.shortfall) {
            best = Sustained {
                shortfall,
                collapses: true,
            };
        }
        if rate <= 1.05 * previous {
            break;
        }
        previous = rate;
        small *= 3.0;
    }
    best
}

/// The scenario with nothing that comes and goes: no faults, no quota, and steady other traffic.
fn steady_state(original: &Scenario, others: &OtherTraffic, batch: f64) -> Scenario {
    let mut scenario = original.clone();
    scenario.duration = LONGEST_RUN;
    scenario.faults.clear();
    scenario.provider.quota = None;
    let steady = |rate: f64| Arrivals::steady(rate, Time::at(LONGEST_RUN));
    if others.pollers == 0.0 {
        scenario.polling = None;
    }
    if let Some(polling) = &mut scenario.polling {
        polling.clients = None;
        polling.arrivals = Some(steady(others.pollers));
    }
    if let Some(webhooks) = &mut scenario.webhooks {
        webhooks.arrivals = (others.events > 0.0).then(|| steady(others.events));
    }
    for (index, traffic) in scenario.background.values_mut().enumerate() {
        traffic.arrivals = steady(others.background.get(index).copied().unwrap_or(0.0));
        // What goes ahead of the records takes its share however it is spaced, so spare the noise.
        if !traffic.bypass_limiter {
            traffic.arrivals.process = Process::Even;
        }
    }
    let shorten =
        |algorithm: &mut Algorithm, burst: &mut Option<u32>, rate: Rate, counts: Counts| {
            shorten_allowance(
                algorithm,
                burst,
                rate,
                counts.cost(batch.ceil() as u64) as f64,
            );
        };
    for limit in scenario.provider.limits.values_mut() {
        shorten(
            &mut limit.algorithm,
            &mut limit.burst,
            limit.rate,
            limit.counts,
        );
    }
    if let Some(ingest) = &mut scenario.ingest {
        ingest.backlog = 0;
        ingest.arrivals = None;
        ingest.backfill = None;
        ingest.replay_at = None;
        for limit in ingest
            .limiter
            .iter_mut()
            .chain(ingest.limiters.values_mut())
        {
            shorten(
                &mut limit.algorithm,
                &mut limit.burst,
                limit.rate,
                limit.counts,
            );
        }
    }
    scenario
}

/// A day's allowance would outlast the simulation and hide the rate. It becomes a bucket at the
/// same rate that is large enough to waste none of it.
fn shorten_allowance(algorithm: &mut Algorithm, burst: &mut Option<u32>, rate: Rate, cost: f64) {
    let ample = (4.0 * rate.per_second()).max(20.0 * cost) as u32;
    let allowance = rate.per_second() * rate.period().as_secs_f64();
    if *algorithm == Algorithm::TokenBucket {
        *burst = burst.map(|burst| burst.min(ample));
    } else if rate.period() > Duration::from_secs(60) && allowance > BATCHES_PER_ROUND * cost {
        *algorithm = Algorithm::TokenBucket;
        *burst = Some(ample);
    }
}

/// Long enough for every queue to fill, and a whole number of each limit's windows.
fn round_length(
    steady: &Scenario,
    batches_per_second: f64,
    others: &OtherTraffic,
    horizon: Time,
) -> Duration {
    let Some(ingest) = &steady.ingest else {
        return Duration::SECOND;
    };
    let time_for = |batches: f64| Duration::from_secs_f64(batches / batches_per_second);
    let mut length = time_for(BATCHES_PER_ROUND);
    if others.is_any() {
        // The other traffic must not be simulated for far longer than the scenario itself runs.
        length = length.min(horizon.since_start().mul_f64(0.1).max(time_for(10.0)));
        let jobs = &steady.provider.jobs;
        let mut cycle = Duration::ZERO;
        if let Some(polling) = &steady.polling {
            cycle = (jobs.queued.mean() + jobs.mean_running()) * 3 + polling.interval;
        }
        if let Some((webhooks, _)) = steady.shipment_events() {
            cycle = cycle.max(
                webhooks
                    .reconcile
                    .as_ref()
                    .map_or(Duration::ZERO, |r| r.interval),
            );
        }
        length = length.max(cycle.min(horizon.since_start()));
    }
    length = length.max(time_for(3.0 * f64::from(ingest.workers)));
    let limits = steady
        .provider
        .limits
        .values()
        .filter(|limit| limit.applies_to(Endpoint::Records));
    // Refusals bring waits of a second or more.
    if limits.clone().next().is_some() || steady.provider.queue.is_some() {
        length = length.max(Duration::from_secs(10));
    }
    let all = limits.map(|limit| (limit.algorithm, limit.rate)).chain(
        ingest
            .all_limiters()
            .map(|(_, limit)| (limit.algorithm, limit.rate)),
    );
    let windows = all.filter(|(algorithm, _)| *algorithm != Algorithm::TokenBucket);
    match windows.map(|(_, rate)| rate.period()).max() {
        Some(period) => period * length.as_nanos().div_ceil(period.as_nanos()),
        None => length,
    }
}

struct Probe<'a> {
    original: &'a Scenario,
    steady: Scenario,
    ceilings: Capacity,
    batch: f64,
    round: Duration,
    has_others: bool,
}

impl Probe<'_> {
    /// `None` if, with so many records always waiting, the clients reach the lowest ceiling.
    fn run(&self, backlog: f64) -> Option<Shortfall> {
        let mut run = SaturatedRun::new(&self.steady, backlog as u64);
        let end_of_round = |number| Time::at((self.round * number).min(LONGEST_RUN));
        let mut start = Default::default();
        let mut seen = None;
        for number in 1..=MAX_ROUNDS {
            let is_complete = run.run_until(end_of_round(number));
            if number == 1 && is_complete {
                start = run.throughput();
                continue;
            }
            if !is_complete {
                break;
            }
            let so_far = run.throughput() - start;
            seen = Some(so_far);
            // Other traffic takes a while to use up a limit's burst.
            let can_stop = number
                >= if self.has_others && self.is_rate_limited() {
                    4
                } else {
                    2
                };
            if can_stop && reaches(&self.ceilings, so_far, self.batch, 0.005) {
                return None;
            }
            if can_stop && !run.has_failures() && self.is_unhindered(backlog) {
                return None;
            }
            // What others leave over is the noisier the less of it there is.
            let is_noisy = self.has_others
                && (so_far.served as f64) < 5.0 * BATCHES_PER_ROUND * self.batch
                && so_far.time < self.original.duration;
            if number >= USUAL_ROUNDS && !is_noisy {
                break;
            }
        }
        let seen = match seen {
            Some(seen) => seen,
            None if run.has_failures() => run.throughput() - start,
            None => return None,
        };
        if reaches(&self.ceilings, seen, self.batch, 0.01) {
            return None;
        }
        let measured = run.measure();
        let evidence = Evidence {
            scenario: self.original,
            run: &measured,
            window: Time::at(start.time)..measured.ended,
            backlog: Backlog::Records,
            live_lane: false,
        };
        Some(evidence.explain(&self.ceilings, seen.per_second()))
    }

    fn is_rate_limited(&self) -> bool {
        self.ceilings
            .ceilings
            .iter()
            .any(|ceiling| ceiling.is_rate_limit())
    }

    /// Whether only the luck of the service times can have kept the clients from the ceiling: every
    /// worker is busy, alone, and far from any rate limit.
    fn is_unhindered(&self, backlog: f64) -> bool {
        let Some(ingest) = &self.steady.ingest else {
            return false;
        };
        let lowest = self
            .ceilings
            .binding()
            .map_or(0.0, |ceiling| ceiling.per_second);
        let mut limits = self
            .ceilings
            .ceilings
            .iter()
            .filter(|ceiling| ceiling.is_rate_limit());
        !self.has_others
            && (backlog >= f64::from(ingest.workers) * self.batch || backlog >= MAX_BACKLOG)
            && ingest.pacing == Pacing::None
            && limits.all(|limit| limit.per_second > 3.0 * lowest)
    }
}
