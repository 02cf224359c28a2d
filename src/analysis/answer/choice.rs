//! Which strategy to choose, and its chance of a miss.

use super::list;
use crate::analysis::verdict::strictest_share;
use crate::metrics::{Metric, Unit, figures};
use crate::results::{Chance, StrategyResults};

/// `None` if the verdict says it all.
pub(super) fn of(strategies: &[StrategyResults]) -> Option<String> {
    let mut judged = Vec::from_iter(strategies.iter().filter(|each| !each.checks.is_empty()));
    if let [only] = judged[..]
        && strategies.len() == 1
    {
        return Some(format!(
            "The chance of a miss is {}.{}",
            chance(only)?,
            doubt(only)
        ));
    }
    let has_costs = judged.iter().all(|each| each.mean(Metric::Cost).is_some());
    let cost = |strategy: &StrategyResults| strategy.mean(Metric::Cost).unwrap_or(0.0);
    let miss = |strategy: &StrategyResults| chance(strategy).map_or(0.0, Chance::share);
    judged.sort_by(|a, b| {
        cost(a)
            .total_cmp(&cost(b))
            .then(miss(a).total_cmp(&miss(b)))
    });

    let Some(place) = judged.iter().position(|each| each.passed()) else {
        let safest = judged.iter().min_by(|a, b| miss(a).total_cmp(&miss(b)))?;
        let lowest = chance(safest).map(|chance| {
            format!(
                " The lowest chance of a miss is {chance}, under {}.",
                safest.name
            )
        });
        return Some(format!("No strategy passes.{}", lowest.unwrap_or_default()));
    };
    let best = judged[place];
    if !has_costs || judged.len() == 1 {
        let passing = Vec::from_iter(judged.iter().filter(|each| each.passed()).map(|each| {
            match chance(each) {
                Some(chance) => format!("{}, with a chance of a miss of {chance}", each.name),
                None => each.name.clone(),
            }
        }));
        let is_news = passing.len() < judged.len() || chance(best).is_some();
        let doubt = judged
            .iter()
            .map(|each| doubt(each))
            .max()
            .unwrap_or_default();
        return is_news.then(|| format!("Passed in full: {}.{doubt}", passing.join("; ")));
    }

    let price = |strategy| figures::value(Unit::Money, cost(strategy).into());
    let mut text = format!(
        "The cheapest that passes is {}, at a cost of {}.",
        best.name,
        price(best)
    );
    if let Some(chance) = chance(best) {
        text += &format!(" Its chance of a miss is {chance}.{}", doubt(best));
    }
    let mut neighbours = Vec::new();
    for other in [place.checked_sub(1), Some(place + 1)]
        .into_iter()
        .flatten()
        .filter_map(|place| judged.get(place))
    {
        if let Some(chance) = chance(other) {
            neighbours.push(format!("{chance} for {} at {}", other.name, price(other)));
        }
    }
    if !neighbours.is_empty() {
        text += &format!(" The chance is {}.", list(&neighbours));
    }
    Some(text)
}

/// It is worth giving where the scenario asks about chance.
fn chance(strategy: &StrategyResults) -> Option<Chance> {
    let scenario = &strategy.scenario;
    let is_asked =
        !scenario.uncertain.is_empty() || strictest_share(&scenario.thresholds).is_some();
    strategy.miss.filter(|miss| is_asked && miss.runs > 1)
}

/// A sentence if a strategy passed, and its runs do not show that it would again.
fn doubt(strategy: &StrategyResults) -> String {
    for check in strategy.checks.iter().filter(|_| strategy.passed()) {
        if let (Some(risk), Some(share)) = (&check.risk, check.threshold.share_of_runs)
            && share.get() < 1.0
            && risk.interval.1 > 1.0 - share.get()
        {
            let allowed = figures::value(Unit::Ratio, (1.0 - share.get()).into());
            let subject = match strategy.name.as_str() {
                "default" => String::new(),
                name => format!("under {name}, "),
            };
            return format!(
                " Too few runs were made to show that {subject}`{}` is missed at most {allowed} of the time, so more could change the verdict.",
                check.metric
            );
        }
    }
    String::new()
}
