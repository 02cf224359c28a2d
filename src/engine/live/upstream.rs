//! `serve --upstream`: passes requests to the user's own service, and to no other origin.

use std::error::Error;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue, Request, Response, Uri, Version, header};
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;

use super::connection::MAX_IDLE_BEFORE_WRITE;
use super::origin::{Connector, Origin};
use super::relay::Relay;

/// A request that has had no answer for this long gives up its place at the provider.
const MAX_WAIT: Duration = Duration::from_secs(600);
/// So much of an error is read before it is passed on, to see whether it speaks of a limit.
const ERROR_START_BYTES: usize = 16 << 10;
const ERROR_START_WAIT: Duration = Duration::from_millis(100);

pub(super) type Forwarded<B = Relay> = Result<Response<B>, Box<dyn Error + Send + Sync>>;

pub(super) struct Upstream {
    pub origin: Origin,
    /// The path of its URL, with no slash at its end.
    base_path: String,
    connector: Connector,
    idle: Mutex<Vec<(SendRequest<Relay>, Instant)>>,
}

impl Upstream {
    pub(super) fn new(url: &Uri, ca_file: Option<PathBuf>) -> Result<Self, String> {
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
    pub(super) async fn forward(self: Arc<Self>, mut request: Request<Relay>) -> Forwarded {
        // Any host in the client's own target is dropped, so that it cannot choose where this goes.
        let target = request
            .uri()
            .path_and_query()
            .map_or("/", |target| target.as_str());
        let base_path = if target == "*" { "" } else { &self.base_path };
        *request.uri_mut() = format!("{base_path}{target}").parse()?;
        *request.version_mut() = Version::HTTP_11;
        let headers = request.headers_mut();
        remove_hop_headers(headers);
        headers.remove(header::EXPECT);
        headers.insert(header::HOST, HeaderValue::try_from(&self.origin.authority)?);
        let timed_out = |_| "it gave no answer in 10 minutes";
        let answer = tokio::time::timeout(MAX_WAIT, self.send(request))
            .await
            .map_err(timed_out)??;
        let (mut head, body) = answer.into_parts();
        remove_hop_headers(&mut head.headers);
        head.version = Version::HTTP_11;
        let body = if head.status.is_client_error() || body.is_end_stream() {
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
            .handshake(TokioIo::new(stream))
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
    copy
}

/// These are about one connection, and a proxy does not pass them on (RFC 9110 §7.6.1).
/// Transfer-Encoding stays, since hyper then chunks the body again and leaves any other coding as it is.
fn remove_hop_headers(headers: &mut HeaderMap) {
    let listed = Vec::from_iter(headers.get_all(header::CONNECTION).iter().cloned());
    let listed = listed
        .iter()
        .filter_map(|line| line.to_str().ok())
        .flat_map(|line| line.split(','));
    let always = [
        "connection",
        "keep-alive",
        "proxy-connection",
        "te",
        "upgrade",
    ];
    for name in listed.chain(always) {
        headers.remove(name.trim());
    }
}
