//! Finds settings that change nothing, which usually means that the user meant something else.

use super::layer::{Layer, LayerSource};
use super::{
    Arrivals, Effect, HintPolicy, OnAmbiguous, Polling, Scenario, Schedule, Sources, Strategy, Wait,
};
use crate::limiter::Algorithm;
use crate::metrics::figures;
use crate::protocol::Endpoint;

/// Each written setting that no strategy heeds, with the reason. Where some strategies are left
/// out, the file's shared settings may be for them, and so are passed over.
pub(super) fn idle_settings(
    resolved: &[(Strategy, Vec<Layer>)],
    is_whole_file: bool,
) -> Vec<(LayerSource, Vec<String>, &'static str)> {
    let mut verdicts: Vec<(LayerSource, Vec<String>, Option<&'static str>)> = Vec::new();
    for (strategy, layers) in resolved {
        for (height, layer) in layers.iter().enumerate() {
            match &layer.origin {
                LayerSource::Preset(_) => continue,
                LayerSource::File(prefix) if prefix.is_empty() && !is_whole_file => continue,
                _ => {}
            }
            // What the command line overrides or switches off, it does on purpose.
            let in_file = |upper: &&Layer| matches!(upper.origin, LayerSource::File(_));
            let is_changed_by_hand = layers[height + 1..].iter().any(|upper| !in_file(&upper));
            for path in layer.leaves() {
                let is_replaced = layers[height + 1..]
                    .iter()
                    .filter(in_file)
                    .any(|upper| upper.leaves().contains(&path));
                let names: Vec<&str> = path.iter().map(String::as_str).collect();
                let reason = match is_replaced {
                    true => Some("every strategy overrides it"),
                    false if is_changed_by_hand && in_file(&layer) => None,
                    false => why_idle(&strategy.scenario, &names),
                };
                match verdicts
                    .iter_mut()
                    .find(|(origin, seen, _)| *origin == layer.origin && *seen == path)
                {
                    Some((_, _, verdict))
                        if reason.is_none() || (verdict.is_some() && !is_replaced) =>
                    {
                        *verdict = reason
                    }
                    Some(_) => {}
                    None => verdicts.push((layer.origin.clone(), path, reason)),
                }
            }
        }
    }
    verdicts
        .into_iter()
        .filter_map(|(origin, path, reason)| Some((origin, path, reason?)))
        .collect()
}

fn when(holds: bool, reason: &'static str) -> Option<&'static str> {
    holds.then_some(reason)
}

fn why_idle(scenario: &Scenario, path: &[&str]) -> Option<&'static str> {
    // Without a workload the scenario is for `serve`, whose clients may use anything.
    let lacks = |present: bool| scenario.has_workload() && !present;
    let only_polls = scenario.ingest.is_none()
        && scenario.background.is_empty()
        && scenario.shipment_events().is_none();
    let (provider, retry) = (&scenario.provider, &scenario.retry);
    match path {
        [.., "arrivals", key] if *key != "trace" && Arrivals::TRACE_KEYS.contains(key) => {
            let owner = path[..path.len() - 1].join(".");
            when(
                all_arrivals(scenario)
                    .any(|(key, arrivals)| key == owner && arrivals.trace.is_none()),
                "these arrivals are not a trace",
            )
        }
        ["provider", "jobs", ..] if lacks(scenario.polling.is_some()) => {
            Some("there is no [polling]")
        }
        ["provider", "records" | "quota", ..] if lacks(scenario.ingest.is_some()) => {
            Some("there is no [ingest]")
        }
        ["provider", "jobs", rest @ ..] => idle_job_key(scenario, rest),
        ["provider", "queue"] => {
            let stalls = scenario
                .faults
                .values()
                .any(|fault| fault.effect == Effect::Stall);
            when(
                provider.concurrency.is_none() && !stalls,
                "nothing waits while `provider.concurrency` is unlimited",
            )
        }
        ["provider", "limits", name, key] => {
            idle_limit_key(provider.limits.get(*name)?.algorithm, key)
        }
        ["provider", "idempotency"] => when(
            provider.idempotency && lacks(retry.on_ambiguous == OnAmbiguous::IdempotencyKey),
            "no key is sent unless `retry.on_ambiguous` is \"idempotency-key\"",
        ),
        ["faults", name, "kind"] => idle_fault(scenario, name),
        ["polling", "start", ..] => when(
            scenario.polling.as_ref()?.clients.is_none(),
            "`arrivals` decides when clients start",
        ),
        ["polling", "groups", name, key] => {
            idle_habit(scenario.polling.as_ref()?.groups.get(*name)?, key)
        }
        ["polling", key] => scenario
            .fleets()
            .into_iter()
            .map(|fleet| idle_habit(fleet, key))
            .min()
            .flatten(),
        ["ingest", rest @ ..] => idle_ingest_key(scenario, rest),
        ["retry", "max_attempts" | "max_age"] => when(
            only_polls,
            "pollers are bounded by `polling.give_up_after` and `polling.max_failures`",
        ),
        ["retry", "breaker", ..] => when(only_polls, "pollers have no breaker"),
        ["retry", "budget", ..] => when(only_polls, "pollers have no budget"),
        ["retry", "classes", _, "budget_cost"] => {
            when(retry.budget.is_none(), "there is no `retry.budget`")
        }
        ["retry", "holds_worker"] => when(scenario.ingest.is_none(), "there is no [ingest]"),
        [
            "webhooks",
            "shipments" | "burst" | "dedupe" | "order" | "consumers" | "reconcile",
            ..,
        ] => when(
            scenario.webhooks.as_ref()?.arrivals.is_none(),
            "there is no `webhooks.arrivals`",
        ),
        _ => None,
    }
}

fn idle_job_key(scenario: &Scenario, path: &[&str]) -> Option<&'static str> {
    let jobs = &scenario.provider.jobs;
    let other_policy = "the hint's `policy` does not use it";
    match path {
        ["running", ..] => when(
            matches!(jobs.sources, Sources::Timed(_)),
            "`sources` lists times of their own",
        ),
        ["result_bytes"] => when(
            scenario.has_workload() && !scenario.fleets().iter().any(|fleet| fleet.fetch_result),
            "no poller sets `fetch_result`",
        ),
        ["hint", "factor"] => when(
            !matches!(jobs.hint.policy, HintPolicy::Age | HintPolicy::Remaining),
            other_policy,
        ),
        ["hint", "error"] => when(jobs.hint.policy != HintPolicy::Remaining, other_policy),
        ["hint", "target"] => when(jobs.hint.policy != HintPolicy::Load, other_policy),
        ["hint", "max"] => when(jobs.hint.policy == HintPolicy::Fixed, other_policy),
        _ => None,
    }
}

