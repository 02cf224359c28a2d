//! What each strategy gains and gives up against the first.

use indexmap::IndexSet;

use super::list;
use crate::analysis::compare::noise::p_value;
use crate::explain::stakes::STAKES;
use crate::metrics::Metric::*;
use crate::metrics::{Metric, Part, Unit, Worse, figures};
use crate::queues::Backlog;
use crate::results::StrategyResults;

/// A change is large from this share of the higher figure. Less will do for a judged metric, the cost and the load.
const LARGE: f64 = 0.25;
const LARGE_WHERE_ASKED: f64 = 0.05;

/// A metric that differs between the first strategy and another.
struct Change {
    name: String,
    metric: Metric,
    before: f64,
    after: f64,
}

impl Change {
    /// `None` unless the two means differ by this share, by an amount that matters, and by more than luck explains.
    fn of(
        first: &StrategyResults,
        other: &StrategyResults,
        name: &str,
        share: f64,
    ) -> Option<Self> {
        let metric = Metric::named(name).filter(|metric| metric.worse() != Worse::Neither)?;
        let (before, after) = (first.mean_of(name)?, other.mean_of(name)?);
        let gap = (after - before).abs();
        let is_large = match metric.unit() {
            Unit::Ratio => gap >= share / 5.0,
            Unit::Seconds if gap < 0.1 => false,
            Unit::Count | Unit::PerSecond if gap < 5.0 => false,
            _ => gap > 0.0 && gap >= share * before.max(after),
        };
        let values = |strategy: &StrategyResults| {
            Vec::from_iter(
                strategy
                    .runs
                    .iter()
                    .filter_map(|run| run.measures.named(name)),
            )
        };
        let is_luck =
            gap.is_finite() && p_value(&values(first), &values(other), true) > Some(0.025);
        (is_large && !is_luck).then(|| Self {
            name: name.into(),
            metric,
            before,
            after,
        })
    }

    fn is_gain(&self) -> bool {
        (self.after < self.before) == (self.metric.worse() == Worse::Higher)
    }

    /// Such as "requests (5,007 to 3,046)".
    fn words(&self) -> String {
        let label = Metric::label_of(&self.name).replace(", ", " ");
        let (first, rest) = label.split_at(label.ceil_char_boundary(1));
        let [before, after] =
            [self.before, self.after].map(|mean| figures::value(self.metric.unit(), mean.into()));
        format!("{}{rest} ({before} → {after})", first.to_lowercase())
    }
}

/// Every large change, with those in the thresholds' own metrics first. Harm is told apart.
fn changes(first: &StrategyResults, other: &StrategyResults) -> Vec<Change> {
    let thresholds = first
        .scenario
        .thresholds
        .iter()
        .chain(&other.scenario.thresholds);
    let judged =
        IndexSet::<_>::from_iter(thresholds.map(|(name, threshold)| threshold.measure(name)));
    let mut found = Vec::from_iter(
        judged
            .iter()
            .filter_map(|name| Change::of(first, other, name, LARGE_WHERE_ASKED)),
    );
    for stake in STAKES {
        let share = if matches!(stake, [Cost | Requests]) {
            LARGE_WHERE_ASKED
        } else {
            LARGE
        };
        let is_drain_of_nothing = Backlog::BUILT_IN.into_iter().any(|backlog| {
            backlog.has_metric(stake[0])
                && !first.has_notable(backlog)
                && !other.has_notable(backlog)
        });
        // The whole comes before its groups and lanes, one of which may lose where the whole gains.
        let of_parts = first.metrics.keys().map(String::as_str).filter(|name| {
            Part::parse(name)
                .is_some_and(|(part, metric)| part != Part::Whole && stake.contains(&metric))
        });
        let names = stake.iter().map(|metric| metric.name()).chain(of_parts);
        for change in names.filter_map(|name| Change::of(first, other, name, share)) {
            let is_told =
                |told: &Change| stake.contains(&told.metric) && told.is_gain() == change.is_gain();
            if !is_drain_of_nothing && !found.iter().any(is_told) {
                found.push(change);
            }
        }
    }
    found
}

/// The metrics that tell the strategies apart, or else those that usually do.
pub(super) fn telling_metrics(strategies: &[StrategyResults]) -> Vec<String> {
    let mut names = IndexSet::from([Requests.name().to_owned()]);
    for other in strategies.iter().skip(1) {
        names.extend(
            changes(&strategies[0], other)
                .into_iter()
                .map(|change| change.name),
        );
    }
    if names.len() == 1 {
        names.extend(
            [
                DetectionLagP95,
                ChangeLagP95,
                AcceptanceLatencyP99,
                ProcessingLagP99,
            ]
            .map(|metric| metric.name().into()),
        );
    }
    names.into_iter().collect()
}

pub(super) fn of(strategies: &[StrategyResults]) -> Vec<String> {
    let others = strategies.iter().skip(1);
    others
        .map(|other| describe(&strategies[0], other))
        .collect()
}

fn describe(first: &StrategyResults, other: &StrategyResults) -> String {
    let (base, changes) = (&first.name, changes(first, other));
    let side = |is_gain: bool| {
        let words = changes
            .iter()
            .filter(|change| change.is_gain() == is_gain)
            .map(Change::words);
        let words = Vec::from_iter(words);
        let verdict = if is_gain { "better" } else { "worse" };
        (!words.is_empty()).then(|| format!("{verdict} in {}", list(&words)))
    };
    let starts_with_gains = changes.first().is_none_or(Change::is_gain);
    let sides = Vec::from_iter(
        [side(starts_with_gains), side(!starts_with_gains)]
            .into_iter()
            .flatten(),
    );
    let (own_harm, cured) = (harm_only_in(other, first), harm_only_in(first, other));
    let mut text = match &sides[..] {
        [] => format!("{} has much the same load and times as {base}.", other.name),
        _ => format!(
            "Against {base}, {} is {}.",
            other.name,
            sides.join(". It is ")
        ),
    };
    if !own_harm.is_empty() {
        text += &format!(" It does harm that {base} does not: {}.", list(&own_harm));
    }
    if !cured.is_empty() {
        text += &format!(" It avoids the harm that {base} does in {}.", list(&cured));
    }
    text
}

/// The names of the kinds of harm that `one` does and `other` does not.
fn harm_only_in(one: &StrategyResults, other: &StrategyResults) -> Vec<String> {
    let does = |strategy: &StrategyResults, metric| strategy.mean(metric) > Some(0.0);
    let kinds = Metric::ALL
        .iter()
        .filter(|metric| metric.is_harm() && does(one, **metric) && !does(other, **metric));
    kinds.map(|metric| format!("`{}`", metric.name())).collect()
}
