//! Overload, pauses, and who was refused for whose load.

use super::{Notes, percent};
use crate::capacity::Backlog;
use crate::ledger::{Measurement, Reason};
use crate::metrics::figures::{number, seconds};
use crate::metrics::{Column, Metric, Part};
use crate::results::Severity;
use crate::scenario::{Scenario, Wait};

pub(super) fn note(notes: &mut Notes<'_>) {
    overload(notes);
    pauses(notes);
    fairness(notes);
    if let Some((ratio, runs)) = notes.where_seen(|run| {
        run.measures
            .get(Metric::IndeterminateRatio)
            .filter(|ratio| *ratio >= 0.01)
    }) {
        notes.say(
            Severity::Note,
            format!(
                "The client could not tell whether {} of its requests took effect{runs}.",
                percent(ratio)
            ),
        );
    }
    if let Some((count, runs)) = notes.where_above_zero(Metric::RecordsFiltered) {
        notes.say(
            Severity::Note,
            format!(
                "Checking before the queue saved sending {} records{runs}.",
                number(count)
            ),
        );
    }
}

fn overload(notes: &mut Notes<'_>) {
    /// Less than this is only the queue emptying.
    const LINGERING_SECONDS: f64 = 5.0;
    let scenario = &*notes.strategy.scenario;
    // Requests that are simply slower than the timeout, or a provider that no load can slow, are no
    // overload of it.
    let has_bounds =
        scenario.provider.concurrency.is_some() || !scenario.provider.slowdown.is_zero();
    let is_real = notes
        .strategy
        .runs
        .iter()
        .any(|run| !run.sides.has_provider());
    let is_too_slow = scenario.ingest.is_some()
        && Backlog::Records.usual_wait(scenario) >= scenario.retry.timeout;
    if !is_real && (!has_bounds || is_too_slow) {
        return;
    }
    let after_fault = |run: &Measurement| run.measures.get(Metric::OverloadAfterFault);
    let cause = if retries_add_load(notes) {
        "Retries kept the provider overloaded"
    } else {
        "The provider stayed overloaded"
    };
    let never = notes.where_seen(|run| after_fault(run).filter(|lasted| lasted.is_infinite()));
    let long = notes.where_seen(|run| {
        after_fault(run).filter(|lasted| (LINGERING_SECONDS..f64::INFINITY).contains(lasted))
    });
    let collapsed = notes.where_seen(|run| {
        failing_at_the_end(run, scenario).filter(|_| after_fault(run) != Some(f64::INFINITY))
    });
    if let Some((_, runs)) = never {
        notes.say(
            Severity::Warning,
            format!("{cause} after the last fault ended, and it never recovered{runs}."),
        );
    }
    if let Some((lasted, runs)) = long {
        notes.say(
            Severity::Warning,
            format!(
                "{cause} for {} after the last fault ended{runs}.",
                seconds(lasted)
            ),
        );
    }
    if let Some((share, runs)) = collapsed {
        let text = format!(
            "{cause}{runs}: in the last tenth of `duration`, with no fault in force, {} of requests timed out or got 503.",
            percent(share)
        );
        notes.say(Severity::Warning, text);
    }
}

fn retries_add_load(notes: &Notes<'_>) -> bool {
    let most = |metric| {
        notes
            .strategy
            .runs
            .iter()
            .filter_map(|run| run.measures.get(metric))
            .fold(0.0, f64::max)
    };
    most(Metric::AttemptsPerRecord) > 1.1
        || (notes.strategy.scenario.polling.is_some()
            && most(Metric::Timeouts) + most(Metric::Status503) > 0.0)
}

fn failing_at_the_end(run: &Measurement, scenario: &Scenario) -> Option<f64> {
    let (end, width) = (
        scenario.duration.as_secs_f64(),
        run.series.width().as_secs_f64(),
    );
    if scenario
        .faults
        .values()
        .any(|fault| fault.until.as_secs_f64() > 0.9 * end)
    {
        return None;
    }
    let bins = (0.9 * end / width) as usize..(end / width) as usize;
    let total = |column| {
        Some(
            run.series
                .values(column)?
                .get(bins.clone())?
                .iter()
                .sum::<f64>(),
        )
    };
    let share = (total(Column::Timeouts)? + total(Column::Status503)?)
        / total(Column::Requests).filter(|sent| *sent >= 10.0)?;
    (share > 0.5).then_some(share.min(1.0))
}

fn pauses(notes: &mut Notes<'_>) {
    if let Some((at, runs)) = notes.where_seen(|run| {
        run.measures
            .get(Metric::QuotaExhaustedAt)
            .filter(|at| at.is_finite())
    }) {
        notes.say(
            Severity::Warning,
            format!("The quota ran out after {}{runs}.", seconds(at)),
        );
    }
    let causes = [
        (Reason::Authentication, Severity::Warning),
        (Reason::QuotaExhausted, Severity::Warning),
        (Reason::BreakerOpen, Severity::Note),
    ];
    for (reason, severity) in causes {
        if let Some((paused, runs)) =
            notes.where_seen(|run| Some(run.pauses.get(&reason)?.as_secs_f64()))
        {
            notes.say(
                severity,
                format!(
                    "Dispatch was paused for {}{runs}, because {}.",
                    seconds(paused),
                    reason.words()
                ),
            );
        }
    }
}

fn fairness(notes: &mut Notes<'_>) {
    let strategy = notes.strategy;
    if let (Some(worst), Some(fairness)) = (
        strategy.mean(Metric::TenantRefusedRatioMax),
        strategy.mean(Metric::TenantFairness),
    ) && let Some(overall) = strategy.mean(Metric::RefusedRatio)
        && worst > overall + 0.05
    {
        let text = format!(
            "Tenants were served unevenly (fairness {}): one had {} of its requests refused.",
            percent(fairness),
            percent(worst)
        );
        notes.say(Severity::Note, text);
    }
    let Some(groups) = strategy
        .scenario
        .polling
        .as_ref()
        .map(|polling| &polling.groups)
    else {
        return;
    };
    let of = |group: &str, metric| {
        strategy
            .metrics
            .get(&Part::Group(group).name_of(metric))
            .and_then(|spread| spread.mean.0)
            .unwrap_or(0.0)
    };
    let requests = strategy.mean(Metric::Requests).unwrap_or(0.0);
    // Only a group that sends more than its share, and ignores hints to do so, is named.
    let Some((loud, _)) = groups.iter().find(|(name, group)| {
        group.wait == Wait::Fixed && of(name, Metric::Requests) > group.fraction() * requests
    }) else {
        return;
    };
    for (polite, _) in groups
        .iter()
        .filter(|(name, group)| group.wait != Wait::Fixed && of(name, Metric::RefusedRatio) >= 0.01)
    {
        let (refused, sent) = (
            percent(of(polite, Metric::RefusedRatio)),
            percent(of(loud, Metric::Requests) / requests),
        );
        notes.say(Severity::Note, format!("Group {polite} obeys hints, yet had {refused} of its requests refused; group {loud} sent {sent} of all requests."));
    }
}