fn idle_limit_key(algorithm: Algorithm, key: &str) -> Option<&'static str> {
    match key {
        "burst" => when(
            algorithm != Algorithm::TokenBucket,
            "only a token bucket has a burst",
        ),
        "phase" => when(
            algorithm != Algorithm::FixedWindow,
            "only a fixed window has a phase",
        ),
        _ => None,
    }
}

fn idle_fault(scenario: &Scenario, name: &str) -> Option<&'static str> {
    let fault = scenario
        .faults
        .get(name)
        .filter(|_| scenario.has_workload())?;
    let has_target = match (&fault.effect, fault.endpoint) {
        (Effect::WorkerCrash, _) | (_, Some(Endpoint::Records)) => scenario.ingest.is_some(),
        (Effect::StoreDown, _) => scenario.webhooks.is_some(),
        (_, Some(Endpoint::Create | Endpoint::Status | Endpoint::Result | Endpoint::Cancel)) => {
            scenario.polling.is_some()
        }
        _ => true,
    };
    when(
        fault.from > scenario.horizon(),
        "the fault starts after `duration` and `grace` are over",
    )
    .or(when(
        !has_target,
        "the scenario has nothing for this fault to strike",
    ))
}

fn idle_habit(fleet: &Polling, key: &str) -> Option<&'static str> {
    let ignores_hints = "a fixed wait ignores hints";
    match key {
        "min_wait" => when(fleet.wait == Wait::Fixed, ignores_hints),
        "max_wait" => when(
            fleet.wait == Wait::Fixed && fleet.growth == 1.0,
            ignores_hints,
        ),
        "max_jitter" => when(fleet.jitter == 0.0, "`jitter` is 0"),
        _ => None,
    }
}

