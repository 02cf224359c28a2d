//! Which settings were in force when, in a run with changes or an autoscaler.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use indexmap::IndexMap;

use super::{BacklogJudge, ServiceRate};
use crate::capacity::Backlog;
use crate::ledger::Measurement;
use crate::scenario::{Scenario, Trigger};
use crate::time::{Duration, Time};

/// The changes in force, in order of taking effect, and the autoscaler's number of workers.
pub(super) type SettingsKey = (Vec<usize>, Option<u32>);

/// One set of settings, and for how long in all it held within some time.
pub(in crate::analysis) struct Period {
    pub length: Duration,
    pub settings: Arc<ServiceRate>,
}

/// The settings that would hold if the arrivals went on for ever.
pub(super) struct LongRun {
    /// With every change in force that stays or comes back.
    pub settings: Arc<ServiceRate>,
    pub lapses: Vec<Lapse>,
}

/// A change that is in force for only a part of the time.
pub(super) struct Lapse {
    pub name: String,
    /// The share of the time in which it is in force.
    pub share: f64,
    /// The long run's settings between those times.
    pub without: Arc<ServiceRate>,
}

impl BacklogJudge {
    pub(super) fn settings(&self, run: &Measurement, key: SettingsKey) -> Arc<ServiceRate> {
        if key == (Vec::new(), None) {
            return self.service_rate(run).clone();
        }
        let mut known = self.changed.lock().unwrap_or_else(PoisonError::into_inner);
        let settings = known.entry(key).or_insert_with_key(|(changes, workers)| {
            let base = &self.full_batches.scenario;
            // Changes that do not fit together cannot be in force together, so they count for nothing.
            let mut scenario = base.with_changes(changes).unwrap_or_else(|_| base.clone());
            if let (Some(ingest), Some(workers)) = (&mut scenario.ingest, workers) {
                ingest.workers = *workers;
            }
            Arc::new(ServiceRate::new(scenario))
        });
        settings.for_run(run).clone()
    }

    /// There is at least one, and they come in order of first holding.
    pub(in crate::analysis) fn periods(
        &self,
        run: &Measurement,
        backlog: Backlog,
        window: &Range<Time>,
    ) -> Vec<Period> {
        let mut spans = Vec::from_iter(&run.changes);
        spans.retain(|span| span.time.start <= window.end && window.start < span.time.end);
        let ingest = self.full_batches.scenario.ingest.as_ref();
        let is_scaled =
            backlog == Backlog::Records && ingest.is_some_and(|ingest| ingest.autoscale.is_some());
        let steps = if is_scaled { &run.workers[..] } else { &[] };

        let mut edges = Vec::from_iter(steps.iter().map(|(at, _)| *at));
        edges.extend(
            spans
                .iter()
                .flat_map(|span| [span.time.start, span.time.end]),
        );
        edges.retain(|edge| window.start < *edge && *edge < window.end);
        edges.sort_unstable();
        edges.dedup();
        edges.insert(0, window.start);
        edges.push(window.end);

        let mut lengths: IndexMap<SettingsKey, Duration> = IndexMap::new();
        for &[from, until] in edges.array_windows() {
            let in_force = spans.iter().filter(|span| span.time.contains(&from));
            let steps_so_far = &steps[..steps.partition_point(|(at, _)| *at <= from)];
            let workers = steps_so_far.last().map(|(_, workers)| *workers);
            *lengths
                .entry((in_force.map(|span| span.change).collect(), workers))
                .or_default() += until - from;
        }
        let period = |(key, length)| Period {
            length,
            settings: self.settings(run, key),
        };
        lengths.into_iter().map(period).collect()
    }

