//! How often each threshold was missed, when in its worst run, and what was going on then.

use std::ops::Range;

use super::list;
use crate::ledger::Measurement;
use crate::metrics::figures::{self, number};
use crate::metrics::{Column, Metric, Unit};
use crate::queues::{Backlog, Drain};
use crate::results::{Check, Miss, Risk, StrategyResults};
use crate::scenario::{Scenario, Threshold, moment};
use crate::time::Time;

/// Those that fail come first. What is true of several strategies in the same words is said once.
pub(super) fn of(strategies: &[StrategyResults]) -> Vec<Miss> {
    let mut misses: Vec<Miss> = Vec::new();
    for strategy in strategies {
        // The findings report harm. Only with uncertain inputs is there more to say of it.
        let is_wanted =
            |check: &&Check| check.allowed_by.is_none() || !strategy.scenario.inputs.is_empty();
        for check in strategy.checks.iter().filter(is_wanted) {
            let Some(miss) = describe(strategy, check) else {
                continue;
            };
            match misses.iter_mut().find(|other| other.text == miss.text) {
                Some(same) => same.strategies.extend(miss.strategies),
                None => misses.push(miss),
            }
        }
    }
    misses.sort_by_key(|miss| !miss.fails);
    misses
}

/// `None` if it held in every run.
fn describe(strategy: &StrategyResults, check: &Check) -> Option<Miss> {
    if check.runs_held as usize == strategy.runs.len() {
        return None;
    }
    let metric = Metric::named(&check.metric)?;
    let worst_run = check.risk.as_ref().map(|risk| risk.worst_run);
    let run = worst_run.map_or(strategy.runs.first(), |number| strategy.run(number))?;
    let scenario = strategy.scenario_of(run);

    let bounds = Threshold {
        share_of_runs: None,
        ..check.threshold.clone()
    };
    let mut text = format!("`{} {bounds}` was missed", check.metric);
    match &check.risk {
        Some(risk) => {
            text += &format!(
                "{} In run {}, the worst, the figure was ",
                how_often(risk, &strategy.scenario),
                run.number
            )
        }
        None => text += ": it was ",
    }
    text += &bounds.show(metric.unit(), run.measures.named(&check.measure()));

    let mut circumstances = Vec::new();
    if let Some(settled) = check.settled(run) {
        text += &format!(
            " within `duration`, but is {} once things have settled. To see that, run it with `--set duration={}`",
            bounds.show(metric.unit(), settled.value.0),
            settled.duration.to_string().replace(' ', "")
        );
    } else if let Some(figures) = run.windows.get(&check.metric)
        && let Some(worst) = figures.worst
    {
        let window = figures.time(worst);
        let missed = figures
            .judged()
            .filter(|(_, value)| bounds.excess(value.0) > 0.0)
            .count();
        let windows = figures::counted(figures.judged().count(), "window");
        text += &format!(" from {}, ", span(&scenario, &window));
        text += &match missed {
            1 => format!("the only miss in {windows}"),
            _ => format!("the worst of {missed} misses in {windows}"),
        };
        circumstances = in_window(&scenario, run, metric, &window);
    } else if bounds.every.is_none() {
        if let Some(at) = highest_at(run, &check.metric, metric) {
            text += &format!(", with the most at {}", moment(scenario.start, at));
        }
        circumstances = in_run(&scenario, run, metric);
    }
    text.push('.');
    if !circumstances.is_empty() {
        text += &format!(
            " {}, {}.",
            if bounds.every.is_some() {
                "In that window"
            } else {
                "In that run"
            },
            list(&circumstances)
        );
    }
    Some(Miss {
        strategies: vec![strategy.name.clone()],
        fails: !check.passed,
        text,
        worst_run,
    })
}

fn how_often(risk: &Risk, scenario: &Scenario) -> String {
    let mut text = format!(
        " in {} of {} runs",
        number(risk.miss.missed.into()),
        number(risk.miss.runs.into())
    );
    if scenario.inputs.is_empty() {
        return text + ".";
    }
    text += &format!(", a chance of {}.", risk.miss);
    let Some((first, others)) = risk.drivers.split_first() else {
        if risk.miss.missed < risk.miss.runs {
            text += " These runs single out no input.";
        }
        return text;
    };
    text += &format!(
        " `{}` drives it: {}, {} of {} runs missed, against {} of the other {}.",
        first.key,
        first.values,
        first.within.missed,
        first.within.runs,
        first.elsewhere.missed,
        first.elsewhere.runs
    );
    if !others.is_empty() {
        let keys = Vec::from_iter(others.iter().map(|driver| format!("`{}`", driver.key)));
        text += &format!(
            " So, less, {} {}.",
            if keys.len() == 1 { "does" } else { "do" },
            list(&keys)
        );
    }
    text
}

fn span(scenario: &Scenario, time: &Range<Time>) -> String {
    if time.end == Time::NEVER {
        return format!("{} on", scenario.moment(time.start));
    }
    format!(
        "{} to {}",
        scenario.moment(time.start),
        scenario.moment(time.end)
    )
}

