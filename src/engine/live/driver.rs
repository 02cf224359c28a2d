//! Moves a world's messages over sockets, and its time with the wall clock.

use std::io;

use bytes::Bytes;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;

use super::clock::Clock;
use super::edge::{Admission, Edge};
use super::lane::{Failure, Order};
use super::listener::{Received, Reply};
use super::machine;
use super::pool::{Pool, Sent};
use crate::engine::EngineError;
use crate::engine::world::{Message, World};
use crate::metrics::Histogram;
use crate::protocol::{Arena, Call, Handle, RequestId};
use crate::time::{Duration, Time};

/// How often a quiet run looks at whether it should stop.
const HEARTBEAT: Duration = Duration::from_millis(20);
/// A timer would round a shorter wait up to a millisecond, so the driver only yields.
const SHORTEST_SLEEP: Duration = Duration::from_nanos(20_000);

pub(super) enum Event {
    Received(Received, oneshot::Sender<Reply>),
    Connected { port: u16 },
    Ended(Handle, Result<http::Response<Bytes>, Failure>),
    CannotAccept(io::Error),
}

pub(super) type Events = UnboundedSender<Event>;

pub(super) struct Driver<'a, E: Edge> {
    pub world: World<'a>,
    pub edge: E,
    pub pool: Pool,
    /// How long after their time answers were handed to a socket.
    pub answer_lateness: Histogram,
    clock: Clock,
    events: UnboundedReceiver<Event>,
    awaited: Arena<(E::Note, oneshot::Sender<Reply>)>,
}

impl<'a, E: Edge> Driver<'a, E> {
    pub fn new(world: World<'a>, edge: E, pool: Pool, events: UnboundedReceiver<Event>) -> Self {
        let (clock, answer_lateness) = (pool.carrier.clock, Histogram::default());
        Self {
            world,
            edge,
            pool,
            answer_lateness,
            clock,
            events,
            awaited: Arena::default(),
        }
    }

    /// Runs until `is_over`, and gives the time then.
    pub async fn run(&mut self, is_over: impl Fn(&World) -> bool) -> Result<Time, EngineError> {
        let mut alarm = std::pin::pin!(tokio::time::sleep(std::time::Duration::ZERO));
        let (mut alarm_at, mut event) = (Time::ZERO, None);
        loop {
            let now = self.clock.now();
            self.catch_up(now);
            if let Some(event) = event.take() {
                self.handle(now, event)?;
                self.carry_messages(now);
            }
            self.world.check()?;
            if is_over(&self.world) {
                return Ok(now);
            }
            event = self.events.try_recv().ok();
            if event.is_some() {
                continue;
            }
            let wake = self.world.next_wake().unwrap_or(Time::NEVER);
            if wake - now < SHORTEST_SLEEP {
                tokio::task::yield_now().await;
                continue;
            }
            if alarm_at <= now || wake < alarm_at {
                alarm_at = wake.min(now + HEARTBEAT);
                alarm.as_mut().reset(self.clock.instant(alarm_at).into());
            }
            tokio::select! {
                biased;
                next = self.events.recv() => event = next,
                () = &mut alarm => {}
            }
        }
    }

    /// Each timer runs at its scheduled time, so that lateness never adds up.
    fn catch_up(&mut self, now: Time) {
        while self.world.handle_wake(now) {
            self.carry_messages(now);
        }
    }

    fn handle(&mut self, now: Time, event: Event) -> Result<(), EngineError> {
        match event {
            Event::Received(received, reply) => {
                match self.edge.admit(&mut self.world, now, received) {
                    Admission::Admit(request, note) => {
                        let request_id = RequestId(self.awaited.insert((note, reply)));
                        self.world.handle_request(now, request_id, request);
                    }
                    Admission::Answer(answer) => {
                        drop(reply.send(Reply::Answer(self.clock.dated(answer))))
                    }
                }
            }
            Event::Connected { port } => self.edge.connected(port),
            Event::Ended(_, Err(Failure::Connect(error))) if machine::is_exhausted(&error) => {
                return Err(machine::shortage(&error, self.pool.in_flight()));
            }
            Event::Ended(lane, ended) => {
                if let Some(sent) = self.pool.release(lane) {
                    let outcome = self.edge.read_outcome(now, &sent, ended)?;
                    self.world.handle_outcome(now, sent.request_id, outcome);
                }
            }
            Event::CannotAccept(error) if self.edge.cannot_accept(&error) => {
                return Err(machine::shortage(&error, self.pool.in_flight()));
            }
            Event::CannotAccept(_) => {}
        }
        Ok(())
    }

    fn carry_messages(&mut self, now: Time) {
        // A withheld answer is followed by a reset, or else its client is left waiting.
        let mut withheld = None;
        while let Some(message) = self.world.poll_message() {
            match message {
                Message::Request {
                    request_id,
                    poller,
                    request,
                } => {
                    self.send(Sent {
                        request_id,
                        poller,
                        request,
                        at: now,
                    });
                }
                Message::Abandon(request_id) => self.pool.abandon(request_id),
                Message::Answer(request_id, response) => {
                    self.answer_lateness.record(now - self.world.now());
                    if let Some((note, reply)) = self.awaited.remove(request_id.0) {
                        let is_heard = !reply.is_closed();
                        let answer = self
                            .edge
                            .answer(&self.world, now, note, &response, is_heard);
                        reply.send(Reply::Answer(answer)).ok();
                    }
                }
                Message::Unsent(request_id, response) => {
                    withheld = self.awaited.remove(request_id.0).map(|(note, reply)| {
                        self.edge.answer(&self.world, now, note, &response, false);
                        reply
                    });
                }
                Message::Reset(_) => drop(withheld.take().map(|reply| reply.send(Reply::Cut))),
            }
        }
    }

    fn send(&mut self, sent: Sent) {
        let (origin, request) = self.edge.dispatch(&sent);
        let is_delivery = matches!(sent.request.call, Call::Webhook { .. });
        self.pool.send(
            origin,
            Order {
                request,
                due: self.world.now(),
                is_delivery,
            },
            sent,
        );
    }
}
