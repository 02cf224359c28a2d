//! Each real client's grade, as `serve` gives it.

use std::cmp::Reverse;
use std::io;

use super::csv::{cell, text as inert};
use super::text::{counted, table, value, wrap_after};
use crate::ledger::grading::Grade;
use crate::metrics::{Metric, Unit};

pub const FILE: &str = "grades.csv";
const MAX_ROWS: usize = 20;

/// What the client should do instead.
fn remedy(fault: Metric) -> &'static str {
    match fault {
        Metric::EarlyRetries => "Wait out the Retry-After of a 429 or 503",
        Metric::EarlyPolls => "Wait out the Retry-After of a pending job",
        Metric::PollsUnconditional => "Send the last ETag in If-None-Match",
        Metric::PollsAfterTerminal => "Stop polling a job that has ended",
        Metric::RecordsResentInvalid => "Do not resend a record that is not retryable",
        Metric::RecordsResentAccepted => "Resend only the rejected records of a batch",
        Metric::SynchronisedBursts => "Add jitter to each wait",
        _ => "Look up an unanswered write, or give it an Idempotency-Key",
    }
}

/// `clients` come with the most faults first.
pub fn render(clients: &[(String, Grade)]) -> String {
    if clients.is_empty() {
        return "No client sent a request.\n".into();
    }
    let header = [
        "Client",
        "Requests",
        "Polls",
        "Lag, mean",
        "Lag, max",
        "Faults",
    ];
    let row = |(name, grade): &(String, Grade)| {
        let [requests, polls, faults] = [
            grade.count(Metric::Requests),
            grade.count(Metric::Polls),
            grade.faults(),
        ]
        .map(|count| value(Unit::Count, count.into()));
        let [mean, max] = grade.lags().map(|lag| value(Unit::Seconds, lag));
        vec![name.clone(), requests, polls, mean, max, faults]
    };
    let rows = clients.iter().take(MAX_ROWS).map(row).collect();
    let mut parts = vec![table(header.map(String::from).into(), rows)];
    if let Some(rest) = clients.get(MAX_ROWS..).filter(|rest| !rest.is_empty()) {
        parts.push(format!(
            "… and {} in {FILE}.",
            counted(rest.len(), "more client")
        ));
    }
    parts.push(String::new());
    parts.extend(
        Grade::FAULTS
            .into_iter()
            .filter_map(|fault| blame(fault, clients)),
    );
    if clients.iter().all(|(_, grade)| grade.faults() == 0) {
        parts.push("No client did anything wrong.".into());
    }
    parts
        .iter()
        .map(|part| format!("{}\n", part.trim_end()))
        .collect()
}

/// Who had the fault most often, and its remedy.
fn blame(fault: Metric, clients: &[(String, Grade)]) -> Option<String> {
    let counts = clients
        .iter()
        .map(|(name, grade)| (grade.count(fault), name));
    let mut counts: Vec<_> = counts.filter(|(count, _)| *count > 0).collect();
    counts.sort_by_key(|(count, _)| Reverse(*count));
    let (most, name) = counts.first()?;
    let others = match counts.len() - 1 {
        0 => String::new(),
        others => format!(", and some by {}", counted(others, "other client")),
    };
    let text = format!(
        "{} by {name}{others}. {}.",
        value(Unit::Count, (*most).into()),
        remedy(fault)
    );
    Some(wrap_after(&format!("{}: ", fault.name()), &text))
}

/// A row for each client.
pub fn csv(clients: &[(String, Grade)]) -> io::Result<Vec<u8>> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    writer.write_field("client")?;
    writer.write_record(Grade::default().values().map(|(metric, _)| metric.name()))?;
    for (name, grade) in clients {
        writer.write_field(&*inert(name))?;
        writer.write_record(grade.values().map(|(_, value)| cell(value)))?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}
