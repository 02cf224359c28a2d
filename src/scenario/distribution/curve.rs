//! A distribution that passes through measured points.

use statrs::distribution::{ContinuousCDF, Normal};

/// This share of the draws is at or under this value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Point {
    pub share: f64,
    pub value: f64,
}

/// What it does between two points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Between {
    /// Values are spread evenly, as Prometheus assumes within a bucket.
    Even,
    /// They follow the lognormal through both points, which also goes on beyond the outer ones.
    Lognormal,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Curve {
    /// At least two, in rising order.
    points: Vec<Point>,
    /// Each point's share, as so many standard deviations from the middle.
    scores: Vec<f64>,
    between: Between,
}

fn score_of(share: f64) -> f64 {
    Normal::standard().inverse_cdf(share)
}

impl Curve {
    pub(super) fn new(points: Vec<Point>, between: Between) -> Self {
        let scores = points.iter().map(|point| score_of(point.share)).collect();
        Self {
            points,
            scores,
            between,
        }
    }

    /// The value that this share of the draws lies under.
    pub(super) fn quantile(&self, share: f64) -> f64 {
        let above = self
            .points
            .partition_point(|point| point.share <= share)
            .clamp(1, self.points.len() - 1);
        let (low, high) = (self.points[above - 1], self.points[above]);
        let (from, to) = (self.scores[above - 1], self.scores[above]);
        if self.between == Between::Lognormal
            && low.value > 0.0
            && from.is_finite()
            && to.is_finite()
        {
            let along = (score_of(share.clamp(1e-12, 1.0 - 1e-12)) - from) / (to - from);
            return low.value * libm::pow(high.value / low.value, along);
        }
        if high.share == low.share {
            return high.value;
        }
        let along = (share - low.share) / (high.share - low.share);
        (low.value + (high.value - low.value) * along).max(0.0)
    }

    /// By small steps through each stretch. A tail's steps are even in score, to reach far into it.
    pub(super) fn mean(&self) -> f64 {
        const STEPS: u32 = 400;
        const FURTHEST: f64 = 7.0;
        let mut edges = vec![-FURTHEST];
        edges.extend(
            self.scores
                .iter()
                .map(|score| score.clamp(-FURTHEST, FURTHEST)),
        );
        edges.push(FURTHEST);
        let mut mean = 0.0;
        for &[from, to] in edges.array_windows() {
            let share_at = |step: u32| {
                Normal::standard().cdf(from + (to - from) * f64::from(step) / f64::from(STEPS))
            };
            for step in 0..STEPS {
                let (low, high) = (share_at(step), share_at(step + 1));
                if high > low {
                    mean += (high - low) * self.quantile(low.midpoint(high));
                }
            }
        }
        mean
    }
}
