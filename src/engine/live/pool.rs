//! Outbound connections. Each request in flight has its own, so that none waits for another.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;

use super::adapter::SentRequest;
use super::connection::{Destination, HttpClient, OutboundRequest};
use crate::protocol::RequestId;

/// Controls the task that runs [`HttpClient::run_connection`].
struct Connection {
    requests: UnboundedSender<Box<OutboundRequest>>,
    task: AbortHandle,
}

#[derive(Default)]
pub(super) struct Pool {
    idle: FxHashMap<Destination, Vec<Connection>>,
    busy: FxHashMap<RequestId, (Destination, Connection, SentRequest)>,
}

impl Pool {
    pub(super) fn in_flight(&self) -> usize {
        self.busy.len()
    }

    /// Uses an idle connection to the request's destination, or else starts a new one.
    pub(super) fn send(
        &mut self,
        client: &Arc<HttpClient>,
        request: OutboundRequest,
        sent: SentRequest,
    ) {
        let id = request.id;
        let destination = request.destination.clone();
        let idle = self.idle.get_mut(&destination).and_then(Vec::pop);
        let connection = idle.unwrap_or_else(|| {
            let (requests, receiver) = unbounded_channel();
            let task = tokio::spawn(client.clone().run_connection(receiver)).abort_handle();
            Connection { requests, task }
        });
        connection.requests.send(Box::new(request)).ok();
        self.busy.insert(id, (destination, connection, sent));
    }

    /// Makes a completed request's connection idle. Returns `None` if the request was abandoned.
    pub(super) fn release(&mut self, id: RequestId) -> Option<SentRequest> {
        let (destination, connection, sent) = self.busy.remove(&id)?;
        self.idle.entry(destination).or_default().push(connection);
        Some(sent)
    }

    /// Closes the request's connection.
    pub(super) fn abandon(&mut self, id: RequestId) {
        if let Some((_, connection, _)) = self.busy.remove(&id) {
            connection.task.abort();
        }
    }
}
