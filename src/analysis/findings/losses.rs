//! Work that was lost, doubled, given up or left unfinished.

use std::collections::BTreeMap;

use super::{Notes, percent};
use crate::metrics::Metric::{self, *};
use crate::metrics::figures::number;
use crate::results::{Finding, Severity, StrategyResults};

pub(super) fn note(notes: &mut Notes<'_>) {
    overloads(notes);
    let given_up = notes.because(|run| &run.dead_letters) + &after_status(notes.strategy);
    let interrupted = notes.because(|run| &run.interruptions);
    let unfinished = ", with `duration` and `grace` over";
    let horizon = notes.strategy.scenario.horizon().as_secs_f64();
    let ran_out = notes
        .strategy
        .runs
        .iter()
        .any(|run| run.measures.get(RunTime) == Some(horizon));
    let cut_short = if ran_out { unfinished } else { "" };
    let losses = [
        (
            RecordsLost,
            "Records lost",
            Some(RecordsArrived),
            ", believed done or forgotten but never stored",
        ),
        (
            RecordsDeadLettered,
            "Records dead-lettered",
            Some(RecordsArrived),
            &given_up,
        ),
        (
            RecordsRejectedWithBatch,
            "Records dropped",
            Some(RecordsArrived),
            ", because their whole batch was refused for good, as by a 400 or 413",
        ),
        (
            RecordsPending,
            "Records still pending",
            Some(RecordsArrived),
            cut_short,
        ),
        (
            RecordsDuplicated,
            "Extra copies of records stored",
            None,
            "",
        ),
        (
            JobsInterrupted,
            "Pollers interrupted",
            Some(JobsStarted),
            &interrupted,
        ),
        (
            JobsUnfinished,
            "Jobs unfinished",
            Some(JobsStarted),
            cut_short,
        ),
        (
            BackgroundUnserved,
            "Background requests never served",
            None,
            "",
        ),
        (JobsDuplicated, "Duplicate jobs created", None, ""),
        (
            EventsLost,
            "Events never applied",
            Some(EventsPublished),
            &causes_of_lost_events(notes.strategy, ran_out),
        ),
        (
            EventsAppliedTwice,
            "Events applied more than once",
            Some(EventsPublished),
            "",
        ),
        (
            WrongFinalStates,
            "Shipments left in a wrong state",
            None,
            "",
        ),
    ];
    for (metric, what, whole, why) in losses {
        let Some((count, runs)) = notes.where_above_zero(metric) else {
            continue;
        };
        let whole = whole.and_then(|whole| notes.strategy.mean(whole));
        let share = whole
            .map(|whole| format!(" ({})", percent(count / whole)))
            .unwrap_or_default();
        let mean = if runs.is_empty() { "" } else { "a mean of " };
        notes.say(
            Severity::Loss,
            format!("{what}: {mean}{}{share}{runs}{why}.", number(count)),
        );
    }
}

fn overloads(notes: &mut Notes<'_>) {
    let overloaded = notes
        .strategy
        .runs
        .iter()
        .filter(|run| !run.overloads.is_empty());
    let (Some(run), count) = (overloaded.clone().next(), overloaded.count()) else {
        return;
    };
    let total = notes.strategy.runs.len();
    let runs = if count < total {
        format!(" in {count} of {total} runs")
    } else {
        String::new()
    };
    for overload in &run.overloads {
        let text = format!(
            "The load cannot be kept up with{runs}: {}.",
            overload.reason
        );
        notes.say(Severity::Overload, text);
    }
}

/// Such as ", after 429s", if most dead letters were last answered with that status.
fn after_status(strategy: &StrategyResults) -> String {
    let mut counts: BTreeMap<u16, u64> = BTreeMap::new();
    for (status, count) in strategy
        .runs
        .iter()
        .flat_map(|run| &run.dead_letter_statuses)
    {
        *counts.entry(*status).or_default() += count;
    }
    let total: u64 = strategy
        .runs
        .iter()
        .flat_map(|run| run.dead_letters.values())
        .sum();
    let commonest = counts
        .into_iter()
        .find(|(status, count)| *status >= 400 && 2 * count > total);
    commonest
        .map(|(status, _)| format!(", after {status}s"))
        .unwrap_or_default()
}

fn causes_of_lost_events(strategy: &StrategyResults, ran_out: bool) -> String {
    let causes = [
        (FalseAcks, "deliveries acknowledged and not stored"),
        (DeliveriesAbandoned, "deliveries given up by the sender"),
        (EventsWronglyMerged, "discarded as copies of other events"),
        (EventsPending, "still under way at the end"),
    ];
    let seen = |(metric, words): (Metric, &str)| {
        Some(format!(
            "{} {words}",
            number(strategy.mean(metric).filter(|count| *count > 0.0)?)
        ))
    };
    let causes = match causes.into_iter().filter_map(seen).collect::<Vec<_>>() {
        causes if causes.is_empty() => ", which were never sent".into(),
        causes => format!("; {}", causes.join(", ")),
    };
    let reconciles = strategy
        .scenario
        .shipment_events()
        .is_some_and(|(webhooks, _)| webhooks.reconcile.is_some());
    causes
        + if reconciles && ran_out {
            ". `grace` ran out before reconciliation had finished"
        } else {
            ""
        }
}

/// A strategy that did less of the work looks cheaper and quicker than it is.
pub(super) fn incomparable(strategies: &[StrategyResults]) -> Vec<Finding> {
    /// A difference of one part in a thousand changes no figure that is compared.
    const NEGLIGIBLE: f64 = 0.001;
    let workloads: [(&str, Metric, &[Metric]); 3] = [
        ("jobs", JobsStarted, &[JobsInterrupted, JobsUnfinished]),
        (
            "records",
            RecordsArrived,
            &[
                RecordsDeadLettered,
                RecordsLost,
                RecordsPending,
                RecordsRejectedWithBatch,
            ],
        ),
        ("events", EventsPublished, &[EventsLost]),
    ];
    let compare = |(noun, whole, undone): (&str, Metric, &[Metric])| {
        let finished = |strategy: &StrategyResults| {
            let undone: f64 = undone
                .iter()
                .filter_map(|metric| strategy.mean(*metric))
                .sum();
            Some(1.0 - undone / strategy.mean(whole).filter(|count| *count > 0.0)?)
        };
        let shares: Vec<(&String, f64)> = strategies
            .iter()
            .filter_map(|strategy| Some((&strategy.name, finished(strategy)?)))
            .collect();
        let most = shares.iter().map(|(_, share)| *share).reduce(f64::max)?;
        let behind: Vec<_> = shares
            .into_iter()
            .filter(|(_, share)| most - share > NEGLIGIBLE)
            .collect();
        let listed: Vec<String> = behind.iter().map(|(_, share)| percent(*share)).collect();
        (!behind.is_empty()).then(|| Finding {
            severity: Severity::Loss,
            strategies: behind.into_iter().map(|(name, _)| name.clone()).collect(),
            text: format!(
                "Not comparable: finished {} of the {noun}, where the best strategy finished {}.",
                listed.join(" and "),
                percent(most)
            ),
        })
    };
    workloads.into_iter().filter_map(compare).collect()
}
