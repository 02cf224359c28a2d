//! Merges layers of settings into one table, key by key.

use toml::{Table, Value};

use super::arrivals::Arrivals;
use super::error::Invalid;
use super::place::Place;
use super::polling::Polling;
use super::watch::Watch;

/// The tables that `enabled = false` switches off. `*` stands for any name.
pub(super) const SWITCHABLE: [&str; 20] = [
    "faults.*",
    "changes.*",
    "provider.limits.*",
    "provider.quota",
    "polling.cancel",
    "polling.groups.*.cancel",
    "polling",
    "watch",
    "ingest.limiter",
    "ingest.limiters.*",
    "ingest.queue",
    "ingest.backfill",
    "ingest.autoscale",
    "ingest",
    "background.*",
    "retry.budget",
    "retry.breaker",
    "retry.sdk",
    "webhooks.reconcile",
    "webhooks",
];

/// Merges `upper` into `base`, which is the table at `place`. The values of `upper` win.
pub(super) fn merge(base: &mut Table, upper: &Table, place: &Place) -> Result<(), Invalid> {
    // Users' names replace nothing, and there may be thousands of them.
    if !place.has_users_names() {
        base.retain(|key, old| {
            !upper.keys().any(|new| replaces(place, new, key)) || upper.get(key) == Some(old)
        });
    }
    for (key, value) in upper {
        if let Some(old) = base.get_mut(key) {
            merge_value(old, value, &place.child(key)).map_err(|invalid| invalid.under(&[key]))?;
        } else {
            base.insert(key.clone(), value.clone());
        }
    }
    Ok(())
}

/// Whether setting `new` in the table at `place` makes `old` meaningless.
fn replaces(place: &Place, new: &str, old: &str) -> bool {
    match (place.key(), new) {
        _ if place.has_users_names() => false,
        ("arrivals" | "changes", "rate" | "stages") if Arrivals::TRACE_KEYS.contains(&old) => true,
        ("arrivals" | "changes", "rate" | "stages" | "trace") => {
            new != old && matches!(old, "rate" | "stages")
        }
        (_, "column") => old != "column",
        ("quota", "amount") => old == "records",
        ("quota", "records") => matches!(old, "amount" | "counts"),
        (_, "for") => old == "until",
        (_, "until") => old == "for",
        (_, "at") => old == "when",
        (_, "when") => old == "at",
        (_, "above") => old == "below",
        (_, "below") => old == "above",
        ("polling", "clients") => old == "arrivals",
        ("polling", "arrivals") => old == "clients",
        _ => false,
    }
}

/// Whether laying `upper` on other settings would replace what they have at `path`.
pub(super) fn overrides(upper: &Table, place: &Place, path: &[String]) -> bool {
    let Some((first, rest)) = path.split_first() else {
        return true;
    };
    let below = place.child(first);
    match upper.get(first) {
        Some(Value::Table(inner)) if !below.is_distribution(inner) => {
            overrides(inner, &below, rest)
        }
        Some(_) => true,
        None => upper.keys().any(|new| replaces(place, new, first)),
    }
}

fn merge_value(old: &mut Value, new: &Value, place: &Place) -> Result<(), Invalid> {
    // A single hint covers both stages, so it must remain for the stage that is not overridden.
    if place.key() == "retry_after" && old.is_str() && new.is_table() {
        let stages = ["queued", "running"].map(|stage| (stage.to_owned(), old.clone()));
        *old = Value::Table(Table::from_iter(stages));
    }
    // The keys of one distribution mean nothing to another, so a new `dist` replaces them all.
    // Nor can the counts of two histograms be mixed.
    let is_dist = new.as_table().is_some_and(|new| place.is_distribution(new));
    let changes_dist = is_dist && new.get("dist") != old.get("dist");
    match (old, new) {
        (Value::Table(base), Value::Table(upper)) if !changes_dist && place.key() != "buckets" => {
            merge(base, upper, place)?
        }
        (Value::Array(list), Value::Table(upper)) => {
            let reason = format!("expected an index below {}, counting from 0", list.len());
            for (key, value) in upper {
                let item = key.parse().ok().and_then(|i: usize| list.get_mut(i));
                let item = item.ok_or(Invalid::at(key, &reason))?;
                merge_value(item, value, &place.child(key))
                    .map_err(|invalid| invalid.under(&[key]))?;
            }
        }
        (old, _) => *old = new.clone(),
    }
    Ok(())
}

