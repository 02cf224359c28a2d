//! Which peaks of a backlog matter enough to be listed.

use super::ObservedBacklog;
use crate::ledger::{Measurement, Peak};
use crate::queues::{Backlog, Cause, Drain, Floor};
use crate::scenario::Scenario;
use crate::time::Duration;

/// What a peak is to a report.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The ordinary queueing of a system that keeps up.
    Usual,
    /// A large peak that nothing in the scenario accounts for.
    Chance,
    /// Something in the scenario built it.
    Explained,
}

impl ObservedBacklog<'_> {
    /// The peaks that matter and the tallest. There is always at least one.
    pub(super) fn drains(&self) -> Vec<Drain> {
        let peaks = Vec::from_iter(
            self.history
                .peaks
                .iter()
                .filter_map(|peak| self.above_floor(peak)),
        );
        let tallest = (0..peaks.len()).max_by_key(|index| peaks[*index].size);
        let overloaded = self.overloaded.as_ref();
        let growing = overloaded.and(peaks.iter().rposition(|peak| peak.stands_at(self.end)));

        let mut drains = Vec::new();
        let mut candidates = Vec::new();
        for (index, peak) in peaks.iter().enumerate() {
            if growing == Some(index) {
                continue;
            }
            let causes = self.causes(peak);
            let role = self.role(peak, &causes);
            let matters = role != Role::Usual;
            if tallest == Some(index) && (matters || !self.backlog.is_incidental()) {
                drains.push(self.drain(peak, causes, role));
            } else if matters {
                candidates.push(self.drain(peak, causes, role));
            }
        }
        // One fault, or chance in a busy queue, makes many peaks. Only the slowest is listed.
        candidates.sort_by(|a, b| b.compare_claim(a));
        for drain in candidates {
            let is_slower =
                |other: &Drain| other.causes == drain.causes && other.compare_claim(&drain).is_ge();
            if !drain.causes.iter().all(Cause::makes_many_peaks) || !drains.iter().any(is_slower) {
                drains.push(drain);
            }
        }
        if let Some(capacity) = overloaded {
            drains.push(self.endless_drain(capacity, growing.map(|index| &peaks[index])));
        }
        if drains.is_empty() {
            drains.push(self.no_backlog());
        }
        drains
    }

    /// A backlog that seldom empties, even when all is well, has drained once it is back where it
    /// settles. `None` for a peak that is no more than that level's own ups and downs.
    fn above_floor(&self, peak: &Peak) -> Option<Peak> {
        let mut peak = peak.clone();
        let is_above_usual = |floor: &Floor| floor.low > 2 * peak.usual_level;
        let Some(floor) = self.floor.filter(is_above_usual) else {
            return Some(peak);
        };
        if peak.size <= floor.median + floor.median / 2 {
            return None;
        }
        let (series, watched) = (
            self.run.series_of(self.backlog),
            peak.at..peak.until(self.run.ended),
        );
        let levels = series.values_during(self.backlog.column(), &watched);
        if let Some(bins) = levels
            .iter()
            .position(|level| *level <= floor.median as f64)
        {
            let length = (series.width() * bins as u64).min(watched.end - watched.start);
            let share = length.as_secs_f64() / (watched.end - watched.start).as_secs_f64();
            peak.served = (peak.served as f64 * share) as u64;
            peak.drained_at = Some(peak.at + length);
            peak.drained_level = floor.median;
            peak.usual_level = peak.drained_level;
        }
        Some(peak)
    }

    fn role(&self, peak: &Peak, causes: &[Cause]) -> Role {
        let lasted = peak.until(self.run.ended) - peak.started;
        if self.backlog.is_incidental() && is_brief(self.backlog, peak, self.scenario, self.run) {
            return Role::Usual;
        }
        // A few waiting entries are a backlog only where each takes long to serve.
        let margin = if lasted.as_secs_f64() > 60.0 { 0 } else { 10 };
        let is_above_usual = peak.size > 2 * peak.usual_level + margin;
        let is_explained = causes
            .iter()
            .any(|cause| self.clues().accounts_for(cause, peak, is_above_usual));
        // The tallest peak counts as drained with 1% of it left, so that remainder is no new backlog.
        let is_large = peak.size > (10 * peak.usual_level + 10).max(self.history.highest / 100);
        if is_explained {
            Role::Explained
        } else if is_large && !peak.is_nested {
            Role::Chance
        } else {
            Role::Usual
        }
    }
}

/// Entries that start together all wait for one round trip, however idle the provider is.
pub(super) fn is_brief(
    backlog: Backlog,
    peak: &Peak,
    scenario: &Scenario,
    run: &Measurement,
) -> bool {
    let brief = (backlog.usual_wait(scenario) * 10).max(Duration::SECOND);
    peak.until(run.ended) - peak.started < brief
}
