//! A simulation in which a backlog always stands, to see what the clients can achieve.

use super::simulated::deliver_messages;
use super::world::{Sides, World};
use super::{Control, RunOptions};
use crate::ledger::{Measurement, Throughput};
use crate::scenario::{Cost, Scenario};
use crate::time::{Calendar, Time};

/// With this many records offered, or a tenth as many times topped up, the figure has little noise
/// left, and more would take longer than most runs do.
const MAX_RECORDS: u64 = 3_000_000;
/// The same for a run of pollers, which keeps no records waiting.
const MAX_EVENTS: u64 = 4_000_000;

pub(crate) struct SaturatedRun<'a> {
    world: World<'a>,
    /// How many records are kept waiting.
    backlog: u64,
    offered: u64,
    top_ups: u64,
    events: u64,
}

impl<'a> SaturatedRun<'a> {
    pub(crate) fn new(scenario: &'a Scenario, backlog: u64) -> Self {
        // It has a control of its own, so that it neither shows as progress nor stops half way.
        static CONTROL: Control = Control::new();
        // The scenario's own runs count from 1, so this shares no draws with them.
        let run = RunOptions::new(0, &CONTROL);
        let world = World::new(scenario, run, Sides::Both, Calendar::FIXED);
        Self {
            world,
            backlog,
            offered: 0,
            top_ups: 0,
            events: 0,
        }
    }

    /// Returns false if it had to stop before `until`, having done as much work as it may.
    pub(crate) fn run_until(&mut self, until: Time) -> bool {
        loop {
            deliver_messages(&mut self.world);
            let (waiting, _) = self.world.ledger().records_waiting_and_served();
            if waiting < self.backlog {
                self.world.offer_records(self.backlog - waiting);
                self.offered += self.backlog - waiting;
                self.top_ups += 1;
            }
            self.events += 1;
            let has_run_away = self.events.is_multiple_of(4_096) && self.world.check().is_err();
            if has_run_away
                || (self.backlog == 0 && self.events > MAX_EVENTS)
                || self.offered > MAX_RECORDS
                || self.top_ups > MAX_RECORDS / 10
            {
                return false;
            }
            if !self.world.handle_wake(until) {
                self.world.advance(until);
                return true;
            }
        }
    }

    /// Since time zero.
    pub(crate) fn throughput(&self) -> Throughput {
        let (_, served) = self.world.ledger().records_waiting_and_served();
        Throughput {
            served,
            time: self.world.now().since_start(),
        }
    }

    /// The same for pollers that have created their job.
    pub(crate) fn jobs_created(&self) -> Throughput {
        Throughput {
            served: self.world.ledger().jobs_created(),
            time: self.world.now().since_start(),
        }
    }

    pub(crate) fn cost_of_accepted_records(&self) -> Cost {
        self.world.ledger().cost_of_accepted_records()
    }

    /// Whether any request has failed, other than for holding an invalid record.
    pub(crate) fn has_failures(&self) -> bool {
        self.world.ledger().has_failures()
    }

    pub(crate) fn measure(&mut self) -> Measurement {
        self.world.measure(self.world.now())
    }
}
