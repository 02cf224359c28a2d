//! The figures of one peak: its μ and λ, the estimate, and how it ended.

use std::collections::BTreeMap;
use std::ops::Range;

use super::periods::{Period, mean_over};
use super::shortfall::{SaturatedPeriod, reaches};
use super::{ObservedBacklog, OtherTraffic, ServiceRate};
use crate::capacity::{
    Average, Backlog, Capacity, Cause, Drain, Ending, Overload, Shortfall, drain_time, tidy,
};
use crate::ledger::{Peak, Reason};
use crate::metrics::{Metric, Unit, Value, figures};
use crate::scenario::Scenario;
use crate::time::{Duration, Time};

impl ObservedBacklog<'_> {
    pub(super) fn overload(&self) -> Option<&Overload> {
        let mut overloads = self.run.overloads.iter();
        overloads.find(|overload| overload.backlog == Some(self.backlog))
    }

    pub(super) fn arrival_rate(&self, window: &Range<Time>) -> Option<f64> {
        if !self.history.live_lane {
            return self.backlog.arrival_rate(self.scenario, window);
        }
        let (_, entries) = self.backlog.inflow(self.scenario)?;
        let live = self.scenario.ingest.as_ref()?.arrivals.as_ref();
        let rate = live.map_or(0.0, |live| live.profile.mean_rate(window.start, window.end));
        Some(tidy(rate * entries))
    }

    pub(super) fn drain(&self, peak: &Peak, causes: Vec<Cause>, matters: bool) -> Drain {
        let window = peak.at..peak.until(self.run.ended);
        let capacity = self.capacity(peak, &window, matters);
        let arrival_rate = self.arrival_rate(&window);
        let mut drain = Drain {
            backlog: self.backlog,
            live_lane: self.history.live_lane,
            causes,
            matters,
            started_at_s: peak.started.as_secs_f64(),
            peak: peak.size,
            peak_at_s: peak.at.as_secs_f64(),
            drained_level: peak.drained_level,
            estimate_s: self.estimate(peak.size, capacity.per_second(), arrival_rate),
            capacity,
            arrival_rate_per_s: arrival_rate.into(),
            measured_s: Value::UNKNOWN,
            ending: Ending::StillWaiting,
            served: peak.served,
            watched_s: (window.end - window.start).as_secs_f64(),
            saturated_s: peak.saturated.time.as_secs_f64(),
        };
        drain.set_ending(match peak.drained_at {
            _ if peak.given_up * 100 > peak.size => Ending::GivenUp,
            Some(at) if at > self.end && self.was_cut_off(&drain, at) => Ending::ArrivalsEnded,
            Some(_) => Ending::Drained,
            None => Ending::StillWaiting,
        });
        drain
    }

    /// μ under the settings that were in force while a peak drained.
    fn capacity(&self, peak: &Peak, window: &Range<Time>, matters: bool) -> Capacity {
        // The moment at which a few batches gathered by chance says nothing of μ.
        let window = if matters {
            window
        } else {
            &(Time::ZERO..self.end)
        };
        let periods = self.judge.periods(self.run, self.backlog, window);
        let arrived = self.oldest_arrival(peak).min(window.start)..window.end;
        let under = |settings: &ServiceRate| {
            let sized = settings.scenario.with_sizes_during(&arrived);
            let mut capacity = self
                .backlog
                .ceilings(sized.as_ref().unwrap_or(&settings.scenario))
                .unwrap_or_default();
            let observed = ObservedBacklog {
                scenario: &settings.scenario,
                service_rate: settings,
                ceilings: &capacity,
                ..*self
            };
            capacity.shortfall = if matters && periods.len() == 1 {
                observed.shortfall(peak, window)
            } else {
                observed.steady_shortfall(window)
            };
            capacity
        };
        let longest = periods.iter().max_by_key(|period| period.length);
        let mut capacity = under(&longest.expect("there is at least one").settings);

        let is_paused = |period: &Period| self.is_paused_under(&period.settings.scenario);
        let length = (window.end - window.start).as_secs_f64();
        if matters && length > 0.0 && periods.iter().any(is_paused) {
            let working = "what left the queue, as the backfill was paused".into();
            capacity.average = Some(Average {
                per_second: tidy(peak.served as f64 / length),
                working,
            });
        } else if periods.len() > 1 {
            let rates = Vec::from_iter(
                periods
                    .iter()
                    .map(|period| (under(&period.settings).per_second(), period.length)),
            );
            let per_second = mean_over(&periods, |settings| under(settings).per_second());
            // A moment under other settings is not worth a sentence.
            if (per_second - capacity.per_second()).abs() > 0.002 * per_second {
                capacity.average = Some(Average {
                    per_second,
                    working: describe(&rates),
                });
            }
            // The lanes and other traffic share μ in a way that only the drain itself shows.
            let seen = peak.saturated;
            if matters
                && seen.time.as_secs_f64() >= length / 2.0
                && seen.per_second() < 0.95 * per_second
                && self.does_capacity_change()
            {
                let working = format!(
                    "what left the queue, where the settings allow {}",
                    describe(&rates)
                );
                capacity.average = Some(Average {
                    per_second: tidy(seen.per_second()),
                    working,
                });
            }
        }
        capacity
    }

    /// About when the oldest of what waited at the peak arrived, since records leave in order.
    fn oldest_arrival(&self, peak: &Peak) -> Time {
        let rate = self.arrival_rate(&(peak.started..peak.at)).unwrap_or(0.0);
        let to_gather = Duration::from_secs_f64(peak.size as f64 / rate);
        Time::at(peak.at.since_start() - to_gather).max(peak.started)
    }

    /// Whether these settings hold back a part of this backlog.
    pub(super) fn is_paused_under(&self, settings: &Scenario) -> bool {
        let backfill = settings
            .ingest
            .as_ref()
            .and_then(|ingest| ingest.backfill.as_ref());
        self.backlog == Backlog::Records
            && !self.history.live_lane
            && backfill.is_some_and(|backfill| backfill.paused)
    }

    /// Whether it would still have stood at `drained_at`, had `duration` not stopped the arrivals.
    fn was_cut_off(&self, drain: &Drain, drained_at: Time) -> bool {
        if self.overload().is_some() || drain.estimate_s == Value::NEVER {
            return true;
        }
        let last_rate = self.arrival_rate(&(self.end..self.end));
        let missing = last_rate.unwrap_or(f64::INFINITY) * (drained_at - self.end).as_secs_f64();
        let room = drain.capacity.per_second() * drain.watched_s;
        // μ leaves faults aside, so it shows no room while the fault that built the backlog goes on.
        let is_fault_in_force = drain.causes.iter().any(|cause| match cause {
            Cause::Fault(name) => self.scenario.faults[name].until > self.end,
            _ => false,
        });
        let knows_room = self.run.sides.has_provider() && !(drain.matters && is_fault_in_force);
        let had_room = knows_room && drain.served as f64 + missing < room / 2.0;
        missing > drain.drained_level as f64 && !had_room
    }

    fn estimate(&self, size: u64, capacity: f64, arrival_rate: Option<f64>) -> Value {
        match arrival_rate {
            Some(rate) if self.run.sides.has_provider() => drain_time(size as f64, capacity, rate),
            _ => Value::UNKNOWN,
        }
    }

    /// The backlog of an overloaded run. A large allowance may have kept it from starting yet.
    pub(super) fn endless_drain(&self, overload: &Overload, growing: Option<&Peak>) -> Drain {
        let rate = self.backlog.endless_rate(self.scenario);
        let not_yet_started = Peak {
            started: self.end,
            at: self.end,
            size: self.history.level_at_end,
            drained_level: self.history.level_at_end,
            drained_at: Some(self.end),
            given_up: self.history.given_up,
            ..Peak::default()
        };
        let peak = growing.unwrap_or(&not_yet_started);
        let mut causes = self.causes(peak);
        if !causes.iter().any(|each| matches!(each, Cause::Arrivals(_))) {
            causes.push(Cause::Arrivals(rate));
        }
        let mut drain = self.drain(peak, causes, true);
        let long_run = &self.judge.long_run(self.run).settings.scenario;
        drain.capacity = self.backlog.ceilings(long_run).unwrap_or_default();
        drain.capacity.shortfall = overload.shortfall.clone();
        drain.arrival_rate_per_s = rate.into();
        drain.estimate_s = Value::NEVER;
        drain.set_ending(match drain.ending {
            Ending::Drained => Ending::ArrivalsEnded,
            other => other,
        });
        drain
    }

    /// The level never rose above the usual, so the figures are those of the whole run.
    pub(super) fn no_backlog(&self) -> Drain {
        let nothing = Peak {
            drained_at: Some(Time::ZERO),
            ..Peak::default()
        };
        let arrival_rate = self.arrival_rate(&(Time::ZERO..self.end));
        let mut drain = self.drain(&nothing, Vec::new(), false);
        drain.peak = self.history.highest;
        drain.drained_level = self.history.highest;
        drain.arrival_rate_per_s = arrival_rate.into();
        drain.estimate_s = self.estimate(0, drain.capacity.per_second(), arrival_rate);
        if self.history.given_up * 100 > self.history.highest {
            drain.set_ending(Ending::GivenUp);
        }
        drain
    }

    /// What the clients achieve with the other traffic held at its mean over `window`.
    fn steady_shortfall(&self, window: &Range<Time>) -> Option<Shortfall> {
        match self.backlog {
            _ if !self.run.sides.has_provider() => None,
            Backlog::Records => {
                let shortfall = self
                    .service_rate
                    .beside(&OtherTraffic::during(self.scenario, window))
                    .shortfall?;
                // It was simulated with records of every size, and these may be larger or smaller.
                let usual = self.backlog.ceilings(self.scenario)?.allowed_per_second();
                Some(shortfall.scaled(self.ceilings.allowed_per_second() / usual))
            }
            Backlog::Creations => self.service_rate.of_creations(),
            Backlog::Jobs | Backlog::Events => None,
        }
    }

    /// Where μ changes as a run goes on, the drain itself shows its average. Elsewhere a separate
    /// simulation gives it with less noise, and without the after-effects of faults.
    fn shortfall(&self, peak: &Peak, window: &Range<Time>) -> Option<Shortfall> {
        if !self.run.sides.has_provider() {
            return None;
        }
        let mut counted = window.clone();
        if window.start < self.end {
            counted.end = window.end.min(self.end);
        }
        let batch = self.backlog.batch(self.scenario);
        let seen = peak.saturated.time.as_secs_f64();
        let is_enough_seen = seen
            >= f64::max(2.0, (counted.end - counted.start).as_secs_f64() / 4.0)
            && seen * self.ceilings.allowed_per_second() >= 10.0 * batch;
        if !is_enough_seen || !self.does_capacity_change() {
            return self.steady_shortfall(window);
        }
        if reaches(self.ceilings, peak.saturated, batch, 0.02) {
            return None;
        }
        let period = SaturatedPeriod {
            scenario: self.scenario,
            run: self.run,
            window: counted,
            backlog: self.backlog,
            live_lane: self.history.live_lane,
        };
        Some(period.explain(self.ceilings, peak.saturated.per_second()))
    }

    fn does_capacity_change(&self) -> bool {
        match self.backlog {
            Backlog::Records => {
                self.history.live_lane
                    || self.run.pauses.contains_key(&Reason::QuotaExhausted)
                    || self.service_rate.varies()
            }
            // Pollers that only wait out their backoff after a fault show nothing of μ. They must
            // have been refused by a limit, or have queued for a slot.
            Backlog::Creations => {
                let at_once = self.run.measures.get(Metric::PeakConcurrency);
                let slots = self.scenario.provider.concurrency;
                let have_queued =
                    slots.is_some_and(|slots| at_once >= Some(2.0 * f64::from(slots)));
                // Held polls fill the slots at any load, and are held for less as the queue grows.
                (have_queued && !self.scenario.has_long_polls()) || self.has_refused(|_| true)
            }
            Backlog::Jobs | Backlog::Events => false,
        }
    }
}

/// Such as "30/s for 60 s and 60/s for 200 s", or only the range if there are many.
fn describe(rates: &[(f64, Duration)]) -> String {
    let mut lengths: BTreeMap<u64, Duration> = BTreeMap::new();
    for (rate, length) in rates {
        *lengths.entry(rate.to_bits()).or_default() += *length;
    }
    let show = |bits: &u64| figures::value(Unit::PerSecond, f64::from_bits(*bits).into());
    let shown = Vec::from_iter(lengths.keys().map(show));
    if let [lowest, _, _, .., highest] = &shown[..] {
        return format!("from {lowest} to {highest}");
    }
    let part = |(rate, length): (&String, &Duration)| {
        format!("{rate} for {}", figures::seconds(length.as_secs_f64()))
    };
    Vec::from_iter(shown.iter().zip(lengths.values()).map(part)).join(" and ")
}
