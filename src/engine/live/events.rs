//! What the socket tasks tell the driver, and what it answers.

use std::io;
use std::net::SocketAddr;
use std::time::Instant;

use http::Response;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::relay::{Relay, Rest};
use super::upstream::Forwarded;
use crate::protocol::wire::{HttpRequest, HttpResponse};
use crate::protocol::{Outcome, RequestId};

pub(crate) enum Event {
    Received(InboundRequest, oneshot::Sender<Reply>),
    Connected {
        port: u16,
    },
    Completed(RequestId, HttpResult),
    AcceptFailed(io::Error),
    /// The inbound connection with this number has ended.
    Closed {
        connection: u64,
        was_cut: bool,
    },
    Forwarded(RequestId, Box<Forwarded>),
}

pub(crate) type EventSender = UnboundedSender<Event>;

/// The channel from the socket tasks. A listener may fill it before there is a driver.
pub(crate) struct Events {
    pub sender: EventSender,
    pub receiver: UnboundedReceiver<Event>,
    /// One that has been received, and that the driver is to handle first.
    pub first: Option<Event>,
}

impl Events {
    pub(crate) fn new() -> Self {
        let (sender, receiver) = unbounded_channel();
        Self {
            sender,
            receiver,
            first: None,
        }
    }
}

pub(crate) struct InboundRequest {
    pub request: HttpRequest,
    /// What has not been read of its body. Only a request for an upstream has any.
    pub rest: Rest,
    pub peer: SocketAddr,
    /// The number of its connection, and when that was opened.
    pub connection: u64,
    pub opened: Instant,
    /// When its headers had come.
    pub began: Instant,
}

/// If the sender of a reply is dropped instead, the request is never answered.
pub(crate) enum Reply {
    Answer(Response<Relay>),
    Reset,
}

pub(crate) type HttpResult = Result<HttpResponse, TransportError>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum TransportError {
    /// The request was never sent.
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("the connection broke: {0}")]
    Broken(Box<dyn std::error::Error + Send + Sync>),
    #[error("the answer was larger than `target.max_response`")]
    TooLarge,
}

impl TransportError {
    pub(crate) fn outcome(&self) -> Outcome {
        match self {
            Self::Connect(_) => Outcome::Refused,
            Self::Broken(_) | Self::TooLarge => Outcome::Reset,
        }
    }
}
