//! What `plan` reports: the working of B/(μ−λ), beside what a few simulated runs show.

mod deadline;
mod quota;
mod stages;

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

pub use deadline::Need;
pub use quota::QuotaOutlook;
pub use stages::Stage;

use super::spread::{Sample, mean};
use super::{Mode, RunError, Runner, findings};
use crate::capacity::{Backlog, Capacity, Ceiling, Drain, Ending, Shortfall, drain_time, tidy};
use crate::engine::Control;
use crate::metrics::{Part, Value};
use crate::results::{Finding, StrategyResults};
use crate::scenario::{Plan, Scenario, Strategy};
use crate::time::{Duration, Time};

const FIRST_RUNS: u32 = 5;
const MAX_RUNS: u32 = 60;
/// Runs are added until the standard error of a mean drain is about this share of it.
const PRECISION: f64 = 0.025;

/// What the runs of one strategy show.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forecast {
    /// Zero if the figures were given and nothing was simulated.
    pub runs: u32,
    pub overloaded: bool,
    /// The mean of each kind of harm that any run had.
    pub harm: IndexMap<String, f64>,
    /// Those on overload and harm.
    pub findings: Vec<Finding>,
    /// An overloaded backlog comes first.
    pub projections: Vec<Projection>,
}

/// The slowest backlog of one kind. Its figures are means over the runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Projection {
    pub backlog: Backlog,
    #[serde(flatten)]
    pub capacity: Capacity,
    /// μ, while the peak drains.
    pub capacity_per_s: Value,
    /// λ, over the same time.
    pub arrival_rate_per_s: Value,
    /// μ − λ.
    pub headroom_per_s: Value,
    pub highest_arrival_rate_per_s: f64,
    /// Whether any run had more than the ordinary queueing of a system that keeps up.
    pub builds: bool,
    /// B.
    pub backlog_peak: f64,
    pub peak_at_s: f64,
    /// B ÷ (μ − λ); `None` for never.
    pub drain_estimate_s: Option<f64>,
    /// `None` unless it drained in every run.
    pub drain_measured_s: Option<f64>,
    /// How it ended in each run, and after how long.
    #[serde(skip)]
    pub endings: Vec<(Ending, Value)>,
    /// Every backlog of this kind that matters, in the run with the median drain.
    pub backlogs: Vec<Drain>,
    /// Why the drain differs from the formula's, and the like.
    pub notes: Vec<String>,
    pub stages: Vec<Stage>,
    /// The faults that the stages count as a time with no service.
    pub outages: Vec<String>,
    /// The faults that are in the simulated figures, and not in the stages' μ.
    pub faults_left_out: Vec<String>,
    pub quota: Option<QuotaOutlook>,
    pub needed: Option<Need>,
}

impl Forecast {
    /// A standing backlog of records behind one limit on requests, by formula alone.
    pub fn of_figures(
        backlog: f64,
        arrival_rate: f64,
        (limit, batch): (f64, f64),
        success: f64,
        deadline: Option<Duration>,
    ) -> Self {
        let ceilings = vec![Ceiling::of_requests("--limit", limit, batch)];
        let capacity = Capacity {
            ceilings,
            success,
            shortfall: None,
        };
        let arrival_rate = tidy(arrival_rate);
        let overloaded = arrival_rate >= capacity.per_second();
        let projection = Projection {
            needed: deadline
                .map(|deadline| Need::new(deadline, backlog, arrival_rate, &capacity, Some(batch))),
            ..Projection::new(Backlog::Records, capacity, backlog, Some(arrival_rate))
        };
        Self {
            overloaded,
            projections: vec![projection],
            ..Self::default()
        }
    }

    /// `runs` is the number that the user asked for, if any. `None` if it was stopped.
    pub fn of_strategy(
        strategy: &Strategy,
        runs: Option<u32>,
        deadline: Option<Duration>,
        control: &Control,
    ) -> Result<Option<Self>, RunError> {
        let own = strategy.scenario.runs;
        let fixed = runs.or((own >= FIRST_RUNS).then_some(own.min(MAX_RUNS)));
        let mut results = simulate(strategy, fixed.unwrap_or(FIRST_RUNS), control)?;
        if fixed.is_none() && runs_needed(&results) > FIRST_RUNS && !control.is_stopped() {
            results = simulate(strategy, runs_needed(&results), control)?;
        }
        Ok((!control.is_stopped()).then(|| Self::of_runs(&results, deadline)))
    }

