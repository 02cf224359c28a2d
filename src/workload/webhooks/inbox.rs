//! The stored events: which are copies, and which shipments may be missing some.

use super::consumers::Consumers;
use crate::protocol::{Event, IdSet};
use crate::scenario::{Dedupe, Webhooks};
use crate::time::Time;
use crate::workload::Port;

#[derive(Clone, Copy, Debug, Default)]
struct Shipment {
    heard_at: Time,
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
    shipments: Vec<Shipment>,
}

impl Inbox {
    pub(super) fn new(config: &Webhooks) -> Self {
        let shipments = vec![Shipment::default(); config.shipments.unwrap_or(0) as usize];
        Self {
            consumers: Consumers::new(config),
            dedupe: config.dedupe,
            seen: IdSet::default(),
            shipments,
        }
    }

    pub(super) fn store_delivered(&mut self, event: Event, port: &mut impl Port) {
        if let Some(shipment) = self.shipments.get_mut(event.shipment as usize) {
            shipment.heard_at = port.now();
            self.store(event, port);
        }
    }

    /// Reconciliation adds only what the store lacks.
    pub(super) fn store_fetched(&mut self, event: Event, port: &mut impl Port) {
        if !self.seen.contains(event.id) {
            port.ledger().event_reconciled();
            self.store(event, port);
        }
        // Whatever is older than the history returned cannot be had, so it is not asked for again.
        self.shipments[event.shipment as usize].gaps = 0;
    }

    fn store(&mut self, event: Event, port: &mut impl Port) {
        let shipment = &mut self.shipments[event.shipment as usize];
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

    /// The shipments with a gap, or with no delivery after `quiet_since`.
    pub(super) fn shipments_in_doubt(&self, quiet_since: Time) -> Vec<u32> {
        let is_in_doubt = |each: &Shipment| each.gaps > 0 || each.heard_at <= quiet_since;
        let ids = (0..).zip(&self.shipments);
        Vec::from_iter(ids.filter_map(|(id, each)| is_in_doubt(each).then_some(id)))
    }
}
