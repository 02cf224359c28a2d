//! Shows a log as a table, so that a trace reads it as it does CSV.

use std::path::Path;

use indexmap::IndexSet;
use serde_json::Value;

use super::error::{Result, bail};
use super::records::Record;
use crate::logs::{Entry, JsonFields, Kind, Log, Route, json_lines};
use crate::metrics::figures::counted;

const REQUEST_COLUMNS: [&str; 7] = [
    "time", "method", "path", "route", "status", "bytes", "latency",
];
const MAX_COLUMNS: usize = 1_000;

/// The columns of JSON Lines are all the fields that its lines have.
pub(super) fn header(path: &Path) -> Result<Record> {
    let log = Log::open(path)?;
    if log.kind != Kind::JsonLines {
        return Ok(Record::new(0, REQUEST_COLUMNS));
    }
    let mut names = IndexSet::new();
    log.each_line(|_, line, _| {
        for (name, _) in json_lines::parse(line)? {
            if names.len() < MAX_COLUMNS {
                names.insert(name);
            }
        }
        Ok(())
    })?;
    Ok(Record::new(0, names))
}

/// Visits every row, and returns a description of the lines that could not be read.
pub(super) fn each_row(
    path: &Path,
    header: &Record,
    mut visit: impl FnMut(&Record) -> Result<()>,
) -> Result<String> {
    let mut outcome = Ok(());
    let mut visit = |row: Record| {
        if outcome.is_ok() {
            outcome = visit(&row);
        }
    };
    let log = Log::open(path)?;
    let tally = if log.kind == Kind::JsonLines {
        log.each_line(|number, line, _| {
            let fields = json_lines::parse(line)?;
            let cell = |column| match fields.iter().find(|(name, _)| name == column) {
                Some((_, Value::String(text))) => text.clone(),
                Some((_, other)) => other.to_string(),
                None => String::new(),
            };
            visit(Record::new(number, header.cells().map(cell)));
            Ok(())
        })?
    } else {
        log.read(&JsonFields::default(), |number, entry| {
            visit(row_of(number, entry))
        })?
    };
    outcome?;
    let lines = counted(tally.unreadable_lines() as usize, "line");
    if tally.is_too_damaged() {
        bail!(
            "{lines} cannot be read: {}; fix or remove them",
            tally.describe_unreadable()
        );
    }
    if tally.unreadable.is_empty() {
        return Ok(String::new());
    }
    Ok(format!(
        "; could not read {lines}: {}",
        tally.describe_unreadable()
    ))
}

fn row_of(number: u64, entry: &Entry<'_>) -> Record {
    let mut route = Route::default();
    route.set(entry.method, entry.target);
    let path = Route::path_of(entry.target);
    let time = jiff::Timestamp::from_nanosecond(entry.time.0.into()).unwrap_or_default();
    let bytes = entry
        .bytes_down
        .map(|bytes| bytes.to_string())
        .unwrap_or_default();
    let latency = entry
        .latency
        .map(|seconds| seconds.to_string())
        .unwrap_or_default();
    Record::new(
        number,
        [
            &time.to_string(),
            entry.method,
            path,
            &route.shape,
            &entry.status.to_string(),
            &bytes,
            &latency,
        ],
    )
}
