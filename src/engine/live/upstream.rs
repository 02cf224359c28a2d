//! `serve --upstream`: passes requests to the user's own service, and to no other origin.

use std::error::Error;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::{HeaderValue, Request, Response, StatusCode, Uri, Version};
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::sync::{mpsc, oneshot};

use super::origin::{Connector, MAX_IDLE_BEFORE_WRITE, Origin};
use super::proxy_headers;
use super::relay::{Relay, Tail};
use super::sockets::ServerSocket;

/// A request that has had no answer for this long gives up its place at the provider.
const MAX_WAIT: Duration = Duration::from_secs(600);
/// A request takes effect even if its client has gone, so it always gets this long to arrive.
const MIN_WAIT: Duration = Duration::from_millis(500);
/// So much of an error is read before it is passed on, to see whether it speaks of a limit.
const ERROR_START_BYTES: usize = 16 << 10;
const ERROR_START_WAIT: Duration = Duration::from_millis(100);

pub(crate) type Forwarded<B = Relay> = Result<Response<B>, Box<dyn Error + Send + Sync>>;

/// The extension of a request whose client takes interim answers. Each goes to it as bytes.
#[derive(Clone)]
pub(crate) struct Interims(pub mpsc::Sender<Vec<u8>>);

/// A request on its way to the upstream.
pub(crate) struct Forwarding {
    pub upstream: Arc<Upstream>,
    pub request: Request<Relay>,
    /// Completes once the client has gone.
    pub hang_up: oneshot::Receiver<()>,
}

#[derive(Debug, thiserror::Error)]
#[error("the client hung up")]
pub(crate) struct HungUp;

impl Forwarding {
    /// Dropping the request closes its connection, so the upstream sees the hang-up too.
    pub(crate) async fn run(self) -> Forwarded {
        let abandoned = async { tokio::join!(self.hang_up, tokio::time::sleep(MIN_WAIT)) };
        tokio::select! {
            answer = self.upstream.forward(self.request) => answer,
            _ = abandoned => Err(HungUp.into()),
        }
    }
}

pub(crate) struct Upstream {
    pub origin: Origin,
    /// The path of its URL, with no slash at its end.
    base_path: String,
    connector: Connector,
    idle: Mutex<Vec<(SendRequest<Relay>, Instant)>>,
}

impl Upstream {
    pub(crate) fn new(url: &Uri, ca_file: Option<PathBuf>) -> Result<Self, String> {
        let origin = Origin::of(url).map_err(|why| format!("--upstream: {why}"))?;
        if url.query().is_some() {
            return Err("--upstream: it may not have a query".into());
        }
        Ok(Self {
            origin,
            base_path: url.path().trim_end_matches('/').into(),
            connector: Connector::new(ca_file),
            idle: Mutex::default(),
        })
    }

    /// Gives the answer as soon as its headers have come. Its body follows as it arrives.
    async fn forward(self: Arc<Self>, mut request: Request<Relay>) -> Forwarded {
        // Any host in the client's own target is dropped, so that it cannot choose where this goes.
        let target = request
            .uri()
            .path_and_query()
            .map_or("/", |target| target.as_str());
        let base_path = if target == "*" { "" } else { &self.base_path };
        *request.uri_mut() = format!("{base_path}{target}").parse()?;
        proxy_headers::pass_on_request(
            &mut request,
            HeaderValue::try_from(&self.origin.authority)?,
        );
        pass_interim_answers_on(&mut request);
        let timed_out = |_| "it gave no answer in 10 minutes";
        let answer = tokio::time::timeout(MAX_WAIT, self.send(request))
            .await
            .map_err(timed_out)??;
        let (mut head, body) = answer.into_parts();
        proxy_headers::pass_on(&mut head.headers, head.version);
        head.version = Version::HTTP_11;
        let body = if head.status == StatusCode::NOT_MODIFIED {
            // Its Content-Length is that of the 200, and hyper drops one beside a body that has ended.
            Relay::new("", Tail::End(None))
        } else if head.status.is_client_error() || body.is_end_stream() {
            Relay::read(body, ERROR_START_BYTES, ERROR_START_WAIT).await?
        } else {
            Relay::streamed(body)
        };
        Ok(Response::from_parts(head, body))
    }

    async fn send(self: &Arc<Self>, mut request: Request<Relay>) -> Forwarded<Incoming> {
        while let Some(mut sender) = self.take_idle() {
            // The service may close an idle connection just as it is used.
            let can_repeat = request.method().is_idempotent() && request.body().rest.is_none();
            let copy = can_repeat.then(|| copy_of(&request));
            match sender.try_send_request(request).await {
                Ok(answer) => {
                    self.keep(sender);
                    return Ok(answer);
                }
                Err(mut failure) => match failure.take_message().or(copy) {
                    Some(again) => request = again,
                    None => return Err(failure.into_error().into()),
                },
            }
            // It is repeated on a new connection, so that a service that fails on it sees it only twice.
            if can_repeat {
                break;
            }
        }
        let (stream, _) = self.connector.connect(&self.origin).await?;
        let (mut sender, connection) = Builder::new()
            .preserve_header_case(true)
            .handshake(TokioIo::new(ServerSocket(stream)))
            .await?;
        tokio::spawn(connection);
        let answer = sender.send_request(request).await?;
        self.keep(sender);
        Ok(answer)
    }

    fn take_idle(&self) -> Option<SendRequest<Relay>> {
        let mut idle = self.idle.lock().unwrap();
        let (sender, since) = idle.pop()?;
        if since.elapsed() > MAX_IDLE_BEFORE_WRITE {
            // The rest have been idle for longer still.
            idle.clear();
            return None;
        }
        Some(sender)
    }

    /// Makes the connection idle once the answer's body has ended.
    fn keep(self: &Arc<Self>, mut sender: SendRequest<Relay>) {
        let upstream = self.clone();
        tokio::spawn(async move {
            if sender.ready().await.is_ok() {
                upstream.idle.lock().unwrap().push((sender, Instant::now()));
            }
        });
    }
}

fn copy_of(request: &Request<Relay>) -> Request<Relay> {
    let mut copy = Request::new(request.body().start.clone().into());
    *copy.method_mut() = request.method().clone();
    *copy.uri_mut() = request.uri().clone();
    *copy.headers_mut() = request.headers().clone();
    *copy.extensions_mut() = request.extensions().clone();
    copy
}

/// Has each interim answer to the request sent to its client (RFC 9110 §15.2).
fn pass_interim_answers_on(request: &mut Request<Relay>) {
    let Some(Interims(client)) = request.extensions().get().cloned() else {
        return;
    };
    hyper::ext::on_informational(request, move |answer| {
        let mut headers = answer.headers().clone();
        proxy_headers::pass_on(&mut headers, answer.version());
        let reason = answer.status().canonical_reason().unwrap_or_default();
        let mut bytes = format!("HTTP/1.1 {} {reason}\r\n", answer.status().as_str()).into_bytes();
        for (name, value) in &headers {
            bytes.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
        }
        bytes.extend(b"\r\n");
        // A client that does not keep up misses some, which bounds the memory.
        client.try_send(bytes).ok();
    });
}
