//! Pollers and their jobs: when each job ended, and when its poller saw that.

use std::collections::BTreeMap;

use super::backlog::BacklogWatch;
use super::{Ledger, Measurement, Reason, Sides};
use crate::capacity::Backlog;
use crate::metrics::{Column, Histogram, Measures, Metric, Part, Value};
use crate::protocol::{ClientId, IdSet, JobId, JobState, JobView, Slots};
use crate::scenario::Scenario;
use crate::time::{Duration, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PollerEnd {
    /// It saw this terminal state.
    Saw(JobState),
    Interrupted(Reason),
}

#[derive(Debug, Default)]
pub(super) struct PollerFacts {
    /// When the hints of a refusal and of a pending job run out.
    pub retry_after: Time,
    pub poll_after: Time,
    /// Out of range if it has no tenant.
    pub tenant: u32,
    pub group: u8,
    has_job: bool,
    published: bool,
    /// Whether its lag has been counted, or never will be.
    settled: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tenant {
    pub requests: u64,
    pub refused: u64,
    lags: u64,
    lag_seconds: f64,
}

#[derive(Clone, Debug, Default)]
struct Fleet {
    started: u64,
    /// Completed, partial, failed, cancelled and interrupted, as in the catalogue.
    ended: [u64; 5],
    duplicated: u64,
    lag: Histogram,
    turnaround: Histogram,
    /// Pollers that saw their job end, or cancelled it. The turnaround of any other is never.
    turned_around: u64,
}

#[derive(Debug)]
pub(super) struct Jobs<'a> {
    pub pollers: Slots<PollerFacts>,
    pub tenants: Vec<Tenant>,
    pub interruptions: BTreeMap<Reason, u64>,
    pub backlog: BacklogWatch<'a>,
    /// Pollers that have yet to learn of a job of theirs.
    pub creations: BacklogWatch<'a>,
    fleets: Vec<Fleet>,
    published_at: Slots<Time>,
    references_with_a_job: IdSet,
    duplicated: u64,
    /// A real service gave no usable update time for some job.
    lag_unknown: bool,
    wait: Histogram,
    waiting: u64,
}

impl<'a> Jobs<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            pollers: Slots::default(),
            tenants: Vec::new(),
            interruptions: BTreeMap::new(),
            backlog: BacklogWatch::new(Backlog::Jobs, scenario),
            creations: BacklogWatch::new(Backlog::Creations, scenario),
            fleets: vec![Fleet::default(); scenario.fleets().len()],
            published_at: Slots::default(),
            references_with_a_job: IdSet::default(),
            duplicated: 0,
            lag_unknown: false,
            wait: Histogram::default(),
            waiting: 0,
        }
    }

    /// `None` is never.
    fn settle_lag(&mut self, poller: ClientId, lag: Option<Duration>) {
        let Some(facts) = self
            .pollers
            .get_mut(poller.0)
            .filter(|facts| !facts.settled)
        else {
            return;
        };
        facts.settled = true;
        let histogram = &mut self.fleets[usize::from(facts.group)].lag;
        match lag {
            Some(lag) => histogram.record(lag),
            None => histogram.record_never(1),
        }
        if let Some(tenant) = self.tenants.get_mut(facts.tenant as usize) {
            tenant.lags += 1;
            tenant.lag_seconds += lag.map_or(f64::INFINITY, Duration::as_secs_f64);
        }
    }
}

