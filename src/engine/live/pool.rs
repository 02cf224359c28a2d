//! The lanes: as many as there are requests in flight, so that no request waits for another.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;

use super::lane::{Carrier, Order};
use super::origin::Origin;
use crate::protocol::{Arena, ClientId, Handle, Request, RequestId};
use crate::time::Time;

/// A request of the world's, on its way.
pub(super) struct Sent {
    pub request_id: RequestId,
    pub poller: Option<ClientId>,
    pub request: Request,
    pub at: Time,
}

/// An origin, and whether webhooks go there.
type Destination = (Arc<Origin>, bool);

struct Lane {
    destination: Destination,
    orders: UnboundedSender<Box<Order>>,
    task: Option<AbortHandle>,
    carrying: Option<Sent>,
}

pub(super) struct Pool {
    pub carrier: Arc<Carrier>,
    lanes: Arena<Lane>,
    idle: FxHashMap<Destination, Vec<Handle>>,
    busy: FxHashMap<RequestId, Handle>,
}

impl Pool {
    pub fn new(carrier: Carrier) -> Self {
        Self {
            carrier: Arc::new(carrier),
            lanes: Arena::default(),
            idle: FxHashMap::default(),
            busy: FxHashMap::default(),
        }
    }

    pub fn in_flight(&self) -> usize {
        self.busy.len()
    }

    pub fn send(&mut self, origin: Arc<Origin>, order: Order, sent: Sent) {
        let destination = (origin, order.is_delivery);
        let idle = self.idle.get_mut(&destination).and_then(Vec::pop);
        let handle = idle.unwrap_or_else(|| self.open(destination));
        self.busy.insert(sent.request_id, handle);
        let lane = self
            .lanes
            .get_mut(handle)
            .expect("only a busy lane is ever removed");
        lane.carrying = Some(sent);
        lane.orders.send(Box::new(order)).ok();
    }

    fn open(&mut self, destination: Destination) -> Handle {
        let (origin, (orders, taken)) = (destination.0.clone(), unbounded_channel());
        let handle = self.lanes.insert(Lane {
            destination,
            orders,
            task: None,
            carrying: None,
        });
        let task = tokio::spawn(self.carrier.clone().run_lane(handle, origin, taken));
        self.lanes.get_mut(handle).expect("it was just added").task = Some(task.abort_handle());
        handle
    }

    /// Frees a lane whose exchange has ended. `None` if it had been abandoned by then.
    pub fn release(&mut self, handle: Handle) -> Option<Sent> {
        let lane = self.lanes.get_mut(handle)?;
        let sent = lane.carrying.take()?;
        self.busy.remove(&sent.request_id);
        self.idle
            .entry(lane.destination.clone())
            .or_default()
            .push(handle);
        Some(sent)
    }

    /// Closes the request's connection.
    pub fn abandon(&mut self, request_id: RequestId) {
        if let Some(task) = self
            .busy
            .remove(&request_id)
            .and_then(|lane| self.lanes.remove(lane)?.task)
        {
            task.abort();
        }
    }
}
