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
    figures.into_iter().filter(|figure| !figure.panels.is_empty()).collect()
}
