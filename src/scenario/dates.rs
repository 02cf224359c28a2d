//! Dates in place of times since the start.

use toml::{Table, Value};

use super::error::{Invalid, refuse};
use super::place::Place;
use super::rule::Rule;
use super::start::Start;
use super::values::text_of;

/// Rewrites every date in the settings as the time since `start`.
pub(super) fn resolve_dates(table: &mut Table) -> Result<(), Invalid> {
    let mut start = None;
    if let Some(value) = table.get_mut("start") {
        let text = text_of(value.clone());
        start = Some(text.parse::<Start>().or_else(|why| refuse("start", why))?);
        *value = text.into();
    }
    for (key, value) in table.iter_mut().filter(|(key, _)| *key != "start") {
        resolve(value, start, Place::top().child(key)).map_err(|invalid| invalid.under(&[key]))?;
    }
    Ok(())
}

fn resolve(value: &mut Value, start: Option<Start>, place: Place) -> Result<(), Invalid> {
    let is_instant = place.has(Rule::Instant);
    match value {
        Value::Table(table) => {
            for (key, inner) in table.iter_mut() {
                let own = if place.has(Rule::DottedKeys) {
                    Place::of(&Vec::from_iter(key.split('.')))
                } else if is_instant && matches!(key.as_str(), "min" | "max" | "mean") {
                    // These keys of a distribution are of its own kind.
                    place
                } else {
                    place.child(key)
                };
                resolve(inner, start, own).map_err(|invalid| invalid.under(&[key]))?;
            }
        }
        Value::Array(items) => {
            for item in items {
                resolve(item, start, place)?;
            }
        }
        // Reading the settings names the key that is misspelt.
        Value::Datetime(_) if place.is_unknown() => {}
        Value::Datetime(_) if !is_instant => {
            return refuse("", "this key does not take a date; quote it if it is text");
        }
        Value::Datetime(_) => *value = since_start(value, start)?,
        Value::String(text) if is_instant && text.parse::<Start>().is_ok() => {
            *value = since_start(value, start)?
        }
        _ => {}
    }
    Ok(())
}

fn since_start(date: &Value, start: Option<Start>) -> Result<Value, Invalid> {
    let needs_start =
        "a date needs `start` at the top of the file, like start = 2027-11-26T00:00:00-05:00";
    let time = text_of(date.clone())
        .parse()
        .and_then(|date| start.ok_or(needs_start)?.until(date));
    time.map(|time| time.to_string().into())
        .or_else(|why: String| refuse("", why))
}
