//! The discrete-event engine: messages arrive at once, and time jumps from timer to timer.

use super::world::{Message, Sides, World};
use super::{EngineError, Run};
use crate::ledger::Measurement;
use crate::protocol::Outcome;
use crate::scenario::Scenario;
use crate::time::{Calendar, Time};

/// A few milliseconds' worth.
const EVENTS_BETWEEN_CHECKS: u32 = 4_096;

pub fn run(scenario: &Scenario, run: Run<'_>) -> Result<Measurement, EngineError> {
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
            Message::Request { ticket, request, .. } => world.handle_request(now, ticket, request),
            Message::Answer(ticket, response) => {
                world.handle_outcome(now, ticket, Outcome::Answer(response))
            }
            Message::Reset(ticket) => world.handle_outcome(now, ticket, Outcome::Reset),
            Message::Unsent(..) | Message::Abandon(_) => {}
        }
    }
}
