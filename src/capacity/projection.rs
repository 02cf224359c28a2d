//! What the formulas say of a backlog, with no simulation.

use std::ops::Range;

use serde::Serialize;

use super::flow::{Course, Inflow, Stage};
use super::quota::{self, QuotaOutlook};
use super::{Backlog, Capacity, Ceiling, drain_time, effective_batch, figure, records, tidy};
use crate::metrics::Value;
use crate::protocol::Endpoint;
use crate::random::Probability;
use crate::scenario::{Effect, Fault, LONGEST_RUN, Scenario, Segment};
use crate::time::{Duration, Time};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Projection {
    pub backlog: Backlog,
    #[serde(flatten)]
    pub capacity: Capacity,
    /// μ, while the peak drains.
    pub capacity_per_s: Value,
    /// λ, over the same time.
    pub arrival_rate_per_s: f64,
    /// μ − λ.
    pub headroom_per_s: Value,
    pub highest_arrival_rate_per_s: f64,
    /// B.
    pub backlog_peak: f64,
    pub peak_at_s: f64,
    /// B ÷ (μ − λ); `None` for never.
    pub drain_estimate_s: Option<f64>,
    pub stages: Vec<Stage>,
    /// The faults that the stages count as a time with no service.
    pub outages: Vec<String>,
    pub faults_left_out: Vec<String>,
    pub quota: Option<QuotaOutlook>,
    pub needed: Option<Need>,
}

/// The least capacity with which the peak drains within a deadline.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Need {
    pub deadline_s: f64,
    pub capacity_per_s: f64,
    /// What then waits at the time of the peak, as more capacity keeps it from growing as far.
    pub backlog: f64,
    pub arrival_rate_per_s: f64,
    /// What every ceiling must reach, retries included.
    pub ceiling_per_s: Value,
    /// The same in requests, for records.
    pub requests_per_s: Option<Value>,
}

impl Projection {
    /// A standing backlog of records behind one limit on requests.
    pub fn of_figures(
        backlog: f64,
        arrival_rate: f64,
        (limit, batch): (f64, f64),
        success: f64,
        deadline: Option<Duration>,
    ) -> Self {
        let working = format!("{} requests/s × {}", figure(limit), records(batch));
        let ceiling = Ceiling {
            key: "--limit".into(),
            per_second: tidy(limit * batch),
            at_once: 0.0,
            working,
        };
        let capacity = Capacity { ceilings: vec![ceiling], success };
        let need =
            |deadline| Need::new(deadline, backlog, tidy(arrival_rate), success, Some(batch));
        Self {
            needed: deadline.map(need),
            ..Self::new(Backlog::Records, capacity, backlog, tidy(arrival_rate))
        }
    }

    /// `None` if the scenario has no such backlog, or its settings give no rates to follow.
    pub fn of_scenario(
        scenario: &Scenario,
        backlog: Backlog,
        deadline: Option<Duration>,
    ) -> Option<Self> {
        let capacity_over = |window: &Range<Time>| backlog.capacity(scenario, window);
        let is_outage = |fault: &Fault| backlog == Backlog::Records && stops_records(fault);
        let (outages, others): (Vec<_>, Vec<_>) =
            scenario.faults.iter().partition(|(_, fault)| is_outage(fault));
        let (sources, entries) = backlog.inflow(scenario)?;
        let inflow = Inflow::new(
            opening(scenario, backlog)? * entries,
            &Vec::from_iter(sources.iter().map(|arrivals| &arrivals.profile)),
            entries,
            outages.iter().map(|(_, fault)| fault.from..fault.until).collect(),
            scenario.arrivals_end(),
        );
        let course =
            inflow.course(|window| capacity_over(window).map_or(0.0, |found| found.per_second()));
        // With no backlog there is no drain, and the figures are those of the whole run.
        let drained = course.empty_at.filter(|_| course.peak > 0.0);
        let draining = course.peak_at..drained.unwrap_or(course.now);
        let capacity = capacity_over(&draining)?;

        let ingest = scenario.ingest.as_ref().filter(|_| backlog == Backlog::Records);
        // The deadline counts from this peak, wherever a higher capacity would move it to.
        let need = |deadline: Duration| {
            let rate =
                backlog.arrival_rate(scenario, &(course.peak_at..course.peak_at + deadline))?;
            let waiting = |capacity| inflow.level_at(course.peak_at, capacity);
            let required = |capacity| rate + waiting(capacity) / deadline.as_secs_f64();
            let enough = least(required(0.0), |capacity| capacity >= required(capacity));
            Some(Need::new(
                deadline,
                waiting(enough),
                rate,
                capacity.success,
                ingest.map(effective_batch),
            ))
        };
        // A backfill is not expected to meet the deadline of live records.
        let deadline =
            deadline.or_else(|| ingest.filter(|ingest| ingest.backfill.is_none())?.deadline);
        let names =
            |faults: Vec<(&String, _)>| faults.into_iter().map(|(name, _)| name.clone()).collect();
        Some(Self {
            highest_arrival_rate_per_s: inflow.highest_rate(),
            peak_at_s: course.peak_at.as_secs_f64(),
            needed: deadline
                .filter(|deadline| !deadline.is_zero() && course.peak > 0.0)
                .and_then(need),
            quota: ingest.and_then(|_| outlook(scenario, &inflow, &course, capacity.per_second())),
            outages: names(outages),
            faults_left_out: names(others),
            stages: course.stages.clone(),
            ..Self::new(backlog, capacity, course.peak, backlog.arrival_rate(scenario, &draining)?)
        })
    }

