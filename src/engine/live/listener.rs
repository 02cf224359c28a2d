//! Accepts connections and reads requests from them.
//!
//! A handler only passes its request to the driver and awaits the reply. hyper drops the handler
//! when the client disconnects, and that must not stop the provider's work on the request.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant, SystemTime};

use http::{HeaderValue, Request, Response, StatusCode, Version, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{mpsc, oneshot};

use super::Result;
use super::events::Event;
use super::events::Reply;
use super::events::{EventSender, InboundRequest};
use super::meter::{ByteCounts, Metered};
use super::relay::Relay;
use super::sockets::ClientSocket;
use super::upstream::Interims;
use crate::engine::EngineError;
use crate::protocol::wire::{HttpResponse, Rejection};
use crate::scenario::Serve;

const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_IDLE: Duration = Duration::from_secs(600);
/// A request for an upstream goes on its way after this long, with as much of its body as has come.
const MAX_BODY_WAIT: Duration = Duration::from_millis(250);
const MAX_UNSENT_INTERIMS: usize = 16;

impl Reply {
    /// An answer that is not from the provider.
    pub(crate) fn own(answer: HttpResponse) -> Self {
        Self::Answer(with_date(answer).map(Relay::from))
    }
}

pub(crate) struct HttpServer {
    events: EventSender,
    bytes: Arc<ByteCounts>,
    /// Limits on requests from clients that are not simctl's own.
    limits: Option<Serve>,
    /// Whether requests are passed on, so that a long body is streamed and not refused.
    is_proxy: bool,
}

/// Returns the listener and its address, which has the real port if port 0 was asked for.
pub(crate) fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    bind(address).map_err(|error| EngineError(format!("cannot listen on {address}: {error}")))
}

fn bind(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    // Ask for the longest backlog, because a connection that overflows it waits for a second.
    Ok((socket.listen(u16::MAX.into())?, bound))
}

/// Adds Date to an answer that is not from the provider, as RFC 9110 §6.6.1 requires.
fn with_date(mut answer: HttpResponse) -> HttpResponse {
    let date = httpdate::fmt_http_date(SystemTime::now());
    let date = HeaderValue::try_from(date).expect("a date is plain text");
    answer.headers_mut().insert(header::DATE, date);
    answer
}

impl HttpServer {
    /// Starts to accept connections, and returns the running count of their bytes.
    pub(crate) fn start(
        listener: TcpListener,
        events: EventSender,
        limits: Option<Serve>,
        is_proxy: bool,
    ) -> Arc<ByteCounts> {
        let bytes = Arc::<ByteCounts>::default();
        let server = Self {
            events,
            bytes: bytes.clone(),
            limits,
            is_proxy,
        };
        tokio::spawn(Arc::new(server).accept(listener));
        bytes
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        for number in 0.. {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let connection = InboundConnection::new(self.clone(), stream, peer, number);
                    tokio::spawn(connection.serve());
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    self.events.send(Event::AcceptFailed(error)).ok();
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }
}

struct InboundConnection {
    server: Arc<HttpServer>,
    peer: SocketAddr,
    number: u64,
    opened: Instant,
    socket: ClientSocket,
    bytes: Arc<ByteCounts>,
    /// Whether a request is being handled.
    is_busy: AtomicBool,
    /// The bytes read up to the end of the last request. Any further bytes start a new request.
    consumed: AtomicU64,
}

impl InboundConnection {
    fn new(server: Arc<HttpServer>, stream: TcpStream, peer: SocketAddr, number: u64) -> Self {
        stream.set_nodelay(true).ok();
        let bytes = Arc::<ByteCounts>::default();
        let counts = vec![bytes.clone(), server.bytes.clone()];
        Self {
            server,
            peer,
            number,
            opened: Instant::now(),
            socket: ClientSocket::new(Metered { stream, counts }),
            bytes,
            is_busy: AtomicBool::new(false),
            consumed: AtomicU64::new(0),
        }
    }

    async fn serve(self) {
        let serving = http1::Builder::new()
            .auto_date_header(false)
            .preserve_header_case(self.server.is_proxy)
            .max_header_size(MAX_HEADER_BYTES)
            .serve_connection(
                TokioIo::new(&self.socket),
                service_fn(|request| self.handle(request)),
            );
        let ended = tokio::select! {
            biased;
            ended = serving => Some(ended),
            () = self.timed_out() => None,
        };
        // This side has cut the connection, in place of an answer or in the middle of one.
        let was_cut = matches!(&ended, Some(Err(error)) if error.is_user());
        let connection = self.number;
        self.server
            .events
            .send(Event::Closed {
                connection,
                was_cut,
            })
            .ok();
        if was_cut {
            self.socket.reset_on_close();
        } else if ended.is_some() {
            self.socket.linger().await;
        }
    }

