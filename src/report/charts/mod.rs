//! Charts. `timelines`, `backlogs`, `distributions`, `scatter`, `risk` and `sweeps` say what to show,
//! as a `Figure`. `layout` and `plot` place it on a `Sheet`, which plotters draws as PNG and as SVG.

mod area;
mod backlogs;
mod bitmap;
mod data;
mod distributions;
mod figure;
mod font;
mod guides;
mod layout;
#[cfg(test)]
mod manual;
mod palette;
mod plot;
mod risk;
mod scale;
mod scatter;
mod sheet;
mod svg;
mod sweeps;
#[cfg(test)]
mod tests;
mod timelines;

use indexmap::IndexSet;
use rayon::prelude::*;

pub(super) use palette::colour;

use crate::analysis::sweep::Sweep;
use crate::capacity::Backlog;
use crate::metrics::{Family, Metric, Timing};
use crate::results::{Question, Results};
use backlogs::drain;
use data::ChartData;
use figure::Figure;

type MakeFigure = fn(&ChartData<'_>) -> Figure;

/// A run's charts by file name, in reading order.
const CHARTS: &[(&str, MakeFigure)] = &[
    ("windows.png", risk::windows),
    ("inputs.png", risk::inputs),
    ("load.png", timelines::load),
    ("responses.png", timelines::responses),
    ("detection-lag.png", distributions::detection_lag),
    ("load-against-lag.png", scatter::load_against_lag),
    (
        "staleness-against-requests.png",
        scatter::staleness_against_load,
    ),
    ("change-lag.png", distributions::change_lag),
    ("staleness.png", timelines::staleness),
    ("creation-backlog.png", |data| {
        drain(data, Backlog::Creations)
    }),
    ("job-backlog.png", |data| drain(data, Backlog::Jobs)),
    ("backlog.png", |data| drain(data, Backlog::Records)),
    ("lanes.png", timelines::lanes),
    ("workers.png", timelines::workers),
    ("oldest-age.png", timelines::oldest_age),
    ("acceptance-latency.png", distributions::acceptance_latency),
    ("goodput.png", backlogs::goodput),
    ("dead-letters.png", timelines::dead_letters),
    ("dropped.png", timelines::dropped),
    ("indeterminate.png", timelines::indeterminate),
    ("deliveries.png", timelines::deliveries),
    ("events.png", timelines::events),
    ("consumer-backlog.png", |data| drain(data, Backlog::Events)),
    ("processing-lag.png", distributions::processing_lag),
];
/// A sweep's charts, in reading order.
pub(crate) const SWEEP_FILES: [&str; 3] = ["thresholds.png", "chance.png", "front.png"];

#[derive(Clone, Debug)]
pub(crate) struct Chart {
    /// Fixed for each kind of chart: no name from a scenario is part of it.
    pub file_name: String,
    pub title: String,
    pub png: Vec<u8>,
    pub svg: String,
    /// JSON with the values that a page shows under the pointer.
    pub values: String,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot draw a chart: {0}")]
pub(crate) struct ChartError(String);

impl ChartError {
    fn of(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

/// Every name that [`draw`] can give, so that a clash is found before a run and not after it.
pub(crate) fn file_names() -> impl Iterator<Item = &'static str> {
    CHARTS.iter().map(|(name, _)| *name)
}

/// The charts that have something to show, in reading order.
pub(crate) fn draw(results: &Results) -> Result<Vec<Chart>, ChartError> {
    let data = ChartData::new(results);
    render_all(CHARTS.iter().map(|(name, figure)| (*name, figure(&data))))
}

/// Each threshold against the varied key, the chance of a miss if the rows had runs enough, and the
/// front of the points that no other beats.
pub(crate) fn draw_sweep(sweep: &Sweep) -> Result<Vec<Chart>, ChartError> {
    let figures = [
        sweeps::thresholds(sweep),
        sweeps::chance(sweep),
        scatter::front(sweep),
    ];
    render_all(SWEEP_FILES.into_iter().zip(figures))
}

/// A figure with no panels has nothing to show.
fn render_all(
    figures: impl Iterator<Item = (&'static str, Figure)>,
) -> Result<Vec<Chart>, ChartError> {
    let mut shown = Vec::from_iter(figures.filter(|(_, figure)| !figure.panels.is_empty()));
    for (_, figure) in &mut shown {
        let mut points = figure.panels.iter().flat_map(|panel| panel.marks.points());
        if points.any(|(_, y)| y == f64::INFINITY) {
            let note = "Work that never finished is drawn along the top edge.";
            figure.notes.push(note.into());
        }
    }
    shown
        .par_iter()
        .map(|(name, figure)| render(name, figure))
        .collect()
}

fn render(file_name: &str, figure: &Figure) -> Result<Chart, ChartError> {
    let sheet = layout::lay_out(figure);
    Ok(Chart {
        file_name: file_name.into(),
        title: figure.title.clone(),
        png: bitmap::render(&sheet)?,
        svg: svg::render(&sheet)?,
        values: svg::values(figure, &sheet).to_string(),
    })
}

/// The few charts that show the answer, and the others in reading order.
pub(crate) fn split_lead<'c>(
    results: &Results,
    charts: &'c [Chart],
) -> (Vec<&'c Chart>, Vec<&'c Chart>) {
    const LEAD: usize = 3;
    let families = |passed: bool| {
        let checks = results.checks().filter(move |check| check.passed == passed);
        checks
            .filter_map(|check| Metric::named(&check.metric))
            .map(Metric::family)
    };
    // What broke comes first, then what is traded, then what else is judged or measured.
    let mut names = IndexSet::from(["windows.png", "inputs.png"]);
    names.extend(families(false).flat_map(charts_of));
    if results.answer.question == Question::Drain {
        names.extend(["lanes.png", "backlog.png"]);
    }
    // In a season, what the tiers trade shows in the backlog, and not in the load.
    if !results.answer.trades.is_empty() && !results.is_uncertain() {
        // A chart of load against a lag that is the same for all would favour whatever sends least.
        let traded = results.answer.metrics.iter();
        let timing = traded
            .filter_map(|name| Metric::named(name)?.timing())
            .next();
        if timing == Some(Timing::AcceptanceLatency) {
            names.insert("acceptance-latency.png");
        }
        names.extend([
            "load-against-lag.png",
            "staleness-against-requests.png",
            "load.png",
        ]);
    }
    let workloads = [
        Family::Polling,
        Family::Watch,
        Family::Ingest,
        Family::Webhooks,
        Family::Traffic,
    ];
    names.extend(families(true).chain(workloads).flat_map(charts_of));

    let named = names
        .iter()
        .filter_map(|name| charts.iter().find(|chart| chart.file_name == *name));
    let lead = Vec::from_iter(named.take(LEAD));
    let is_other = |chart: &&Chart| lead.iter().all(|own| own.file_name != chart.file_name);
    let others = charts.iter().filter(is_other).collect();
    (lead, others)
}

/// The charts that show most about a family of metrics.
fn charts_of(family: Family) -> &'static [&'static str] {
    match family {
        Family::Polling => &["detection-lag.png", "creation-backlog.png"],
        Family::Jobs => &["job-backlog.png"],
        Family::Watch => &[
            "change-lag.png",
            "staleness-against-requests.png",
            "staleness.png",
        ],
        Family::Ingest => &["backlog.png", "acceptance-latency.png", "oldest-age.png"],
        Family::Webhooks => &["processing-lag.png", "events.png", "consumer-backlog.png"],
        _ => &["load.png", "responses.png"],
    }
}
