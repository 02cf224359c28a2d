//! What differs between `--live`, `--target` and `serve`: how messages are named at the socket.

use std::io;
use std::sync::Arc;

use bytes::Bytes;

use super::lane::Failure;
use super::listener::Received;
use super::origin::Origin;
use super::pool::Sent;
use crate::engine::EngineError;
use crate::engine::world::World;
use crate::protocol::{Outcome, Request, Response};
use crate::time::Time;

/// Where a request goes, and its form on the wire.
pub(super) type Dispatch = (Arc<Origin>, http::Request<Bytes>);

pub(super) enum Admission<Note> {
    Admit(Request, Note),
    /// It is answered at the socket, and the world never hears of it.
    Answer(http::Response<Bytes>),
}

pub(super) trait Edge {
    /// What is kept of a request in order to answer it.
    type Note;

    fn dispatch(&mut self, sent: &Sent) -> Dispatch;

    fn read_outcome(
        &mut self,
        now: Time,
        sent: &Sent,
        ended: Result<http::Response<Bytes>, Failure>,
    ) -> Result<Outcome, EngineError>;

    fn admit(&mut self, world: &mut World, now: Time, received: Received) -> Admission<Self::Note>;

    /// `is_delivered` is false if the answer is lost, or if its client has hung up.
    fn answer(
        &mut self,
        world: &World,
        now: Time,
        note: Self::Note,
        response: &Response,
        is_delivered: bool,
    ) -> http::Response<Bytes>;

    /// A connection was opened from this local port.
    fn connected(&mut self, _port: u16) {}

    /// Whether the run must end now that a connection could not be accepted.
    fn cannot_accept(&mut self, _error: &io::Error) -> bool {
        true
    }
}

impl Failure {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Connect(_) => Outcome::Refused,
            Self::Broken(_) | Self::TooLarge => Outcome::Reset,
        }
    }
}
