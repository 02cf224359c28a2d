//! The part of the live engine that differs between `--live`, `--target` and `serve`.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use super::Result;
use super::connection::HttpResult;
use super::origin::Origin;
use crate::engine::world::World;
use crate::ledger::grading::Arrival;
use crate::protocol::wire::{HttpRequest, HttpResponse};
use crate::protocol::{ClientId, Outcome, Request, Response};
use crate::time::Time;

/// A request from the world that has no outcome yet.
pub(super) struct SentRequest {
    pub poller: Option<ClientId>,
    pub request: Request,
    pub at: Time,
}

pub(super) struct InboundRequest {
    pub request: HttpRequest,
    pub peer: SocketAddr,
    pub arrival: Arrival,
}

pub(super) enum Admission<A: Adapter> {
    /// Pass the request to the world.
    Admit(Request, A::Pending),
    /// Answer at once. The world never sees the request.
    Answer(HttpResponse),
}

/// Translates between the world's typed messages and HTTP.
pub(super) trait Adapter: Sized {
    /// What is kept from an inbound request in order to answer it.
    type Pending;

    /// Returns where an outbound request goes, and its HTTP form.
    fn encode_request(&mut self, sent: &SentRequest) -> (Arc<Origin>, HttpRequest);

    /// Reads how an outbound request ended. An error stops the run.
    fn outcome(&mut self, now: Time, sent: &SentRequest, result: HttpResult) -> Result<Outcome>;

    /// Reads an inbound request.
    fn admit(&mut self, world: &mut World, now: Time, inbound: InboundRequest) -> Admission<Self>;

    /// Encodes the world's response to an inbound request. This is called even if a fault then drops
    /// the response, or if the client has disconnected.
    fn answer(&mut self, now: Time, pending: &Self::Pending, response: &Response) -> HttpResponse;

    /// Called when a response of `size` bytes goes to a client that is still connected.
    fn delivered(&mut self, _: &World, _now: Time, _: Self::Pending, _: &Response, _size: u64) {}

    /// Called when an outbound connection has been opened from this local port.
    fn connected(&mut self, _port: u16) {}

    /// Called when a connection could not be accepted. Returns whether the run goes on.
    fn survives_failed_accept(&mut self, _error: &io::Error) -> bool {
        false
    }
}
