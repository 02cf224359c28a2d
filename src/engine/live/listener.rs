//! Takes requests from sockets. A handler only submits its request and awaits the reply, because
//! hyper drops it when its client hangs up, and the provider must not notice that.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::oneshot;

use super::clock::Clock;
use super::driver::{Event, Events};
use super::meter::{Metered, Traffic};
use crate::ledger::grading::Arrival;
use crate::protocol::wire::Rejection;

const LONGEST_HEAD: usize = 64 << 10;
const LONGEST_IDLE: Duration = Duration::from_secs(600);

pub(super) struct Received {
    pub request: http::Request<Bytes>,
    pub peer: SocketAddr,
    pub arrival: Arrival,
}

/// To drop its sender instead is to leave the request unanswered for good.
pub(super) enum Reply {
    Answer(http::Response<Bytes>),
    Cut,
}

/// What a client that is not simctl's own may ask of a connection.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub body: usize,
    pub read_timeout: Duration,
}

#[derive(Clone)]
pub(super) struct Listening {
    pub events: Events,
    pub clock: Clock,
    pub traffic: Arc<Traffic>,
    pub bounds: Option<Bounds>,
}

pub(super) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    // As long a queue as the system gives: a connection that overflows it waits a second.
    socket.listen(u16::MAX.into())
}

impl Listening {
    pub async fn accept(self, listener: TcpListener) {
        for number in 0.. {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let connection = Connection {
                        listening: self.clone(),
                        peer,
                        first: Arrival::opening(number, self.clock.now()),
                        traffic: Arc::default(),
                        is_busy: AtomicBool::new(false),
                        consumed: AtomicU64::new(0),
                    };
                    tokio::spawn(async move { connection.serve(stream).await });
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    self.events.send(Event::CannotAccept(error)).ok();
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }
}

struct Connection {
    listening: Listening,
    peer: SocketAddr,
    first: Arrival,
    traffic: Arc<Traffic>,
    is_busy: AtomicBool,
    /// Bytes read by the end of the last request. Any more are the start of another.
    consumed: AtomicU64,
}

impl Connection {
    async fn serve(&self, stream: TcpStream) {
        stream.set_nodelay(true).ok();
        let tallies = [self.traffic.clone(), self.listening.traffic.clone()];
        let mut serving = http1::Builder::new()
            .auto_date_header(false)
            .max_header_size(LONGEST_HEAD)
            .serve_connection(
                TokioIo::new(Metered { stream, tallies }),
                service_fn(|request| self.handle(request)),
            );
        let ended = tokio::select! {
            biased;
            ended = &mut serving => ended,
            () = self.stalls() => return,
        };
        if ended.is_err_and(|error| error.is_user()) {
            // Closing it now sends a reset, and not an orderly end.
            serving
                .into_parts()
                .io
                .into_inner()
                .stream
                .set_zero_linger()
                .ok();
        }
    }

    /// Ends when a request's headers are overdue. hyper's own timeout would also close a connection
    /// that is only waiting out a Retry-After, and costs a timer for each request.
    async fn stalls(&self) {
        let Some(bounds) = self.listening.bounds else {
            return std::future::pending().await;
        };
        let (step, mut seen, mut waited) = (bounds.read_timeout / 2, (0, false), Duration::ZERO);
        loop {
            tokio::time::sleep(step).await;
            let consumed = self.consumed.load(Relaxed);
            let is_partway = consumed == 0 || self.traffic.read() > consumed;
            let is_unchanged = std::mem::replace(&mut seen, (consumed, is_partway)) == seen;
            let is_waiting = is_unchanged && !self.is_busy.load(Relaxed);
            waited = if is_waiting {
                waited + step
            } else {
                Duration::ZERO
            };
            if waited
                >= if is_partway {
                    bounds.read_timeout
                } else {
                    LONGEST_IDLE
                }
            {
                return;
            }
        }
    }

    async fn handle(
        &self,
        request: http::Request<Incoming>,
    ) -> io::Result<http::Response<Full<Bytes>>> {
        self.is_busy.store(true, Relaxed);
        let arrival = Arrival {
            began: self.listening.clock.now(),
            ..self.first
        };
        let (head, body) = request.into_parts();
        let answer = match self.read(body).await {
            Ok(body) => {
                let request = http::Request::from_parts(head, body);
                let received = Received {
                    request,
                    peer: self.peer,
                    arrival,
                };
                let (reply, replied) = oneshot::channel();
                self.listening
                    .events
                    .send(Event::Received(received, reply))
                    .ok();
                match replied.await {
                    Ok(Reply::Answer(answer)) => answer,
                    Ok(Reply::Cut) => return Err(io::ErrorKind::ConnectionReset.into()),
                    Err(_) => std::future::pending().await,
                }
            }
            Err(rejection) => {
                let mut answer = self.listening.clock.dated(rejection.encode());
                answer
                    .headers_mut()
                    .insert(header::CONNECTION, HeaderValue::from_static("close"));
                answer
            }
        };
        self.consumed.store(self.traffic.read(), Relaxed);
        self.is_busy.store(false, Relaxed);
        Ok(answer.map(Full::new))
    }

    async fn read(&self, body: Incoming) -> Result<Bytes, Rejection> {
        if body.is_end_stream() {
            return Ok(Bytes::new());
        }
        let unbounded = Bounds {
            body: usize::MAX,
            read_timeout: Duration::MAX,
        };
        let bounds = self.listening.bounds.unwrap_or(unbounded);
        let too_large = || {
            let detail = format!("the body is over `serve.max_body`, {} bytes", bounds.body);
            Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
        };
        if body.size_hint().lower() > bounds.body as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(
            bounds.read_timeout,
            Limited::new(body, bounds.body).collect(),
        )
        .await
        {
            Ok(Ok(body)) => Ok(body.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(_)) => Err(Rejection::new(
                StatusCode::BAD_REQUEST,
                "the body is malformed",
            )),
            Err(_) => Err(Rejection::new(
                StatusCode::REQUEST_TIMEOUT,
                "the body stopped arriving",
            )),
        }
    }
}
