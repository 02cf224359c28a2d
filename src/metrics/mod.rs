//! What is measured, and the containers that hold it.

mod catalogue;
mod definition;
pub mod figures;
mod histogram;
mod measures;
mod series;

pub use catalogue::Metric;
pub use definition::{Family, Shown, Timing, Unit, Worse};
pub use histogram::{Histogram, Quantiles};
pub use measures::{Measures, Part, Value};
pub use series::{Column, Series};
