//! `sweep.html`: a sweep's answer, charts and rows on one page.

use askama::Template;

use super::embedded;
use crate::analysis::sweep::Sweep;
use crate::report::charts::Chart;
use crate::report::comparison::TableData;
use crate::report::sweep;
use crate::report::text::split_code;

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
    };
    page.render()
}
