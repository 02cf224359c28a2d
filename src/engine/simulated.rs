//! The discrete-event engine: messages arrive at once, and time jumps from timer to timer.

use super::world::{Message, Sides, World};
use super::{EngineError, RunOptions};
use crate::ledger::Measurement;
use crate::protocol::Outcome;
use crate::scenario::Scenario;
use crate::time::{Calendar, Time};

/// A few milliseconds' worth.
const EVENTS_BETWEEN_CHECKS: u32 = 4_096;

pub fn run(scenario: &Scenario, run: RunOptions<'_>) -> Result<Measurement, EngineError> {
    let control = run.control;
    let mut world = World::new(scenario, run, Sides::Both, Calendar::FIXED);
    while !control.is_stopped() && (0..EVENTS_BETWEEN_CHECKS).all(|_| step(&mut world)) {
        world.check()?;
    }
    let end = world.now();
    Ok(world.finish(end))
}

/// Returns whether the run goes on.
#[inline]
fn step(world: &mut World<'_>) -> bool {
    deliver_messages(world);
    world.prefetch();
    !world.is_finished() && world.handle_wake(Time::NEVER)
}

#[inline(always)]
pub(super) fn deliver_messages(world: &mut World<'_>) {
    let now = world.now();
    while let Some(message) = world.poll_message() {
        match message {
            Message::Request {
                request_id,
                request,
                ..
            } => world.handle_request(now, request_id, request),
            Message::Answer(request_id, response) => {
                world.handle_outcome(now, request_id, Outcome::Answer(response))
            }
            Message::Reset(request_id) => world.handle_outcome(now, request_id, Outcome::Reset),
            Message::Unsent(..) | Message::Abandon(_) => {}
        }
    }
}
