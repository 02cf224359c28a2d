//! The drain of each ingest lane.

use super::Measurement;
use crate::metrics::{Column, Metric, Part};
use crate::queues::{Drain, Ending};
use crate::scenario::Scenario;

impl Measurement {
    pub(crate) fn add_lane_drains(&mut self, scenario: &Scenario, live: &Drain, slowest: &Drain) {
        let [live_lane, backfill] = Part::LANES.map(Part::Lane);
        self.measures
            .set_for(live_lane, Metric::DrainMeasured, live.measured_s);
        // The backfill has no μ and λ of its own, so its drain is read from the time series.
        let levels = self
            .series
            .values(Column::BackfillBacklog)
            .unwrap_or_default();
        let peak = levels.iter().copied().fold(0.0, f64::max);
        let start = levels.iter().position(|level| *level == peak).unwrap_or(0);
        let bins = levels
            .iter()
            .skip(start)
            .position(|level| *level <= peak / 100.0);
        let width = self.series.width();
        let lost = [
            Metric::RecordsDeadLettered,
            Metric::RecordsDropped,
            Metric::RecordsLost,
        ];
        let given_up: f64 = lost
            .iter()
            .filter_map(|metric| self.measures.named(&backfill.name_of(*metric)))
            .sum();
        let has_drained = |bins: &usize| {
            let is_in_time = width * (start + bins) as u64 <= scenario.duration;
            given_up <= peak / 100.0 && (is_in_time || slowest.ending == Ending::Drained)
        };
        let time = bins
            .filter(has_drained)
            .map(|bins| (width * bins as u64).as_secs_f64());
        self.measures.set_for(backfill, Metric::DrainMeasured, time);
    }
}
