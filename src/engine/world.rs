//! The clients, the provider and the ledger of one run, behind the interface that both engines drive.

use super::exchanges::{Direction, Exchange, Origin};
use super::hub::{Event, Hub, Transit};
use super::{Control, EngineError, RunOptions};
use crate::client::{self, Clients, Reply};
use crate::ledger::{Ledger, Measurement, Sender};
use crate::protocol::{Call, ClientId, JobId, Outcome, RecordId, Request, RequestId, Response};
use crate::provider::{self, Provider};
use crate::random::Seed;
use crate::scenario::{MAX_CLIENTS, Scenario};
use crate::time::{Calendar, Duration, Time};

pub use crate::ledger::Sides;

/// What the engine is to carry.
#[derive(Debug)]
pub enum Message {
    /// A webhook goes to the receiver, and anything else to the provider.
    Request {
        request_id: RequestId,
        poller: Option<ClientId>,
        request: Request,
    },
    Answer(RequestId, Response),
    /// The answer that a fault keeps from being sent.
    Unsent(RequestId, Response),
    /// Cut the connection that this request came on.
    Reset(RequestId),
    /// This request timed out, so its connection can close.
    Abandon(RequestId),
}

/// Call the `handle_*` methods in order of time, and drain [`World::poll_message`] after each.
pub struct World<'a> {
    scenario: &'a Scenario,
    control: &'a Control,
    hub: Hub<'a>,
    clients: Option<Clients<'a>>,
    provider: Option<Provider<'a>>,
    /// Never, for a provider alone.
    horizon: Time,
    is_out_of_time: bool,
    events: u64,
    progress: u64,
}

