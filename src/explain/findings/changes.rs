//! What the changes and the autoscaler did.

use super::Notes;
use crate::ledger::Measurement;
use crate::metrics::Column;
use crate::metrics::figures::{number, seconds};
use crate::time::Time;

pub(super) fn add_to(notes: &mut Notes<'_>) {
    let scenario = &*notes.strategy.scenario;
    for (place, name) in scenario.changes.keys().enumerate() {
        let text = describe(notes, place);
        notes.note(format!("Change {name} {text}."));
    }
    autoscaler(notes);
}

/// The times in which a change was in force, as far as the run went.
fn spans(run: &Measurement, place: usize) -> impl Iterator<Item = (Time, Time)> {
    let own = run.changes.iter().filter(move |span| span.change == place);
    own.map(|span| (span.time.start, span.time.end.min(run.ended)))
}

fn describe(notes: &Notes<'_>, place: usize) -> String {
    let scenario = &*notes.strategy.scenario;
    let in_force = |run: &Measurement| {
        spans(run, place)
            .map(|(from, until)| (until - from).as_secs_f64())
            .reduce(|a, b| a + b)
    };
    let Some((length, runs)) = notes.where_seen(in_force) else {
        return "never took effect".into();
    };
    let counts =
        |run: &Measurement| Some(spans(run, place).count() as f64).filter(|count| *count > 0.0);
    let times = notes.where_seen(counts).map_or(1.0, |(mean, _)| mean);
    let mut firsts = Vec::from_iter(
        notes
            .strategy
            .runs
            .iter()
            .filter_map(|run| Some(spans(run, place).next()?.0)),
    );
    firsts.sort_unstable();

    let [earliest, latest] = [firsts[0], firsts[firsts.len() - 1]].map(|at| scenario.moment(at));
    let mut when = if earliest == latest {
        format!("at {earliest}")
    } else {
        format!("between {earliest} and {latest}")
    };
    if times > 1.0 {
        let mean = if firsts.len() > 1 { " on average" } else { "" };
        when = format!("{} times{mean}, first {when}", number(times));
    }
    let mean = if firsts.len() > 1 { "a mean of " } else { "" };
    format!(
        "took effect{runs}{} {when}, and was in force for {mean}{}",
        if runs.is_empty() { "" } else { "," },
        seconds(length)
    )
}

fn autoscaler(notes: &mut Notes<'_>) {
    let Some(ingest) = notes
        .strategy
        .scenario
        .ingest
        .as_ref()
        .filter(|ingest| ingest.autoscale.is_some())
    else {
        return;
    };
    let most = |run: &Measurement| {
        run.series
            .highest(Column::Workers, &(Time::ZERO..run.ended))
    };
    let highest = notes.strategy.runs.iter().map(most).fold(0.0, f64::max);
    let Some((_, runs)) = notes.where_seen(|run| Some(most(run)).filter(|most| *most == highest))
    else {
        return;
    };
    if highest == 0.0 {
        return;
    }
    let bound = if highest == f64::from(ingest.most_workers) {
        ", its `max`,"
    } else {
        ""
    };
    let from = ingest.workers;
    notes.note(if highest == f64::from(from) {
        format!("The autoscaler never had more than the {from} it started with.")
    } else {
        format!("The autoscaler took the workers from {from} to {highest}{bound}{runs}.")
            .replace(",.", ".")
    });
}
