//! A fair sample of bounded size from a stream of any length.

use crate::random::{Estimate, Stream};

pub(super) struct Sample<T> {
    pub kept: Vec<T>,
    /// How many were offered.
    pub count: u64,
    size: usize,
    draws: Stream,
}

impl<T> Sample<T> {
    pub(super) fn new(size: usize) -> Self {
        Self {
            kept: Vec::new(),
            count: 0,
            size,
            draws: Estimate::LogSample.stream(),
        }
    }

    pub(super) fn add(&mut self, item: T) {
        self.count += 1;
        if self.kept.len() < self.size {
            self.kept.push(item);
        } else if let Some(place) = self
            .kept
            .get_mut((self.draws.uniform() * self.count as f64) as usize)
        {
            *place = item;
        }
    }
}

impl Sample<f64> {
    pub(super) fn sorted(&self) -> Sorted {
        Sorted::new(self.kept.clone())
    }
}

pub(super) struct Sorted(pub Vec<f64>);

impl Sorted {
    pub(super) fn new(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    /// The least value that this share of them is at or under. `None` if there are none.
    pub(super) fn quantile(&self, share: f64) -> Option<f64> {
        let rank = (share * self.0.len() as f64 - 1e-9).ceil() as usize;
        self.0.get(rank.saturating_sub(1)).copied()
    }

    pub(super) fn mean(&self) -> Option<f64> {
        (!self.0.is_empty()).then(|| self.0.iter().sum::<f64>() / self.0.len() as f64)
    }
}
