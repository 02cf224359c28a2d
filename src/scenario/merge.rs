//! Layers of settings into one table, key by key.

use toml::{Table, Value};

use super::arrivals::Arrivals;
use super::error::{Invalid, ensure};
use super::polling::Polling;

/// The tables that `enabled = false` switches off. `*` stands for any name.
pub(super) const SWITCHABLE: [&str; 16] = [
    "faults.*",
    "provider.limits.*",
    "provider.quota",
    "polling.cancel",
    "polling.groups.*.cancel",
    "polling",
    "ingest.limiter",
    "ingest.limiters.*",
    "ingest.backfill",
    "ingest",
    "background.*",
    "retry.budget",
    "retry.breaker",
    "retry.sdk",
    "webhooks.reconcile",
    "webhooks",
];

/// Lays `over` on `base`, whose key is `name`.
pub(super) fn merge(base: &mut Table, over: &Table, name: &str) -> Result<(), Invalid> {
    base.retain(|key, old| {
        !over.keys().any(|new| displaces(name, new, key)) || over.get(key) == Some(old)
    });
    for (key, value) in over {
        match base.get_mut(key) {
            Some(old) => merge_value(old, value, key).map_err(|invalid| invalid.under(&[key]))?,
            None => drop(base.insert(key.clone(), value.clone())),
        }
    }
    Ok(())
}

/// Whether setting `new` in the table called `table` makes `old` meaningless.
fn displaces(table: &str, new: &str, old: &str) -> bool {
    match (table, new) {
        ("arrivals", "rate" | "stages") if Arrivals::TRACE_KEYS.contains(&old) => true,
        ("arrivals", "rate" | "stages" | "trace") => new != old && matches!(old, "rate" | "stages"),
        ("polling", "clients") => old == "arrivals",
        ("polling", "arrivals") => old == "clients",
        _ => false,
    }
}

fn merge_value(old: &mut Value, new: &Value, name: &str) -> Result<(), Invalid> {
    let Value::Table(over) = new else {
        *old = new.clone();
        return Ok(());
    };
    // One hint for both stages stays in force for the stage that is not overridden.
    if name == "retry_after" && old.is_str() {
        *old = Value::Table(
            ["queued", "running"]
                .map(|stage| (stage.to_owned(), old.clone()))
                .into_iter()
                .collect(),
        );
    }
    match old {
        Value::Table(base)
            if over
                .get("dist")
                .is_none_or(|dist| base.get("dist") == Some(dist)) =>
        {
            merge(base, over, name)
        }
        Value::Array(list) => over.iter().try_for_each(|(index, value)| {
            let reason = format!("expected an index below {}, counting from 0", list.len());
            let item = index
                .parse()
                .ok()
                .and_then(|index: usize| list.get_mut(index));
            merge_value(item.ok_or(Invalid::at(index, reason))?, value, index)
                .map_err(|invalid| invalid.under(&[index]))
        }),
        _ => {
            *old = new.clone();
            Ok(())
        }
    }
}

/// Takes out every `enabled` key and, unless `keep_disabled`, the tables that it switches off.
pub(super) fn apply_switches(table: &mut Table, keep_disabled: bool) -> Result<(), Invalid> {
    SWITCHABLE.iter().try_for_each(|pattern| {
        switch(
            table,
            &pattern.split('.').collect::<Vec<_>>(),
            keep_disabled,
        )
    })
}

fn switch(table: &mut Table, pattern: &[&str], keep_disabled: bool) -> Result<(), Invalid> {
    let mut off = Vec::new();
    for (name, value) in table
        .iter_mut()
        .filter(|(name, _)| pattern[0] == "*" || pattern[0] == *name)
    {
        let Value::Table(inner) = value else { continue };
        if pattern.len() > 1 {
            switch(inner, &pattern[1..], keep_disabled)
                .map_err(|invalid| invalid.under(&[name]))?;
            continue;
        }
        let Some(enabled) = inner.remove("enabled") else {
            continue;
        };
        let enabled = enabled
            .as_bool()
            .ok_or(Invalid::at("enabled", "expected true or false").under(&[name]))?;
        // A misspelt name would otherwise switch off nothing, in silence.
        ensure(
            pattern[0] != "*" || !inner.is_empty(),
            "",
            "nothing has this name",
        )
        .map_err(|invalid| invalid.under(&[name]))?;
        off.extend((!enabled && !keep_disabled).then(|| name.clone()));
    }
    table.retain(|name, _| !off.iter().any(|gone| gone == name));
    Ok(())
}

/// Gives each polling group the keys that it does not set itself.
pub(super) fn inherit_in_groups(table: &mut Table) -> Result<(), Invalid> {
    let Some(Value::Table(polling)) = table.get_mut("polling") else {
        return Ok(());
    };
    // Groups go last, so that a mistake in an inherited key is reported where it was written.
    let Some(mut groups) = polling.remove("groups") else {
        return Ok(());
    };
    for (name, group) in groups.as_table_mut().into_iter().flatten() {
        let Value::Table(own) = group else { continue };
        let mut whole = polling.clone();
        whole.retain(|key, _| key != "enabled" && !Polling::FLEET_KEYS.contains(&key));
        merge(&mut whole, own, "group")
            .map_err(|invalid| invalid.under(&["polling", "groups", name]))?;
        *own = whole;
    }
    polling.insert("groups".into(), groups);
    Ok(())
}

/// Lets `thresholds.groups.NAME.METRIC` be written without quotes.
pub(super) fn join_metric_names(table: &mut Table) {
    for section in ["thresholds", "tolerances"] {
        let Some(Value::Table(metrics)) = table.get_mut(section) else {
            continue;
        };
        for kind in ["groups", "lanes"] {
            let is_nested = |parts: &Value| {
                parts
                    .as_table()
                    .is_some_and(|parts| parts.values().all(Value::is_table))
            };
            if !metrics.get(kind).is_some_and(is_nested) {
                continue;
            }
            for (part, inner) in metrics
                .remove(kind)
                .iter()
                .filter_map(Value::as_table)
                .flatten()
            {
                for (metric, value) in inner.as_table().into_iter().flatten() {
                    metrics.insert(format!("{kind}.{part}.{metric}"), value.clone());
                }
            }
        }
    }
}
