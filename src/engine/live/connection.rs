//! An outbound connection: a task that sends one request at a time, and reconnects when it must.

use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedReceiver;

use super::clock::Clock;
use super::driver::{Event, EventSender};
use super::meter::{ByteCounts, Metered};
use super::origin::{Connector, Origin, Stream};
use crate::metrics::Histogram;
use crate::protocol::wire::{HttpRequest, HttpResponse};
use crate::protocol::{Outcome, RequestId};
use crate::scenario::Target;
use crate::time::Time;

/// This is below the shortest listen backlog in common use.
const MAX_LOOPBACK_CONNECTS: usize = 100;

pub(super) struct OutboundRequest {
    pub id: RequestId,
    pub destination: Destination,
    pub request: HttpRequest,
    /// When the world wanted it sent.
    pub due: Time,
}

type RequestReceiver = UnboundedReceiver<Box<OutboundRequest>>;
pub(super) type HttpResult = Result<HttpResponse, TransportError>;

#[derive(Debug, thiserror::Error)]
pub(super) enum TransportError {
    /// The request was never sent.
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("the connection broke: {0}")]
    Broken(Box<dyn std::error::Error + Send + Sync>),
    #[error("the answer was larger than `target.max_response`")]
    TooLarge,
}

impl TransportError {
    pub(super) fn outcome(&self) -> Outcome {
        match self {
            Self::Connect(_) => Outcome::Refused,
            Self::Broken(_) | Self::TooLarge => Outcome::Reset,
        }
    }
}

/// The settings and measurements that all outbound connections share.
pub(super) struct HttpClient {
    pub clock: Clock,
    pub events: EventSender,
    pub bytes: Arc<ByteCounts>,
    /// How long after they were due requests were handed to a socket.
    pub lateness: Mutex<Histogram>,
    connector: Connector,
    max_response_bytes: usize,
    /// Set when the listener runs on this same thread, which cannot accept while it connects. It
    /// keeps a burst of connections from overflowing the listen backlog.
    loopback_permits: Option<Semaphore>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Destination {
    pub origin: Arc<Origin>,
    /// Webhooks have their own connections, because their bytes are not load on the provider.
    pub is_webhook: bool,
}

/// An open HTTP/1.1 socket. It makes progress only while `io` is polled.
struct Socket {
    sender: SendRequest<Full<Bytes>>,
    io: http1::Connection<TokioIo<Metered<Box<dyn Stream>>>, Full<Bytes>>,
}

impl HttpClient {
    /// `remote` has the settings for another program's server. It is `None` if the listener is in
    /// this process.
    pub(super) fn new(remote: Option<&Target>, clock: Clock, events: EventSender) -> Self {
        let permits = Semaphore::new(MAX_LOOPBACK_CONNECTS);
        Self {
            clock,
            events,
            bytes: Arc::default(),
            lateness: Mutex::default(),
            connector: Connector::new(remote.and_then(|target| target.ca_file.clone())),
            max_response_bytes: remote.map_or(usize::MAX, |target| target.max_response.0 as usize),
            loopback_permits: remote.is_none().then_some(permits),
        }
    }

    /// Sends `requests` in turn on one socket, so they must all have the same destination.
    pub(super) async fn run_connection(self: Arc<Self>, mut requests: RequestReceiver) {
        let mut idle: Option<Box<Socket>> = None;
        loop {
            let next = match &mut idle {
                None => requests.recv().await,
                // The socket is polled first, so that no request is sent on one that has closed.
                Some(socket) => tokio::select! {
                    biased;
                    _ = &mut socket.io => {
                        idle = None;
                        continue;
                    }
                    next = requests.recv() => next,
                },
            };
            let Some(outbound) = next else { return };
            let id = outbound.id;
            let result = self.send(&mut idle, *outbound).await;
            self.events.send(Event::Completed(id, result)).ok();
        }
    }

    /// Uses the `idle` socket if it can, and leaves a socket there if it can be used again.
    async fn send(&self, idle: &mut Option<Box<Socket>>, outbound: OutboundRequest) -> HttpResult {
        let mut ready_at = self.clock.now();
        let mut socket = match idle.take().filter(|socket| socket.sender.is_ready()) {
            Some(socket) => socket,
            None => {
                let socket = Box::pin(self.connect(&outbound.destination)).await?;
                // Time spent connecting to another process is its latency, and not our lateness.
                if self.loopback_permits.is_some() {
                    ready_at = self.clock.now();
                }
                socket
            }
        };
        let lateness = ready_at - outbound.due;
        self.lateness.lock().unwrap().record(lateness);
        let response = socket.sender.send_request(outbound.request.map(Full::new));
        let mut read_response = std::pin::pin!(async {
            let broken = |error: hyper::Error| TransportError::Broken(error.into());
            let (head, body) = response.await.map_err(broken)?.into_parts();
            let body = Limited::new(body, self.max_response_bytes);
            match body.collect().await {
                Ok(body) => Ok(HttpResponse::from_parts(head, body.to_bytes())),
                Err(error) if error.is::<LengthLimitError>() => Err(TransportError::TooLarge),
                Err(error) => Err(TransportError::Broken(error)),
            }
        });
        tokio::select! {
            biased;
            _ = &mut socket.io => {
                // A response that arrived just before the close can still be read.
                drop(socket);
                read_response.await
            }
            result = &mut read_response => {
                if result.is_ok() {
                    *idle = Some(socket);
                }
                result
            }
        }
    }

    async fn connect(&self, destination: &Destination) -> Result<Box<Socket>, TransportError> {
        let _permit = match &self.loopback_permits {
            Some(permits) => permits.acquire().await.ok(),
            None => None,
        };
        let connected = self.connector.connect(&destination.origin).await;
        let (stream, port) = connected.map_err(TransportError::Connect)?;
        self.events.send(Event::Connected { port }).ok();
        let mut counts = Vec::new();
        if !destination.is_webhook {
            counts.push(self.bytes.clone());
        }
        match http1::handshake(TokioIo::new(Metered { stream, counts })).await {
            Ok((sender, io)) => Ok(Box::new(Socket { sender, io })),
            Err(error) => Err(TransportError::Connect(io::Error::other(error))),
        }
    }
}
