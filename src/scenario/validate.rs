//! Rules that span several keys, and the values that follow from them.

use std::path::Path;
use std::sync::Arc;

use toml::Table;

use super::error::{Invalid, ensure, suggest};
use super::trace::{Layout, Trace};
use super::{
    Arrivals, Class, Distribution, Effect, HintPolicy, Ingest, Polling, Profile, Retry, Scenario,
    Schedule, Sources, Wait,
};
use crate::limiter::{Algorithm, Policy};
use crate::metrics::{Metric, Part};
use crate::protocol::Rewrites;
use crate::random::Probability;
use crate::time::{Duration, Time};

/// Of `polling.clients`, and of pollers at work at once.
pub(crate) const MAX_CLIENTS: u32 = 20_000_000;
/// Of a backlog, and of the arrivals of any one workload.
pub(crate) const MAX_RECORDS: u32 = 1_000_000_000;
/// Of `duration`, and of `grace`.
pub(crate) const LONGEST_RUN: Duration = Duration::from_secs(366 * 86_400);
const MAX_GROUPS: usize = 100;
const MAX_LIMITS: usize = 100;

/// `written` holds the keys that were given, where a default would hide their absence.
pub(super) fn complete(
    scenario: &mut Scenario,
    written: &Table,
    provider_is_real: bool,
    read_trace: impl Fn(&Path, Layout) -> Result<Arc<Trace>, String>,
) -> Result<(), Invalid> {
    let has = |key: &str| {
        let mut names = key.split('.');
        let first = names.next().and_then(|name| written.get(name));
        first
            .and_then(|first| names.try_fold(first, |node, name| node.get(name)))
            .is_some()
    };
    ensure(
        has("duration") || !scenario.has_workload(),
        "duration",
        "it is required, like duration = \"10m\"",
    )?;
    for (key, length) in [
        ("duration", scenario.duration),
        ("grace", scenario.grace.unwrap_or_default()),
    ] {
        ensure(
            length <= LONGEST_RUN,
            key,
            format!("the limit is {LONGEST_RUN}"),
        )?;
    }
    ensure(
        !scenario.name.contains(char::is_control),
        "name",
        "it holds a control character",
    )?;
    let end = scenario.arrivals_end();
    for (path, arrivals) in all_arrivals(scenario) {
        let path: Vec<&str> = path.iter().map(String::as_str).collect();
        resolve_arrivals(arrivals, end, &read_trace).map_err(|invalid| invalid.under(&path))?;
    }
    fill_in_bursts(scenario);
    provider(scenario)?;
    if let Some(polling) = &mut scenario.polling {
        let timed = provider_is_real
            || has("provider.jobs.running")
            || matches!(scenario.provider.jobs.sources, Sources::Timed(_));
        ensure(
            timed,
            "polling",
            "it needs `provider.jobs.running`, the time that a job runs for",
        )?;
        fleet(polling, scenario.duration).map_err(|invalid| invalid.under(&["polling"]))?;
    }
    scenario
        .ingest
        .iter()
        .try_for_each(ingest)
        .map_err(|invalid| invalid.under(&["ingest"]))?;
    if scenario
        .fleets()
        .iter()
        .any(|fleet| fleet.wait == Wait::Webhook)
    {
        scenario.webhooks.get_or_insert_default();
    }
    if let Some((webhooks, arrivals)) = scenario.shipment_events() {
        ensure(
            webhooks.shipments.is_some(),
            "webhooks",
            "`shipments` is required with `arrivals`",
        )?;
        let events = arrivals.profile.total() * f64::from(webhooks.burst);
        ensure(
            events <= MAX_RECORDS.into(),
            "webhooks.burst",
            format!("it makes {events:.0} events; the limit is {MAX_RECORDS}"),
        )?;
    }
    rules(&scenario.retry)?;
    metric_names(scenario)
}

/// Names reach tables, charts and file formats as they are.
pub(super) fn name(name: &str) -> Result<(), Invalid> {
    ensure(
        !name.trim().is_empty() && !name.contains(char::is_control),
        "",
        "a name must be visible text",
    )
}

fn all_arrivals(scenario: &mut Scenario) -> Vec<(Vec<String>, &mut Arrivals)> {
    let mut found = Vec::new();
    let mut add = |parents: &[&str], arrivals| {
        found.extend(Option::map(arrivals, |arrivals| {
            (
                parents
                    .iter()
                    .chain(&["arrivals"])
                    .map(|name| name.to_string())
                    .collect(),
                arrivals,
            )
        }));
    };
    add(
        &["polling"],
        scenario
            .polling
            .as_mut()
            .and_then(|polling| polling.arrivals.as_mut()),
    );
    add(
        &["webhooks"],
        scenario
            .webhooks
            .as_mut()
            .and_then(|webhooks| webhooks.arrivals.as_mut()),
    );
    if let Some(ingest) = &mut scenario.ingest {
        add(&["ingest"], ingest.arrivals.as_mut());
        add(
            &["ingest", "backfill"],
            ingest
                .backfill
                .as_mut()
                .and_then(|backfill| backfill.arrivals.as_mut()),
        );
    }
    for (name, background) in &mut scenario.background {
        add(&["background", name], Some(&mut background.arrivals));
    }
    found
}

