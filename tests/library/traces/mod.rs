mod any_input;
mod bins;
mod columns;
mod exports;
mod files;
mod numbers;
mod times;

use crate::scenario::Arrivals;
use crate::time::Duration;
use crate::traces::{Bin, Layout, Rows, Trace, TraceError, read};

fn read_bytes(bytes: impl AsRef<[u8]>, layout: &Layout) -> Result<Trace, TraceError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path(), layout)
}

/// `keys` is TOML, as it would be written under `arrivals`.
fn layout(keys: &str) -> Layout {
    toml::from_str::<Arrivals>(keys).unwrap().layout()
}

#[track_caller]
fn trace_with(text: &str, keys: &str) -> Trace {
    match read_bytes(text, &layout(keys)) {
        Ok(trace) => trace,
        Err(error) => panic!("{text:?} was refused: {error}"),
    }
}

#[track_caller]
fn rows(text: &str) -> Rows {
    trace_with(text, "").rows
}

#[track_caller]
fn assert_reading(text: &str, expected: &str) {
    let reading = trace_with(text, "").reading;
    assert!(reading.contains(expected), "{reading}");
}

#[track_caller]
fn assert_refused_with(text: &str, keys: &str, parts: &[&str]) {
    let message = read_bytes(text, &layout(keys)).expect_err(text).to_string();
    for part in parts {
        assert!(message.contains(part), "{text:?}: {message}");
    }
}

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    assert_refused_with(text, "", parts);
}

fn arrivals(millis: &[u64]) -> Rows {
    Rows::Arrivals(millis.iter().copied().map(Duration::from_millis).collect())
}

fn minute_bins(bins: &[(u64, f64)]) -> Rows {
    let width = Duration::from_secs(60);
    let to_bin = |&(minute, count)| Bin {
        start: width * minute,
        width,
        count,
    };
    let bins = bins.iter().map(to_bin).collect();
    Rows::Bins(bins)
}
