//! The engine of real sockets and wall time.

use super::{EngineError, Run};
use crate::ledger::Measurement;
use crate::scenario::Scenario;

/// Starts the provider on a free loopback port and runs the clients against it.
pub fn run(_scenario: &Scenario, _run: Run<'_>) -> Result<Measurement, EngineError> {
    Err(EngineError::Live("the live engine is not built yet".into()))
}

/// Runs the clients against the user's own service.
pub fn run_against(
    _target: &http::Uri,
    _scenario: &Scenario,
    _run: Run<'_>,
) -> Result<Measurement, EngineError> {
    Err(EngineError::Live("the live engine is not built yet".into()))
}
