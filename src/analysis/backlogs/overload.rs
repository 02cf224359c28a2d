//! Whether arrivals that state no end are at or above μ, faults aside.

use super::periods::LongRun;
use super::{OtherTraffic, ServiceRate};
use crate::analysis::spread::finite;
use crate::capacity::{self, Backlog, Capacity, CeilingKind, Overload, Shortfall};
use crate::ledger::Measurement;
use crate::metrics::figures::{self, number};
use crate::metrics::{Metric, Unit};
use crate::scenario::Scenario;

pub(super) fn find(long_run: &LongRun, run: &Measurement) -> Vec<Overload> {
    let scenario = &long_run.settings.scenario;
    let mut overloads = Vec::new();
    for backlog in [Backlog::Records, Backlog::Jobs, Backlog::Events] {
        let rate = backlog.endless_rate(scenario);
        if rate > 0.0
            && let Some(mut capacity) = capacity_of(backlog, &long_run.settings, run)
        {
            let (mut mean, mut reasons) = (capacity.per_second(), Vec::new());
            for lapse in &long_run.lapses {
                if let Some(between) = capacity_of(backlog, &lapse.without, run)
                    && between.per_second() != capacity.per_second()
                {
                    mean -= (1.0 - lapse.share) * (capacity.per_second() - between.per_second());
                    let share = figures::value(Unit::Ratio, lapse.share.into());
                    reasons.push(format!(
                        "change {} can be in force for only {share} of the time",
                        lapse.name
                    ));
                }
            }
            if !reasons.is_empty() {
                capacity.shortfall =
                    Some(Shortfall::new(mean.max(0.0), Some(reasons.join(" and "))));
            }
            if rate >= capacity.per_second() {
                overloads.push(describe(backlog, rate, capacity));
            }
        }
    }
    if run.sides.has_provider() {
        let rate = Backlog::Creations.endless_rate(scenario);
        if rate > 0.0
            && let Some(shortfall) = long_run.settings.of_creations()
            && let Some(mut capacity) = Backlog::Creations.ceilings(scenario)
            && rate >= shortfall.per_second
        {
            capacity.shortfall = Some(shortfall);
            overloads.push(describe(Backlog::Creations, rate, capacity));
        }
        let lapses = long_run
            .lapses
            .iter()
            .map(|lapse| (1.0 - lapse.share, &lapse.without.scenario));
        overloads.extend(capacity::overloaded_limits(
            scenario,
            &Vec::from_iter(lapses),
        ));
    }
    overloads
}

fn capacity_of(backlog: Backlog, settings: &ServiceRate, run: &Measurement) -> Option<Capacity> {
    let scenario = &settings.scenario;
    let mut capacity = backlog.ceilings(scenario)?;
    if !run.sides.has_provider() {
        // Against a real service, only the clients' own limiters are known.
        let ceilings = &mut capacity.ceilings;
        ceilings.retain(|ceiling| ceiling.kind == CeilingKind::ClientLimiter);
        capacity.success = 1.0;
    } else if backlog == Backlog::Records {
        let others = OtherTraffic::at_the_end(scenario);
        capacity.shortfall = settings.beside(&others).shortfall;
        if let Some(endless) = scenario.with_endless_sizes() {
            capacity = capacity.resized(backlog.ceilings(&endless)?);
        }
        if let Some(quota) = spent_quota(scenario, run)
            && quota.per_second < capacity.per_second()
        {
            capacity.shortfall = Some(quota);
        }
    }
    Some(capacity)
}

/// What a quota allows over time. It counts only once the run has spent it, since a month's quota
/// says nothing against an hour's peak.
fn spent_quota(scenario: &Scenario, run: &Measurement) -> Option<Shortfall> {
    let quota = scenario.provider.quota.as_ref()?;
    let spent_at = finite(run.measures.get(Metric::QuotaExhaustedAt).into())?;
    let Some(period) = quota.renews else {
        // With only a `first_renewal`, there is a second allowance to spend.
        let renewal = quota.first_renewal.unwrap_or_default().as_secs_f64();
        let both = (quota.size() + quota.left_at_start()) as f64;
        if spent_at < renewal && run.measures.get(Metric::QuotaUsed)? < both {
            return None;
        }
        let reason = "`provider.quota` is spent, and does not renew";
        return Some(Shortfall::new(0.0, Some(reason.into())));
    };
    let (_, entries) = Backlog::Records.inflow(scenario)?;
    let records = quota.size() as f64 / run.quota_per_record().unwrap_or(1.0);
    let per_second = records * entries / period.as_secs_f64();
    let allows = number(quota.size() as f64);
    let reason = format!(
        "`provider.quota` ran out, and allows {allows} {} in each {period}",
        quota.counts.noun()
    );
    Some(Shortfall::new(per_second, Some(reason)))
}

fn describe(backlog: Backlog, rate: f64, capacity: Capacity) -> Overload {
    let mut why = match (&capacity.shortfall, capacity.binding()) {
        (Some(shortfall), _) => shortfall.because(),
        (None, Some(ceiling)) => format!(", set by `{}` ({})", ceiling.key, ceiling.working),
        _ => String::new(),
    };
    if capacity.shortfall.is_none() && capacity.success < 1.0 {
        let share = figures::value(Unit::Ratio, (1.0 - capacity.success).into());
        why += &format!(", less the {share} that `provider.records.reject_retryable` turns away");
    }
    let (noun, rate, served) = (backlog.noun(), number(rate), number(capacity.per_second()));
    let reason = format!("{noun} arrive at {rate}/s with no end, and μ is {served}/s{why}");
    Overload {
        backlog: Some(backlog),
        shortfall: capacity.shortfall,
        reason,
    }
}
