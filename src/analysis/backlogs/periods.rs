//! Which settings were in force when, in a run with changes or an autoscaler.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use indexmap::IndexMap;

use super::{BacklogJudge, ServiceRate};
use crate::capacity::Backlog;
use crate::ledger::Measurement;
use crate::scenario::Change;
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
    pub best: Arc<ServiceRate>,
    /// If a change that it counts on must lapse between times: its name, the most of the time that it can be in force, and the settings without it.
    pub lapses: Option<(String, f64, Arc<ServiceRate>)>,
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
        settings.clone()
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

    /// It counts each change that took effect and stays or can come back, and the most workers that
    /// the autoscaler may have. A change that the run never called for is not counted on.
    pub(super) fn long_run(&self, run: &Measurement) -> LongRun {
        let changes = &self.full_batches.scenario.changes;
        let mut lasting = Vec::new();
        for span in &run.changes {
            let change = &changes[span.change];
            let can_return = change.when.is_some() && change.ends() == Time::NEVER;
            let stays = change.length.is_none()
                && change.ends() == Time::NEVER
                && span.time.end == Time::NEVER;
            lasting.retain(|other| *other != span.change);
            if can_return || stays {
                lasting.push(span.change);
            }
        }
        let at_full_scale = |in_force: Vec<usize>| {
            let settings = self.settings(run, (in_force.clone(), None));
            let ingest = settings.scenario.ingest.as_ref();
            match ingest.and_then(|ingest| ingest.autoscale.as_ref()) {
                Some(autoscale) => self.settings(run, (in_force, Some(autoscale.max))),
                None => settings,
            }
        };
        let shares = lasting
            .iter()
            .filter_map(|place| Some((*place, share_of_time(&changes[*place])?)));
        let lapses = shares
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(place, share)| {
                let mut steady = lasting.clone();
                steady.retain(|other| changes[*other].length.is_none());
                (changes.keys()[place].clone(), share, at_full_scale(steady))
            });
        LongRun {
            best: at_full_scale(lasting),
            lapses,
        }
    }
}

/// The most of the time that a change with a `for` can be in force, as it must be called for anew.
fn share_of_time(change: &Change) -> Option<f64> {
    let length = change.length?;
    let cycle = length + change.after + change.when.as_ref()?.every();
    Some(length.as_secs_f64() / cycle.as_secs_f64())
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
