//! What made a backlog build, as far as the run shows it.

use std::ops::Range;

use super::{OtherTraffic, Subject};
use crate::capacity::{Backlog, Cause};
use crate::ledger::{Peak, Reason};
use crate::metrics::{Column, Metric};
use crate::protocol::Endpoint;
use crate::scenario::{Counts, Effect, Fault, ProviderLimit};
use crate::time::{Duration, Time};

impl Subject<'_> {
    pub(super) fn causes(&self, peak: &Peak) -> Vec<Cause> {
        let build_up = peak.started..peak.at;
        let mut causes = self.there_from_the_start(peak);
        let spending = self.while_the_allowance_was_spent(peak);
        for window in [&build_up, &spending] {
            if let Some(rate) = self.arrival_rate(window)
                && !window.is_empty()
                && rate > 0.0
                && rate >= self.capacity_when_alone()
            {
                causes.push(Cause::Arrivals(rate));
                break;
            }
        }
        for (name, fault) in &self.scenario().faults {
            if fault.probability.get() >= 0.05 && self.has_fed(fault, peak) {
                causes.push(Cause::Fault(name.clone()));
            }
        }
        if self.history.backlog == Backlog::Records {
            if self.was_out_of_quota(&build_up) {
                causes.push(Cause::Quota);
            }
            let replay = self
                .scenario()
                .ingest
                .as_ref()
                .and_then(|ingest| ingest.replay_at);
            if replay.is_some_and(|at| (peak.started..=peak.at).contains(&Time::at(at)))
                && self.run.measures.get(Metric::RecordsReplayed) > Some(0.0)
            {
                causes.push(Cause::Replay);
            }
        }
        let fetched = self
            .run
            .series
            .total(Column::ReconciliationRequests, &build_up);
        if self.history.backlog == Backlog::Events
            && causes.is_empty()
            && fetched > 0.0
            && self.run.measures.get(Metric::EventsReconciled) >= Some(peak.size as f64 / 2.0)
        {
            causes.push(Cause::Reconciliation);
        }
        if causes.is_empty() {
            causes.extend(self.what_took_the_room(&build_up, &spending));
        }
        causes
    }

    fn there_from_the_start(&self, peak: &Peak) -> Vec<Cause> {
        let scenario = self.scenario();
        let mut causes = Vec::new();
        if peak.is_nested {
            return causes;
        }
        match (self.history.backlog, &scenario.ingest, &scenario.polling) {
            (Backlog::Records, Some(ingest), _) if peak.started == Time::ZERO => {
                let is_notable = |count: u32| count > 0 && u64::from(count) >= peak.size / 10;
                if is_notable(ingest.backlog) {
                    causes.push(Cause::Opening);
                }
                let backfill = ingest
                    .backfill
                    .as_ref()
                    .map_or(0, |backfill| backfill.backlog);
                if is_notable(backfill) && !self.history.live_lane {
                    causes.push(Cause::Backfill);
                }
            }
            (Backlog::Jobs | Backlog::Creations, _, Some(polling)) => {
                let fleets = scenario.fleets();
                if polling.clients.is_some()
                    && fleets.iter().any(|fleet| fleet.start.constant().is_some())
                {
                    causes.push(Cause::StartingTogether);
                }
            }
            _ => {}
        }
        causes
    }

    /// A limit's window or burst is used up some time before anything has to wait.
    fn while_the_allowance_was_spent(&self, peak: &Peak) -> Range<Time> {
        let allowance = self
            .ceilings
            .binding()
            .filter(|ceiling| ceiling.per_second > 0.0);
        let lasts = allowance.map_or(0.0, |ceiling| ceiling.at_once / ceiling.per_second);
        let start = Time::at(peak.at.since_start() - Duration::from_secs_f64(lasts));
        start.min(peak.started)..peak.at
    }

    fn capacity_when_alone(&self) -> f64 {
        if !self.run.sides.has_provider() {
            return f64::INFINITY;
        }
        let shortfall = match self.history.backlog {
            Backlog::Records => {
                self.judge
                    .service_rate
                    .beside(&OtherTraffic::default())
                    .shortfall
            }
            _ => None,
        };
        shortfall.map_or(self.ceilings.allowed_per_second(), |shortfall| {
            shortfall.per_second
        })
    }

    fn has_fed(&self, fault: &Fault, peak: &Peak) -> bool {
        let was_in_force = fault.from < peak.at && fault.until >= peak.started;
        // These two queues fill when a fault ends and lets go of what it held back.
        let ended_within =
            |time: Duration| fault.until <= peak.at && fault.until + time >= peak.started;
        match self.history.backlog {
            Backlog::Records => was_in_force && fault.hinders(Endpoint::Records),
            Backlog::Creations => was_in_force && fault.hinders(Endpoint::Create),
            Backlog::Jobs => {
                fault.hinders(Endpoint::Create) && ended_within(self.scenario().retry.cap)
            }
            Backlog::Events => {
                let build_up = peak.started..peak.at;
                let redelivered = self.run.series.total(Column::Redeliveries, &build_up);
                fault.effect == Effect::StoreDown
                    && ended_within(Duration::MAX)
                    && redelivered >= (peak.size - peak.base) as f64 / 2.0
            }
        }
    }

    /// Nothing is accepted while the quota is spent, which tells that from a later backlog.
    fn was_out_of_quota(&self, build_up: &Range<Time>) -> bool {
        let ran_out = self.run.measures.get(Metric::QuotaExhaustedAt);
        self.run.pauses.contains_key(&Reason::QuotaExhausted)
            && ran_out.is_some_and(|at| at <= build_up.end.as_secs_f64())
            && self
                .run
                .series
                .values_during(Column::RecordsAccepted, build_up)
                .contains(&0.0)
    }

    /// The cause where arrivals were under μ and nothing had failed.
    fn what_took_the_room(&self, build_up: &Range<Time>, spending: &Range<Time>) -> Option<Cause> {
        let (scenario, series) = (self.scenario(), &self.run.series);
        let endpoint = self.history.backlog.endpoint()?;
        let has_refused = |wanted: &dyn Fn(&ProviderLimit) -> bool| {
            let mut limits = scenario.provider.limits.values().zip(&self.run.limits);
            limits.any(|(limit, used)| {
                used.refused > 0 && limit.applies_to(endpoint) && wanted(limit)
            })
        };
        if endpoint == Endpoint::Create {
            let is_shared = has_refused(&|limit| limit.endpoint.is_none());
            return is_shared.then_some(Cause::OtherTraffic);
        }
        if self.history.live_lane && series.total(Column::BackfillBacklog, build_up) > 0.0 {
            return Some(Cause::Backfill);
        }
        let batches = series.total(Column::Batches, spending);
        let others = series.total(Column::Requests, spending) - batches;
        if OtherTraffic::during(scenario, &(Time::ZERO..scenario.arrivals_end())).is_any()
            && others > batches / 10.0
        {
            return Some(Cause::OtherTraffic);
        }
        let full = Backlog::Records.batch(scenario);
        // Batches fill once a backlog stands, so those from before it are the ones that tell.
        let before =
            spending.start + (build_up.start - spending.start).mul_f64(0.1)..build_up.start;
        let size =
            series.total(Column::RecordsSent, &before) / series.total(Column::Batches, &before);
        let limiters = scenario
            .ingest
            .iter()
            .flat_map(|ingest| ingest.all_limiters());
        let counts_requests = has_refused(&|limit| limit.counts == Counts::Requests)
            || limiters
                .into_iter()
                .any(|(_, limit)| limit.counts == Counts::Requests);
        let allowed = self.ceilings.allowed_per_second() / full
            * (spending.end - spending.start).as_secs_f64();
        (counts_requests && size < full / 2.0 && batches >= 0.9 * allowed)
            .then_some(Cause::SmallBatches(size))
    }
}
