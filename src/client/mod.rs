//! The clients: state machines that do no I/O and read no clock.

mod backoff;
mod errands;
mod failure;
mod gate;
mod ingest;
mod polling;
mod sdk;
mod throttle;
mod webhooks;

use crate::ledger::{Ledger, Sender, Sides};
use crate::protocol::{Call, ClientId, Endpoint, Handle, Outcome, Request, RequestId, Response};
use crate::random::Seed;
use crate::scenario::Scenario;
use crate::time::{Calendar, Time};
use errands::Errands;
use failure::Rules;
use gate::Gate;
use ingest::Pipeline;
use polling::Pollers;
use sdk::SdkLayer;
use webhooks::Receiver;

/// What the clients need of an engine.
pub trait Port<'a> {
    fn now(&self) -> Time;
    fn wake(&mut self, at: Time, timer: Timer);
    /// Nothing else happens before this, so the clock may be moved up to it in place of a timer.
    fn quiet_until(&self) -> Time;
    fn skip_to(&mut self, at: Time);
    /// Every request gets one [`Reply`], a timeout if nothing else.
    fn send(&mut self, sender: Sender, request: Request);
    /// Answers a webhook.
    fn answer(&mut self, request_id: RequestId, response: Response);
    fn ledger(&mut self) -> &mut Ledger<'a>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    PollerArrives,
    Poller(ClientId),
    RecordArrives {
        lane: u8,
    },
    /// Something that waited for the gate, a flush or a backoff may now go.
    Dispatch,
    Crash {
        fault: u32,
    },
    Replay,
    BackgroundArrives {
        source: u32,
    },
    Errand(Handle),
    SdkResend(Sender),
    Written(Handle),
    Consumed,
    Reconcile,
}

/// How one request ended.
pub struct Reply<'r> {
    pub outcome: &'r Outcome,
    pub endpoint: Endpoint,
    /// Counts the run's requests from 1.
    pub number: u64,
}

impl<'r> Reply<'r> {
    #[inline]
    fn response(&self) -> Option<&'r Response> {
        if let Outcome::Answer(response) = self.outcome {
            Some(response)
        } else {
            None
        }
    }
}

/// API keys take the first client ids, then come tenants, then pollers.
fn fixed_client(slot: u32) -> ClientId {
    ClientId(Handle { slot, serial: 1 })
}

pub struct Clients<'a> {
    sdk: Option<SdkLayer<'a>>,
    workloads: Workloads<'a>,
}

struct Workloads<'a> {
    pollers: Option<Pollers<'a>>,
    pipeline: Option<Pipeline<'a>>,
    receiver: Option<Receiver<'a>>,
    errands: Errands<'a>,
    gate: Gate<'a>,
    /// The earliest [`Timer::Dispatch`] that is set.
    next_dispatch: Time,
}

impl<'a> Clients<'a> {
    pub fn new(
        scenario: &'a Scenario,
        seed: Seed,
        calendar: Calendar,
        sides: Sides,
        port: &mut impl Port<'a>,
    ) -> Self {
        let rules = Rules::new(scenario, calendar, sides);
        // Set first, so that the opening backlog starts to go before anything arrives.
        port.wake(Time::ZERO, Timer::Dispatch);
        let workloads = Workloads {
            pollers: scenario
                .polling
                .as_ref()
                .map(|polling| Pollers::new(scenario, polling, rules.clone(), seed, port)),
            pipeline: scenario
                .ingest
                .as_ref()
                .map(|ingest| Pipeline::new(scenario, ingest, rules.clone(), seed, port)),
            receiver: scenario
                .webhooks
                .as_ref()
                .filter(|_| sides.has_provider())
                .map(|webhooks| Receiver::new(scenario, webhooks, seed, port)),
            errands: Errands::new(scenario, rules.clone(), seed, port),
            gate: Gate::new(scenario),
            next_dispatch: Time::ZERO,
        };
        Self {
            sdk: scenario
                .retry
                .sdk
                .as_ref()
                .map(|sdk| SdkLayer::new(sdk, rules, seed)),
            workloads,
        }
    }

    #[inline]
    pub fn handle_timer(&mut self, timer: Timer, port: &mut impl Port<'a>) {
        match &mut self.sdk {
            None => self.workloads.handle_timer(timer, port),
            Some(sdk) => {
                if !sdk.takes(timer, port) {
                    self.workloads.handle_timer(timer, &mut sdk.over(port));
                }
            }
        }
    }

    #[inline]
    pub fn handle_reply(&mut self, sender: Sender, reply: &Reply<'_>, port: &mut impl Port<'a>) {
        match &mut self.sdk {
            None => self.workloads.handle_reply(sender, reply, port),
            Some(sdk) => {
                if !sdk.retries(sender, reply, port) {
                    self.workloads
                        .handle_reply(sender, reply, &mut sdk.over(port));
                }
            }
        }
    }

    /// Adds records to the ingest queue, apart from the scenario's arrivals.
    pub fn offer_records(&mut self, records: u64, port: &mut impl Port<'a>) {
        if let Some(pipeline) = &mut self.workloads.pipeline {
            pipeline.offer(records, port);
            port.wake(port.now(), Timer::Dispatch);
            self.workloads.next_dispatch = port.now();
        }
    }

