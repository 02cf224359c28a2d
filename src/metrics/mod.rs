//! What is measured, and the containers that hold it.

mod catalogue;
mod definition;
pub(crate) mod figures;
mod histogram;
mod measures;
mod series;

pub use catalogue::Metric;
pub use definition::Unit;
pub(crate) use definition::{Family, Shown, Timing, Worse};
pub(crate) use histogram::{Histogram, Quantiles};
pub(crate) use measures::{Measures, Part, Value};
pub(crate) use series::{Column, Series};