    fn of_runs(results: &StrategyResults, deadline: Option<Duration>) -> Self {
        let overloads = || results.runs.iter().flat_map(|run| &run.overloads);
        let overloaded = overloads().next().is_some();
        let mut projections = Vec::new();
        for backlog in Backlog::ALL {
            let Some(mut projection) = Projection::of_runs(results, backlog, deadline) else {
                continue;
            };
            // Nearly every poller scenario has a ceiling on creations, and few come near it.
            let is_only_one = projections.is_empty() && !projection.capacity.ceilings.is_empty();
            if backlog == Backlog::Creations && !projection.builds && !is_only_one {
                continue;
            }
            // What piles up in one place for good spills over into the others in the end.
            if overloaded {
                projection.drain_estimate_s = None;
                projection.drain_measured_s = None;
            }
            projections.push(projection);
        }
        projections.sort_by_key(|each| !overloads().any(|over| over.backlog == Some(each.backlog)));

        let mut harm = IndexMap::new();
        for (name, spread) in &results.metrics {
            if let (Some((Part::Whole, metric)), Some(mean)) = (Part::parse(name), spread.mean.0)
                && metric.is_harm()
                && mean > 0.0
            {
                harm.insert(name.clone(), mean);
            }
        }
        let mut findings = findings::of(std::slice::from_ref(results));
        findings.retain(|finding| finding.severity.is_grave());
        Self {
            runs: results.runs.len() as u32,
            overloaded,
            harm,
            findings,
            projections,
        }
    }
}

fn simulate(
    strategy: &Strategy,
    runs: u32,
    control: &Control,
) -> Result<StrategyResults, RunError> {
    let scenario = Arc::new(Scenario {
        runs,
        ..Scenario::clone(&strategy.scenario)
    });
    let strategies = vec![Strategy {
        name: strategy.name.clone(),
        scenario,
    }];
    let plan = Plan {
        strategies,
        notes: Vec::new(),
        warnings: Vec::new(),
    };
    let mut results = Runner {
        mode: Mode::Simulated,
        control,
        decisions: None,
    }
    .run(&plan)?;
    Ok(results.strategies.remove(0))
}

/// How many runs it takes for the mean of the noisiest drain to settle.
fn runs_needed(results: &StrategyResults) -> u32 {
    let mut needed = 0.0;
    for backlog in Backlog::ALL {
        let drains = Vec::from_iter(results.runs.iter().filter_map(|run| run.drain(backlog)));
        let times = drains.iter().filter_map(|drain| drain.measured_s.0);
        let sample = Sample::of(&Vec::from_iter(times.filter(|time| time.is_finite())));
        if drains.iter().any(|drain| drain.matters) && sample.mean > 0.0 {
            let variance = sample.variance.unwrap_or(0.0);
            needed = f64::max(needed, variance / (PRECISION * sample.mean).powi(2));
        }
    }
    (needed.ceil() as u32).min(MAX_RUNS)
}

impl Projection {
    fn new(backlog: Backlog, capacity: Capacity, peak: f64, arrival_rate: Option<f64>) -> Self {
        let per_second = capacity.per_second();
        let estimate = arrival_rate.and_then(|rate| drain_time(peak, per_second, rate).0);
        Self {
            backlog,
            capacity,
            capacity_per_s: per_second.into(),
            arrival_rate_per_s: arrival_rate.into(),
            headroom_per_s: arrival_rate.map(|rate| tidy(per_second - rate)).into(),
            highest_arrival_rate_per_s: arrival_rate.unwrap_or(0.0),
            builds: peak > 0.0,
            backlog_peak: peak,
            peak_at_s: 0.0,
            drain_estimate_s: estimate.filter(|time| time.is_finite()),
            drain_measured_s: None,
            endings: Vec::new(),
            backlogs: Vec::new(),
            notes: Vec::new(),
            stages: Vec::new(),
            outages: Vec::new(),
            faults_left_out: Vec::new(),
            quota: None,
            needed: None,
        }
    }

