//! The part of the live engine that differs between `--live`, `--target` and `serve`.

use std::io;
use std::sync::Arc;

use super::connection::HttpResult;
use super::listener::InboundRequest;
use super::origin::Origin;
use super::pool::SentRequest;
use crate::engine::EngineError;
use crate::engine::world::World;
use crate::protocol::wire::{HttpRequest, HttpResponse};
use crate::protocol::{Outcome, Request, Response};
use crate::time::Time;

pub(super) enum Admission<Pending> {
    /// Pass the request to the world.
    Admit(Request, Pending),
    /// Answer at once. The world never sees the request.
    Answer(HttpResponse),
}

/// Translates between the world's typed messages and HTTP.
pub(super) trait Adapter {
    /// What is kept from an inbound request in order to answer it.
    type Pending;

    /// Returns where an outbound request goes, and its HTTP form.
    fn encode_request(&mut self, sent: &SentRequest) -> (Arc<Origin>, HttpRequest);

    /// Reads how an outbound request ended. An error stops the run.
    fn read_outcome(
        &mut self,
        now: Time,
        sent: &SentRequest,
        result: HttpResult,
    ) -> Result<Outcome, EngineError>;

    /// Reads an inbound request.
    fn admit(
        &mut self,
        world: &mut World,
        now: Time,
        inbound: InboundRequest,
    ) -> Admission<Self::Pending>;

    /// Encodes the world's response to an inbound request. `is_delivered` is false if a fault drops
    /// the response, or if the client has disconnected.
    fn answer(
        &mut self,
        world: &World,
        now: Time,
        pending: Self::Pending,
        response: &Response,
        is_delivered: bool,
    ) -> HttpResponse;

    /// Called when an outbound connection has been opened from this local port.
    fn connected(&mut self, _port: u16) {}

    /// Called when a connection could not be accepted. Returns whether the run must stop.
    fn accept_failed(&mut self, _error: &io::Error) -> bool {
        true
    }
}
