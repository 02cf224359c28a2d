//! Builds the scenario's [`Units`], and checks every key that names one.

use indexmap::{IndexMap, IndexSet};

use super::cost::{Counts, MAX_UNITS};
use super::error::{Invalid, ensure, refuse, suggest};
use super::units::{Amount, LaneRows, RecordUnit, Source, Units};
use super::{Distribution, Ingest, Scenario};
use crate::protocol::Endpoint;
use crate::traces::MAX_AMOUNT;

/// The columns that units are read from, each once.
pub(super) fn columns(ingest: &Ingest) -> IndexSet<String> {
    let mut columns = IndexSet::new();
    for amount in ingest.units.values().chain(ingest.estimates.values()) {
        if let Amount::Read(from) = amount {
            columns.insert(from.column.clone());
        }
    }
    columns
}

/// Call it once the traces have been read.
pub(super) fn complete(scenario: &mut Scenario) -> Result<(), Invalid> {
    let mut units = Units::default();
    if let Some(ingest) = &scenario.ingest {
        add_record_units(&mut units, ingest).map_err(|invalid| invalid.under(&["ingest"]))?;
    }
    for (endpoint, own) in &scenario.provider.endpoints {
        for (name, amount) in &own.units {
            let path = ["provider", "endpoints", endpoint.name(), "units", name];
            let place = add_name(&mut units, name).map_err(|invalid| invalid.under(&path))?;
            if amount.0 as f64 > MAX_AMOUNT {
                return Err(Invalid::at("", "the limit is 1e9").under(&path));
            }
            units.of_endpoints[*endpoint as usize].0[place] = amount.0;
        }
    }
    resolve_counts(scenario, &units)?;
    check_tables(scenario, &units)?;
    scenario.units = units;
    Ok(())
}

/// Returns the unit's place.
fn add_name(units: &mut Units, name: &str) -> Result<usize, Invalid> {
    if let Some(place) = units.place_of(name) {
        return Ok(place);
    }
    super::bounds::check_name(name)?;
    ensure(
        !matches!(name, "requests" | "records"),
        "",
        "these are counted already, so give the unit another name",
    )?;
    ensure(
        units.names.len() < MAX_UNITS,
        "",
        format!("there may be at most {MAX_UNITS} units"),
    )?;
    units.names.push(name.into());
    Ok(units.names.len() - 1)
}

fn add_record_units(units: &mut Units, ingest: &Ingest) -> Result<(), Invalid> {
    let columns = columns(ingest);
    for (lane, (backlog, arrivals)) in ingest.lanes().into_iter().enumerate() {
        if let Some(arrivals) = arrivals
            && let Some((trace, rows)) = arrivals.profile.rows_in_use()
            && !columns.is_empty()
        {
            units.lanes.push(LaneRows {
                lane,
                trace,
                rows,
                backlog,
                scale: arrivals.scale,
                period: arrivals.profile.period(),
                oversized: [].into(),
            });
        }
    }
    for (name, amount) in &ingest.units {
        let under = |table| move |invalid: Invalid| invalid.under(&[table, name]);
        add_name(units, name).map_err(under("units"))?;
        let (actual, mean) = source(units, amount, &columns).map_err(under("units"))?;
        let mut unit = RecordUnit {
            actual,
            estimate: None,
            mean,
            mean_estimate: mean,
        };
        if let Some(estimate) = ingest.estimates.get(name) {
            let (estimate, mean) = source(units, estimate, &columns).map_err(under("estimates"))?;
            unit.estimate = Some(estimate);
            unit.mean_estimate = mean;
        }
        units.of_records.push(unit);
    }
    check_keys(&ingest.estimates, &units.names, &["estimates"])
}

/// Where an amount comes from, and its mean.
fn source(
    units: &Units,
    amount: &Amount,
    columns: &IndexSet<String>,
) -> Result<(Source, f64), Invalid> {
    let from = match amount {
        Amount::Read(from) => from,
        Amount::Drawn(distribution) => {
            let least = match *distribution {
                Distribution::Uniform { min, .. } => min,
                Distribution::Normal { mean, sd } => mean.min(sd),
                _ => distribution.mean(),
            };
            let is_valid = least >= 0.0 && distribution.mean() <= MAX_AMOUNT;
            ensure(is_valid, "", "expected an amount from 0 to 1e9")?;
            return Ok((Source::Drawn(distribution.clone()), distribution.mean()));
        }
    };
    ensure(
        !units.lanes.is_empty(),
        "column",
        "it needs `ingest.arrivals.trace`, with a row for each record",
    )?;
    let column = columns
        .get_index_of(&from.column)
        .expect("it is one of them");
    Ok((Source::Column(column), units.mean_of_column(column)))
}

