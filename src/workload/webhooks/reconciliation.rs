//! The rounds in which the receiver asks the provider for events that it may have missed.

use crate::protocol::Call;
use crate::scenario::Reconcile;
use crate::time::Time;

#[derive(Default)]
pub(super) struct Reconciliation {
    pub config: Reconcile,
    /// Whether a round is under way.
    pub is_asking: bool,
    /// The shipments that this round has yet to ask about.
    remaining: Vec<u32>,
    /// When the latest round began. `None` once any part of it has failed.
    round_began: Option<Time>,
    /// When the latest round that went well began.
    last_clean_round: Time,
    arrivals_end: Time,
}

impl Reconciliation {
    pub(super) fn new(config: &Reconcile, arrivals_end: Time) -> Self {
        Self {
            config: config.clone(),
            arrivals_end,
            ..Self::default()
        }
    }

    pub(super) fn start_round(&mut self, now: Time, shipments: Vec<u32>) {
        self.round_began = Some(now);
        self.remaining = shipments;
    }

    pub(super) fn fail_round(&mut self) {
        self.round_began = None;
    }

    /// `None` if the round is over.
    pub(super) fn next_call(&mut self) -> Option<Call> {
        self.is_asking = !self.remaining.is_empty();
        if !self.is_asking {
            self.last_clean_round = self.round_began.unwrap_or(self.last_clean_round);
            return None;
        }
        let batch_size = self.config.batch_size as usize;
        let left_after = self.remaining.len().saturating_sub(batch_size);
        Some(Call::Shipments(self.remaining.split_off(left_after).into()))
    }

    /// It is done after a clean round that began so late that it passed over no shipment.
    pub(super) fn is_done(&self, last_event_at: Time) -> bool {
        self.last_clean_round >= self.arrivals_end.max(last_event_at + self.config.interval)
    }
}
