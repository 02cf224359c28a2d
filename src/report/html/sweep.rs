//! `sweep.html`: a sweep's answer, charts and rows on one page.

use askama::Template;
use serde_json::json;

use super::{SCRIPT, embedded, script_hash};
use crate::analysis::sweep::Sweep;
use crate::report::charts::Chart;
use crate::report::comparison::TableData;
use crate::report::sweep;
use crate::report::text::checks::pass_or_fail;
use crate::report::text::{answers, split_code};

/// A longer table shows only the front, as the terminal does.
const MAX_ROWS: usize = 500;

#[derive(Template)]
#[template(path = "sweep.html")]
struct Page<'a> {
    sweep: &'a Sweep,
    charts: &'a [Chart],
    summary: Vec<String>,
    answer: Vec<String>,
    toml: &'a str,
    table: TableData,
    what_if: String,
}

pub(crate) fn render_sweep(sweep: &Sweep, charts: &[Chart]) -> Result<String, askama::Error> {
    let mut shown = Vec::from_iter(0..sweep.rows.len());
    if shown.len() > MAX_ROWS {
        shown = sweep::rows_to_show(sweep);
    }
    let (answer, toml) = sweep::answer(sweep);
    let page = Page {
        sweep,
        charts,
        summary: sweep::summary(sweep),
        answer,
        toml,
        table: sweep::rows(sweep, &shown),
        what_if: what_if(sweep),
    };
    page.render()
}

/// Every row, as the `Sweep` of `templates/report.js`.
fn what_if(sweep: &Sweep) -> String {
    let axes = sweep.question.axes.iter();
    let mut controls =
        Vec::from_iter(axes.map(|axis| json!({ "name": axis.key, "values": axis.values })));
    if sweep.strategies.len() > 1 {
        controls.push(json!({ "name": "Strategy", "values": sweep.strategies }));
    }
    let (header, cells) = sweep::rows(sweep, &Vec::from_iter(0..sweep.rows.len()));
    let figures = sweep::label_columns(sweep)..header.len() - 1;
    let rows = sweep.rows.iter().zip(&cells).map(|(row, cells)| {
        let verdict = [
            pass_or_fail(row.passed()).into(),
            answers::objections(row.all_objections()),
        ];
        [&verdict, &cells[figures.clone()]].concat()
    });
    let rows = Vec::from_iter(rows);
    let start = sweep
        .recommended()
        .or(sweep.rows.iter().position(|row| row.passed()));
    json!({ "controls": controls, "figures": header[figures], "rows": rows, "start": start.unwrap_or(0) }).to_string()
}
