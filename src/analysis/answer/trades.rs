//! What each strategy gains and gives up against the first.

use super::list;
use crate::analysis::compare::noise::p_value;
use crate::metrics::{Metric, Unit, figures};
use crate::results::StrategyResults;

/// The times that are traded against load, in order of choice, with the word for each.
const TIMES: [(Metric, &str); 5] = [
    (Metric::DetectionLagP95, "lag"),
    (Metric::ChangeLagP95, "lag"),
    (Metric::AcceptanceLatencyP95, "latency"),
    (Metric::ProcessingLagP95, "lag"),
    (Metric::LatencyP95, "latency"),
];

pub(super) fn of(strategies: &[StrategyResults]) -> Vec<String> {
    let Some((first, others)) = strategies.split_first() else {
        return Vec::new();
    };
    others
        .iter()
        .filter_map(|other| describe(first, other))
        .collect()
}

/// The two means, if they differ by more than 1% and by more than luck explains.
fn difference(
    first: &StrategyResults,
    other: &StrategyResults,
    metric: Metric,
) -> Option<(f64, f64)> {
    let (before, after) = (first.mean(metric)?, other.mean(metric)?);
    if before.is_infinite() || after.is_infinite() {
        return (before != after).then_some((before, after));
    }
    let values = |strategy: &StrategyResults| {
        Vec::from_iter(
            strategy
                .runs
                .iter()
                .filter_map(|run| run.measures.get(metric)),
        )
    };
    let is_luck = p_value(&values(first), &values(other), true) > Some(0.025);
    ((after - before).abs() > 0.01 * before && !is_luck).then_some((before, after))
}

/// `None` if the two do not differ in load, cost, time or harm.
fn describe(first: &StrategyResults, other: &StrategyResults) -> Option<String> {
    let load = difference(first, other, Metric::Requests);
    let cost = difference(first, other, Metric::Cost);
    let is_shared =
        |(metric, _): &(Metric, _)| first.mean(*metric).is_some() && other.mean(*metric).is_some();
    let time_metric = TIMES.into_iter().find(is_shared);
    let time = time_metric.and_then(|(metric, _)| difference(first, other, metric));
    let (own_harm, cured) = (harm_only_in(other, first), harm_only_in(first, other));
    if load.or(cost).or(time).is_none() && own_harm.is_empty() && cured.is_empty() {
        return None;
    }

    let base = &first.name;
    let mut text = format!("{} ", other.name);
    text += &match load {
        Some((0.0, after)) => format!(
            "sends {} requests where {base} sends none",
            figures::number(after)
        ),
        Some((before, after)) if after >= 2.0 * before => format!(
            "sends {} times as many requests as {base}",
            figures::significant(after / before, 2)
        ),
        Some((before, after)) => format!(
            "sends {} {} requests than {base}",
            percent((after / before - 1.0).abs()),
            if after < before { "fewer" } else { "more" }
        ),
        None => format!("sends about as many requests as {base}"),
    };
    if let Some((before, after)) = cost {
        let amount = figures::value(Unit::Money, (after - before).abs().into());
        text += &format!(" and costs {amount} {}", more_or_less(before, after));
    }
    if let Some((_, word)) = time_metric {
        let spends_more = cost.or(load).map(|(before, after)| after > before);
        text += &match time {
            Some((_, f64::INFINITY)) => format!(", and its {word} at p95 is never"),
            Some((f64::INFINITY, after)) => format!(
                ", and brings the {word} at p95 from never to {}",
                figures::seconds(after)
            ),
            Some((before, after)) => {
                let link = if spends_more == Some(after < before) {
                    "for"
                } else {
                    "with"
                };
                format!(
                    ", {link} {} {} {word} at p95",
                    figures::seconds((after - before).abs()),
                    more_or_less(before, after)
                )
            }
            None => format!(", with about the same {word} at p95"),
        };
    }
    text.push('.');
    if !own_harm.is_empty() {
        text += &format!(" It does harm that {base} does not: {}.", list(&own_harm));
    }
    if !cured.is_empty() {
        text += &format!(" It avoids the harm that {base} does in {}.", list(&cured));
    }
    Some(text)
}

fn more_or_less(before: f64, after: f64) -> &'static str {
    if after > before { "more" } else { "less" }
}

/// A whole number is enough, unless it would read as all.
fn percent(share: f64) -> String {
    let rounded = if share < 0.99 {
        (share * 100.0).round() / 100.0
    } else {
        share
    };
    figures::value(Unit::Ratio, rounded.into())
}

/// The names of the kinds of harm that `one` does and `other` does not.
fn harm_only_in(one: &StrategyResults, other: &StrategyResults) -> Vec<String> {
    let does = |strategy: &StrategyResults, metric| strategy.mean(metric) > Some(0.0);
    let kinds = Metric::ALL
        .iter()
        .filter(|metric| metric.is_harm() && does(one, **metric) && !does(other, **metric));
    kinds.map(|metric| format!("`{}`", metric.name())).collect()
}
