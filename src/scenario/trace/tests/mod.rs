mod any_input;
mod bins;
mod columns;
mod files;
mod numbers;
mod times;

use super::{Layout, Rows, Trace, TraceError, read};
use crate::time::Duration;

fn read_bytes(bytes: impl AsRef<[u8]>, layout: &Layout) -> Result<Trace, TraceError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path(), layout)
}

#[track_caller]
fn trace_with(text: &str, layout: &Layout) -> Trace {
    match read_bytes(text, layout) {
        Ok(trace) => trace,
        Err(error) => panic!("{text:?} was refused: {error}"),
    }
}

#[track_caller]
fn rows(text: &str) -> Rows {
    trace_with(text, &Layout::default()).rows
}

#[track_caller]
fn assert_reading(text: &str, expected: &str) {
    let reading = trace_with(text, &Layout::default()).reading;
    assert!(reading.contains(expected), "{reading}");
}

#[track_caller]
fn assert_refused_with(text: &str, layout: &Layout, parts: &[&str]) {
    let message = read_bytes(text, layout).expect_err(text).to_string();
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "{text:?}: {message}"
    );
}

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    assert_refused_with(text, &Layout::default(), parts);
}

fn counting(column: &str) -> Layout {
    Layout {
        count: Some(column.to_owned()),
        ..Layout::default()
    }
}

fn arrivals(millis: &[u64]) -> Rows {
    Rows::Arrivals(millis.iter().copied().map(Duration::from_millis).collect())
}

fn minute_bins(bins: &[(u64, f64)]) -> Rows {
    let bins = bins
        .iter()
        .map(|&(minute, count)| (Duration::from_secs(minute * 60), count));
    Rows::Bins {
        width: Duration::from_secs(60),
        bins: bins.collect(),
    }
}
