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
pub(crate) use scatter::{Front, FrontPoint};

use crate::capacity::Backlog;
use crate::results::Results;

/// Every name that [`draw`] can give, so that a clash is found before a run and not after it.
pub(crate) const FILE_NAMES: [&str; 17] = [
    "load.png",
    "responses.png",
    "detection-lag.png",
    "load-against-lag.png",
    "creation-backlog.png",
    "job-backlog.png",
    "backlog.png",
    "lanes.png",
    "oldest-age.png",
    "acceptance-latency.png",
    "goodput.png",
    "dead-letters.png",
    "indeterminate.png",
    "deliveries.png",
    "events.png",
    "consumer-backlog.png",
    "processing-lag.png",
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

/// The charts that have something to show, in reading order.
pub(crate) fn draw(results: &Results) -> Result<Vec<Chart>, ChartError> {
    figures(results).par_iter().map(layout::render).collect()
}

/// A sweep's points, with the front through those that no other beats on both metrics.
pub(crate) fn front(front: &Front) -> Result<Chart, ChartError> {
    layout::render(&scatter::front(front))
}

fn figures(results: &Results) -> Vec<figure::Figure> {
    let data = data::ChartData::new(results);
    let mut figures = vec![
        timelines::load(&data),
        timelines::responses(&data),
        distributions::detection_lag(&data),
        scatter::load_against_lag(&data),
        backlogs::drain(&data, Backlog::Creations),
        backlogs::drain(&data, Backlog::Jobs),
        backlogs::drain(&data, Backlog::Records),
        timelines::lanes(&data),
        timelines::oldest_age(&data),
        distributions::acceptance_latency(&data),
        backlogs::goodput(&data),
        timelines::dead_letters(&data),
        timelines::indeterminate(&data),
        timelines::deliveries(&data),
        timelines::events(&data),
        backlogs::drain(&data, Backlog::Events),
        distributions::processing_lag(&data),
    ];
    debug_assert!(figures.iter().map(|figure| figure.file_name).eq(FILE_NAMES));
    figures.retain(|figure| !figure.panels.is_empty());
    figures
}
