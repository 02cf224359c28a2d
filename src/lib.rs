//! Load simulation and capacity planning for clients of asynchronous, rate-limited HTTP APIs.
//!
//! A [`scenario::Source`] resolves into a plan, and [`analysis::simulate`] runs it:
//!
//! ```
//! use simctl::metrics::Metric;
//! use simctl::scenario::Source;
//!
//! let scenario = r#"
//!     duration = "20m"
//!
//!     [ingest]
//!     backlog = 12_000
//!     arrivals = { rate = "40/s" }
//!     batch_size = 30
//!     limiter = { rate = "2/s" }
//! "#;
//! let plan = Source::parse("backlog.toml", scenario)?.plan(&[], &[])?;
//! let results = simctl::analysis::simulate(&plan)?;
//!
//! let strategy = &results.strategies[0];
//! assert_eq!(strategy.mean(Metric::Capacity), Some(60.0));
//! print!("{}", simctl::report::terminal::render(&results));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod analysis;
pub mod capacity;
pub mod cli;
mod client;
pub mod engine;
pub mod ledger;
pub mod limiter;
pub mod metrics;
pub mod protocol;
mod provider;
pub mod random;
pub mod report;
pub mod results;
pub mod scenario;
pub mod time;
mod workload;
