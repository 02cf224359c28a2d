//! Figures as people read them. Rounding never turns something into nothing, or nearly all into all.

use super::{Unit, Value};

/// A figure with its unit, or "unknown", "never" or "unlimited".
pub(crate) fn value(unit: Unit, value: Value) -> String {
    let Some(figure) = value.0.filter(|figure| !figure.is_nan()) else {
        return "unknown".into();
    };
    match unit {
        Unit::Seconds => seconds(figure),
        _ if figure.is_infinite() => "unlimited".into(),
        Unit::Count | Unit::Number => number(figure),
        Unit::Bytes => bytes(figure),
        Unit::PerSecond => format!("{}/s", number(figure)),
        Unit::Ratio => percent(figure),
        Unit::Money if figure.abs() >= 1.0 => grouped(&format!("{figure:.2}")),
        Unit::Money => number(figure),
    }
}

/// Every whole digit and at least three significant ones, with thousands separators.
pub(crate) fn number(figure: f64) -> String {
    significant(figure, 3)
}

/// Such as "1 run" or "1,200 runs".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", number(count as f64))
}

/// A time in the units that suit its size, or "never".
pub(crate) fn seconds(time: f64) -> String {
    match time {
        f64::INFINITY => "never".into(),
        0.0 => "0 s".into(),
        ..0.0 => format!("-{}", seconds(-time)),
        ..0.000_999_5 => format!("{} µs", number(time * 1e6)),
        ..0.999_5 => format!("{} ms", number(time * 1e3)),
        ..999.5 => format!("{} s", number(time)),
        ..3_599.5 => two_units(time, 60.0, "m", "s"),
        ..172_770.0 => two_units(time / 60.0, 60.0, "h", "m"),
        _ => two_units(time / 3_600.0, 24.0, "d", "h"),
    }
}

/// Such as "2h 5m". `time` is in the smaller unit.
fn two_units(time: f64, per_large: f64, large_name: &str, small_name: &str) -> String {
    let large = number((time.round() / per_large).floor());
    match time.round() % per_large {
        0.0 => format!("{large}{large_name}"),
        small => format!("{large}{large_name} {small}{small_name}"),
    }
}

pub(crate) fn significant(figure: f64, digits: i32) -> String {
    if figure == 0.0 {
        return "0".into();
    }
    if !(1e-6..1e15).contains(&figure.abs()) {
        return format!("{figure:.*e}", digits as usize - 1);
    }
    let places = digits - 1 - figure.abs().log10().floor() as i32;
    trimmed(figure, places.max(0) as usize)
}

fn trimmed(figure: f64, places: usize) -> String {
    let text = format!("{figure:.places$}");
    if places == 0 {
        return grouped(&text);
    }
    grouped(text.trim_end_matches('0').trim_end_matches('.'))
}

fn grouped(decimal: &str) -> String {
    let mut text = decimal.to_owned();
    let first_digit = usize::from(text.starts_with('-'));
    let point = text.find('.').unwrap_or(text.len());
    for place in (first_digit + 1..=point).rev().step_by(3).skip(1) {
        text.insert(place, ',');
    }
    text
}

fn bytes(count: f64) -> String {
    let mut scaled = count;
    for unit in ["B", "kB", "MB", "GB"] {
        if scaled.abs() < 999.5 {
            return format!("{} {unit}", number(scaled));
        }
        scaled /= 1e3;
    }
    format!("{} TB", number(scaled))
}

fn percent(ratio: f64) -> String {
    let gap = (1.0 - ratio).abs() * 100.0;
    if gap > 0.0 && gap < 0.1 {
        // There must be enough places to show that it is not 100%.
        return trimmed(ratio * 100.0, (-gap.log10()).ceil() as usize) + "%";
    }
    number(ratio * 100.0) + "%"
}
