//! PNG charts. `timelines`, `backlogs`, `distributions` and `scatter` say what to show, as a
//! `Figure`; `layout` and `canvas` draw it.

mod backlogs;
mod canvas;
mod data;
mod distributions;
mod figure;
mod font;
mod layout;
mod palette;
mod panel;
mod scale;
mod scatter;
#[cfg(test)]
mod tests;
mod timelines;

use rayon::prelude::*;

pub(super) use palette::colour;

use crate::analysis::sweep::Sweep;
use crate::capacity::Backlog;
use crate::results::Results;
use backlogs::drain;
use data::ChartData;
use figure::Figure;

type MakeFigure = fn(&ChartData<'_>) -> Figure;

/// A run's charts by file name, in reading order.
const CHARTS: &[(&str, MakeFigure)] = &[
    ("load.png", timelines::load),
    ("responses.png", timelines::responses),
    ("detection-lag.png", distributions::detection_lag),
    ("load-against-lag.png", scatter::load_against_lag),
    ("creation-backlog.png", |data| {
        drain(data, Backlog::Creations)
    }),
    ("job-backlog.png", |data| drain(data, Backlog::Jobs)),
    ("backlog.png", |data| drain(data, Backlog::Records)),
    ("lanes.png", timelines::lanes),
    ("oldest-age.png", timelines::oldest_age),
    ("acceptance-latency.png", distributions::acceptance_latency),
    ("goodput.png", backlogs::goodput),
    ("dead-letters.png", timelines::dead_letters),
    ("indeterminate.png", timelines::indeterminate),
    ("deliveries.png", timelines::deliveries),
    ("events.png", timelines::events),
    ("consumer-backlog.png", |data| drain(data, Backlog::Events)),
    ("processing-lag.png", distributions::processing_lag),
];
pub(crate) const FRONT_FILE: &str = "front.png";

#[derive(Clone, Debug)]
pub(crate) struct Chart {
    /// Fixed for each kind of chart: no name from a scenario is part of it.
    pub file_name: String,
    pub title: String,
    pub png: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot encode a chart: {0}")]
pub(crate) struct ChartError(#[from] png::EncodingError);

/// Every name that [`draw`] can give, so that a clash is found before a run and not after it.
pub(crate) fn file_names() -> impl Iterator<Item = &'static str> {
    CHARTS.iter().map(|(name, _)| *name)
}

/// The charts that have something to show, in reading order.
pub(crate) fn draw(results: &Results) -> Result<Vec<Chart>, ChartError> {
    let data = ChartData::new(results);
    let mut figures = Vec::from_iter(CHARTS.iter().map(|(name, figure)| (*name, figure(&data))));
    figures.retain(|(_, figure)| !figure.panels.is_empty());
    let render = |(name, figure): &(&str, Figure)| layout::render(name, figure);
    figures.par_iter().map(render).collect()
}

/// A sweep's points, with the front through those that no other beats on both metrics.
pub(crate) fn front(sweep: &Sweep) -> Result<Chart, ChartError> {
    layout::render(FRONT_FILE, &scatter::front(sweep))
}