fn idle_ingest_key(scenario: &Scenario, path: &[&str]) -> Option<&'static str> {
    let ingest = scenario.ingest.as_ref()?;
    let other_schedule = "the backfill's `schedule` does not use it";
    match path {
        ["limiter", key] => idle_limit_key(ingest.limiter.as_ref()?.algorithm, key),
        ["limiters", name, key] => idle_limit_key(ingest.limiters.get(*name)?.algorithm, key),
        ["flush_after"] => when(ingest.batch_size == 1, "a batch of one is always full"),
        ["batch_bytes"] => when(
            ingest.record_bytes.is_zero(),
            "records have no size without `record_bytes`",
        ),
        ["validate"] => when(
            scenario.provider.records.reject_permanent.get() == 0.0,
            "no record is invalid",
        ),
        ["deduplicate"] => when(ingest.repeats.get() == 0.0, "`repeats` is 0"),
        ["durable"] => when(
            !scenario
                .faults
                .values()
                .any(|fault| fault.effect == Effect::WorkerCrash),
            "no fault is a \"worker-crash\"",
        ),
        ["replay_at"] => when(
            ingest.replay_at? > scenario.horizon().since_start(),
            "the run is over by then",
        ),
        ["backfill", "weight"] => when(
            ingest.backfill.as_ref()?.schedule != Schedule::Weight,
            other_schedule,
        ),
        ["backfill", "reserve"] => when(
            ingest.backfill.as_ref()?.schedule != Schedule::Reserve,
            other_schedule,
        ),
        ["backfill", "ageing"] => when(
            ingest.backfill.as_ref()?.schedule == Schedule::OldestFirst,
            other_schedule,
        ),
        _ => None,
    }
}

fn all_arrivals(scenario: &Scenario) -> impl Iterator<Item = (String, &Arrivals)> {
    let ingest = scenario.ingest.as_ref();
    let fixed = [
        (
            "polling",
            scenario
                .polling
                .as_ref()
                .and_then(|polling| polling.arrivals.as_ref()),
        ),
        ("ingest", ingest.and_then(|ingest| ingest.arrivals.as_ref())),
        (
            "ingest.backfill",
            ingest.and_then(|ingest| ingest.backfill.as_ref()?.arrivals.as_ref()),
        ),
        (
            "webhooks",
            scenario.shipment_events().map(|(_, arrivals)| arrivals),
        ),
    ];
    let background = scenario
        .background
        .iter()
        .map(|(name, traffic)| (format!("background.{name}.arrivals"), &traffic.arrivals));
    fixed
        .into_iter()
        .filter_map(|(key, arrivals)| Some((format!("{key}.arrivals"), arrivals?)))
        .chain(background)
}

/// How each trace was read.
pub(super) fn trace_readings(scenario: &Scenario) -> impl Iterator<Item = String> {
    all_arrivals(scenario).filter_map(|(key, arrivals)| {
        Some(format!(
            "{key}.trace {}: {}",
            arrivals.trace.as_ref()?.display(),
            arrivals.profile.trace()?.reading
        ))
    })
}

impl Scenario {
    /// A sentence for each source of arrivals that `duration` cuts short.
    pub(crate) fn arrivals_left_out(&self) -> impl Iterator<Item = String> {
        all_arrivals(self)
            .filter(|(_, arrivals)| arrivals.profile.cut_off >= 0.5)
            .map(|(key, arrivals)| {
                let late = figures::number(arrivals.profile.cut_off.round());
                format!(
                    "`{key}`: {late} arrivals fall after `duration` ({}) and are left out.",
                    self.duration
                )
            })
    }
}