    fn new(backlog: Backlog, capacity: Capacity, peak: f64, arrival_rate: f64) -> Self {
        let per_second = capacity.per_second();
        Self {
            backlog,
            capacity,
            capacity_per_s: per_second.into(),
            arrival_rate_per_s: arrival_rate,
            headroom_per_s: tidy(per_second - arrival_rate).into(),
            highest_arrival_rate_per_s: arrival_rate,
            backlog_peak: peak,
            peak_at_s: 0.0,
            drain_estimate_s: drain_time(peak, per_second, arrival_rate)
                .0
                .filter(|time| time.is_finite()),
            stages: Vec::new(),
            outages: Vec::new(),
            faults_left_out: Vec::new(),
            quota: None,
            needed: None,
        }
    }
}

impl Need {
    fn new(
        deadline: Duration,
        peak: f64,
        arrival_rate: f64,
        success: f64,
        batch: Option<f64>,
    ) -> Self {
        let deadline_s = deadline.as_secs_f64();
        let capacity_per_s = tidy(arrival_rate + peak / deadline_s);
        let ceiling = tidy(capacity_per_s / success);
        Self {
            deadline_s,
            capacity_per_s,
            backlog: peak,
            arrival_rate_per_s: arrival_rate,
            ceiling_per_s: ceiling.into(),
            requests_per_s: batch.map(|batch| tidy(ceiling / batch).into()),
        }
    }
}

/// The least figure up to `ample` that suffices.
fn least(ample: f64, suffices: impl Fn(f64) -> bool) -> f64 {
    let halve = |(low, high): (f64, f64), _| match low.midpoint(high) {
        middle if suffices(middle) => (low, middle),
        middle => (middle, high),
    };
    (0..60).fold((0.0, ample), halve).1
}

/// What waits at time zero. `None` for `polling.clients` that do not start together.
fn opening(scenario: &Scenario, backlog: Backlog) -> Option<f64> {
    Some(match backlog {
        Backlog::Records => {
            scenario.ingest.as_ref()?.lanes().iter().map(|(waiting, _)| f64::from(*waiting)).sum()
        }
        Backlog::Jobs => {
            let clients = scenario.polling.as_ref()?.clients.unwrap_or(0);
            if clients > 0 && scenario.fleets().iter().any(|fleet| !fleet.start.is_zero()) {
                return None;
            }
            clients.saturating_sub(scenario.provider.jobs.workers?).into()
        }
        Backlog::Events => 0.0,
    })
}

/// Whether no record gets through while the fault lasts, and all are kept for later.
fn stops_records(fault: &Fault) -> bool {
    let strikes_all = fault.probability == Probability::ALWAYS
        && fault.first.is_none()
        && fault.endpoint.is_none_or(|endpoint| endpoint == Endpoint::Records);
    strikes_all
        && matches!(fault.effect, Effect::Stall | Effect::Status { status: 408 | 429 | 500.., .. })
}

fn outlook(
    scenario: &Scenario,
    inflow: &Inflow,
    course: &Course,
    capacity: f64,
) -> Option<QuotaOutlook> {
    let quota = scenario.provider.quota.as_ref()?;
    let spend = quota::spend_per_record(scenario, scenario.ingest.as_ref()?, quota);
    let if_arrivals_go_on_at = |rate: f64| {
        let mut course = course.clone();
        let end = course.now + LONGEST_RUN;
        let resumed = inflow.resumes(course.now).min(end);
        for (start, end, capacity) in [(course.now, resumed, 0.0), (resumed, end, capacity)] {
            course.advance(Segment { start, end, from: rate, to: rate }, capacity);
        }
        quota::exhausted_at(quota, &course.departures, spend)
    };
    Some(QuotaOutlook {
        left: quota.records.saturating_sub(quota.used).into(),
        exhausted_at_s: if_arrivals_go_on_at(0.0),
        exhausted_if_sustained_at_s: if_arrivals_go_on_at(inflow.last_rate()),
        last_rate_per_s: inflow.last_rate().into(),
    })
}
