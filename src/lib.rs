//! Load simulation and capacity planning.

pub mod scenario;
pub mod time;