    /// Completes when a request's headers are overdue, or the connection has long been idle.
    ///
    /// hyper's own timeout would also close a connection whose client is only waiting for a
    /// Retry-After to pass, and it costs a timer for each request.
    async fn timed_out(&self) {
        let Some(limits) = &self.server.limits else {
            return std::future::pending().await;
        };
        let timeout = Duration::from(limits.read_timeout);
        let step = timeout / 2;
        let mut last_state = (0, 0, false);
        let mut waited = Duration::ZERO;
        loop {
            tokio::time::sleep(step).await;
            let consumed = self.consumed.load(Relaxed);
            let is_reading = consumed == 0 || self.bytes.read() > consumed;
            waited += step;
            let state = (consumed, self.bytes.written(), is_reading);
            if state != last_state || self.is_busy.load(Relaxed) {
                last_state = state;
                waited = Duration::ZERO;
            }
            let limit = if is_reading { timeout } else { MAX_IDLE };
            if waited >= limit {
                return;
            }
        }
    }

    async fn handle(&self, request: Request<Incoming>) -> io::Result<Response<Relay>> {
        self.is_busy.store(true, Relaxed);
        let began = Instant::now();
        let (mut head, body) = request.into_parts();
        let mut interims = None;
        if self.server.is_proxy && head.version == Version::HTTP_11 {
            let (sender, receiver) = mpsc::channel(MAX_UNSENT_INTERIMS);
            head.extensions.insert(Interims(sender));
            interims = Some(receiver);
        }
        let mut is_streamed = false;
        let answer = match self
            .read_body(body, head.headers.contains_key(header::TRAILER))
            .await
        {
            Ok(Relay { start, rest, .. }) => {
                is_streamed = rest.is_some();
                let inbound = InboundRequest {
                    request: Request::from_parts(head, start),
                    rest,
                    peer: self.peer,
                    connection: self.number,
                    opened: self.opened,
                    began,
                };
                let (sender, reply) = oneshot::channel();
                let event = Event::Received(inbound, sender);
                self.server.events.send(event).ok();
                match self.await_reply(reply, interims).await {
                    Some(Reply::Answer(answer)) => answer,
                    Some(Reply::Reset) => return Err(io::ErrorKind::ConnectionReset.into()),
                    None => std::future::pending().await,
                }
            }
            Err(rejection) => {
                let mut answer = with_date(rejection.encode());
                let close = HeaderValue::from_static("close");
                answer.headers_mut().insert(header::CONNECTION, close);
                answer.map(Relay::from)
            }
        };
        // More of a streamed body may follow its answer, and that is not the start of a request.
        self.consumed.store(
            if is_streamed {
                u64::MAX
            } else {
                self.bytes.read()
            },
            Relaxed,
        );
        self.is_busy.store(false, Relaxed);
        Ok(answer)
    }

    /// Sends any interim answers in the meantime.
    async fn await_reply(
        &self,
        mut reply: oneshot::Receiver<Reply>,
        interims: Option<mpsc::Receiver<Vec<u8>>>,
    ) -> Option<Reply> {
        let Some(mut interims) = interims else {
            return reply.await.ok();
        };
        loop {
            tokio::select! {
                biased;
                Some(bytes) = interims.recv() => {
                    self.socket.send_interim(&bytes).await.ok();
                }
                reply = &mut reply => return reply.ok(),
            }
        }
    }

    async fn read_body(&self, body: Incoming, has_trailers: bool) -> Result<Relay, Rejection> {
        if body.is_end_stream() {
            return Ok(Relay::default());
        }
        let (max_body, timeout) = match &self.server.limits {
            Some(limits) => (limits.max_body.0 as usize, limits.read_timeout.into()),
            None => (usize::MAX, Duration::MAX),
        };
        let reject = |status, detail: &str| Err(Rejection::new(status, detail));
        if self.server.is_proxy && has_trailers {
            return Ok(Relay::streamed(body));
        } else if self.server.is_proxy {
            let read = Relay::read(body, max_body, MAX_BODY_WAIT).await;
            return read.or_else(|_| reject(StatusCode::BAD_REQUEST, "the body is malformed"));
        }
        let too_large = || {
            let detail = format!("the body is over `serve.max_body`, {max_body} bytes");
            reject(StatusCode::PAYLOAD_TOO_LARGE, &detail)
        };
        if body.size_hint().lower() > max_body as u64 {
            return too_large();
        }
        match tokio::time::timeout(timeout, Limited::new(body, max_body).collect()).await {
            Ok(Ok(body)) => Ok(body.to_bytes().into()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => too_large(),
            Ok(Err(_)) => reject(StatusCode::BAD_REQUEST, "the body is malformed"),
            Err(_) => reject(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving"),
        }
    }
}
