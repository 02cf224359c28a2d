//! `report.html`.

use super::charts::Chart;
use crate::results::Results;

pub fn render(_results: &Results, _charts: &[Chart]) -> Result<String, askama::Error> {
    Ok(String::new())
}
