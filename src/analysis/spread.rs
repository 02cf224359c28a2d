//! A metric over several runs.

use indexmap::{IndexMap, IndexSet};
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::metrics::{Measures, Metric, Unit, Value, Worse};
use crate::results::Spread;

/// The count, mean and variance of finite figures.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub count: f64,
    pub mean: f64,
    /// `None` for a single figure.
    pub variance: Option<f64>,
}

impl Sample {
    pub(super) fn of(figures: &[f64]) -> Self {
        let count = figures.len() as f64;
        // Equal figures must have exactly that mean, which a sum would round.
        let mean = match figures {
            [first, rest @ ..] if rest.iter().all(|figure| figure == first) => *first,
            _ => figures.iter().sum::<f64>() / count,
        };
        let square = |figure: &f64| (figure - mean) * (figure - mean);
        let squares: f64 = figures.iter().map(square).sum();
        Self {
            count,
            mean,
            variance: (count > 1.0).then(|| squares / (count - 1.0)),
        }
    }
}

/// `None` for never and for unknown.
pub(super) fn finite(value: Value) -> Option<f64> {
    value.0.filter(|figure| figure.is_finite())
}

/// `None` if any value is never or unknown.
pub(super) fn all_finite(values: &[Value]) -> Option<Vec<f64>> {
    values.iter().copied().map(finite).collect()
}

/// The name of each metric that any of the runs has.
pub(super) fn metric_names<'a>(runs: &[&'a Measures]) -> IndexSet<&'a str> {
    let names = runs.iter().flat_map(|run| run.0.keys());
    names.map(String::as_str).collect()
}

/// The mean is unknown if any value is unknown. Otherwise it is never if any value is never.
pub(super) fn mean(values: &[Value]) -> Value {
    let figures: Option<Vec<f64>> = values.iter().map(|value| value.0).collect();
    Value(figures.map(|figures| Sample::of(&figures).mean))
}

/// Each metric's value in each run. One that a run lacks is unknown there.
pub(super) fn by_metric<'a>(runs: &[&'a Measures]) -> IndexMap<&'a str, Vec<Value>> {
    let names = metric_names(runs);
    let values = |name| runs.iter().map(|run| Value(run.named(name))).collect();
    names.into_iter().map(|name| (name, values(name))).collect()
}

pub(super) fn spreads(runs: &[&Measures]) -> IndexMap<String, Spread> {
    let student = StudentsT::new(0.0, 1.0, runs.len() as f64 - 1.0).ok();
    // Rounded, so that the last bit of a platform's logarithm cannot change the results.
    let t_critical = student.map(|student| (student.inverse_cdf(0.975) * 1e6).round() / 1e6);
    let mut spreads = IndexMap::new();
    for (name, values) in by_metric(runs) {
        let metric = Metric::named(name);
        let is_ratio = metric.is_some_and(|metric| metric.unit() == Unit::Ratio);
        let most = if is_ratio { 1.0 } else { f64::INFINITY };
        let worse = metric.map_or(Worse::Neither, |metric| metric.worse());
        let spread = Spread {
            mean: mean(&values),
            interval: t_critical.and_then(|t| interval(&values, t, most)),
            worst: worst(&values, worse).into(),
        };
        spreads.insert(name.to_owned(), spread);
    }
    spreads
}

/// `t_critical` standard errors either side of the mean, cut to what the metric can be.
fn interval(values: &[Value], t_critical: f64, most: f64) -> Option<(f64, f64)> {
    let sample = Sample::of(&all_finite(values)?);
    let half = t_critical * (sample.variance? / sample.count).sqrt();
    let high = (sample.mean + half).min(most.max(sample.mean));
    Some(((sample.mean - half).max(0.0), high))
}

/// The highest, unless lower is worse. Unknown if any run's is.
fn worst(values: &[Value], worse: Worse) -> Option<f64> {
    let mut worst = values.first()?.0?;
    for value in values {
        worst = match worse {
            Worse::Lower => worst.min(value.0?),
            Worse::Higher | Worse::Neither => worst.max(value.0?),
        };
    }
    Some(worst)
}

#[cfg(test)]
mod tests {
    use super::*;
    fn spread_of(metric: Metric, values: &[Option<f64>]) -> Spread {
        let run = |value: &Option<f64>| Measures([(metric.name().into(), Value(*value))].into());
        let runs: Vec<Measures> = values.iter().map(run).collect();
        spreads(&Vec::from_iter(&runs))[metric.name()].clone()
    }

    #[test]
    fn the_interval_is_students() {
        // The variance is 2.5, and tables give t = 2.776 for four degrees of freedom.
        let spread = spread_of(Metric::Polls, &[11.0, 12.0, 13.0, 14.0, 15.0].map(Some));
        let (low, high) = spread.interval.unwrap();
        let half = 2.776 * 0.5f64.sqrt();
        assert!((low - (13.0 - half)).abs() < 1e-3 && (high - (13.0 + half)).abs() < 1e-3);
        assert_eq!((spread.mean, spread.worst), (13.0.into(), 15.0.into()));
    }

    #[test]
    fn never_or_unknown_in_one_run_carries_into_the_mean() {
        for odd in [Value::NEVER, Value::UNKNOWN] {
            let spread = spread_of(Metric::DrainMeasured, &[Some(1.0), odd.0, Some(2.0)]);
            assert_eq!((spread.mean, spread.interval), (odd, None));
            assert_eq!(spread.worst, odd);
        }
    }

    #[test]
    fn the_worst_share_on_time_is_the_lowest_and_its_interval_stops_at_one() {
        let spread = spread_of(Metric::WithinDeadlineRatio, &[1.0, 0.9, 1.0].map(Some));
        assert_eq!(spread.worst, 0.9.into());
        assert_eq!(spread.interval.unwrap().1, 1.0);
    }
}
