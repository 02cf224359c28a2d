//! An outbound connection: a task that sends one request at a time, and reconnects when it must.

use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedReceiver;

use super::clock::Clock;
use super::events::{Event, EventSender, HttpResult, TransportError};
use super::meter::{ByteCounts, Metered};
use super::origin::{Connector, MAX_IDLE_BEFORE_WRITE, Origin, Stream};
use crate::metrics::Histogram;
use crate::protocol::RequestId;
use crate::protocol::wire::{HttpRequest, HttpResponse, Padding};
use crate::scenario::Target;
use crate::time::Time;

/// This is below the shortest listen backlog in common use.
const MAX_LOOPBACK_CONNECTS: usize = 100;

/// How long to wait for the reset that shows that a server had closed before a request reached it.
const MAX_ROUND_TRIP: Duration = Duration::from_millis(250);

pub(crate) struct OutboundRequest {
    pub id: RequestId,
    pub destination: Destination,
    pub request: HttpRequest,
    /// When the world wanted it sent.
    pub due: Time,
    /// Whether only the length of a successful answer matters.
    pub discards_body: bool,
}

type RequestReceiver = UnboundedReceiver<Box<OutboundRequest>>;

/// The settings and measurements that all outbound connections share.
pub(crate) struct HttpClient {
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
    /// The longest that a connection was idle before its server closed it.
    idle_timeout: Mutex<Option<Duration>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Destination {
    pub origin: Arc<Origin>,
    /// Webhooks have their own connections, because their bytes are not load on the provider.
    pub is_webhook: bool,
}

/// An open HTTP/1.1 socket. It makes progress only while `io` is polled.
struct Socket {
    sender: SendRequest<Full<Bytes>>,
    io: http1::Connection<TokioIo<Metered<Box<dyn Stream>>>, Full<Bytes>>,
    /// When its last answer came; `None` while it is new.
    idle_since: Option<Instant>,
}

/// Whether the server had closed the connection before the request came, and so never read it. Such
/// a server ends the stream first, and then resets it because of the data that followed. One that
/// read the request and then closed, or that crashed, does only one of the two.
async fn was_closed_first(stream: &TcpStream, error: &hyper::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    let kind = cause.map(io::Error::kind);
    if error.is_canceled() || kind == Some(io::ErrorKind::BrokenPipe) {
        return true;
    }
    if !error.is_incomplete_message() && kind != Some(io::ErrorKind::UnexpectedEof) {
        return false;
    }
    tokio::time::timeout(MAX_ROUND_TRIP, stream.ready(Interest::ERROR))
        .await
        .ok();
    matches!(stream.take_error(), Ok(Some(_)))
}

/// Returns the body, and how many more bytes were dropped. With `discards` it keeps only the start,
/// which is enough to show an error document.
async fn read_body(
    mut body: Limited<Incoming>,
    discards: bool,
) -> Result<(Bytes, u64), Box<dyn std::error::Error + Send + Sync>> {
    const KEPT_BYTES: usize = 16 << 10;
    if !discards {
        return Ok((body.collect().await?.to_bytes(), 0));
    }
    let (mut start, mut discarded) = (Vec::new(), 0);
    while let Some(frame) = body.frame().await {
        let data = frame?.into_data().unwrap_or_default();
        let kept = data.len().min(KEPT_BYTES - start.len());
        start.extend_from_slice(&data[..kept]);
        discarded += (data.len() - kept) as u64;
    }
    Ok((start.into(), discarded))
}

impl HttpClient {
    /// `remote` has the settings for another program's server. It is `None` if the listener is in
    /// this process.
    pub(crate) fn new(remote: Option<&Target>, clock: Clock, events: EventSender) -> Self {
        let permits = Semaphore::new(MAX_LOOPBACK_CONNECTS);
        Self {
            clock,
            events,
            bytes: Arc::default(),
            lateness: Mutex::default(),
            connector: Connector::new(remote.and_then(|target| target.ca_file.clone())),
            max_response_bytes: remote.map_or(usize::MAX, |target| target.max_response.0 as usize),
            loopback_permits: remote.is_none().then_some(permits),
            idle_timeout: Mutex::default(),
        }
    }