/// Removes every `enabled` key and, unless `keep_disabled`, the tables that it switches off.
pub(super) fn apply_switches(table: &mut Table, keep_disabled: bool) -> Result<(), Invalid> {
    for pattern in SWITCHABLE {
        apply_switch(table, pattern, keep_disabled)?;
    }
    Ok(())
}

fn apply_switch(table: &mut Table, pattern: &str, keep_disabled: bool) -> Result<(), Invalid> {
    let (first, rest) = pattern.split_once('.').unwrap_or((pattern, ""));
    let mut disabled = Vec::new();
    for (name, value) in table.iter_mut() {
        let Value::Table(inner) = value else { continue };
        if first != "*" && first != name {
            continue;
        }
        if !rest.is_empty() {
            apply_switch(inner, rest, keep_disabled).map_err(|invalid| invalid.under(&[name]))?;
        } else if let Some(enabled) = inner.remove("enabled") {
            let Value::Boolean(enabled) = enabled else {
                return Err(Invalid::at("enabled", "expected true or false").under(&[name]));
            };
            // Without this check, a misspelt name would switch off nothing and give no message.
            if first == "*" && inner.is_empty() {
                return Err(Invalid::at("", "nothing has this name").under(&[name]));
            }
            if !enabled && !keep_disabled {
                disabled.push(name.clone());
            }
        }
    }
    table.retain(|name, _| !disabled.iter().any(|other| other == name));
    Ok(())
}

/// Gives each group of pollers or of resources the keys that it does not set itself.
pub(super) fn inherit_in_groups(table: &mut Table) -> Result<(), Invalid> {
    inherit(table, "polling", &Polling::FLEET_KEYS)?;
    inherit(
        table,
        "watch",
        &[&Watch::OWN_KEYS[..], &Watch::SHARED_KEYS].concat(),
    )
}

fn inherit(table: &mut Table, workload: &str, kept: &[&str]) -> Result<(), Invalid> {
    let Some(Value::Table(parent)) = table.get_mut(workload) else {
        return Ok(());
    };
    // Groups go last, so that a mistake in an inherited key is reported where it was written.
    let Some(mut groups) = parent.remove("groups") else {
        return Ok(());
    };
    if let Value::Table(groups) = &mut groups {
        for (name, group) in groups {
            let Value::Table(own) = group else { continue };
            let mut merged = parent.clone();
            merged.retain(|key, _| key != "enabled" && !kept.contains(&key));
            merge(&mut merged, own, &Place::of(&[workload, "groups", name]))
                .map_err(|invalid| invalid.under(&[workload, "groups", name]))?;
            *own = merged;
        }
    }
    parent.insert("groups".into(), groups);
    Ok(())
}

/// Lets `thresholds.groups.NAME.METRIC` be written without quotes.
pub(super) fn join_metric_names(table: &mut Table) {
    for section in ["thresholds", "tolerances"] {
        let Some(Value::Table(metrics)) = table.get_mut(section) else {
            continue;
        };
        for kind in ["groups", "lanes", "units"] {
            if let Some(Value::Table(parts)) = metrics.get(kind).cloned()
                && parts.values().all(Value::is_table)
            {
                metrics.remove(kind);
                for (part, inner) in parts {
                    let Value::Table(inner) = inner else { continue };
                    for (metric, value) in inner {
                        metrics.insert(format!("{kind}.{part}.{metric}"), value);
                    }
                }
            }
        }
    }
}
