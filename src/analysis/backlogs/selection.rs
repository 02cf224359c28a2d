//! Which peaks of a backlog matter enough to be listed.

use super::ObservedBacklog;
use crate::capacity::{Backlog, Cause, Drain};
use crate::ledger::Peak;
use crate::time::{Duration, Time};

impl ObservedBacklog<'_> {
    /// The peaks that matter and the tallest. There is always at least one.
    pub(super) fn drains(&self) -> Vec<Drain> {
        let peaks = &self.history.peaks;
        let tallest = (0..peaks.len()).max_by_key(|index| peaks[*index].size);
        let mut overload = None;
        let mut growing = None;
        if !self.history.live_lane && self.overload().is_some() {
            overload = self.overload();
            growing = peaks.iter().rposition(|peak| peak.stands_at(self.end));
        }

        let mut drains = Vec::new();
        let mut candidates = Vec::new();
        for (index, peak) in peaks.iter().enumerate() {
            if growing == Some(index) {
                continue;
            }
            let causes = self.causes(peak);
            let matters = self.matters(peak, &causes);
            // Some pollers are always waiting for their job to be created, which is no backlog.
            if tallest == Some(index) && (matters || self.backlog != Backlog::Creations) {
                drains.push(self.drain(peak, causes, matters));
            } else if matters {
                candidates.push(self.drain(peak, causes, matters));
            }
        }
        // One fault, or chance in a busy queue, makes many peaks. Only the slowest is listed.
        candidates.sort_by(|a, b| b.compare_speed(a));
        for drain in candidates {
            let is_slower =
                |other: &Drain| other.causes == drain.causes && other.compare_speed(&drain).is_ge();
            if !drain.causes.iter().all(makes_many_peaks) || !drains.iter().any(is_slower) {
                drains.push(drain);
            }
        }
        if let Some(overload) = overload {
            drains.push(self.endless_drain(overload, growing.map(|index| &peaks[index])));
        }
        if drains.is_empty() {
            drains.push(self.no_backlog());
        }
        drains
    }

    fn matters(&self, peak: &Peak, causes: &[Cause]) -> bool {
        let lasted = peak.until(self.run.ended) - peak.started;
        // Pollers that start together all wait for one round trip, however idle the provider is.
        let brief = (Backlog::Creations.usual_wait(self.scenario) * 10).max(Duration::SECOND);
        if self.backlog == Backlog::Creations && lasted < brief {
            return false;
        }
        // A few waiting entries are a backlog only where each takes long to serve.
        let margin = if lasted.as_secs_f64() > 60.0 { 0 } else { 10 };
        let is_above_usual = peak.size > 2 * peak.usual_level + margin;
        let is_explained = causes.iter().any(|cause| match cause {
            Cause::Opening | Cause::StartingTogether => true,
            Cause::Backfill => !self.history.live_lane,
            // A fault that is always in force is part of how the system usually runs.
            Cause::Fault(name) => {
                let fault = &self.scenario.faults[name];
                is_above_usual && (fault.from > Time::ZERO || fault.until < self.end)
            }
            Cause::Arrivals(_)
            | Cause::Change(_)
            | Cause::Quota
            | Cause::Replay
            | Cause::Reconciliation => is_above_usual,
            Cause::SmallBatches(_) => is_above_usual && !peak.is_nested,
            Cause::OtherTraffic => false,
        });
        // The tallest peak counts as drained with 1% of it left, so that remainder is no new backlog.
        let is_large = peak.size > (10 * peak.usual_level + 10).max(self.history.highest / 100);
        is_explained || (is_large && !peak.is_nested)
    }
}

fn makes_many_peaks(cause: &Cause) -> bool {
    use Cause::*;
    matches!(cause, Fault(_) | OtherTraffic | Backfill)
}
