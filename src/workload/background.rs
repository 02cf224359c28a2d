//! Background traffic: one request for each arrival, which only spends limits and service time.
//!
//! It is the smallest workload, and the one to copy for a new one.

use super::{Port, Workload};
use crate::client::{Client, Owner};
use crate::protocol::Call;
use crate::random::{Purpose, Seed};
use crate::scenario::{ArrivalTimes, Scenario};

/// A request of this source arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timer {
    source: u32,
}

struct ArrivalSource {
    arrivals: ArrivalTimes,
    gated: bool,
}

pub(super) struct BackgroundTraffic {
    sources: Vec<ArrivalSource>,
    /// How many of them have more arrivals to come.
    open_sources: usize,
}

impl BackgroundTraffic {
    pub(super) fn new(scenario: &Scenario, seed: Seed, port: &mut impl Port) -> Self {
        let mut traffic = Self {
            sources: Vec::new(),
            open_sources: scenario.background.len(),
        };
        for (source, (name, config)) in (0..).zip(&scenario.background) {
            let draws = seed.background().named(name).stream(Purpose::Arrivals, 0);
            traffic.sources.push(ArrivalSource {
                arrivals: config.arrivals.times(draws),
                gated: !config.bypass_limiter,
            });
            traffic.await_arrival(source, port);
        }
        traffic
    }

    fn await_arrival(&mut self, source: u32, port: &mut impl Port) {
        match self.sources[source as usize].arrivals.next() {
            Some(at) => port.set_timer(at, super::Timer::Background(Timer { source })),
            None => self.open_sources -= 1,
        }
    }
}

impl Workload for BackgroundTraffic {
    type Timer = Timer;

    fn handle_timer(&mut self, timer: Timer, client: &mut Client, port: &mut impl Port) {
        port.ledger().background_arrived();
        let gated = self.sources[timer.source as usize].gated;
        client.submit(Owner::Background, Call::Background, gated, port);
        self.await_arrival(timer.source, port);
    }

    fn is_idle(&self) -> bool {
        self.open_sources == 0
    }
}
