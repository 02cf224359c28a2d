//! Accepts connections and reads requests from them.
//!
//! A handler only passes its request to the driver and awaits the reply. hyper drops the handler
//! when the client disconnects, and that must not stop the provider's work on the request.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::oneshot;

use super::Result;
use super::adapter::InboundRequest;
use super::clock::Clock;
use super::driver::{Event, EventSender};
use super::meter::{ByteCounts, Metered};
use super::relay::Relay;
use crate::engine::EngineError;
use crate::ledger::grading::Arrival;
use crate::protocol::wire::{HttpResponse, Rejection};
use crate::scenario::Serve;
use crate::time::Time;

const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_IDLE: Duration = Duration::from_secs(600);
/// A request for an upstream goes on its way after this long, with as much of its body as has come.
const MAX_BODY_WAIT: Duration = Duration::from_millis(250);

/// If the sender of a reply is dropped instead, the request is never answered.
pub(super) enum Reply {
    Answer(Response<Relay>),
    Reset,
}

pub(super) struct HttpServer {
    pub events: EventSender,
    pub clock: Clock,
    pub bytes: Arc<ByteCounts>,
    /// Limits on requests from clients that are not simctl's own.
    pub limits: Option<Serve>,
    /// Whether requests are passed on, so that a long body is streamed and not refused.
    pub is_proxy: bool,
}

/// Returns the listener and its address, which has the real port if port 0 was asked for.
pub(super) fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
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
pub(super) fn with_date(mut answer: HttpResponse) -> HttpResponse {
    let date = httpdate::fmt_http_date(SystemTime::now());
    let date = HeaderValue::try_from(date).expect("a date is plain text");
    answer.headers_mut().insert(header::DATE, date);
    answer
}

impl HttpServer {
    pub(super) async fn accept(self: Arc<Self>, listener: TcpListener) {
        for number in 0.. {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let connection = InboundConnection {
                        server: self.clone(),
                        peer,
                        number,
                        opened: self.clock.now(),
                        bytes: Arc::default(),
                        is_busy: AtomicBool::new(false),
                        consumed: AtomicU64::new(0),
                    };
                    tokio::spawn(async move {
                        let was_cut = connection.serve(stream).await;
                        connection
                            .server
                            .events
                            .send(Event::Closed {
                                connection: number,
                                was_cut,
                            })
                            .ok();
                    });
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
    opened: Time,
    bytes: Arc<ByteCounts>,
    /// Whether a request is being handled.
    is_busy: AtomicBool,
    /// The bytes read up to the end of the last request. Any further bytes start a new request.
    consumed: AtomicU64,
}

impl InboundConnection {
    /// Returns whether this side cut the connection, in place of an answer or in the middle of one.
    async fn serve(&self, stream: TcpStream) -> bool {
        stream.set_nodelay(true).ok();
        let counts = vec![self.bytes.clone(), self.server.bytes.clone()];
        let io = TokioIo::new(Metered { stream, counts });
        let mut serving = http1::Builder::new()
            .auto_date_header(false)
            .preserve_header_case(self.server.is_proxy)
            .max_header_size(MAX_HEADER_BYTES)
            .serve_connection(io, service_fn(|request| self.handle(request)));
        let ended = tokio::select! {
            biased;
            ended = &mut serving => ended,
            () = self.timed_out() => return false,
        };
        let was_cut = ended.is_err_and(|error| error.is_user());
        if was_cut {
            // With zero linger, closing the socket sends a reset instead of an orderly shutdown.
            let stream = serving.into_parts().io.into_inner().stream;
            stream.set_zero_linger().ok();
        }
        was_cut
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
        let arrival = Arrival {
            connection: self.number,
            opened: self.opened,
            began: self.server.clock.now(),
        };
        let (head, body) = request.into_parts();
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
                    arrival,
                };
                let (sender, reply) = oneshot::channel();
                let event = Event::Received(inbound, sender);
                self.server.events.send(event).ok();
                match reply.await {
                    Ok(Reply::Answer(answer)) => answer,
                    Ok(Reply::Reset) => return Err(io::ErrorKind::ConnectionReset.into()),
                    Err(_) => std::future::pending().await,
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
