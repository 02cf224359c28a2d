//! What is measured, and the containers that hold it.

mod catalogue;
pub mod figures;
mod histogram;
mod measures;
mod series;

pub use catalogue::{Family, Metric, Unit, Worse};
pub use histogram::{Histogram, Quantiles};
pub use measures::{Measures, Part, Value};
pub use series::{Column, Series};
