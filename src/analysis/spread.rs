//! A metric over several runs.

use indexmap::{IndexMap, IndexSet};
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::metrics::{Measures, Part, Unit, Value, Worse};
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
    pub fn of(figures: &[f64]) -> Self {
        let count = figures.len() as f64;
        // Equal figures must have exactly that mean, which a sum would round.
        let mean = match figures {
            [first, rest @ ..] if rest.iter().all(|figure| figure == first) => *first,
            _ => figures.iter().sum::<f64>() / count,
        };
        let squares: f64 = figures
            .iter()
            .map(|figure| (figure - mean) * (figure - mean))
            .sum();
        Self {
            count,
            mean,
            variance: (count > 1.0).then(|| squares / (count - 1.0)),
        }
    }
}

/// Unknown in any run carries into the mean, and failing that, never does.
pub(super) fn mean(values: &[Value]) -> Value {
    let figures: Option<Vec<f64>> = values.iter().map(|value| value.0).collect();
    Value(figures.map(|figures| Sample::of(&figures).mean))
}

/// Each metric's value in each run. One that a run lacks is unknown there.
pub(super) fn by_metric<'a>(runs: &[&'a Measures]) -> IndexMap<&'a str, Vec<Value>> {
    let names: IndexSet<&str> = runs
        .iter()
        .flat_map(|run| run.0.keys())
        .map(String::as_str)
        .collect();
    let values = |name| runs.iter().map(|run| Value(run.named(name))).collect();
    names.into_iter().map(|name| (name, values(name))).collect()
}

pub(super) fn spreads(runs: &[&Measures]) -> IndexMap<String, Spread> {
    let student = StudentsT::new(0.0, 1.0, runs.len() as f64 - 1.0).ok();
    // Rounded, so that the last bit of a platform's logarithm cannot reach the results.
    let reach = student.map(|student| (student.inverse_cdf(0.975) * 1e6).round() / 1e6);
    let spread = |(name, values): (&str, Vec<Value>)| {
        let metric = Part::parse(name).map(|(_, metric)| metric);
        let most = match metric.map(|metric| metric.unit()) {
            Some(Unit::Ratio) => 1.0,
            _ => f64::INFINITY,
        };
        let spread = Spread {
            mean: mean(&values),
            interval: reach.and_then(|reach| interval(&values, reach, most)),
            worst: worst(
                &values,
                metric.map_or(Worse::Neither, |metric| metric.worse()),
            ),
        };
        (name.to_owned(), spread)
    };
    by_metric(runs).into_iter().map(spread).collect()
}

/// `reach` standard errors either side of the mean, cut to what the metric can be.
fn interval(values: &[Value], reach: f64, most: f64) -> Option<(f64, f64)> {
    let finite = values
        .iter()
        .map(|value| value.0.filter(|figure| figure.is_finite()));
    let sample = Sample::of(&finite.collect::<Option<Vec<_>>>()?);
    let half = reach * (sample.variance? / sample.count).sqrt();
    Some((
        (sample.mean - half).max(0.0),
        (sample.mean + half).min(most.max(sample.mean)),
    ))
}

/// The highest, unless lower is worse. Unknown if any run's is.
fn worst(values: &[Value], worse: Worse) -> Value {
    let pick = if worse == Worse::Lower {
        f64::min
    } else {
        f64::max
    };
    Value(
        values
            .iter()
            .map(|value| value.0)
            .reduce(|a, b| Some(pick(a?, b?)))
            .flatten(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Metric;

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
            assert_eq!(
                spread,
                Spread {
                    mean: odd,
                    interval: None,
                    worst: odd
                }
            );
        }
    }

    #[test]
    fn the_worst_share_on_time_is_the_lowest_and_its_interval_stops_at_one() {
        let spread = spread_of(
            Metric::WithinDeadlineRatio,
            &[Some(1.0), Some(0.9), Some(1.0)],
        );
        assert_eq!(
            (spread.worst, spread.interval.unwrap().1),
            (0.9.into(), 1.0)
        );
    }
}
