//! `report.html`: one page that needs nothing else, for a reader who ran nothing.

mod settings;
mod sweep;
mod working;

use std::ops::Range;

use askama::Template;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;

pub(crate) use sweep::render_sweep;

use super::charts::{self, Chart};
use super::grades;
use super::text::checks::{self, CheckRows};
use super::text::sections::{self, Detail, Sections};
use super::text::{drains, lead, outline, split_code};
use crate::ledger::MistakeSummary;
use crate::results::{Results, Severity};

/// More strategies than this continue in another table, so that a printed page cuts none off.
const MAX_COLUMNS: usize = 5;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    results: &'a Results,
    /// The few that show the answer, and then the others.
    lead_charts: Vec<&'a Chart>,
    charts: Vec<&'a Chart>,
    answer: Vec<lead::Point>,
    verdict: Option<(bool, String)>,
    findings: Vec<(Severity, String)>,
    checks: CheckRows,
    sections: Sections,
    workings: IndexMap<working::Working, Vec<&'a str>>,
    settings: settings::Settings,
}

pub(crate) fn render(results: &Results, charts: &[Chart]) -> Result<String, askama::Error> {
    let (lead_charts, charts) = charts::split_lead(results, charts);
    let page = Page {
        results,
        lead_charts,
        charts,
        answer: lead::points(results),
        verdict: checks::verdict(results),
        findings: outline::findings(results).collect(),
        checks: checks::rows(results),
        sections: sections::sections(results, Detail::Full),
        workings: working::of(results),
        settings: settings::of(results),
    };
    page.render()
}

impl Page<'_> {
    /// The indexes of the strategies in each table.
    fn blocks(&self) -> Vec<Range<usize>> {
        let count = self.results.strategies.len();
        let size = count.div_ceil(count.div_ceil(MAX_COLUMNS).max(1)).max(1);
        let block = |first: usize| first..count.min(first + size);
        (0..count).step_by(size).map(block).collect()
    }

    /// Only `serve` has any, and it has one run.
    fn mistakes(&self) -> &[MistakeSummary] {
        let run = self
            .results
            .strategies
            .first()
            .and_then(|strategy| strategy.runs.first());
        run.map_or(&[], |run| &run.mistakes)
    }

    fn has_remarks(&self) -> bool {
        let mut findings = self.results.findings.iter();
        findings.any(|finding| !finding.severity.is_grave())
    }

    fn has_losses(&self) -> bool {
        let mut findings = self.results.findings.iter();
        findings.any(|finding| finding.severity.is_grave())
    }
}

fn colour(index: &usize) -> String {
    let [red, green, blue] = charts::colour(*index);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn embedded(chart: &Chart) -> String {
    BASE64_STANDARD.encode(&chart.png)
}