fn resolve_arrivals(
    arrivals: &mut Arrivals,
    end: Time,
    read_trace: impl Fn(&Path, Layout) -> Result<Arc<Trace>, String>,
) -> Result<(), Invalid> {
    let segments = arrivals.segments(end)?;
    arrivals.profile = match &arrivals.trace {
        Some(path) => {
            let trace =
                read_trace(path, arrivals.layout()).map_err(|why| Invalid::at("trace", why))?;
            Profile::of_trace(trace, arrivals.scale, end)
        }
        None => Profile::of_segments(&segments, end),
    };
    let total = arrivals.profile.total();
    ensure(
        total <= MAX_RECORDS.into(),
        "",
        format!("about {total:.0} would arrive within `duration`; the limit is {MAX_RECORDS}"),
    )
}

fn fill_in_bursts(scenario: &mut Scenario) {
    let batch_size = match &scenario.ingest {
        Some(ingest) => ingest.batch_size,
        None => scenario.provider.records.max_batch.unwrap_or(1),
    };
    for limit in scenario.provider.limits.values_mut() {
        if limit.algorithm == Algorithm::TokenBucket && limit.burst.is_none() {
            limit.burst = Some(limit.default_burst(batch_size));
        }
    }
}

fn window(policy: &Policy) -> Result<(), Invalid> {
    let is_whole =
        policy.algorithm == Algorithm::TokenBucket || policy.rate.whole_count().is_some();
    ensure(
        is_whole,
        "rate",
        "a window admits a whole number, so write \"1/2s\" and not \"0.5/s\"",
    )
}

fn provider(scenario: &Scenario) -> Result<(), Invalid> {
    let (limits, jobs) = (&scenario.provider.limits, &scenario.provider.jobs);
    ensure(
        limits.len() <= MAX_LIMITS,
        "provider.limits",
        format!("there may be at most {MAX_LIMITS}"),
    )?;
    for (key, limit) in limits {
        (name(key).and_then(|()| window(&limit.policy())))
            .and_then(|()| {
                ensure(
                    matches!(limit.status, 403 | 429),
                    "status",
                    "expected 429 or 403",
                )
            })
            .map_err(|invalid| invalid.under(&["provider", "limits", key]))?;
    }
    for (section, key) in scenario
        .faults
        .keys()
        .map(|key| ("faults", key))
        .chain(scenario.background.keys().map(|key| ("background", key)))
    {
        name(key).map_err(|invalid| invalid.under(&[section, key]))?;
    }
    let rewrites = scenario
        .faults
        .values()
        .filter(|fault| matches!(fault.effect, Effect::Header(_)))
        .count();
    ensure(
        rewrites <= Rewrites::MAX,
        "faults",
        format!("there may be at most {} of kind \"header\"", Rewrites::MAX),
    )?;
    ensure(
        (1..=Sources::MAX).contains(&jobs.sources.count()),
        "provider.jobs.sources",
        format!("expected 1 to {} sources", Sources::MAX),
    )?;
    ensure(
        jobs.hint.policy != HintPolicy::Load || jobs.hint.target.is_some(),
        "provider.jobs.hint.policy",
        "\"load\" needs `target`",
    )
}

fn fleet(polling: &mut Polling, duration: Duration) -> Result<(), Invalid> {
    ensure(
        polling.clients.is_some() != polling.arrivals.is_some(),
        "",
        "give exactly one of `clients` and `arrivals`",
    )?;
    ensure(polling.share.is_none(), "share", "it belongs in a group")?;
    ensure(
        polling.groups.len() <= MAX_GROUPS,
        "groups",
        format!("there may be at most {MAX_GROUPS}"),
    )?;
    let has_cohort = polling.clients.is_some();
    let habits = |habits: &Polling| {
        let latest = if let Distribution::Uniform { max, .. } = habits.start {
            max
        } else {
            habits.start.mean()
        };
        ensure(
            !has_cohort || latest <= duration,
            "start",
            format!("clients would start after `duration`, which is {duration}"),
        )?;
        ensure(
            habits.min_wait <= habits.max_wait,
            "max_wait",
            format!("it is less than `min_wait`, which is {}", habits.min_wait),
        )
    };
    habits(polling)?;
    for (key, group) in &polling.groups {
        let is_plain =
            group.clients.is_none() && group.arrivals.is_none() && group.groups.is_empty();
        (name(key).and_then(|()| habits(group)))
            .and_then(|()| {
                ensure(
                    is_plain,
                    "",
                    "a group takes `share`, and not `clients`, `arrivals` or `groups`",
                )
            })
            .map_err(|invalid| invalid.under(&["groups", key]))?;
    }
    let stated: f64 = polling
        .groups
        .values()
        .filter_map(|group| group.share)
        .map(Probability::get)
        .sum();
    let is_mixed = !polling.groups.is_empty();
    let mut open = polling
        .groups
        .values_mut()
        .filter(|group| group.share.is_none());
    let rest = open
        .next()
        .map(|group| group.share = Probability::new((1.0 - stated).max(0.0)));
    ensure(
        open.next().is_none(),
        "groups",
        "only one group may leave out `share`",
    )?;
    let adds_up = stated < 1.0 + 1e-9 && (rest.is_some() || stated > 1.0 - 1e-9);
    ensure(
        !is_mixed || adds_up,
        "groups",
        format!("the shares add up to {}, not 1", stated as f32),
    )
}

