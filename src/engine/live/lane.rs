//! A task that carries one request at a time, over a connection that it keeps while it can.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedReceiver;

use super::clock::Clock;
use super::driver::{Event, Events};
use super::meter::{Lateness, Metered, Traffic};
use super::origin::{Connector, Origin, Stream};
use crate::protocol::Handle;
use crate::time::Time;

pub(super) struct Order {
    pub request: http::Request<Bytes>,
    pub due: Time,
    /// Whether it is a webhook, whose bytes are not the provider's load.
    pub is_delivery: bool,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// The request never left.
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("the connection broke: {0}")]
    Broken(Box<dyn std::error::Error + Send + Sync>),
    #[error("the answer was larger than `target.max_response`")]
    TooLarge,
}

/// What all lanes share.
pub(super) struct Carrier {
    pub events: Events,
    pub clock: Clock,
    pub connector: Connector,
    pub longest_answer: usize,
    pub traffic: Arc<Traffic>,
    pub lateness: Lateness,
    /// Present when the other end is this same thread, which cannot accept while it connects. It
    /// keeps a burst of connections from overflowing the listener's queue.
    pub own_listener: Option<Semaphore>,
}

struct Link {
    sender: SendRequest<Full<Bytes>>,
    connection: http1::Connection<TokioIo<Metered<Box<dyn Stream>, 1>>, Full<Bytes>>,
}

impl Carrier {
    pub async fn run_lane(
        self: Arc<Self>,
        lane: Handle,
        origin: Arc<Origin>,
        mut orders: UnboundedReceiver<Box<Order>>,
    ) {
        let mut link: Option<Box<Link>> = None;
        loop {
            let order = match &mut link {
                None => orders.recv().await,
                // The connection goes first, so that no request is put on one known to be closed.
                Some(open) => tokio::select! {
                    biased;
                    _ = &mut open.connection => {
                        link = None;
                        continue;
                    }
                    order = orders.recv() => order,
                },
            };
            let Some(order) = order else { return };
            let ended = self.carry(&mut link, &origin, *order).await;
            self.events.send(Event::Ended(lane, ended)).ok();
        }
    }

    async fn carry(
        &self,
        kept: &mut Option<Box<Link>>,
        origin: &Origin,
        order: Order,
    ) -> Result<http::Response<Bytes>, Failure> {
        let mut ready = self.clock.now();
        let mut link = match kept.take().filter(|link| link.sender.is_ready()) {
            Some(link) => link,
            None => {
                let link = Box::pin(self.open(origin, order.is_delivery)).await?;
                // Time spent connecting to another process is its latency, and not our lateness.
                if self.own_listener.is_some() {
                    ready = self.clock.now();
                }
                link
            }
        };
        self.lateness.lock().record(ready - order.due);
        let answer = link.sender.send_request(order.request.map(Full::new));
        let mut exchange = std::pin::pin!(async {
            let (head, body) = answer
                .await
                .map_err(|error| Failure::Broken(error.into()))?
                .into_parts();
            match Limited::new(body, self.longest_answer).collect().await {
                Ok(body) => Ok(http::Response::from_parts(head, body.to_bytes())),
                Err(error) if error.is::<LengthLimitError>() => Err(Failure::TooLarge),
                Err(error) => Err(Failure::Broken(error)),
            }
        });
        tokio::select! {
            biased;
            _ = &mut link.connection => {
                // An answer that came just before the close is still there to read.
                drop(link);
                exchange.await
            }
            ended = &mut exchange => ended.inspect(|_| *kept = Some(link)),
        }
    }

    async fn open(&self, origin: &Origin, is_delivery: bool) -> Result<Box<Link>, Failure> {
        let _turn = match &self.own_listener {
            Some(turns) => turns.acquire().await.ok(),
            None => None,
        };
        let (stream, port) = self
            .connector
            .connect(origin)
            .await
            .map_err(Failure::Connect)?;
        self.events.send(Event::Connected { port }).ok();
        let tallies = [if is_delivery {
            Arc::default()
        } else {
            self.traffic.clone()
        }];
        let (sender, connection) = (http1::handshake(TokioIo::new(Metered { stream, tallies }))
            .await)
            .map_err(|error| Failure::Connect(io::Error::other(error)))?;
        Ok(Box::new(Link { sender, connection }))
    }
}