/// When a metric that has a column of the time series was at its highest.
fn highest_at(run: &Measurement, name: &str, metric: Metric) -> Option<f64> {
    let column = match metric {
        _ if name != metric.name() => return None,
        Metric::PeakRps => Column::Requests,
        Metric::PeakConcurrency => Column::Concurrency,
        Metric::OldestAgeMax => Column::OldestAge,
        Metric::Status429 => Column::Status429,
        Metric::Status503 => Column::Status503,
        Metric::StatusRateLimited => Column::StatusRateLimited,
        Metric::RecordsDropped => Column::RecordsDropped,
        Metric::StaleRatio => Column::StaleResources,
        Metric::Timeouts => Column::Timeouts,
        Metric::RecordsDeadLettered => Column::RecordsDeadLettered,
        _ => return None,
    };
    let values = run.series.values(column)?;
    let bin = (0..values.len())
        .rev()
        .max_by(|a, b| values[*a].total_cmp(&values[*b]))?;
    Some(bin as f64 * run.series.width().as_secs_f64())
}

/// The backlogs that matter, of the kinds in which this metric's work waits.
fn backlogs(run: &Measurement, metric: Metric) -> Vec<&Drain> {
    let holds_its_work = |backlog: Backlog| {
        metric == Metric::Overloaded || backlog.about().families.contains(&metric.family())
    };
    let mut drains = Vec::from_iter(&run.drains);
    drains.retain(|drain| drain.matters && holds_its_work(drain.backlog));
    drains
}

fn describe_backlog(scenario: &Scenario, drain: &Drain) -> String {
    let (peak, at) = (
        number(drain.peak as f64),
        moment(scenario.start, drain.peak_at_s),
    );
    let text = format!(
        "a backlog of {peak} {} peaked at {at}",
        drain.backlog.noun()
    );
    let causes = Vec::from_iter(drain.causes.iter().map(ToString::to_string));
    if causes.is_empty() {
        text
    } else {
        format!("{text} (from {})", list(&causes))
    }
}

fn describe_failures(run: &Measurement, time: &Range<Time>) -> Option<String> {
    let total = |column| run.series.total(column, time);
    let failed = [
        Column::Status429,
        Column::Status503,
        Column::StatusRateLimited,
        Column::Timeouts,
    ]
    .map(total);
    let share = (failed.iter().sum::<f64>() / total(Column::Requests)).min(1.0);
    let percent = figures::value(Unit::Ratio, share.into());
    (share >= 0.01 && total(Column::Requests) > 0.0)
        .then(|| format!("{percent} of requests were refused or timed out"))
}

fn in_run(scenario: &Scenario, run: &Measurement, metric: Metric) -> Vec<String> {
    if let Some(slowest) = backlogs(run, metric).first() {
        return vec![describe_backlog(scenario, slowest)];
    }
    let whole = Time::ZERO..run.ended;
    let mut clauses = faults_in_force(scenario, run, &whole);
    clauses.extend(describe_failures(run, &whole));
    clauses
}

fn faults_in_force(scenario: &Scenario, run: &Measurement, time: &Range<Time>) -> Vec<String> {
    let mut clauses = Vec::new();
    for ((name, fault), struck) in scenario.faults.iter().zip(&run.fault_strikes) {
        let has_struck = *struck > 0 || (fault.is_on_clients_side() && run.sides.has_clients());
        if has_struck
            && fault.from < time.end
            && time.start
                < fault
                    .until
                    .max(fault.from + crate::time::Duration::MICROSECOND)
        {
            clauses.push(format!(
                "fault {name} struck from {}",
                span(scenario, &(fault.from..fault.until))
            ));
        }
    }
    clauses
}

fn in_window(
    scenario: &Scenario,
    run: &Measurement,
    metric: Metric,
    window: &Range<Time>,
) -> Vec<String> {
    let mut clauses = faults_in_force(scenario, run, window);
    // A backlog may have begun or peaked outside the window, so only its height inside is given.
    let (from, until) = (window.start.as_secs_f64(), window.end.as_secs_f64());
    let stands =
        |drain: &&Drain| drain.started_at_s < until && from < drain.peak_at_s + drain.watched_s;
    if let Some(drain) = backlogs(run, metric).into_iter().find(stands) {
        let most = number(
            run.series_of(drain.backlog)
                .highest(drain.backlog.column(), window),
        );
        clauses.push(format!("up to {most} {} waited", drain.backlog.noun()));
    }
    clauses.extend(describe_failures(run, window));
    for (place, name) in scenario.changes.keys().enumerate() {
        let mut spans = run.changes.iter();
        if let Some(found) = spans.find(|span| {
            span.change == place && span.time.start < window.end && window.start < span.time.end
        }) {
            clauses.push(format!(
                "change {name} was in force from {}",
                span(scenario, &found.time)
            ));
        }
    }
    if scenario.is_autoscaled() {
        clauses.push(format!(
            "workers reached {}",
            run.series.highest(Column::Workers, window)
        ));
    }
    clauses
}
