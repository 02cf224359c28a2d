//! What a webhook says.

use super::ClientId;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ShipmentStatus {
    Registered,
    InTransit,
    Exception,
    OutForDelivery,
    /// The last event of a resource that has a lifetime.
    Delivered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Event {
    /// Dense, in order of publication.
    pub id: u32,
    pub shipment: u32,
    /// Counts the shipment's events from 1, and so orders those with the same time.
    pub sequence: u32,
    pub status: ShipmentStatus,
    pub occurred: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Notice {
    Shipment(Event),
    /// The job created under this reference has reached a terminal state.
    JobFinished {
        reference: ClientId,
    },
}

impl Notice {
    pub(crate) fn event_id(&self) -> Option<u32> {
        match self {
            Self::Shipment(event) => Some(event.id),
            Self::JobFinished { .. } => None,
        }
    }
}
