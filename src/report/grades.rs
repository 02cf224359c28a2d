//! Each real client's grade, as `serve` gives it.

use std::io;

use super::csv::{cell, text as inert};
use super::text::{counted, number, table, value, wrap_after};
use crate::ledger::grading::Grade;
use crate::metrics::{Metric, Unit};

pub const FILE: &str = "grades.csv";
const MOST_ROWS: usize = 20;

/// What the client should do instead.
fn remedy(fault: Metric) -> &'static str {
    match fault {
        Metric::EarlyRetries => "wait out the Retry-After of a 429 or 503",
        Metric::EarlyPolls => "wait out the Retry-After of a pending job",
        Metric::PollsUnconditional => "send the last ETag in If-None-Match",
        Metric::PollsAfterTerminal => "stop polling a job that has ended",
        Metric::RecordsResentInvalid => "do not resend a record that is not retryable",
        Metric::RecordsResentAccepted => "resend only the rejected records of a batch",
        Metric::SynchronisedBursts => "add jitter to each wait",
        _ => "look up an unanswered write, or give it an Idempotency-Key",
    }
}

/// `clients` come with the most faults first.
pub fn render(clients: &[(String, Grade)]) -> String {
    if clients.is_empty() {
        return "No client sent a request.\n".into();
    }
    let has = |fault: &Metric| clients.iter().any(|(_, grade)| grade.count(*fault) > 0);
    let faults: Vec<Metric> = Grade::FAULTS.into_iter().filter(has).collect();
    let header = ["Client", "requests", "polls", "lag, mean", "lag, max"].into_iter();
    let header = header.chain(faults.iter().map(|fault| fault.name())).map(String::from);
    let row = |(name, grade): &(String, Grade)| {
        let count = |metric: &Metric| number(grade.count(*metric) as f64);

        let cells =
            [name.clone()].into_iter().chain([Metric::Requests, Metric::Polls].iter().map(count));
        let cells = cells.chain(grade.lags().map(|lag| value(Unit::Seconds, lag)));
        cells.chain(faults.iter().map(count)).collect()
    };
    let mut text = table(header.collect(), clients.iter().take(MOST_ROWS).map(row).collect());
    text.truncate(text.trim_end().len());
    if let Some(rest) = clients.get(MOST_ROWS..).filter(|rest| !rest.is_empty()) {
        text += &format!("\n… and {} in {FILE}.", counted(rest.len(), "more client"));
    }
    text.push('\n');
    for fault in &faults {
        text +=
            &format!("\n{}", wrap_after(&format!("{}: ", fault.name()), remedy(*fault)).trim_end());
    }
    text + if faults.is_empty() { "\nNo client did anything wrong.\n" } else { "\n" }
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
