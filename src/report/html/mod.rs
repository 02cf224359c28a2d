//! `report.html`: one page that needs nothing else, for a reader who ran nothing.

mod settings;
mod working;

use std::ops::Range;

use askama::Template;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::charts::{self, Chart};
use super::text::checks::{self, CheckRow};
use super::text::sections::{self, Detail, Section};
use super::text::{drains, outline};
use crate::results::{Results, Severity};

/// More strategies than this continue in another table, so that a printed page cuts none off.
const MAX_COLUMNS: usize = 5;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    results: &'a Results,
    charts: &'a [Chart],
    verdict: Option<(bool, String)>,
    findings: Vec<(Severity, String)>,
    checks: Vec<CheckRow>,
    sections: Vec<Section>,
    workings: Vec<working::Working>,
    settings: settings::Settings,
}

pub fn render(results: &Results, charts: &[Chart]) -> Result<String, askama::Error> {
    let page = Page {
        results,
        charts,
        verdict: checks::verdict(results),
        findings: outline::findings(results).collect(),
        checks: checks::rows(results),
        sections: sections::sections(results, Detail::Full),
        workings: working::of(results),
        settings: settings::of(results).map_err(askama::Error::custom)?,
    };
    page.render()
}

impl Page<'_> {
    /// The places of the strategies in each table.
    fn blocks(&self) -> Vec<Range<usize>> {
        let count = self.results.strategies.len();
        let size = count.div_ceil(count.div_ceil(MAX_COLUMNS).max(1)).max(1);
        (0..count)
            .step_by(size)
            .map(|first| first..count.min(first + size))
            .collect()
    }

    fn has_several_runs(&self) -> bool {
        outline::most_runs(self.results) > 1
    }

    fn has_losses(&self) -> bool {
        self.findings
            .iter()
            .any(|(severity, _)| severity.is_grave())
    }

    /// The strategies that met every threshold of theirs.
    fn passing(&self) -> Vec<&str> {
        let judged = self
            .results
            .strategies
            .iter()
            .filter(|strategy| !strategy.checks.is_empty());
        let passing = judged.filter(|strategy| strategy.checks.iter().all(|check| check.passed));
        passing.map(|strategy| strategy.name.as_str()).collect()
    }
}

fn colour(place: &usize) -> String {
    let [red, green, blue] = charts::colour(*place);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn embedded(chart: &Chart) -> String {
    BASE64_STANDARD.encode(&chart.png)
}

/// Splits prose at its backticks. Each piece says whether it is code.
fn pieces(prose: &str) -> Vec<(bool, &str)> {
    if prose.matches('`').count() % 2 == 1 {
        return vec![(false, prose)];
    }
    [false, true]
        .into_iter()
        .cycle()
        .zip(prose.split('`'))
        .collect()
}
