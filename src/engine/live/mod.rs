//! Runs a scenario over real sockets, in real time.
//!
//! One `Driver` serves all three modes (`--live`, `--target` and `serve`). Each mode gives it an
//! `Adapter`, which translates between the world's typed messages and HTTP.

mod adapter;
mod clock;
mod connection;
mod driver;
mod listener;
mod loopback;
mod meter;
mod origin;
mod pool;
mod proxy_headers;
mod relay;
mod serve;
mod sockets;
mod system;
mod target;
mod upstream;

pub(crate) use loopback::run;
pub(crate) use serve::{Journal, Served, Server};
pub(crate) use target::{announce, check_target, run_against};

type Result<T, E = super::EngineError> = std::result::Result<T, E>;