impl<'a> World<'a> {
    pub fn new<'run: 'a>(
        scenario: &'a Scenario,
        run: RunOptions<'run>,
        sides: Sides,
        calendar: Calendar,
    ) -> Self {
        let seed = Seed::new(scenario.seed, run.number);
        let ledger = Ledger::new(
            scenario,
            seed,
            sides,
            calendar,
            run.decisions.map(|log| log as _),
        );
        let mut hub = Hub::new(scenario, seed, sides, ledger);
        let provider = sides
            .has_provider()
            .then(|| Provider::new(scenario, seed, calendar, &mut hub));
        let clients = sides
            .has_clients()
            .then(|| Clients::new(scenario, seed, calendar, sides, &mut hub));
        let horizon = if sides.has_clients() {
            scenario.horizon()
        } else {
            Time::NEVER
        };
        // Just after the horizon, so that what happens on it still counts.
        hub.agenda
            .insert(horizon + Duration::from_nanos(1), Event::End);
        Self {
            scenario,
            control: run.control,
            hub,
            clients,
            provider,
            horizon,
            is_out_of_time: false,
            events: 0,
            progress: 0,
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.hub.ledger.now()
    }

    #[inline]
    pub(super) fn advance(&mut self, now: Time) {
        if now > self.now() {
            self.hub.ledger.advance(now.min(self.horizon));
        }
    }

    /// No timer is due before this, though none need be due then.
    pub fn next_wake(&self) -> Option<Time> {
        Some(self.hub.agenda.earliest()).filter(|next| *next < Time::NEVER && !self.is_out_of_time)
    }

    /// Runs the next timer that is due by `until`, at its scheduled time. Returns whether there was one.
    #[inline(always)]
    pub fn handle_wake(&mut self, until: Time) -> bool {
        let Some((at, event)) = self.hub.agenda.pop(until).filter(|_| !self.is_out_of_time) else {
            return false;
        };
        self.advance(at);
        self.events += 1;
        self.hub.may_run_until = until;
        match (event, &mut self.clients, &mut self.provider) {
            (Event::Client(timer), Some(clients), _) => clients.handle_timer(timer, &mut self.hub),
            (Event::Provider(timer), _, Some(provider)) => {
                provider.handle_timer(timer, &mut self.hub)
            }
            (Event::Sweep(direction), ..) => self.sweep(direction),
            (Event::Timeout(request_id), ..) => self.expire(request_id),
            (Event::Arrived(slot), ..) => match self.hub.in_transit.remove(slot as usize) {
                Transit::Outgoing(message) => self.hub.outgoing.push_back(message),
                Transit::Request(request_id, request) => self.receive(request_id, request),
                Transit::Outcome(request_id, outcome) => self.settle(request_id, outcome),
            },
            (Event::End, ..) => self.is_out_of_time = true,
            (Event::Client(_) | Event::Provider(_), ..) => {
                unreachable!("only a side that is present sets timers")
            }
        }
        true
    }

    /// Asks ahead for what the next few timers will need, which with many clients is seldom in cache.
    #[inline]
    pub fn prefetch(&mut self) {
        let (Some(clients), Some(provider)) = (&self.clients, &self.provider) else {
            return;
        };
        let Hub {
            agenda,
            exchanges,
            ledger,
            ..
        } = &mut self.hub;
        for (_, event) in agenda.poll_upcoming() {
            let sender = match *event {
                Event::Client(client::Timer::Poller(poller)) => Some(Sender::Poller(poller)),
                Event::Provider(provider::Timer::Served(slot)) => exchanges
                    .get(provider.prefetch(slot))
                    .and_then(Exchange::sender),
                _ => None,
            };
            if let Some(Sender::Poller(poller)) = sender {
                clients.prefetch(poller);
                ledger.prefetch(poller);
            }
        }
    }

    #[inline]
    pub fn poll_message(&mut self) -> Option<Message> {
        self.hub.outgoing.pop_front()
    }

    /// A request has come, and its answer is to be sent under `request_id`.
    #[inline(always)]
    pub fn handle_request(&mut self, now: Time, request_id: RequestId, request: Request) {
        self.advance(now);
        if self.hub.has_delay() && matches!(request.call, Call::Webhook { .. }) {
            self.hub.carry(Transit::Request(request_id, request));
        } else {
            self.receive(request_id, request);
        }
    }

    #[inline(always)]
    fn receive(&mut self, request_id: RequestId, request: Request) {
        match (
            request.call.endpoint(),
            &mut self.provider,
            &mut self.clients,
        ) {
            (Some(endpoint), Some(provider), clients) => {
                if clients.is_none() {
                    self.hub.ledger.request_sent(
                        None,
                        endpoint,
                        &request.call,
                        self.hub.sizes.format.request_bytes(&request),
                    );
                }
                provider.handle_request(request_id, endpoint, request, &mut self.hub);
            }
            (None, _, Some(clients)) => clients.handle_request(request_id, request, &mut self.hub),
            _ => self
                .hub
                .outgoing
                .push_back(Message::Answer(request_id, Response::error(404))),
        }
    }

    /// A request that this world sent has ended. One that had already timed out is ignored.
    #[inline(always)]
    pub fn handle_outcome(&mut self, now: Time, request_id: RequestId, outcome: Outcome) {
        self.advance(now);
        if self.hub.has_delay()
            && self
                .hub
                .exchanges
                .get(request_id)
                .is_some_and(|exchange| exchange.direction() == Direction::ToProvider)
        {
            self.hub.carry(Transit::Outcome(request_id, outcome));
        } else {
            self.settle(request_id, outcome);
        }
    }

    #[inline]
    fn settle(&mut self, request_id: RequestId, mut outcome: Outcome) {
        let Some(exchange) = self.hub.exchanges.close(request_id) else {
            return;
        };
        // An answer on the stroke of the deadline is late, whichever timer happens to run first.
        if self.now() >= self.hub.exchanges.deadline(&exchange) {
            outcome = Outcome::TimedOut;
        }
        match (exchange.origin, &mut self.clients, &mut self.provider) {
            (
                Origin::Client {
                    sender,
                    endpoint,
                    number,
                },
                Some(clients),
                _,
            ) => {
                let bytes = if let Outcome::Answer(response) = &outcome {
                    self.hub.sizes.of_response(response)
                } else {
                    0
                };
                self.hub.ledger.request_ended(
                    Some(sender),
                    endpoint,
                    exchange.sent,
                    &outcome,
                    bytes,
                );
                clients.handle_reply(
                    sender,
                    &Reply {
                        outcome: &outcome,
                        endpoint,
                        number,
                    },
                    &mut self.hub,
                );
            }
            (Origin::Webhook(delivery), _, Some(provider)) => {
                provider.handle_outcome(delivery, &outcome, &mut self.hub)
            }
            _ => unreachable!("only a side that is present sends requests"),
        }
    }

    #[cold]
    fn sweep(&mut self, direction: Direction) {
        let (expiring, next) = self.hub.exchanges.sweep(direction, self.now());
        expiring
            .into_iter()
            .for_each(|(at, request_id)| self.hub.agenda.insert(at, Event::Timeout(request_id)));
        next.into_iter()
            .for_each(|at| self.hub.agenda.insert(at, Event::Sweep(direction)));
    }

    #[inline(never)]
    fn expire(&mut self, request_id: RequestId) {
        if self.hub.exchanges.get(request_id).is_some() {
            self.hub.outgoing.push_back(Message::Abandon(request_id));
            self.settle(request_id, Outcome::TimedOut);
        }
    }

    /// Whether time is up, or arrivals are over and nothing is left. A provider alone never finishes.
    #[inline]
    pub fn is_finished(&self) -> bool {
        let is_idle = |clients: &Clients<'_>| {
            clients.is_idle()
                && self.provider.as_ref().is_none_or(Provider::is_idle)
                && self.hub.in_transit.is_empty()
                && self.hub.outgoing.is_empty()
        };
        self.is_out_of_time || self.clients.as_ref().is_some_and(is_idle)
    }

