//! Each real client's grade, as `serve` gives it.

use std::cmp::Reverse;
use std::io;

use super::csv::{self, cell};
use super::text::{count, counted, labelled, strings, table, value};
use crate::ledger::grading::Grade;
use crate::metrics::{Metric, Unit};

pub(crate) const FILE: &str = "grades.csv";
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
pub(crate) fn render(clients: &[(String, Grade)]) -> String {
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
    let mut rows = Vec::new();
    for (name, grade) in clients.iter().take(MAX_ROWS) {
        let requests = count(grade.count(Metric::Requests));
        let polls = count(grade.count(Metric::Polls));
        let [mean, max] = grade.lags().map(|lag| value(Unit::Seconds, lag));
        let faults = count(grade.faults());
        rows.push(vec![name.clone(), requests, polls, mean, max, faults]);
    }
    let mut text = table(strings(&header), rows);
    if clients.len() > MAX_ROWS {
        let rest = counted(clients.len() - MAX_ROWS, "more client");
        text += &format!("… and {rest} in {FILE}.\n");
    }
    text.push('\n');
    for fault in Grade::FAULTS {
        text.extend(describe_fault(fault, clients));
    }
    if clients.iter().all(|(_, grade)| grade.faults() == 0) {
        text += "No client did anything wrong.\n";
    }
    text
}

/// Names the client that had the fault most often, and the remedy. `None` if no client had it.
fn describe_fault(fault: Metric, clients: &[(String, Grade)]) -> Option<String> {
    let mut at_fault = Vec::from_iter(clients.iter().filter(|(_, grade)| grade.count(fault) > 0));
    at_fault.sort_by_key(|(_, grade)| Reverse(grade.count(fault)));
    let ((name, grade), others) = at_fault.split_first()?;
    let mut text = format!("{} by {name}", count(grade.count(fault)));
    if !others.is_empty() {
        text += &format!(", and some by {}", counted(others.len(), "other client"));
    }
    text += &format!(". {}.", remedy(fault));
    Some(labelled(&format!("{}: ", fault.name()), &text))
}

/// A row for each client.
pub(crate) fn csv(clients: &[(String, Grade)]) -> io::Result<Vec<u8>> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    writer.write_field("client")?;
    writer.write_record(Grade::default().values().map(|(metric, _)| metric.name()))?;
    for (name, grade) in clients {
        writer.write_field(&*csv::text(name))?;
        writer.write_record(grade.values().map(|(_, value)| cell(value)))?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}
