//! Judges a run's backlogs: which of them matter, their μ, λ and drain, and whether the run is
//! overloaded.

mod causes;
mod overload;
mod service_rate;
mod shortfall;

use std::ops::Range;

pub(super) use service_rate::{OtherTraffic, ServiceRate};
pub(super) use shortfall::reaches;

use crate::capacity::{
    self, Backlog, Capacity, Cause, Drain, Ending, Overload, Shortfall, drain_time,
};
use crate::ledger::{BacklogHistory, Measurement, Peak, Reason};
use crate::metrics::{Metric, Value};
use crate::protocol::Endpoint;
use crate::scenario::Scenario;
use crate::time::{Duration, Time};

/// A run with more backlogs of one kind lists its slowest.
const MAX_LISTED: usize = 20;

/// It serves every run of one scenario, so that μ is found only once.
pub struct BacklogJudge<'a> {
    scenario: &'a Scenario,
    service_rate: ServiceRate<'a>,
}

impl<'a> BacklogJudge<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            service_rate: ServiceRate::new(scenario),
        }
    }

    /// Adds the drains and overloads to a run, with their metrics.
    pub fn judge(&self, run: &mut Measurement) {
        if !run.sides.has_clients() {
            return;
        }
        run.overloads = overload::find(self.scenario, &self.service_rate, run);
        let is_overloaded = !run.overloads.is_empty();
        // A real service has ceilings that the scenario does not state.
        let is_known = is_overloaded || run.sides.has_provider();
        run.measures.set(
            Metric::Overloaded,
            is_known.then_some(u64::from(is_overloaded)),
        );

        for backlog in Backlog::ALL {
            let Some(ceilings) = backlog.ceilings(self.scenario) else {
                continue;
            };
            let histories = run
                .backlogs
                .iter()
                .filter(|history| history.backlog == backlog);
            let Some(highest) = histories.clone().map(|history| history.highest).max() else {
                continue;
            };
            let mut drains: Vec<Drain> = Vec::new();
            for history in histories {
                let subject = Subject {
                    judge: self,
                    run,
                    history,
                    ceilings: &ceilings,
                };
                for drain in subject.drains() {
                    // Once the backfill is done, the live lane is the whole backlog.
                    let is_same = |other: &Drain| {
                        (other.peak, other.peak_at_s) == (drain.peak, drain.peak_at_s)
                    };
                    if !history.live_lane || (drain.matters && !drains.iter().any(is_same)) {
                        drains.push(drain);
                    }
                }
            }
            drains.sort_by(|a, b| b.compare_speed(a));
            drains.truncate(MAX_LISTED);
            set_metrics(run, highest, &drains[0]);
            if run.sides.has_provider() {
                run.drains.extend(drains);
            }
        }
        run.measures.sort();
    }
}

fn set_metrics(run: &mut Measurement, highest: u64, slowest: &Drain) {
    let [peak, capacity, arrival_rate, estimate, measured] = slowest.backlog.metrics();
    let has_provider = run.sides.has_provider();
    run.measures.set(peak, highest);
    run.measures.set(
        capacity,
        has_provider.then(|| slowest.capacity.per_second()),
    );
    run.measures.set(arrival_rate, slowest.arrival_rate_per_s);
    run.measures.set(estimate, slowest.estimate_s);
    run.measures.set(measured, slowest.measured_s);
}

/// One kind of backlog in one run.
struct Subject<'a> {
    judge: &'a BacklogJudge<'a>,
    run: &'a Measurement,
    history: &'a BacklogHistory,
    ceilings: &'a Capacity,
}