impl Ledger<'_> {
    pub fn poller_started(&mut self, poller: ClientId, group: u8, tenant: Option<u32>) {
        self.jobs.fleets[usize::from(group)].started += 1;
        if let Some(tenant) = tenant.filter(|tenant| *tenant as usize >= self.jobs.tenants.len()) {
            self.jobs
                .tenants
                .resize(tenant as usize + 1, Tenant::default());
        }
        if let Some(facts) = self.jobs.pollers.claim(poller.0, drop) {
            (facts.group, facts.tenant) = (group, tenant.unwrap_or(u32::MAX));
        }
        self.creations_waiting(self.jobs.creations.level() + 1);
    }

    /// The poller has learnt of a job of its own.
    pub fn job_obtained(&mut self, poller: ClientId) {
        if let Some(facts) = self.jobs.pollers.get_mut(poller.0)
            && !facts.has_job
        {
            facts.has_job = true;
            self.creations_waiting(self.jobs.creations.level() - 1);
        }
    }

    fn creations_waiting(&mut self, waiting: u64) {
        self.jobs.creations.observe(self.now, waiting, true);
        self.series.set_level(Column::CreationBacklog, waiting);
    }

    #[inline]
    pub fn prefetch(&self, poller: ClientId) {
        self.jobs.pollers.prefetch(poller.0);
    }

    /// A poll that answers a webhook is not early, whatever the last hint said.
    pub fn poll_invited(&mut self, poller: ClientId) {
        if let Some(facts) = self.jobs.pollers.get_mut(poller.0) {
            facts.poll_after = Time::ZERO;
        }
    }

    pub fn terminal_state_seen(&mut self, poller: ClientId, started: Time, job: &JobView) {
        let Some(facts) = self.jobs.pollers.get_mut(poller.0) else {
            return;
        };
        if job.state == JobState::Cancelled {
            facts.settled = true;
            return;
        }
        let fleet = &mut self.jobs.fleets[usize::from(facts.group)];
        fleet.turnaround.record(self.now - started);
        fleet.turned_around += 1;
        if self.sides.has_provider() {
            self.jobs.settle_lag(
                poller,
                Some(self.now - self.job_published_at(job.id).unwrap_or(self.now)),
            );
        } else {
            let seen = self.calendar.date(self.now);
            // An update time in the future shows a clock too far off to measure by.
            self.jobs.lag_unknown |=
                job.updated_at.is_zero() || job.updated_at > seen + Duration::SECOND;
            self.jobs.settle_lag(poller, Some(seen - job.updated_at));
        }
    }

    pub fn poller_ended(&mut self, poller: ClientId, started: Time, end: PollerEnd) {
        let position = match end {
            PollerEnd::Saw(JobState::Completed) => 0,
            PollerEnd::Saw(JobState::Partial) => 1,
            PollerEnd::Saw(JobState::Failed) => 2,
            PollerEnd::Saw(_) => 3,
            PollerEnd::Interrupted(reason) => {
                *self.jobs.interruptions.entry(reason).or_default() += 1;
                self.jobs.settle_lag(poller, None);
                4
            }
        };
        let Some(facts) = self.jobs.pollers.get_mut(poller.0) else {
            return;
        };
        facts.settled = true;
        let fleet = &mut self.jobs.fleets[usize::from(facts.group)];
        fleet.ended[position] += 1;
        if end == PollerEnd::Saw(JobState::Cancelled) {
            fleet.turned_around += 1;
        }
        if !facts.has_job {
            self.jobs.creations.give_up(started);
            self.creations_waiting(self.jobs.creations.level() - 1);
        }
    }

    /// It goes by the reference's serial, since a creation can be served long after its poller has gone.
    pub fn job_created(&mut self, reference: ClientId, group: Option<u8>) {
        if !self.jobs.references_with_a_job.insert(reference.0.serial) {
            self.jobs.duplicated += 1;
            group
                .into_iter()
                .for_each(|group| self.jobs.fleets[usize::from(group)].duplicated += 1);
        }
    }

    pub fn job_published(&mut self, job: JobId, reference: ClientId) {
        if let Some(at) = self.jobs.published_at.claim(job.0, drop) {
            *at = self.now;
        }
        if let Some(facts) = self.jobs.pollers.get_mut(reference.0) {
            facts.published = true;
        }
    }

    pub fn job_published_at(&self, job: JobId) -> Option<Time> {
        self.jobs.published_at.get(job.0).copied()
    }

    pub fn jobs_waiting(&mut self, waiting: u64) {
        self.jobs.waiting = waiting;
        self.jobs.backlog.observe(self.now, waiting, true);
        self.series.set_level(Column::JobBacklog, waiting);
    }

    pub fn job_got_worker(&mut self, waiting_since: Time) {
        self.jobs.wait.record(self.now - waiting_since);
    }

    pub fn waiting_job_cancelled(&mut self, waiting_since: Time) {
        self.jobs.backlog.give_up(waiting_since);
    }

    pub(super) fn report_jobs(&self, measurement: &mut Measurement) {
        let measures = &mut measurement.measures;
        if self.sides.has_provider() && self.scenario.provider.jobs.workers.is_some() {
            let mut wait = self.jobs.wait.clone();
            wait.record_never(self.jobs.waiting);
            wait.report(Part::Whole, Metric::JobWaitMean, measures);
        }
        if self.sides == Sides::Provider {
            return measures.set(Metric::JobsDuplicated, self.jobs.duplicated);
        }
        let Some(polling) = &self.scenario.polling else {
            return;
        };
        let (mut fleets, mut tenants) = (self.jobs.fleets.clone(), self.jobs.tenants.clone());
        for unseen in self
            .jobs
            .pollers
            .values()
            .filter(|facts| facts.published && !facts.settled)
        {
            fleets[usize::from(unseen.group)].lag.record_never(1);
            if let Some(tenant) = tenants.get_mut(unseen.tenant as usize) {
                (tenant.lags, tenant.lag_seconds) = (tenant.lags + 1, f64::INFINITY);
            }
        }
        let mut whole = Fleet {
            duplicated: self.jobs.duplicated,
            ..Fleet::default()
        };
        for fleet in &mut fleets {
            if self.jobs.lag_unknown {
                fleet.lag = Histogram::default();
            }
            whole.started += fleet.started;
            whole.ended = std::array::from_fn(|end| whole.ended[end] + fleet.ended[end]);
            whole.lag.add(&fleet.lag);
            fleet
                .turnaround
                .record_never(fleet.started - fleet.turned_around);
            whole.turnaround.add(&fleet.turnaround);
        }
        self.report_fleet(Part::Whole, &whole, measures);
        measurement.detection_lag = whole.lag.quantiles();
        for (name, fleet) in polling.groups.keys().zip(&fleets) {
            self.report_fleet(Part::Group(name), fleet, measures);
            measurement
                .group_lags
                .push((name.clone(), fleet.lag.quantiles()));
        }
        self.report_tenants(&tenants, measures);
    }

    fn report_fleet(&self, part: Part<'_>, fleet: &Fleet, measures: &mut Measures) {
        let unfinished = fleet.started - fleet.ended.iter().sum::<u64>();
        let counts = [fleet.started]
            .into_iter()
            .chain(fleet.ended)
            .chain([unfinished]);
        Metric::ALL[Metric::JobsStarted as usize..]
            .iter()
            .zip(counts)
            .for_each(|(metric, count)| measures.set_for(part, *metric, count));
        measures.set_for(
            part,
            Metric::JobsDuplicated,
            self.sides.has_provider().then_some(fleet.duplicated),
        );
        fleet.lag.report(part, Metric::DetectionLagMean, measures);
        fleet
            .turnaround
            .report(part, Metric::TurnaroundMean, measures);
    }

    fn report_tenants(&self, tenants: &[Tenant], measures: &mut Measures) {
        if tenants.is_empty() {
            return;
        }
        let refused = || {
            tenants
                .iter()
                .filter_map(|tenant| Value::ratio(tenant.refused, tenant.requests).0)
        };
        let (count, sum, squares) = refused()
            .map(|ratio| 1.0 - ratio)
            .fold((0.0, 0.0, 0.0), |(count, sum, squares), served| {
                (count + 1.0, sum + served, squares + served * served)
            });
        measures.set(
            Metric::TenantFairness,
            (squares > 0.0).then(|| sum * sum / (count * squares)),
        );
        measures.set(Metric::TenantRefusedRatioMax, refused().reduce(f64::max));
        let lags = tenants
            .iter()
            .filter(|tenant| tenant.lags > 0)
            .map(|tenant| tenant.lag_seconds / tenant.lags as f64);
        measures.set(
            Metric::TenantLagMeanMax,
            lags.reduce(f64::max).filter(|_| !self.jobs.lag_unknown),
        );
    }
}