fn ingest(ingest: &Ingest) -> Result<(), Invalid> {
    let unnamed = ingest.limiter.iter().map(|limit| (vec!["limiter"], limit));
    for (path, limit) in unnamed.chain(
        ingest
            .limiters
            .iter()
            .map(|(key, limit)| (vec!["limiters", key], limit)),
    ) {
        let policy = limit.policy(ingest.batch_size);
        let fits = policy.capacity() >= limit.counts.cost(ingest.batch_size.into());
        (window(&policy).and_then(|()| {
            ensure(
                fits,
                "",
                "a full batch would never fit; raise its burst or rate, or lower `batch_size`",
            )
        }))
        .map_err(|invalid| invalid.under(&path))?;
    }
    let lacks_reserve = ingest
        .backfill
        .as_ref()
        .is_some_and(|lane| lane.schedule == Schedule::Reserve && lane.reserve.is_none());
    ensure(
        !lacks_reserve,
        "backfill.schedule",
        "\"reserve\" needs `reserve`, a rate",
    )
}

fn rules(retry: &Retry) -> Result<(), Invalid> {
    for (table, rules) in [("rules", &retry.rules), ("write_rules", &retry.write_rules)] {
        for key in rules.keys() {
            let is_status = key
                .parse()
                .is_ok_and(|status: u16| (300..600).contains(&status));
            if !is_status && !Retry::NAMED_RULES.contains(&key.as_str()) {
                let hint = suggest(key, Retry::NAMED_RULES);
                let reason = format!("not a status from 300 to 599, nor a named row; {hint}");
                return Err(Invalid::at("", reason).under(&["retry", table, key]));
            }
        }
    }
    let is_retried = |class: &Class| {
        matches!(
            class,
            Class::Throttled | Class::Transient | Class::Indeterminate
        )
    };
    ensure(
        retry.classes.keys().all(is_retried),
        "retry.classes",
        "only throttled, transient and indeterminate failures are retried after a backoff",
    )
}

fn metric_names(scenario: &Scenario) -> Result<(), Invalid> {
    let groups = scenario
        .polling
        .iter()
        .flat_map(|polling| polling.groups.keys())
        .map(|group| Part::Group(group));
    let parts: Vec<Part<'_>> = [Part::Whole]
        .into_iter()
        .chain(groups)
        .chain(Part::LANES.map(Part::Lane))
        .collect();
    let known = |section: &str, name: &str| {
        if Part::parse(name).is_some_and(|(part, _)| parts.contains(&part)) {
            return Ok(());
        }
        let names = |part: Part<'_>| {
            Vec::from_iter(
                Metric::ALL
                    .iter()
                    .filter(|metric| part.reports(**metric))
                    .map(|metric| part.name_of(*metric)),
            )
        };
        let names: Vec<String> = parts.iter().copied().flat_map(names).collect();
        Err(Invalid::at(
            "",
            format!(
                "unknown metric; {}",
                suggest(name, names.iter().map(String::as_str))
            ),
        )
        .under(&[section, name]))
    };
    scenario
        .tolerances
        .keys()
        .try_for_each(|name| known("tolerances", name))?;
    for (name, threshold) in &scenario.thresholds {
        known("thresholds", name)?;
        ensure(
            threshold.max.is_some() || threshold.min.is_some(),
            "",
            "give `max`, `min` or both",
        )
        .and_then(|()| {
            ensure(
                threshold
                    .min
                    .zip(threshold.max)
                    .is_none_or(|(min, max)| min <= max),
                "max",
                "it is less than `min`",
            )
        })
        .and_then(|()| {
            ensure(
                threshold.share_of_runs != Some(Probability::NEVER),
                "share_of_runs",
                "at 0 the check could not fail",
            )
        })
        .map_err(|invalid| invalid.under(&["thresholds", name]))?;
    }
    Ok(())
}
