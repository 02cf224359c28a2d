//! The closed formulas: ceilings, μ, λ and B/(μ−λ). They use the settings, never a measured throughput.

mod backlog;
mod ceilings;
mod demand;
mod flow;
mod projection;
mod quota;

use serde::Serialize;

pub use backlog::{Backlog, Drain, Ending};
pub use ceilings::effective_batch;
pub use flow::Stage;
pub use projection::{Need, Projection};
pub use quota::QuotaOutlook;

use crate::metrics::Value;

/// One thing that bounds throughput.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ceiling {
    /// The scenario key that sets it.
    pub key: String,
    /// Records, jobs or events a second.
    pub per_second: f64,
    /// What a limit that has not been used admits at once, apart from its rate.
    pub at_once: f64,
    /// The arithmetic, such as "2 requests/s × 30 records".
    pub working: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Capacity {
    pub ceilings: Vec<Ceiling>,
    /// The share of attempts that need no retry.
    pub success: f64,
}

impl Capacity {
    /// The lowest ceiling; the first of several that are equal.
    pub fn binding(&self) -> Option<&Ceiling> {
        self.ceilings.iter().min_by(|a, b| a.per_second.total_cmp(&b.per_second))
    }

    /// μ: infinite if nothing bounds it.
    pub fn per_second(&self) -> f64 {
        self.binding().map_or(f64::INFINITY, |ceiling| tidy(ceiling.per_second * self.success))
    }
}

/// B ÷ (μ − λ) in seconds, or never when μ ≤ λ.
pub fn drain_time(backlog: f64, capacity: f64, arrival_rate: f64) -> Value {
    if capacity > arrival_rate {
        tidy(backlog / (capacity - arrival_rate)).into()
    } else {
        Value::NEVER
    }
}

/// Drops the noise of binary fractions, so that μ = λ is not taken for μ > λ.
fn tidy(value: f64) -> f64 {
    if value < 1e6 { (value * 1e9).round() / 1e9 } else { value }
}

/// A figure in a line of working.
fn figure(value: f64) -> String {
    let places = if value >= 1.0 { 1e3 } else { 1e6 };
    ((value * places).round() / places).to_string()
}

fn records(count: f64) -> String {
    format!("{} record{}", figure(count), if count == 1.0 { "" } else { "s" })
}