    pub fn handle_request(
        &mut self,
        request_id: RequestId,
        request: Request,
        port: &mut impl Port<'a>,
    ) {
        match (request.call, &mut self.workloads.receiver) {
            (Call::Webhook { notice, authentic }, Some(receiver)) => {
                receiver.handle_delivery(request_id, *notice, authentic, port)
            }
            _ => port.answer(request_id, Response::error(404)),
        }
    }

    #[inline]
    pub fn prefetch(&self, poller: ClientId) {
        self.workloads
            .pollers
            .iter()
            .for_each(|pollers| pollers.prefetch(poller));
    }

    /// Whether arrivals are over and nothing is left.
    #[inline]
    pub fn is_idle(&self) -> bool {
        let Workloads {
            pollers,
            pipeline,
            receiver,
            errands,
            ..
        } = &self.workloads;
        pollers.as_ref().is_none_or(Pollers::is_idle)
            && pipeline.as_ref().is_none_or(Pipeline::is_idle)
            && receiver.as_ref().is_none_or(Receiver::is_idle)
            && errands.is_idle()
    }

    pub fn events_under_way(&self) -> impl Iterator<Item = u32> {
        self.workloads
            .receiver
            .iter()
            .flat_map(Receiver::events_under_way)
    }

    /// How much they hold of each thing that can pile up.
    pub fn load(&self) -> [(usize, &'static str); 3] {
        [
            (
                self.workloads.pollers.as_ref().map_or(0, Pollers::len),
                "pollers are at work at once",
            ),
            (
                self.workloads.errands.len(),
                "background and reconciliation requests are waiting",
            ),
            (
                self.workloads.receiver.as_ref().map_or(0, Receiver::len),
                "events are waiting for the store or the consumers",
            ),
        ]
    }

    /// Why the run cannot go on, for a cause other than [`Self::load`].
    pub fn runaway(&self) -> Option<&'static str> {
        self.workloads
            .pollers
            .as_ref()
            .and_then(Pollers::runaway)
            .or(self.workloads.pipeline.as_ref().and_then(Pipeline::runaway))
    }
}

impl<'a> Workloads<'a> {
    #[inline]
    fn handle_timer(&mut self, timer: Timer, port: &mut impl Port<'a>) {
        match (
            timer,
            &mut self.pollers,
            &mut self.pipeline,
            &mut self.receiver,
        ) {
            (Timer::Poller(poller), Some(pollers), ..) => return pollers.handle_wake(poller, port),
            (Timer::PollerArrives, Some(pollers), ..) => return pollers.handle_arrival(port),
            (Timer::Written(write), pollers, _, Some(receiver)) => {
                if let (Some(poller), Some(pollers)) =
                    (receiver.handle_written(write, port), pollers)
                {
                    pollers.handle_announcement(poller, port);
                }
                return;
            }
            (Timer::Consumed, _, _, Some(receiver)) => return receiver.handle_consumed(port),
            (Timer::Reconcile, _, _, Some(receiver)) => receiver
                .start_round(port)
                .into_iter()
                .for_each(|call| self.errands.add(call, true, port)),
            (Timer::RecordArrives { lane }, _, Some(pipeline), _) => {
                pipeline.handle_arrival(lane.into(), port)
            }
            (Timer::Crash { fault }, _, Some(pipeline), _) => {
                pipeline.handle_crash(fault as usize, &mut self.gate, port)
            }
            (Timer::Replay, _, Some(pipeline), _) => pipeline.handle_replay(port),
            (Timer::BackgroundArrives { source }, ..) => {
                self.errands.handle_arrival(source as usize, port)
            }
            (Timer::Errand(errand), ..) => self.errands.handle_wake(errand, port),
            (Timer::Dispatch, ..) if port.now() >= self.next_dispatch => {
                self.next_dispatch = Time::NEVER
            }
            _ => return,
        }
        self.dispatch(port);
    }

    #[inline]
    fn handle_reply(&mut self, sender: Sender, reply: &Reply<'_>, port: &mut impl Port<'a>) {
        match (sender, &mut self.pollers, &mut self.pipeline) {
            (Sender::Poller(poller), Some(pollers), _) => {
                return pollers.handle_reply(poller, reply, port);
            }
            (Sender::Worker { index, life }, _, Some(pipeline)) => {
                pipeline.handle_reply(index, life, reply, &mut self.gate, port)
            }
            (Sender::Errand(errand), ..) => {
                let is_over = self
                    .errands
                    .handle_reply(errand, reply, &mut self.gate, port);
                if let Some(receiver) = self
                    .receiver
                    .as_mut()
                    .filter(|_| is_over && reply.endpoint == Endpoint::Shipments)
                    && let Some(call) = receiver.handle_history(reply.response(), port)
                {
                    self.errands.add(call, true, port);
                }
            }
            _ => return,
        }
        self.dispatch(port);
    }

    /// Sends what the gate lets through. Errands go first: behind a backlog they would never go.
    #[inline]
    fn dispatch(&mut self, port: &mut impl Port<'a>) {
        let mut next = self.errands.dispatch(&mut self.gate, port);
        if let Some(pipeline) = &mut self.pipeline {
            next = next.min(pipeline.dispatch(&mut self.gate, port));
        }
        if next < self.next_dispatch {
            self.next_dispatch = next;
            port.wake(next, Timer::Dispatch);
        }
    }
}
