//! The synthetic provider: a state machine that does no I/O and reads no clock.

mod faults;
mod job;
mod jobs;
mod keys;
mod limits;
mod records;
mod sender;
mod service;
mod shipments;

use slab::Slab;

use crate::ledger::{Ledger, LimitUse};
use crate::protocol::{
    Body, Call, Condition, Endpoint, Handle, HttpDate, JobId, Outcome, RecordId, Request,
    RequestId, Response, RetryAfter,
};
use crate::random::Seed;
use crate::scenario::{HintFormat, Scenario};
use crate::time::{Calendar, Duration, Time};
use faults::{Fate, Faults};
use jobs::Jobs;
use keys::Keys;
use limits::Limits;
use records::Records;
use sender::WebhookSender;
use service::{Service, Work};
use shipments::Shipments;

/// What the provider needs of an engine.
pub trait Port<'a> {
    fn now(&self) -> Time;
    fn wake(&mut self, at: Time, timer: Timer);
    fn answer(&mut self, call: Received, response: Response);
    /// The request took effect, but its answer is never sent.
    fn withhold(&mut self, request_id: RequestId, response: Response);
    /// Cuts the request's connection.
    fn reset(&mut self, request_id: RequestId);
    /// Sends a webhook, whose outcome comes back under `delivery`.
    fn deliver(&mut self, delivery: Handle, request: Request);
    fn ledger(&mut self) -> &mut Ledger<'a>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    Served(u32),
    /// An answer that took no service is due.
    Refusal(u32),
    StallEnded,
    JobReady(JobId),
    JobDone(JobId),
    Publish,
    Deliver(Handle),
}

/// A request that awaits its answer.
#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub request_id: RequestId,
    pub endpoint: Endpoint,
    pub at: Time,
}

pub struct Provider<'a> {
    scenario: &'a Scenario,
    calendar: Calendar,
    faults: Faults<'a>,
    limits: Limits<'a>,
    keys: Keys,
    service: Service<'a>,
    refusals: Slab<(Received, Response)>,
    jobs: Jobs<'a>,
    records: Records<'a>,
    shipments: Option<Shipments<'a>>,
    sender: Option<WebhookSender<'a>>,
}

impl<'a> Provider<'a> {
    pub fn new(
        scenario: &'a Scenario,
        seed: Seed,
        calendar: Calendar,
        port: &mut impl Port<'a>,
    ) -> Self {
        let faults = Faults::new(scenario, seed);
        faults
            .stall_ends()
            .for_each(|end| port.wake(end, Timer::StallEnded));
        Self {
            scenario,
            calendar,
            faults,
            limits: Limits::new(&scenario.provider),
            keys: Keys::default(),
            service: Service::new(&scenario.provider, seed),
            refusals: Slab::new(),
            jobs: Jobs::new(&scenario.provider.jobs, seed),
            records: Records::new(&scenario.provider, seed),
            shipments: scenario
                .shipment_events()
                .map(|(webhooks, arrivals)| Shipments::new(webhooks, arrivals, seed, port)),
            sender: scenario
                .webhooks
                .as_ref()
                .map(|webhooks| WebhookSender::new(webhooks, seed)),
        }
    }

    #[inline(always)]
    pub fn handle_request(
        &mut self,
        request_id: RequestId,
        endpoint: Endpoint,
        mut request: Request,
        port: &mut impl Port<'a>,
    ) {
        let now = port.now();
        let received = Received {
            request_id,
            endpoint,
            at: now,
        };
        if let Some(response) = self.answer_at_the_door(now, endpoint, &request) {
            let due = now
                + self
                    .scenario
                    .provider
                    .refusal_latency
                    .max(Duration::MICROSECOND);
            return port.wake(
                due,
                Timer::Refusal(self.refusals.insert((received, response)) as u32),
            );
        }
        let group = port
            .ledger()
            .group_of(|| self.jobs.reference_of(&request.call));
        port.ledger().concurrency_changed(group, endpoint, 1);
        if let Call::Status { condition, .. } = &mut request.call
            && self.faults.strips_condition(now)
        {
            *condition = Condition::None;
        }
        self.service.admit(Work {
            received,
            request,
            group,
            fate: self.faults.fate(now, endpoint),
        });
        self.start_service(port);
    }

    /// The answer to a request that does not get into the queue.
    #[inline(always)]
    fn answer_at_the_door(
        &mut self,
        now: Time,
        endpoint: Endpoint,
        request: &Request,
    ) -> Option<Response> {
        let honours_keys = self.scenario.provider.idempotency;
        let early = (self
            .faults
            .status(now, endpoint)
            .or_else(|| self.limits.refusal(now, endpoint, request)))
        .or_else(|| self.records.oversized(&request.call))
        .or_else(|| {
            honours_keys
                .then(|| self.keys.repeat(&request.call))
                .flatten()
        })
        .or_else(|| {
            self.service
                .is_full(self.faults.is_stalled(now))
                .then(|| Response::error(503))
        });
        if early.is_none() && honours_keys {
            self.keys.register(&request.call);
        }
        early.map(|response| Response {
            allowance: self.limits.allowance(now, endpoint, request.client),
            ..response
        })
    }

    #[inline(always)]
    fn start_service(&mut self, port: &mut impl Port<'a>) {
        let now = port.now();
        while self.service.can_start() && !self.faults.is_stalled(now) {
            let (slot, time) = self
                .service
                .start(|work| self.jobs.is_unchanged(now, &work.request.call));
            let added = self
                .faults
                .latency(now, self.service.get(slot).received.endpoint);
            port.wake(
                now + (time + added).max(Duration::MICROSECOND),
                Timer::Served(slot),
            );
        }
    }

