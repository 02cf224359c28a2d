//! Judges runs against thresholds.

use indexmap::IndexMap;

use crate::metrics::{Measures, Value};
use crate::results::Check;
use crate::scenario::Threshold;

pub(super) fn judge(thresholds: &IndexMap<String, Threshold>, runs: &[&Measures]) -> Vec<Check> {
    thresholds.iter().map(|(metric, threshold)| check(metric, threshold, runs)).collect()
}

fn check(metric: &str, threshold: &Threshold, runs: &[&Measures]) -> Check {
    // How far outside the bounds a value lies; zero or less is inside.
    let excess = |value: &Option<f64>| {
        let Some(figure) = value.filter(|figure| !figure.is_nan()) else { return f64::INFINITY };
        let over = threshold.max.map_or(f64::NEG_INFINITY, |max| figure - max);
        over.max(threshold.min.map_or(f64::NEG_INFINITY, |min| min - figure))
    };
    let mut values: Vec<Option<f64>> = runs.iter().map(|run| run.named(metric)).collect();
    values.sort_by(|a, b| excess(a).total_cmp(&excess(b)));
    let share = threshold.share_of_runs.map_or(1.0, |share| share.get());
    // The slack keeps 0.07 × 100 from rounding up to 8.
    let needed = ((share * runs.len() as f64 - 1e-9).ceil() as usize).max(1);
    let held = values.iter().filter(|value| excess(value) <= 0.0).count();
    Check {
        metric: metric.into(),
        threshold: threshold.clone(),
        value: Value(values.get(needed - 1).copied().flatten()),
        runs_held: held as u32,
        passed: held >= needed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Probability;

    fn checked(threshold: &Threshold, values: &[Option<f64>]) -> (bool, u32, Option<f64>) {
        let run = |value: &Option<f64>| Measures([("polls".into(), Value(*value))].into());
        let runs: Vec<Measures> = values.iter().map(run).collect();
        let check = check("polls", threshold, &Vec::from_iter(&runs));
        (check.passed, check.runs_held, check.value.0)
    }

    #[test]
    fn a_bound_must_hold_in_every_run_and_not_just_in_the_mean() {
        let threshold = Threshold { max: Some(10.0), ..Threshold::default() };
        assert_eq!(checked(&threshold, &[Some(11.0), Some(1.0)]), (false, 1, Some(11.0)));
        assert_eq!(checked(&threshold, &[Some(10.0), Some(1.0)]), (true, 2, Some(10.0)));
    }

    #[test]
    fn a_share_of_runs_is_decided_by_the_run_at_that_rank() {
        let values: Vec<_> = (1..=100).map(|value| Some(f64::from(value))).collect();
        let in_share =
            |share| Threshold { max: Some(7.0), min: None, share_of_runs: Probability::new(share) };
        assert_eq!(checked(&in_share(0.07), &values), (true, 7, Some(7.0)));
        assert_eq!(checked(&in_share(0.071), &values), (false, 7, Some(8.0)));
    }

    #[test]
    fn unknown_passes_nothing_and_never_passes_only_a_minimum() {
        let at_least = Threshold { min: Some(5.0), ..Threshold::default() };
        let at_most = Threshold { max: Some(5.0), ..Threshold::default() };
        assert!(!checked(&at_least, &[None]).0 && !checked(&at_most, &[None]).0);
        assert!(checked(&at_least, &[Value::NEVER.0]).0 && !checked(&at_most, &[Value::NEVER.0]).0);
    }
}
