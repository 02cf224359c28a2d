//! What made a backlog build, as far as the run shows it.

use std::ops::Range;

use super::ObservedBacklog;
use crate::capacity::{Backlog, Cause};
use crate::ledger::{Peak, Reason};
use crate::metrics::{Column, Metric};
use crate::protocol::Endpoint;
use crate::scenario::{Counts, Effect, Fault, ProviderLimit, Scenario};
use crate::time::{Duration, Time};

impl ObservedBacklog<'_> {
    pub(super) fn causes(&self, peak: &Peak) -> Vec<Cause> {
        let build_up = peak.started..peak.at;
        let mut causes = self.causes_at_the_start(peak);
        let spending = self.spending_window(peak);
        let rate_above_capacity = |window: &Range<Time>| {
            let rate = self.arrival_rate(window)?;
            (!window.is_empty() && rate > 0.0 && rate >= self.usual_capacity(window))
                .then_some(rate)
        };
        if let Some(rate) =
            rate_above_capacity(&build_up).or_else(|| rate_above_capacity(&spending))
        {
            causes.push(Cause::Arrivals(rate));
        }
        causes.extend(self.hindering_changes(&build_up));
        for (name, fault) in &self.scenario.faults {
            if fault.probability.get() >= 0.05 && self.contributed_to(fault, peak) {
                causes.push(Cause::Fault(name.clone()));
            }
        }
        if self.backlog == Backlog::Records
            && let Some(ingest) = &self.scenario.ingest
        {
            if self.was_out_of_quota(&build_up) {
                causes.push(Cause::Quota);
            }
            if let Some(replay) = ingest.replay_at
                && (peak.started..=peak.at).contains(&Time::at(replay))
                && self.run.measures.get(Metric::RecordsReplayed) > Some(0.0)
            {
                causes.push(Cause::Replay);
            }
        }

        if self.backlog == Backlog::Events
            && causes.is_empty()
            && self.total(Column::ReconciliationRequests, &build_up) > 0.0
            && self.run.measures.get(Metric::EventsReconciled) >= Some(peak.size as f64 / 2.0)
        {
            causes.push(Cause::Reconciliation);
        }
        if causes.is_empty() {
            causes.extend(self.cause_below_capacity(&build_up, &spending));
        }
        causes
    }

    fn total(&self, column: Column, window: &Range<Time>) -> f64 {
        self.run.series.total(column, window)
    }

    /// Whether a limit of the `wanted` kind applies to this backlog's requests, and refused any.
    fn has_refused(&self, wanted: fn(&ProviderLimit) -> bool) -> bool {
        let Some(endpoint) = self.backlog.endpoint() else {
            return false;
        };
        let mut limits = self.scenario.provider.limits.values().zip(&self.run.limits);
        limits.any(|(limit, used)| used.refused > 0 && limit.applies_to(endpoint) && wanted(limit))
    }

    fn causes_at_the_start(&self, peak: &Peak) -> Vec<Cause> {
        let scenario = self.scenario;
        let mut causes = Vec::new();
        match (self.backlog, &scenario.ingest, &scenario.polling) {
            _ if peak.is_nested => {}
            (Backlog::Records, Some(ingest), _) if peak.started == Time::ZERO => {
                let is_notable = |count: u32| count > 0 && u64::from(count) >= peak.size / 10;
                if is_notable(ingest.backlog) {
                    causes.push(Cause::Opening);
                }
                if let Some(backfill) = &ingest.backfill
                    && is_notable(backfill.backlog)
                    && !self.history.live_lane
                {
                    causes.push(Cause::Backfill);
                }
            }
            (Backlog::Jobs | Backlog::Creations, _, Some(polling)) if polling.clients.is_some() => {
                let fleets = scenario.fleets();
                if fleets.iter().any(|fleet| fleet.start.constant().is_some()) {
                    causes.push(Cause::StartingTogether);
                }
            }
            _ => {}
        }
        causes
    }

    /// A limit's window or burst is used up some time before anything has to wait.
    fn spending_window(&self, peak: &Peak) -> Range<Time> {
        let lasts = match self.ceilings.binding() {
            Some(ceiling) if ceiling.per_second > 0.0 => ceiling.at_once / ceiling.per_second,
            _ => 0.0,
        };
        let start = Time::at(peak.at.since_start() - Duration::from_secs_f64(lasts));
        start.min(peak.started)..peak.at
    }

    fn usual_capacity(&self, window: &Range<Time>) -> f64 {
        if !self.run.sides.has_provider() {
            return f64::INFINITY;
        }
        let allowed = self.capacities.allowed(self.backlog, window);
        match &self.lasting.shortfall {
            Some(shortfall) => allowed.min(shortfall.per_second),
            None => allowed,
        }
    }

    fn allowed_under(&self, settings: &Scenario) -> f64 {
        let ceilings = self.backlog.ceilings(settings).unwrap_or_default();
        ceilings.allowed_per_second()
    }

    /// The changes that were in force as it built, and that lower its ceilings or pause a part of it.
    fn hindering_changes(&self, build_up: &Range<Time>) -> Vec<Cause> {
        let mut causes = Vec::new();
        for (place, name) in self.scenario.changes.keys().enumerate() {
            let mut spans = self.run.changes.iter();
            if spans.any(|span| {
                span.change == place
                    && span.time.start < build_up.end
                    && build_up.start < span.time.end
            }) {
                let alone = &self.capacities.settings(&[place]);
                if self.allowed_under(alone) < self.ceilings.allowed_per_second()
                    || (self.is_whole_queue_of_records() && alone.has_paused_backfill())
                {
                    causes.push(Cause::Change(name.clone()));
                }
            }
        }
        causes
    }

    fn contributed_to(&self, fault: &Fault, peak: &Peak) -> bool {
        let was_in_force = fault.from < peak.at && fault.until >= peak.started;
        // Jobs and events pile up when a fault ends, as the work that it held back arrives at once.
        let ended_within =
            |time: Duration| fault.until <= peak.at && fault.until + time >= peak.started;
        match self.backlog {
            Backlog::Records | Backlog::Creations => {
                was_in_force && self.backlog.is_hindered_by(fault)
            }
            Backlog::Jobs => {
                fault.hinders(Endpoint::Create) && ended_within(self.scenario.retry.cap)
            }
            Backlog::Events => {
                let redelivered = self.total(Column::Redeliveries, &(peak.started..peak.at));
                fault.effect == Effect::StoreDown
                    && ended_within(Duration::MAX)
                    && redelivered >= (peak.size - peak.base) as f64 / 2.0
            }
        }
    }

    /// Nothing is accepted while the quota is spent, which tells that from a later backlog.
    fn was_out_of_quota(&self, build_up: &Range<Time>) -> bool {
        let ran_out = self.run.measures.get(Metric::QuotaExhaustedAt);
        let series = &self.run.series;
        let accepted = series.values_during(Column::RecordsAccepted, build_up);
        self.run.pauses.contains_key(&Reason::QuotaExhausted)
            && ran_out.is_some_and(|at| at <= build_up.end.as_secs_f64())
            && accepted.contains(&0.0)
    }

    /// The cause where arrivals were under μ and nothing had failed.
    fn cause_below_capacity(
        &self,
        build_up: &Range<Time>,
        spending: &Range<Time>,
    ) -> Option<Cause> {
        if self.backlog != Backlog::Records {
            let is_shared = self.has_refused(|limit| limit.is_for_all_routes());
            return is_shared.then_some(Cause::OtherTraffic);
        }
        if self.history.live_lane && self.total(Column::BackfillBacklog, build_up) > 0.0 {
            return Some(Cause::Backfill);
        }
        let batches = self.total(Column::Batches, spending);
        let others = self.total(Column::Requests, spending) - batches;
        if self.scenario.has_other_traffic() && others > batches / 10.0 {
            return Some(Cause::OtherTraffic);
        }
        // Batches fill once a backlog stands, so only those from before it can show the cause.
        let before =
            spending.start + (build_up.start - spending.start).mul_f64(0.1)..build_up.start;
        let size = self.total(Column::RecordsSent, &before) / self.total(Column::Batches, &before);
        let mut limiters = self.scenario.ingest.as_ref()?.all_limiters();
        let counts_requests = self.has_refused(|limit| limit.counts == Counts::Requests)
            || limiters.any(|(_, limiter)| limiter.counts == Counts::Requests);
        let full = Backlog::Records.batch(self.scenario);
        let seconds = (spending.end - spending.start).as_secs_f64();
        let allowed = self.ceilings.allowed_per_second() / full * seconds;
        (counts_requests && size < full / 2.0 && batches >= 0.9 * allowed)
            .then_some(Cause::SmallBatches(size))
    }
}
