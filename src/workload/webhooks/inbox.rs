//! The stored events: which are copies, and which shipments may be missing some.

use super::consumers::Consumers;
use crate::protocol::{ByResource, Event, IdSet, ShipmentStatus};
use crate::scenario::{Dedupe, Webhooks};

use crate::workload::Port;

#[derive(Clone, Copy, Debug, Default)]
struct Shipment {
    highest_sequence: u32,
    /// Sequence numbers that were skipped and have not come since.
    gaps: u32,
    /// A bit for each status that it has had.
    statuses: u8,
}

pub(super) struct Inbox {
    pub consumers: Consumers,
    dedupe: Dedupe,
    seen: IdSet,
    shipments: ByResource<Shipment>,
}

impl Inbox {
    /// `counts` has the number of shipments that each group starts with.
    pub(super) fn new(config: &Webhooks, counts: &[u32]) -> Self {
        let shipments = ByResource::new(counts.iter().copied());
        Self {
            consumers: Consumers::new(config, counts),
            dedupe: config.dedupe,
            seen: IdSet::default(),
            shipments,
        }
    }

    /// Returns whether the shipment now lacks an earlier event, and whether it has had its last.
    pub(super) fn store_delivered(&mut self, event: Event, port: &mut impl Port) -> (bool, bool) {
        self.store(event, port);
        let shipment = self.shipments.entry(event.shipment);
        (
            shipment.gaps > 0,
            shipment.statuses & 1 << ShipmentStatus::Delivered as u8 != 0,
        )
    }

    /// Reconciliation adds only what the store lacks.
    pub(super) fn store_fetched(&mut self, event: Event, port: &mut impl Port) {
        if !self.seen.contains(event.id) {
            port.ledger().event_reconciled();
            self.store(event, port);
        }
        // Whatever is older than the history returned cannot be had, so it is not asked for again.
        self.shipments.entry(event.shipment).gaps = 0;
    }

    fn store(&mut self, event: Event, port: &mut impl Port) {
        let shipment = self.shipments.entry(event.shipment);
        let is_new = self.seen.insert(event.id);
        if event.sequence > shipment.highest_sequence {
            shipment.gaps += event.sequence - shipment.highest_sequence - 1;
            shipment.highest_sequence = event.sequence;
        } else if is_new {
            shipment.gaps = shipment.gaps.saturating_sub(1);
        }
        let status = 1 << event.status as u8;
        let is_copy = match self.dedupe {
            Dedupe::EventId => !is_new,
            Dedupe::Status => shipment.statuses & status != 0,
            Dedupe::None => false,
        };
        shipment.statuses |= status;
        if !is_copy {
            self.consumers.enqueue(event, port);
        } else if is_new {
            port.ledger().event_merged();
        }
    }
}