impl Subject<'_> {
    fn scenario(&self) -> &Scenario {
        self.judge.scenario
    }

    /// The peaks that matter and the tallest. There is always at least one.
    fn drains(&self) -> Vec<Drain> {
        let peaks = &self.history.peaks;
        let tallest = peaks.iter().max_by_key(|peak| peak.size);
        let overload = self.run.overloads.iter().find(|overload| {
            overload.backlog == Some(self.history.backlog) && !self.history.live_lane
        });
        let end = self.scenario().arrivals_end();
        let growing = peaks
            .iter()
            .rfind(|peak| overload.is_some() && self.stands_at(peak, end));

        let mut drains = Vec::new();
        let mut candidates = Vec::new();
        for peak in peaks {
            let is = |other: Option<&Peak>| other.is_some_and(|other| std::ptr::eq(other, peak));
            if is(growing) {
                continue;
            }
            let causes = self.causes(peak);
            let matters = self.matters(peak, &causes);
            // Some pollers are always on their way to a job, and that is no backlog.
            if is(tallest) && (matters || self.history.backlog != Backlog::Creations) {
                drains.push(self.drain(peak, causes, matters));
            } else if matters {
                candidates.push(self.drain(peak, causes, matters));
            }
        }
        // One fault, or chance in a busy queue, makes many peaks. The slowest stands for them all.
        candidates.sort_by(|a, b| b.compare_speed(a));
        for drain in candidates {
            let stands_for_it =
                |other: &Drain| other.causes == drain.causes && other.compare_speed(&drain).is_ge();
            let is_one_of_many = drain.causes.iter().all(|cause| {
                matches!(
                    cause,
                    Cause::Fault(_) | Cause::OtherTraffic | Cause::Backfill
                )
            });
            if !is_one_of_many || !drains.iter().any(stands_for_it) {
                drains.push(drain);
            }
        }
        if let Some(overload) = overload {
            drains.push(self.endless_drain(overload, growing));
        }
        if drains.is_empty() {
            drains.push(self.no_backlog());
        }
        drains
    }

    fn stands_at(&self, peak: &Peak, at: Time) -> bool {
        peak.started <= at && peak.drained_at.is_none_or(|drained| drained > at)
    }

    fn matters(&self, peak: &Peak, causes: &[Cause]) -> bool {
        // Under 1% of the tallest is what that one leaves behind when it counts as drained.
        let is_large =
            peak.size > 10 * peak.usual_level + 10 && peak.size > self.history.highest / 100;
        !self.is_fleeting(peak)
            && (self.is_explained(peak, causes) || (is_large && !peak.is_nested))
    }

    /// Whether something in the scenario built it, and not chance.
    fn is_explained(&self, peak: &Peak, causes: &[Cause]) -> bool {
        // A handful is a backlog only where each takes long to serve.
        let is_slow = peak.until(self.run.ended) - peak.started > Duration::from_secs(60);
        let is_clear_of_usual = peak.size > 2 * peak.usual_level + if is_slow { 0 } else { 10 };
        causes.iter().any(|cause| match cause {
            Cause::Opening | Cause::StartingTogether => true,
            Cause::Backfill => !self.history.live_lane,
            // A fault that is always in force is part of how the system usually runs.
            Cause::Fault(name) => {
                let fault = &self.scenario().faults[name];
                let is_timed =
                    fault.from > Time::ZERO || fault.until < self.scenario().arrivals_end();
                is_clear_of_usual && is_timed
            }
            Cause::Arrivals(_) | Cause::Quota | Cause::Replay | Cause::Reconciliation => {
                is_clear_of_usual
            }
            Cause::SmallBatches(_) => is_clear_of_usual && !peak.is_nested,
            Cause::OtherTraffic => false,
        })
    }

    /// Pollers that start together all wait for one round trip, however idle the provider is.
    fn is_fleeting(&self, peak: &Peak) -> bool {
        let usual = Backlog::Creations.usual_wait(self.scenario());
        self.history.backlog == Backlog::Creations
            && peak.until(self.run.ended) - peak.started < (usual * 10).max(Duration::SECOND)
    }

    fn arrival_rate(&self, window: &Range<Time>) -> Option<f64> {
        let (backlog, scenario) = (self.history.backlog, self.scenario());
        if !self.history.live_lane {
            return backlog.arrival_rate(scenario, window);
        }
        let (_, entries) = backlog.inflow(scenario)?;
        let live = scenario.ingest.as_ref()?.arrivals.as_ref();
        let rate = live.map_or(0.0, |live| live.profile.mean_rate(window.start, window.end));
        Some(capacity::tidy(rate * entries))
    }

    fn drain(&self, peak: &Peak, causes: Vec<Cause>, matters: bool) -> Drain {
        let end = self.scenario().arrivals_end();
        let window = peak.at..peak.until(self.run.ended);
        // The moment at which a few batches gathered by chance says nothing of μ.
        let shortfall = if matters {
            self.shortfall(peak, &window)
        } else {
            self.steady(&(Time::ZERO..end))
        };
        let capacity = Capacity {
            shortfall,
            ..self.ceilings.clone()
        };
        let arrival_rate = self.arrival_rate(&window);
        let estimate = self.estimate(peak.size, &capacity, arrival_rate);
        let is_overloaded = self
            .run
            .overloads
            .iter()
            .any(|overload| overload.backlog == Some(self.history.backlog));
        // It matters that arrivals ended only if those that did not come would have been a backlog.
        let was_cut_off = |drained_at: Time| {
            let last_rate = self.arrival_rate(&(end..end)).unwrap_or(f64::INFINITY);
            let missing = last_rate * (drained_at - end).as_secs_f64();
            let room = capacity.per_second() * (drained_at - peak.at).as_secs_f64();
            let had_room =
                self.run.sides.has_provider() && peak.served as f64 + missing < room / 2.0;
            is_overloaded
                || estimate == Value::NEVER
                || (missing > peak.drained_level as f64 && !had_room)
        };
        let (ending, measured) = match peak.drained_at {
            _ if peak.given_up * 100 > peak.size => (Ending::GivenUp, Value::UNKNOWN),
            Some(at) if at > end && was_cut_off(at) => (Ending::ArrivalsEnded, Value::UNKNOWN),
            Some(at) => (Ending::Drained, (at - peak.at).as_secs_f64().into()),
            None if estimate == Value::NEVER => (Ending::StillWaiting, Value::NEVER),
            None => (Ending::StillWaiting, Value::UNKNOWN),
        };
        Drain {
            backlog: self.history.backlog,
            live_lane: self.history.live_lane,
            causes,
            matters,
            started_at_s: peak.started.as_secs_f64(),
            peak: peak.size,
            peak_at_s: peak.at.as_secs_f64(),
            drained_level: peak.drained_level,
            capacity,
            arrival_rate_per_s: arrival_rate.into(),
            estimate_s: estimate,
            measured_s: measured,
            ending,
            served: peak.served,
            watched_s: (window.end - window.start).as_secs_f64(),
            saturated_s: peak.saturated.time.as_secs_f64(),
        }
    }

    fn estimate(&self, size: u64, capacity: &Capacity, arrival_rate: Option<f64>) -> Value {
        match arrival_rate {
            Some(rate) if self.run.sides.has_provider() => {
                drain_time(size as f64, capacity.per_second(), rate)
            }
            _ => Value::UNKNOWN,
        }
    }

    /// The backlog of an overloaded run. A large allowance may have kept it from starting yet.
    fn endless_drain(&self, overload: &Overload, growing: Option<&Peak>) -> Drain {
        let end = self.scenario().arrivals_end();
        let rate = self.history.backlog.endless_rate(self.scenario());
        let not_yet_started = Peak {
            started: end,
            at: end,
            size: self.history.level_at_end,
            drained_level: self.history.level_at_end,
            drained_at: Some(end),
            given_up: self.history.given_up,
            ..Peak::default()
        };
        let peak = growing.unwrap_or(&not_yet_started);
        let mut causes = self.causes(peak);
        if !causes
            .iter()
            .any(|cause| matches!(cause, Cause::Arrivals(_)))
        {
            causes.push(Cause::Arrivals(rate));
        }
        let mut drain = self.drain(peak, causes, true);
        drain.capacity.shortfall = overload.shortfall.clone();
        drain.arrival_rate_per_s = rate.into();
        drain.estimate_s = Value::NEVER;
        match drain.ending {
            Ending::Drained => drain.ending = Ending::ArrivalsEnded,
            Ending::StillWaiting => {
                return Drain {
                    measured_s: Value::NEVER,
                    ..drain
                };
            }
            Ending::GivenUp | Ending::ArrivalsEnded => {}
        }
        Drain {
            measured_s: Value::UNKNOWN,
            ..drain
        }
    }

    /// The level never rose above the usual, so the figures are those of the whole run.
    fn no_backlog(&self) -> Drain {
        let whole_run = Time::ZERO..self.scenario().arrivals_end();
        let capacity = Capacity {
            shortfall: self.steady(&whole_run),
            ..self.ceilings.clone()
        };
        let arrival_rate = self.arrival_rate(&whole_run);
        let is_given_up = self.history.given_up * 100 > self.history.highest;
        Drain {
            backlog: self.history.backlog,
            live_lane: self.history.live_lane,
            causes: Vec::new(),
            matters: false,
            started_at_s: 0.0,
            peak: self.history.highest,
            peak_at_s: 0.0,
            drained_level: self.history.highest,
            estimate_s: self.estimate(0, &capacity, arrival_rate),
            capacity,
            arrival_rate_per_s: arrival_rate.into(),
            measured_s: if is_given_up {
                Value::UNKNOWN
            } else {
                0.0.into()
            },
            ending: if is_given_up {
                Ending::GivenUp
            } else {
                Ending::Drained
            },
            served: 0,
            watched_s: 0.0,
            saturated_s: 0.0,
        }
    }

    /// What the clients achieve with the other traffic held at its mean over `window`.
    fn steady(&self, window: &Range<Time>) -> Option<Shortfall> {
        if self.history.backlog != Backlog::Records || !self.run.sides.has_provider() {
            return None;
        }
        self.judge
            .service_rate
            .beside(&OtherTraffic::during(self.scenario(), window))
            .shortfall
    }

    /// Pollers that only wait out their backoff after a fault show nothing of what the provider can take.
    fn were_creations_held_back(&self) -> bool {
        let provider = &self.scenario().provider;
        let mut limits = provider.limits.values().zip(&self.run.limits);
        let most_at_once = self
            .run
            .measures
            .get(Metric::PeakConcurrency)
            .unwrap_or(0.0);
        limits.any(|(limit, used)| used.refused > 0 && limit.applies_to(Endpoint::Create))
            || provider
                .concurrency
                .is_some_and(|slots| most_at_once >= 2.0 * f64::from(slots))
    }

    /// Where μ changes as a run goes on, the drain itself shows its average. Elsewhere a simulation
    /// of its own gives it with less noise, and free of what faults left behind.
    fn shortfall(&self, peak: &Peak, window: &Range<Time>) -> Option<Shortfall> {
        let backlog = self.history.backlog;
        if backlog.endpoint().is_none() || !self.run.sides.has_provider() {
            return None;
        }
        let batch = backlog.batch(self.scenario());
        let seen = peak.saturated.time.as_secs_f64();
        let end = self.scenario().arrivals_end();
        let length = if window.start < end {
            window.end.min(end)
        } else {
            window.end
        } - window.start;
        let is_enough_seen = seen >= f64::max(2.0, length.as_secs_f64() / 4.0)
            && seen * self.ceilings.allowed_per_second() >= 10.0 * batch;
        let changes = || {
            (backlog == Backlog::Creations && self.were_creations_held_back())
                || self.history.live_lane
                || (backlog == Backlog::Records
                    && self.run.pauses.contains_key(&Reason::QuotaExhausted))
                || (backlog == Backlog::Records && self.judge.service_rate.depends_on_the_moment())
        };
        if !is_enough_seen || !changes() {
            return self.steady(window);
        }
        if shortfall::reaches(self.ceilings, peak.saturated, batch, 0.02) {
            return None;
        }
        let evidence = shortfall::Evidence {
            scenario: self.scenario(),
            run: self.run,
            window: window.start..window.start + length,
            backlog,
            live_lane: self.history.live_lane,
        };
        Some(evidence.explain(self.ceilings, peak.saturated.per_second()))
    }
}