    /// Sends `requests` in turn on one socket, so they must all have the same destination.
    pub(crate) async fn run_connection(self: Arc<Self>, mut requests: RequestReceiver) {
        let mut idle: Option<Box<Socket>> = None;
        loop {
            let next = match &mut idle {
                None => requests.recv().await,
                // The socket is polled first, so that no request is sent on one that has closed.
                Some(socket) => tokio::select! {
                    biased;
                    _ = &mut socket.io => {
                        self.note_idle_close(socket.idle_since);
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
        let request = &outbound.request;
        let can_use = |socket: &Socket| {
            socket.sender.is_ready()
                && (request.method().is_safe() || self.is_safe_for_write(socket))
        };
        let socket = match idle.take().filter(|socket| can_use(socket)) {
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
        if let Some(answer) = self.exchange(socket, idle, &outbound).await? {
            return Ok(answer);
        }
        let socket = Box::pin(self.connect(&outbound.destination)).await?;
        let answer = Box::pin(self.exchange(socket, idle, &outbound)).await?;
        Ok(answer.expect("a new connection has not been idle"))
    }

    /// Gives `None` if the server had closed the socket while it was idle, so that nothing was sent.
    async fn exchange(
        &self,
        mut socket: Box<Socket>,
        idle: &mut Option<Box<Socket>>,
        outbound: &OutboundRequest,
    ) -> Result<Option<HttpResponse>, TransportError> {
        let mut head = std::pin::pin!(
            socket
                .sender
                .send_request(outbound.request.clone().map(Full::new))
        );
        let early = tokio::select! {
            biased;
            // A shutdown would send more data, and so hide which side closed first.
            _ = poll_fn(|context| socket.io.poll_without_shutdown(context)) => None,
            head = &mut head => Some(head),
        };
        let (response, mut open) = match early {
            Some(Ok(response)) => (response, Some(socket)),
            ended => {
                let Socket { io, idle_since, .. } = *socket;
                let stream = io.into_parts().io.into_inner().stream;
                // A response that arrived just before the close can still be read.
                match if let Some(failed) = ended {
                    failed
                } else {
                    head.await
                } {
                    Ok(response) => (response, None),
                    Err(error)
                        if idle_since.is_some()
                            && Box::pin(was_closed_first(stream.tcp(), &error)).await =>
                    {
                        self.note_idle_close(idle_since);
                        return Ok(None);
                    }
                    Err(error) => return Err(TransportError::Broken(error.into())),
                }
            }
        };
        let (mut head, body) = response.into_parts();
        let discards = outbound.discards_body && head.status.is_success();
        let mut body = std::pin::pin!(read_body(
            Limited::new(body, self.max_response_bytes),
            discards
        ));
        let mut read = None;
        if let Some(socket) = &mut open {
            tokio::select! {
                biased;
                _ = &mut socket.io => {}
                result = &mut body => read = Some(result),
            }
        }
        let is_last = head
            .headers
            .get(http::header::CONNECTION)
            .is_some_and(|value| value == "close");
        if let Some(mut socket) = open.take()
            && matches!(read, Some(Ok(_)))
            && !is_last
        {
            socket.idle_since = Some(Instant::now());
            *idle = Some(socket);
        }
        match if let Some(read) = read {
            read
        } else {
            body.await
        } {
            Ok((body, discarded)) => {
                if discarded > 0 {
                    head.extensions.insert(Padding(discarded));
                }
                Ok(Some(HttpResponse::from_parts(head, body)))
            }
            Err(error) if error.is::<LengthLimitError>() => Err(TransportError::TooLarge),
            Err(error) => Err(TransportError::Broken(error)),
        }
    }

    fn note_idle_close(&self, idle_since: Option<Instant>) {
        let mut timeout = self.idle_timeout.lock().unwrap();
        *timeout = (*timeout).max(idle_since.map(|since| since.elapsed()));
    }

    /// Whether the socket is well clear of the time at which its server might close it.
    fn is_safe_for_write(&self, socket: &Socket) -> bool {
        let is_own_server = self.loopback_permits.is_some();
        let seen = self.idle_timeout.lock().unwrap().unwrap_or(Duration::MAX);
        let max_idle = MAX_IDLE_BEFORE_WRITE.min(seen / 2);
        is_own_server
            || socket
                .idle_since
                .is_none_or(|since| since.elapsed() <= max_idle)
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
            Ok((sender, io)) => Ok(Box::new(Socket {
                sender,
                io,
                idle_since: None,
            })),
            Err(error) => Err(TransportError::Connect(io::Error::other(error))),
        }
    }
}
