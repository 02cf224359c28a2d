//! Why a backlog drained at another pace than B/(μ−λ) gives.

use super::Notes;
use crate::ledger::{Measurement, Reason};
use crate::metrics::figures::{number, seconds};
use crate::metrics::{Column, Metric};
use crate::queues::{Backlog, Drain};
use crate::scenario::Scenario;

/// A smaller share of the estimate is noise.
const NOTABLE: f64 = 0.1;

pub(super) fn add_to(notes: &mut Notes<'_>, backlog: Backlog) {
    let strategy = notes.strategy;
    // Chance makes some runs faster and some slower. Only the larger side is worth explaining.
    let runs = strategy.runs.iter();
    let gaps = runs.filter_map(|run| gap(run.drain(backlog)?));
    let sign = gaps.sum::<f64>().signum();
    let own_gap = |run: &Measurement| gap(run.drain(backlog)?).filter(|gap| gap.signum() == sign);
    let Some((mean_gap, runs)) = notes.where_seen(own_gap) else {
        return;
    };
    let explain = |run: &Measurement| {
        own_gap(run)?;
        let drain = run.drain(backlog)?;
        let scenario = strategy.scenario_of(run);
        let causes = if sign > 0.0 {
            why_slower(run, drain, &scenario)
        } else {
            why_faster(drain, &scenario)
        };
        (!causes.is_empty()).then(|| format!(": {}", causes.join("; ")))
    };
    let why = strategy.runs.iter().find_map(explain).unwrap_or_default();
    let (noun, gap) = (backlog.noun(), seconds(mean_gap.abs()));
    let side = if sign > 0.0 { "later" } else { "sooner" };
    let text = format!("The backlog of {noun} drained {gap} {side} than estimated{runs}{why}.");
    notes.note(text);
}

/// Measured less estimated, if that is worth explaining.
fn gap(drain: &Drain) -> Option<f64> {
    let (estimate, measured) = (drain.estimate_s.0?, drain.measured_s.0?);
    let is_notable = (measured - estimate).abs() > (NOTABLE * estimate.min(measured)).max(1.0);
    (drain.matters && estimate.is_finite() && is_notable).then_some(measured - estimate)
}

/// How many more arrived than λ states, and how many more left than μ does, as shares of B. With
/// the level that counts as drained, these two make up the whole gap.
fn surpluses(drain: &Drain) -> (f64, f64) {
    let elapsed = drain.measured_s.0.unwrap_or(0.0);
    let (peak, served) = (drain.peak as f64, drain.served as f64);
    let arrived = served - (peak - drain.drained_level as f64);
    let expected = drain.arrival_rate_per_s.0.unwrap_or(0.0) * elapsed;
    let more_left = served - drain.capacity.per_second() * elapsed;
    ((arrived - expected) / peak, more_left / peak)
}

fn why_slower(run: &Measurement, drain: &Drain, scenario: &Scenario) -> Vec<String> {
    let window = drain.window();
    let total = |column| run.series.total(column, &window);
    let (more_arrived, more_left) = surpluses(drain);
    let mut causes = Vec::new();
    for (name, fault) in &scenario.faults {
        let overlap = fault.until.min(window.end) - fault.from.max(window.start);
        if overlap.as_secs_f64() >= gap(drain).unwrap_or(0.0) / 5.0
            && drain.backlog.is_hindered_by(fault)
        {
            let overlap = seconds(overlap.as_secs_f64());
            let cause = format!("fault {name} was in force for {overlap} of the drain");
            causes.push(cause);
        }
    }
    if more_left < -NOTABLE / 3.0 {
        if drain.backlog == Backlog::Records {
            causes.extend(why_records_were_slow(run, drain, scenario));
        }
        if causes.is_empty() {
            causes.push(match drain.backlog {
                Backlog::Creations
                    if scenario.has_long_polls() && scenario.provider.concurrency.is_some() =>
                {
                    "creations queued behind held polls for `provider.concurrency`".into()
                }
                Backlog::Creations => "pollers were waiting out their backoff".into(),
                _ => left_at(drain),
            });
        }
    }
    if more_arrived > NOTABLE / 3.0 {
        let older = total(Column::Redeliveries) + total(Column::ReconciliationRequests);
        if drain.backlog == Backlog::Events && older > 0.0 {
            causes.push("redeliveries or reconciliation brought older events on top of λ".into());
        } else {
            let more = number((more_arrived * drain.peak as f64).round());
            causes.push(format!("{more} more arrived than λ states"));
        }
    }
    causes
}

fn left_at(drain: &Drain) -> String {
    let rate = number(drain.served as f64 / drain.measured_s.0.unwrap_or(0.0));
    let (noun, capacity) = (drain.backlog.noun(), number(drain.capacity.per_second()));
    format!("{noun} left at {rate}/s during it, where μ is {capacity}/s")
}

fn why_records_were_slow(run: &Measurement, drain: &Drain, scenario: &Scenario) -> Vec<String> {
    let window = drain.window();
    let total = |column| run.series.total(column, &window);
    let mut causes = Vec::new();
    for (reason, paused) in &run.pauses {
        // Pauses after refusals are how a limit is kept to, and so are part of μ.
        if *paused > (window.end - window.start).mul_f64(NOTABLE / 2.0)
            && *reason != Reason::Throttled
        {
            let (paused, why) = (seconds(paused.as_secs_f64()), reason.words());
            let cause = format!("dispatch stood still for {paused} of the run because {why}");
            causes.push(cause);
        }
    }
    let (sent, batches) = (total(Column::RecordsSent), total(Column::Batches));
    let full = Backlog::Records.batch(scenario);
    let mut faults = scenario.faults.values();
    if drain.saturated_s < 0.8 * drain.measured_s.0.unwrap_or(0.0)
        && run.measures.get(Metric::AttemptsPerRecord) > Some(1.0)
        && faults.all(|fault| fault.until <= window.start || fault.from >= window.end)
    {
        causes.push("capacity stood idle while records waited out their backoff".into());
    }
    if sent < (1.0 - NOTABLE / 2.0) * batches * full {
        let (size, full) = (number(sent / batches), number(full));
        causes.push(format!("batches held {size} records of a possible {full}"));
    }
    causes
}

fn why_faster(drain: &Drain, scenario: &Scenario) -> Vec<String> {
    let (more_arrived, more_left) = surpluses(drain);
    let peak = drain.peak as f64;
    let mut causes = Vec::new();
    if more_left > NOTABLE / 3.0 {
        let invalid = scenario.provider.records.reject_permanent.get();
        causes.push(match drain.capacity.binding() {
            Some(ceiling) if ceiling.at_once >= more_left * peak / 2.0 => format!(
                "`{}` admits {} {} at once, which B/(μ−λ) leaves out",
                ceiling.key,
                number(ceiling.at_once),
                drain.backlog.noun()
            ),
            _ if invalid * (1.0 - drain.capacity.success) > NOTABLE / 2.0 => {
                "μ allows for retries of every record, and invalid ones get none".into()
            }
            _ => left_at(drain),
        });
    }
    if more_arrived < -NOTABLE / 3.0 {
        let fewer = number((-more_arrived * peak).round());
        causes.push(format!("{fewer} fewer arrived than λ states"));
    }
    if drain.drained_level as f64 > NOTABLE / 3.0 * peak {
        let level = number(drain.drained_level as f64);
        causes.push(format!("it counts as drained with {level} still waiting"));
    }
    causes
}
