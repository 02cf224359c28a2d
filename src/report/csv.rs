//! The CSV files. Figures keep every digit, and runs count from 1.

use std::borrow::Cow;
use std::io::{self, Write};

use ::csv::Writer;
use indexmap::IndexSet;

use crate::ledger::Decision;
use crate::metrics::{Column, Metric, Value};
use crate::results::Results;

/// Unknown is empty, and never is `inf`.
pub(crate) fn cell(value: Value) -> String {
    match value.0 {
        // Adding zero turns −0 into 0.
        Some(figure) if !figure.is_nan() => (figure + 0.0).to_string(),
        _ => String::new(),
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
pub(crate) fn text(text: &str) -> Cow<'_, str> {
    const SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    if text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(SIGNS) {
        return format!("'{text}").into();
    }
    text.into()
}

/// The whole catalogue, so that scripts can count on a column, then the groups' and lanes' metrics.
pub(super) fn columns<'a>(present: impl Iterator<Item = &'a String>) -> IndexSet<&'a str> {
    let catalogue = Metric::ALL.iter().map(|metric| metric.name());
    catalogue.chain(present.map(String::as_str)).collect()
}

fn metric_names(results: &Results) -> IndexSet<&str> {
    let strategies = results.strategies.iter();
    columns(strategies.flat_map(|strategy| strategy.metrics.keys()))
}

/// `summary.csv`: each strategy's means over its runs.
pub(crate) fn summary(results: &Results, out: impl Write) -> io::Result<()> {
    let names = metric_names(results);
    let mut writer = Writer::from_writer(out);
    writer.write_record(["strategy"].iter().chain(&names))?;
    for strategy in &results.strategies {
        writer.write_field(&*text(&strategy.name))?;
        let spreads = names.iter().map(|name| strategy.metrics.get(*name));
        writer.write_record(spreads.map(|spread| cell(spread.map(|each| each.mean).into())))?;
    }
    writer.flush()
}

/// `runs.csv`: the same metrics for each run.
pub(crate) fn runs(results: &Results, out: impl Write) -> io::Result<()> {
    let names = metric_names(results);
    let mut writer = Writer::from_writer(out);
    writer.write_record(["strategy", "run"].iter().chain(&names))?;
    for strategy in &results.strategies {
        for (number, run) in (1u32..).zip(&strategy.runs) {
            writer.write_field(&*text(&strategy.name))?;
            writer.write_field(number.to_string())?;
            let figures = names.iter().map(|name| run.measures.named(name));
            writer.write_record(figures.map(Value).map(cell))?;
        }
    }
    writer.flush()
}

/// `timeseries.csv`: for each bin of each run, the counts in it and the highest levels reached.
pub(crate) fn timeseries(results: &Results, out: impl Write) -> io::Result<()> {
    let mut writer = Writer::from_writer(out);
    let mut header = vec!["strategy", "run", "time_s", "bin_s"];
    header.extend(Column::ALL.iter().map(|column| column.name()));
    writer.write_record(header)?;
    for strategy in &results.strategies {
        let name = text(&strategy.name);
        for (number, run) in (1u32..).zip(&strategy.runs) {
            let width = run.series.width().as_secs_f64();
            let columns = Vec::from_iter(Column::ALL.iter().map(|each| run.series.values(*each)));
            for bin in 0..run.series.bins() {
                writer.write_field(&*name)?;
                let place = [f64::from(number), bin as f64 * width, width].map(Some);
                let figures = columns.iter().map(|values| Some(values.as_ref()?[bin]));
                writer.write_record(place.into_iter().chain(figures).map(Value).map(cell))?;
            }
        }
    }
    writer.flush()
}

pub(crate) const DECISIONS_HEADER: &str =
    "strategy,run,time_s,record,request,attempt,status,class,action,wait_s,reason\n";

/// One row of `decisions.csv`.
pub(crate) fn decision(
    out: &mut Writer<impl Write>,
    strategy: &str,
    run: u32,
    row: &Decision,
) -> io::Result<()> {
    let [time, wait] =
        [row.time.since_start(), row.wait].map(|time| cell(time.as_secs_f64().into()));
    let record = row.record.map(|record| record.0);
    let place = (text(strategy), run, time, record, row.request, row.attempt);
    Ok(out.serialize((place, row.status, row.class, row.action, wait, row.reason))?)
}
