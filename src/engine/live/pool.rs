//! Outbound connections. Each request in flight has its own, so that none waits for another.

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;

use super::adapter::SentRequest;
use super::connection::{Connection, Destination, OutboundRequest};
use crate::protocol::RequestId;

/// Controls the task that runs a [`Connection`].
pub(super) struct ConnectionHandle {
    destination: Destination,
    requests: UnboundedSender<Box<OutboundRequest>>,
    task: AbortHandle,
}

impl ConnectionHandle {
    pub(super) fn spawn(connection: Connection) -> Self {
        let (requests, receiver) = unbounded_channel();
        Self {
            destination: connection.destination.clone(),
            requests,
            task: tokio::spawn(connection.run(receiver)).abort_handle(),
        }
    }
}

#[derive(Default)]
pub(super) struct Pool {
    idle: FxHashMap<Destination, Vec<ConnectionHandle>>,
    busy: FxHashMap<RequestId, (ConnectionHandle, SentRequest)>,
}

impl Pool {
    pub(super) fn in_flight(&self) -> usize {
        self.busy.len()
    }

    pub(super) fn take_idle(&mut self, destination: &Destination) -> Option<ConnectionHandle> {
        self.idle.get_mut(destination)?.pop()
    }

    pub(super) fn send(
        &mut self,
        handle: ConnectionHandle,
        outbound: OutboundRequest,
        sent: SentRequest,
    ) {
        let id = outbound.id;
        handle.requests.send(Box::new(outbound)).ok();
        self.busy.insert(id, (handle, sent));
    }

    /// Makes a completed request's connection idle. Returns `None` if the request was abandoned.
    pub(super) fn release(&mut self, id: RequestId) -> Option<SentRequest> {
        let (handle, sent) = self.busy.remove(&id)?;
        let destination = handle.destination.clone();
        self.idle.entry(destination).or_default().push(handle);
        Some(sent)
    }

    /// Closes the request's connection.
    pub(super) fn abandon(&mut self, id: RequestId) {
        if let Some((handle, _)) = self.busy.remove(&id) {
            handle.task.abort();
        }
    }
}
