//! How long resources live.

use crate::random::{Purpose, Seed, Stream};
use crate::scenario::Distribution;
use crate::time::Duration;

const SAMPLE: usize = 20_000;

pub(super) struct Lifetimes {
    distribution: Distribution<Duration>,
    stream: Stream,
    /// A sample of lives laid end to end: the second at which each ends.
    ends: Vec<f64>,
}

impl Lifetimes {
    pub(super) fn new(distribution: Distribution<Duration>, seed: Seed) -> Self {
        let mut stream = seed.stream(Purpose::Lifetime, 0);
        let (mut ends, mut total) = (Vec::new(), 0.0);
        for _ in 0..SAMPLE {
            total += distribution.draw(&mut stream).as_secs_f64();
            ends.push(total);
        }
        Self {
            distribution,
            stream,
            ends,
        }
    }

    pub(super) fn draw(&mut self) -> Duration {
        self.distribution.draw(&mut self.stream)
    }

    /// What is left of a life that is met at a random moment. Long lives are met more often, and
    /// with this the population starts in its steady state.
    pub(super) fn draw_remaining(&mut self) -> Duration {
        let moment = self.stream.uniform() * self.ends[SAMPLE - 1];
        let life = self.ends.partition_point(|end| *end < moment);
        Duration::from_secs_f64(self.ends[life] - moment)
    }
}