fn resolve_counts(scenario: &mut Scenario, units: &Units) -> Result<(), Invalid> {
    let mut all = Vec::new();
    for (name, limit) in &mut scenario.provider.limits {
        all.push((vec!["provider", "limits", name], &mut limit.counts));
    }
    if let Some(quota) = &mut scenario.provider.quota {
        all.push((vec!["provider", "quota"], &mut quota.counts));
    }
    if let Some(ingest) = &mut scenario.ingest {
        if let Some(limiter) = &mut ingest.limiter {
            all.push((vec!["ingest", "limiter"], &mut limiter.counts));
        }
        for (name, limiter) in &mut ingest.limiters {
            all.push((vec!["ingest", "limiters", name], &mut limiter.counts));
        }
    }
    for (path, counts) in all {
        resolve(counts, units).map_err(|invalid| invalid.under(&["counts"]).under(&path))?;
    }
    Ok(())
}

fn resolve(counts: &mut Counts, units: &Units) -> Result<(), Invalid> {
    let Counts::Units(sum) = counts else {
        return Ok(());
    };
    for name in &sum.names {
        ensure(
            !matches!(name.as_str(), "requests" | "records"),
            "",
            format!("\"{name}\" cannot be added to another unit"),
        )?;
        let Some(place) = units.place_of(name) else {
            let known = units
                .names
                .iter()
                .map(String::as_str)
                .chain(["requests", "records"]);
            return refuse(
                "",
                format!(
                    "`{name}` is no unit of `ingest.units` or of an endpoint; {}",
                    suggest(name, known)
                ),
            );
        };
        ensure(
            !sum.places.contains(&place),
            "",
            format!("`{name}` is listed twice"),
        )?;
        sum.places.push(place);
    }
    for endpoint in Endpoint::ALL {
        let is_spent = |place: &usize| {
            units.of_endpoint(endpoint).0[*place] > 0
                || (endpoint == Endpoint::Records && *place < units.of_records.len())
        };
        if sum.places.iter().any(is_spent) {
            sum.endpoints.push(endpoint);
        }
    }
    Ok(())
}

fn check_tables(scenario: &Scenario, units: &Units) -> Result<(), Invalid> {
    let (provider, of_records) = (&scenario.provider, &units.names[..units.of_records.len()]);
    check_keys(
        &provider.latency_per_unit,
        &units.names,
        &["provider", "latency_per_unit"],
    )?;
    check_keys(
        &provider.records.max_units,
        of_records,
        &["provider", "records", "max_units"],
    )?;
    if let Some(ingest) = &scenario.ingest {
        check_keys(&ingest.batch_units, of_records, &["ingest", "batch_units"])?;
    }
    if let Some(prices) = &scenario.prices {
        check_keys(&prices.units, &units.names, &["prices", "units"])?;
        for (name, price) in &prices.units {
            ensure(
                (0.0..=1e9).contains(price),
                "",
                "expected a number from 0 to 1e9",
            )
            .map_err(|invalid| invalid.under(&["prices", "units", name]))?;
        }
    }
    if let Some(quota) = &provider.quota {
        let has_fixed_part =
            |place: &usize| units.of_endpoints.iter().any(|fixed| fixed.0[*place] > 0);
        let is_of_records = match &quota.counts {
            Counts::Requests => false,
            Counts::Records => true,
            Counts::Units(sum) => !sum.places.iter().any(has_fixed_part),
        };
        let reason = "a quota counts records or their units; for requests or an endpoint's units, use a limit with algorithm = \"fixed-window\"";
        ensure(is_of_records, "provider.quota.counts", reason)?;
    }
    Ok(())
}

fn check_keys<T>(
    table: &IndexMap<String, T>,
    known: &[String],
    path: &[&str],
) -> Result<(), Invalid> {
    let Some(name) = table.keys().find(|name| !known.contains(name)) else {
        return Ok(());
    };
    let mut reason = "it is no unit of `ingest.units`".to_owned();
    if !known.is_empty() {
        reason += &format!("; {}", suggest(name, known.iter().map(String::as_str)));
    }
    Err(Invalid::at("", reason).under(&[name]).under(path))
}
