//! PNG charts. `timelines`, `backlogs`, `distributions` and `scatter` say what to show, as a
//! `Figure`; `layout` and `canvas` draw it.

mod backlogs;
mod canvas;
mod distributions;
mod figure;
mod history;
mod layout;
mod lettering;
mod palette;
mod panel;
mod scale;
mod scatter;
#[cfg(test)]
mod tests;
mod timelines;

use plotters::drawing::DrawingAreaErrorKind;
use rayon::prelude::*;

pub(super) use palette::colour;
pub use scatter::{Front, FrontPoint};

use crate::results::Results;

/// Every name that [`draw`] can give, so that a clash is found before a run and not after it.
pub const FILE_NAMES: [&str; 17] = [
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
pub const FRONT_FILE: &str = "front.png";

#[derive(Clone, Debug)]
pub struct Chart {
    /// Fixed for each kind of chart: no name from a scenario is part of it.
    pub file_name: String,
    pub title: String,
    pub png: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum ChartError {
    #[error("cannot draw a chart: {0}")]
    Drawing(String),
    #[error("cannot encode a chart: {0}")]
    Encoding(#[from] png::EncodingError),
}

impl<E: std::error::Error + Send + Sync> From<DrawingAreaErrorKind<E>> for ChartError {
    fn from(error: DrawingAreaErrorKind<E>) -> Self {
        Self::Drawing(error.to_string())
    }
}

/// The charts that have something to show, in reading order.
pub fn draw(results: &Results) -> Result<Vec<Chart>, ChartError> {
    figures(results).par_iter().map(layout::render).collect()
}

/// A sweep's points, with the front through those that no other beats on both metrics.
pub fn front(front: &Front) -> Result<Chart, ChartError> {
    layout::render(&scatter::front(front))
}

fn figures(results: &Results) -> Vec<figure::Figure> {
    use crate::capacity::Backlog;
    let history = history::History::of(results);
    let figures = [
        timelines::load(&history),
        timelines::responses(&history),
        distributions::detection_lag(&history),
        scatter::load_against_lag(&history),
        backlogs::drain(&history, Backlog::Creations),
        backlogs::drain(&history, Backlog::Jobs),
        backlogs::drain(&history, Backlog::Records),
        timelines::lanes(&history),
        timelines::oldest_age(&history),
        distributions::acceptance_latency(&history),
        backlogs::goodput(&history),
        timelines::dead_letters(&history),
        timelines::indeterminate(&history),
        timelines::deliveries(&history),
        timelines::events(&history),
        backlogs::drain(&history, Backlog::Events),
        distributions::processing_lag(&history),
    ];
    debug_assert!(figures.iter().map(|figure| figure.file_name).eq(FILE_NAMES));
    figures
        .into_iter()
        .filter(|figure| !figure.panels.is_empty())
        .collect()
}
