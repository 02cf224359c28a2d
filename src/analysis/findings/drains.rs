//! Which constraint bound, and why a backlog drained at another pace than B/(μ−λ) gives.

use std::ops::Range;

use super::{Notes, percent};
use crate::capacity::{Backlog, Drain, effective_batch};
use crate::ledger::Measurement;
use crate::metrics::figures::{number, seconds};
use crate::metrics::{Column, Metric};
use crate::protocol::Endpoint;
use crate::results::Severity;
use crate::scenario::{Effect, Scenario};

/// A smaller share, of the estimate or of the requests, is noise.
const NOTABLE: f64 = 0.1;

pub(super) fn note(notes: &mut Notes<'_>) {
    let strategy = notes.strategy;
    for backlog in Backlog::ALL {
        let drains = || {
            strategy.runs.iter().filter_map(|run| {
                Some((run, run.drain(backlog).filter(|drain| is_sizeable(drain))?))
            })
        };
        if let Some(ceiling) = drains()
            .find_map(|(_, drain)| drain.capacity.binding())
            .filter(|_| backlog == Backlog::Records)
        {
            let text = format!(
                "`{}` binds: {} gives {} records/s.",
                ceiling.key,
                ceiling.working,
                number(ceiling.per_second)
            );
            notes.say(Severity::Note, text);
        }
        let Some((run, drain)) = drains().find(|(_, drain)| gap(drain).is_some()) else { continue };
        let Some((gap, runs)) = notes.where_seen(|run| {
            gap(run.drain(backlog)?)
                .filter(|other| Some(other.signum()) == gap(drain).map(f64::signum))
        }) else {
            continue;
        };
        let causes = if gap > 0.0 {
            why_slower(run, drain, &strategy.scenario)
        } else {
            why_faster(run, drain, &strategy.scenario)
        };
        let why = if causes.is_empty() {
            "B/(μ−λ) assumes steady mean rates, and the run's varied".into()
        } else {
            causes.join("; ")
        };
        let pace = if gap > 0.0 { "later" } else { "sooner" };
        notes.say(
            Severity::Note,
            format!(
                "The backlog of {} drained {} {pace} than estimated{runs}: {why}.",
                backlog.noun(),
                seconds(gap.abs())
            ),
        );
    }
}

fn is_sizeable(drain: &Drain) -> bool {
    drain.peak > 10 * drain.drained_level
}

/// Measured less estimated, if that is worth explaining.
fn gap(drain: &Drain) -> Option<f64> {
    let (estimate, measured) = (drain.estimate_s.0?, drain.measured_s.0?);
    (is_sizeable(drain)
        && estimate.is_finite()
        && (measured - estimate).abs() > (NOTABLE * estimate).max(2.0))
    .then_some(measured - estimate)
}

fn span(drain: &Drain) -> Range<f64> {
    drain.peak_at_s..drain.peak_at_s + drain.measured_s.0.unwrap_or(0.0)
}

/// A column's total while the backlog drained.
fn total(run: &Measurement, drain: &Drain, column: Column) -> f64 {
    let (span, width) = (span(drain), run.series.width().as_secs_f64());
    let bins = run.series.values(column).unwrap_or_default().into_iter();
    bins.take((span.end / width).ceil() as usize).skip((span.start / width).ceil() as usize).sum()
}

fn why_slower(run: &Measurement, drain: &Drain, scenario: &Scenario) -> Vec<String> {
    let total = |column| total(run, drain, column);
    let span = span(drain);
    let mut causes = Vec::new();
    if drain.backlog == Backlog::Events
        && total(Column::Redeliveries) + total(Column::ReconciliationRequests) > 0.0
    {
        causes.push("redeliveries or reconciliation brought older events on top of λ".into());
    }
    if drain.backlog != Backlog::Records {
        return causes;
    }
    let hinders_records =
        |effect: &Effect| !matches!(effect, Effect::StoreDown | Effect::ClockSkew { .. });
    for (name, fault) in scenario.faults.iter().filter(|(_, fault)| hinders_records(&fault.effect))
    {
        let overlap =
            fault.until.as_secs_f64().min(span.end) - fault.from.as_secs_f64().max(span.start);
        if overlap > 0.0 && fault.endpoint.is_none_or(|endpoint| endpoint == Endpoint::Records) {
            causes.push(format!("fault {name} was in force for {} of the drain", seconds(overlap)));
        }
    }
    for (reason, paused) in run
        .pauses
        .iter()
        .filter(|(_, paused)| paused.as_secs_f64() > NOTABLE / 2.0 * (span.end - span.start))
    {
        causes.push(format!(
            "dispatch stood still for {} of the run because {}",
            seconds(paused.as_secs_f64()),
            reason.words()
        ));
    }
    let sent = total(Column::RecordsSent);
    let wasted = 1.0 - total(Column::RecordsAccepted) / (sent * drain.capacity.success);
    if wasted > NOTABLE / 2.0 {
        causes.push(format!(
            "{} of the records sent were not accepted",
            percent(1.0 - total(Column::RecordsAccepted) / sent)
        ));
    }
    let is_underused = sent * drain.capacity.success
        < (1.0 - NOTABLE) * drain.capacity.per_second() * (span.end - span.start);
    if is_underused
        && run.pauses.is_empty()
        && run.measures.get(Metric::AttemptsPerRecord) > Some(1.0)
    {
        causes.push("capacity stood idle while records waited out their backoff".into());
    }
    let (batches, full) =
        (total(Column::Batches), scenario.ingest.as_ref().map_or(1.0, effective_batch));
    if sent < (1.0 - NOTABLE / 2.0) * batches * full {
        causes.push(format!(
            "batches held {} records of a possible {}",
            number(sent / batches),
            number(full)
        ));
    }
    causes
}

fn why_faster(run: &Measurement, drain: &Drain, scenario: &Scenario) -> Vec<String> {
    let (elapsed, capacity) = (drain.measured_s.0.unwrap_or(0.0), drain.capacity.per_second());
    let mut causes = Vec::new();
    if drain.backlog == Backlog::Records
        && total(run, drain, Column::RecordsSent) * drain.capacity.success
            > (1.0 + NOTABLE / 2.0) * capacity * elapsed
    {
        causes.push("records left faster than μ, on a limit's burst, idle workers or room that others did not take".into());
    }
    if let Some(refused) = run
        .measures
        .get(Metric::BackgroundRefusedRatio)
        .filter(|ratio| *ratio > NOTABLE && drain.backlog == Backlog::Records)
    {
        causes.push(format!(
            "background traffic was crowded out, with {} of its requests refused",
            percent(refused)
        ));
    }
    let invalid = scenario.provider.records.reject_permanent.get();
    if drain.backlog == Backlog::Records && invalid * (1.0 - drain.capacity.success) > NOTABLE / 2.0
    {
        causes.push("μ allows for retries of every record, and invalid ones get none".into());
    }
    let expected = drain.arrival_rate_per_s.0.unwrap_or(0.0) * elapsed;
    if drain.backlog == Backlog::Records
        && expected - total(run, drain, Column::RecordsArrived) > NOTABLE / 2.0 * drain.peak as f64
    {
        causes.push("by chance, fewer records arrived than λ states".into());
    }
    causes
}
