//! PNG charts.

use crate::results::Results;

#[derive(Clone, Debug)]
pub struct Chart {
    pub file_name: String,
    pub title: String,
    pub png: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot draw a chart: {0}")]
pub struct ChartError(String);

/// A sweep's points on two metrics.
#[derive(Clone, Debug)]
pub struct Front {
    pub title: String,
    /// The full name of the metric across.
    pub x_metric: String,
    /// The full name of the metric up.
    pub y_metric: String,
    pub points: Vec<FrontPoint>,
}

#[derive(Clone, Debug)]
pub struct FrontPoint {
    pub strategy: String,
    /// The settings that were varied.
    pub label: String,
    /// A point with a figure that is not finite is counted in a note, and not drawn.
    pub x: f64,
    pub y: f64,
    pub passed: bool,
    pub on_front: bool,
    pub recommended: bool,
}

pub fn draw(_results: &Results) -> Result<Vec<Chart>, ChartError> {
    Ok(Vec::new())
}

pub fn front(front: &Front) -> Result<Chart, ChartError> {
    Ok(Chart { file_name: "front.png".into(), title: front.title.clone(), png: Vec::new() })
}
