//! Runs a scenario over real sockets, in real time.
//!
//! One `Driver` serves all three modes (`--live`, `--target` and `serve`). Each mode gives it an
//! `Adapter`, which translates between the world's typed messages and HTTP.

pub(crate) mod adapter;
pub(crate) mod clock;
pub(crate) mod connection;
pub(crate) mod driver;
pub(crate) mod events;
pub(crate) mod listener;
mod loopback;
pub(crate) mod meter;
pub(crate) mod origin;
mod pool;
mod proxy_headers;
pub(crate) mod relay;
mod sockets;
pub(crate) mod system;
pub(crate) mod upstream;

pub(crate) use loopback::run;

pub(crate) type Result<T, E = super::EngineError> = std::result::Result<T, E>;