    /// Reports progress, and stops a runaway. Call it every so often.
    pub fn check(&mut self) -> Result<(), EngineError> {
        let share = self.now().as_secs_f64() / self.scenario.duration.as_secs_f64().max(1.0);
        self.report_progress((share.min(0.99) * Control::STEPS_PER_RUN as f64) as u64);
        let Some(clients) = &self.clients else {
            return Ok(());
        };
        let loads = clients
            .load()
            .into_iter()
            .chain(self.provider.iter().flat_map(Provider::load));
        let cause = if let Some((_, what)) = loads
            .into_iter()
            .find(|(load, _)| *load > MAX_CLIENTS as usize)
        {
            format!("over {MAX_CLIENTS} {what}")
        } else if let Some(cause) = clients.runaway() {
            cause.to_owned()
        } else if self.events > self.scenario.max_events {
            format!(
                "it needs more than `max_events`, which is {}; shorten it, lengthen its waits or raise that",
                self.scenario.max_events
            )
        } else {
            return Ok(());
        };
        Err(EngineError::Runaway(format!(
            "the run was stopped at {:.3} s: {cause}",
            self.now().as_secs_f64()
        )))
    }

    fn report_progress(&mut self, progress: u64) {
        self.control.advance(progress.saturating_sub(self.progress));
        self.progress = self.progress.max(progress);
    }

    pub fn measure(&mut self, now: Time) -> Measurement {
        self.advance(now);
        let sending = self.provider.iter().flat_map(Provider::events_under_way);
        let receiving = self.clients.iter().flat_map(Clients::events_under_way);
        let limits = self
            .provider
            .as_ref()
            .map(Provider::limit_uses)
            .unwrap_or_default();
        Measurement {
            limits,
            ..self.hub.ledger.measure(sending.chain(receiving))
        }
    }

    pub(super) fn ledger(&self) -> &Ledger<'a> {
        &self.hub.ledger
    }

    /// Adds records to the ingest queue, apart from the scenario's arrivals.
    pub(super) fn offer_records(&mut self, records: u64) {
        if let Some(clients) = &mut self.clients {
            clients.offer_records(records, &mut self.hub);
        }
    }

    /// A run of clients that has not finished is marked as interrupted.
    pub fn finish(mut self, now: Time) -> Measurement {
        self.report_progress(Control::STEPS_PER_RUN);
        let interrupted = self.clients.is_some() && !self.is_finished();
        let mut measurement = Measurement {
            interrupted,
            ..self.measure(now)
        };
        if !self.hub.has_delay() && !self.scenario.network.delay.is_zero() {
            measurement.cautions.push(
                "`network.delay` was not added, since the real network stood in for it.".into(),
            );
        }
        measurement
    }

    pub fn job_published_at(&self, job: JobId) -> Option<Time> {
        self.hub.ledger.job_published_at(job)
    }

    /// The id is about to stand for another record.
    pub fn forget_record(&mut self, record: RecordId) {
        self.provider
            .iter_mut()
            .for_each(|provider| provider.forget_record(record));
        self.hub.ledger.forget_record(record);
    }
}
