//! The discrete-event engine.

use super::{EngineError, Run};
use crate::ledger::Measurement;
use crate::scenario::Scenario;

pub fn run(_scenario: &Scenario, run: Run<'_>) -> Result<Measurement, EngineError> {
    run.control.advance(0);
    Err(EngineError::Runaway("the simulated engine is not built yet".into()))
}