    /// `None` if the scenario has no such backlog.
    fn of_runs(
        results: &StrategyResults,
        backlog: Backlog,
        deadline: Option<Duration>,
    ) -> Option<Self> {
        let scenario = &*results.scenario;
        let mut runs = Vec::new();
        for run in &results.runs {
            runs.push((run, run.drain(backlog)?));
        }
        runs.sort_by(|(_, a), (_, b)| a.compare_speed(b));
        let mut typical = runs.clone();
        if runs.iter().any(|(_, drain)| drain.matters) {
            typical.retain(|(_, drain)| drain.matters);
        }
        let (median_run, median) = typical[typical.len() / 2];
        let mean_of = |figure: fn(&Drain) -> Value| {
            mean(&Vec::from_iter(runs.iter().map(|(_, drain)| figure(drain)))).0
        };

        let mut capacity = median.capacity.clone();
        let achieved = mean_of(|drain| drain.capacity.per_second().into())?;
        if achieved < capacity.allowed_per_second() {
            let mut shortfalls = runs
                .iter()
                .filter_map(|(_, drain)| drain.capacity.shortfall.as_ref());
            let any_reason = shortfalls.find_map(|shortfall| shortfall.reason.clone());
            let reason = capacity
                .shortfall
                .take()
                .and_then(|own| own.reason)
                .or(any_reason);
            capacity.shortfall = Some(Shortfall {
                per_second: tidy(achieved),
                reason,
            });
        }
        let peak = mean_of(|drain| drain.peak.into())?.round();
        let arrival_rate = mean_of(|drain| drain.arrival_rate_per_s).map(tidy);
        let mut projection = Self::new(backlog, capacity, peak, arrival_rate);
        projection.builds = runs.iter().any(|(_, drain)| drain.matters);
        projection.peak_at_s = median.peak_at_s;
        projection.drain_measured_s =
            mean_of(|drain| drain.measured_s).filter(|time| time.is_finite());
        projection.endings = runs
            .iter()
            .map(|(_, drain)| (drain.ending, drain.measured_s))
            .collect();
        if !projection.builds {
            let estimate = mean_of(|drain| drain.estimate_s);
            projection.drain_estimate_s = estimate.filter(|time| time.is_finite());
        }
        projection.backlogs = median_run
            .backlogs_that_matter(backlog)
            .into_iter()
            .cloned()
            .collect();
        let both = projection.drain_estimate_s.zip(projection.drain_measured_s);
        let has_gap =
            both.is_some_and(|(estimate, measured)| (estimate - measured).abs() > 0.1 * measured);
        projection.notes = findings::about_drain(results, backlog, has_gap);
        let built = runs.iter().filter(|(_, drain)| drain.matters).count();
        if (1..runs.len()).contains(&built) {
            projection.notes.push(format!(
                "A backlog of {} built in only {built} of {} runs. The figures are means over them all.",
                backlog.noun(),
                runs.len()
            ));
        }
        projection.stages = stages::of(results, backlog, &projection.backlogs);
        projection.highest_arrival_rate_per_s =
            stages::highest_rate(scenario, backlog).max(projection.highest_arrival_rate_per_s);
        for (name, fault) in &scenario.faults {
            let is_outage = backlog
                .endpoint()
                .is_some_and(|endpoint| fault.is_outage_of(endpoint));
            let list = if is_outage {
                &mut projection.outages
            } else {
                &mut projection.faults_left_out
            };
            list.push(name.clone());
        }

        let ingest = scenario
            .ingest
            .as_ref()
            .filter(|_| backlog == Backlog::Records);
        projection.quota = ingest.and_then(|_| quota::outlook(results, achieved));
        // A backfill is not expected to meet the deadline of live records.
        let deadline =
            deadline.or_else(|| ingest.filter(|ingest| ingest.backfill.is_none())?.deadline);
        if let Some(deadline) = deadline.filter(|deadline| !deadline.is_zero()) {
            projection.needed = deadline::need(scenario, &projection, deadline);
        }
        Some(projection)
    }
}

fn moment(seconds: f64) -> Time {
    Time::at(Duration::from_secs_f64(seconds))
}