    /// It counts only on what the run showed within `duration`: changes that took effect, and an
    /// autoscaler that added workers.
    pub(super) fn long_run(&self, run: &Measurement) -> LongRun {
        let scenario = &self.full_batches.scenario;
        let end = scenario.arrivals_end();
        let mut shares = IndexMap::new();
        for span in run.changes.iter().filter(|span| span.time.start <= end) {
            // The latest to take effect goes last, since it wins.
            let share = shares.shift_remove(&span.change);
            shares.insert(
                span.change,
                share.unwrap_or_else(|| lasting_share(scenario, run, span.change)),
            );
        }
        shares.retain(|_, share| *share > 0.0);

        let mut steps = run.workers.array_windows();
        let has_scaled_up = steps.any(|[(_, before), (at, after)]| after > before && *at <= end);
        let settings_under = |in_force: Vec<usize>| {
            let settings = self.settings(run, (in_force.clone(), None));
            let ingest = settings.scenario.ingest.as_ref();
            match ingest.and_then(|ingest| ingest.autoscale.as_ref()) {
                Some(autoscale) if has_scaled_up => {
                    self.settings(run, (in_force, Some(autoscale.max)))
                }
                _ => settings,
            }
        };
        let mut lapses = Vec::new();
        for (&place, &share) in shares.iter().filter(|(_, share)| **share < 1.0) {
            let others = shares.keys().copied().filter(|other| *other != place);
            lapses.push(Lapse {
                name: scenario.changes.keys()[place].clone(),
                share,
                without: settings_under(others.collect()),
            });
        }
        LongRun {
            settings: settings_under(shares.into_keys().collect()),
            lapses,
        }
    }
}

/// The share of the time in which a change that took effect would be in force, were a backlog to
/// stand for ever with no fault.
fn lasting_share(scenario: &Scenario, run: &Measurement, place: usize) -> f64 {
    let (change, end) = (&scenario.changes[place], scenario.arrivals_end());
    let own = run
        .changes
        .iter()
        .filter(|span| span.change == place && span.time.start <= end);
    let mut spans = Vec::from_iter(own.map(|span| span.time.clone()));
    if change.ends() < Time::NEVER {
        return 0.0;
    }
    let is_in_force_at_end = spans.iter().any(|span| span.contains(&end));
    let Some(trigger) = &change.when else {
        return f64::from(change.length.is_none() && is_in_force_at_end);
    };
    let stays_while_work_waits = change
        .reverts_on()
        .is_none_or(Trigger::means_backlog_is_low);
    if change.length.is_none()
        && stays_while_work_waits
        && (is_in_force_at_end || trigger.means_backlog_is_high())
    {
        return 1.0;
    }
    let in_force = |spans: &[Range<Time>]| -> f64 {
        spans
            .iter()
            .map(|span| (span.end.min(end) - span.start).as_secs_f64())
            .sum()
    };
    if trigger.means_backlog_is_high() {
        // It is called for again as soon as it reverts.
        let seen = in_force(&spans) / spans.len() as f64;
        let length = change.length.map_or(seen, Duration::as_secs_f64);
        return length / (length + (change.after + trigger.every()).as_secs_f64());
    }
    // Only the run shows whether any other condition comes back, and it may have taken a fault.
    spans.retain(|span| {
        let called_at = Time::at(span.start.since_start() - change.after);
        let mut faults = scenario.faults.values();
        !faults.any(|fault| fault.from <= called_at && called_at <= fault.until + trigger.every())
    });
    match &spans[..] {
        [] => 0.0,
        [only] => f64::from(only.contains(&end)),
        [first, ..] => in_force(&spans) / (end - first.start).as_secs_f64(),
    }
}

/// The mean of a figure over some periods, by their lengths.
pub(in crate::analysis) fn mean_over(
    periods: &[Period],
    figure: impl Fn(&ServiceRate) -> f64,
) -> f64 {
    if let [only] = periods {
        return figure(&only.settings);
    }
    let total: f64 = periods
        .iter()
        .map(|period| period.length.as_secs_f64())
        .sum();
    let weighted = periods
        .iter()
        .map(|period| figure(&period.settings) * period.length.as_secs_f64());
    crate::capacity::tidy(weighted.sum::<f64>() / total)
}