    #[inline(always)]
    pub fn handle_timer(&mut self, timer: Timer, port: &mut impl Port<'a>) {
        match timer {
            Timer::Served(slot) => {
                let work = self.service.finish(slot);
                self.serve(work, port);
                self.start_service(port);
            }
            Timer::Refusal(slot) => {
                let (received, mut response) = self.refusals.remove(slot as usize);
                self.stamp(port.now(), received.endpoint, &mut response);
                port.answer(received, response);
            }
            Timer::StallEnded => self.start_service(port),
            Timer::JobReady(job) => self.jobs.handle_ready(job, port),
            Timer::JobDone(job) => {
                if let (Some(reference), Some(sender)) =
                    (self.jobs.handle_done(job, port), &mut self.sender)
                {
                    sender.announce(reference, port);
                }
            }
            Timer::Publish => {
                if let (Some(shipments), Some(sender)) = (&mut self.shipments, &mut self.sender) {
                    shipments.publish(sender, port);
                }
            }
            Timer::Deliver(delivery) => self
                .sender
                .iter_mut()
                .for_each(|sender| sender.deliver(delivery, port)),
        }
    }

    pub fn handle_outcome(
        &mut self,
        delivery: Handle,
        outcome: &Outcome,
        port: &mut impl Port<'a>,
    ) {
        self.sender
            .iter_mut()
            .for_each(|sender| sender.handle_outcome(delivery, outcome, port));
    }

    /// The request takes effect here, whether or not its client still waits.
    #[inline(always)]
    fn serve(
        &mut self,
        Work {
            received,
            request,
            group,
            fate,
        }: Work,
        port: &mut impl Port<'a>,
    ) {
        let now = port.now();
        port.ledger()
            .concurrency_changed(group, received.endpoint, -1);
        let mut response = match &request.call {
            Call::Create {
                reference,
                announce,
                ..
            } => {
                port.ledger().job_created(*reference, group);
                self.jobs.create(*reference, *announce, port)
            }
            Call::Status { job, condition } => self.jobs.status(now, *job, *condition),
            Call::Result { job } => self.jobs.result(*job),
            Call::Cancel { job } => self.jobs.cancel(*job, port),
            Call::FindJob { reference } => self.jobs.find(now, *reference),
            Call::Records { batch, .. } => {
                self.records.store(batch, self.faults.rejection(now), port)
            }
            Call::Lookup(batch) => self.records.look_up(batch),
            Call::Shipments(wanted) => Response::new(
                200,
                Body::History(
                    self.shipments
                        .as_ref()
                        .map(|all| all.history(wanted))
                        .unwrap_or_default(),
                ),
            ),
            Call::Background | Call::Webhook { .. } => Response::new(200, Body::Empty),
        };
        if self.scenario.provider.idempotency {
            self.keys.finish(&request.call, &response);
        }
        if response.status == 304 {
            self.limits
                .refund_not_modified(now, received.at, request.client);
        }
        response.allowance = self
            .limits
            .allowance(now, received.endpoint, request.client);
        match fate {
            Fate::Answered => {
                self.stamp(now, received.endpoint, &mut response);
                port.answer(received, response);
            }
            Fate::Lost => port.withhold(received.request_id, response),
            Fate::Reset => {
                port.withhold(received.request_id, response);
                port.reset(received.request_id);
            }
        }
    }

    /// Puts the answer's times on the provider's calendar, and lets header faults strike.
    #[inline(always)]
    fn stamp(&mut self, now: Time, endpoint: Endpoint, response: &mut Response) {
        let start = self.faults.skew(now, endpoint, self.calendar.start);
        let date = HttpDate::at(start + now.since_start());
        response.date = Some(date);
        if let (Some(RetryAfter::Seconds(seconds)), HintFormat::Date) = (
            response.retry_after,
            self.scenario.provider.retry_after_format,
        ) {
            response.retry_after = Some(RetryAfter::Date(HttpDate(date.0.saturating_add(seconds))));
        }
        if let Body::Job(job) = &mut response.body {
            job.updated_at += start;
        }
        if !self.scenario.faults.is_empty() {
            self.faults.rewrite(now, endpoint, response);
        }
    }

    /// Brings into cache what a request in service will need, and returns its request_id.
    #[inline]
    pub fn prefetch(&self, slot: u32) -> RequestId {
        let work = self.service.get(slot);
        if let Call::Status { job, .. } = work.request.call {
            self.jobs.prefetch(job);
        }
        work.received.request_id
    }

    pub fn limit_uses(&self) -> Vec<LimitUse> {
        self.limits.uses()
    }

    pub fn forget_record(&mut self, record: RecordId) {
        self.records.forget(record);
    }

    /// Whether it has no request to serve, no job to start, and no event left to publish or deliver.
    pub fn is_idle(&self) -> bool {
        self.service.len() == 0
            && !self.jobs.has_backlog()
            && self.shipments.as_ref().is_none_or(Shipments::is_over)
            && self.sender.as_ref().is_none_or(WebhookSender::is_idle)
    }

    pub fn events_under_way(&self) -> impl Iterator<Item = u32> {
        self.sender.iter().flat_map(WebhookSender::events)
    }

    /// How much it holds of each thing that can pile up.
    pub fn load(&self) -> [(usize, &'static str); 3] {
        [
            (
                self.service.len(),
                "requests are queued or in service at the provider; bound `provider.queue`",
            ),
            (self.jobs.len(), "jobs are held at the provider"),
            (
                self.sender.as_ref().map_or(0, WebhookSender::len),
                "webhooks await delivery",
            ),
        ]
    }
}
