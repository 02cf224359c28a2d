//! Whether a run has settled, from the two equal stretches with which it ends.
//!
//! Each stretch is cut into blocks, and each block is set beside the one a stretch earlier. What
//! repeats then cancels, and the spread of the differences shows how much is chance.

use crate::analysis::spread::Sample as Figures;
use crate::ledger::{Queue, Sample};
use crate::metrics::Column;
use crate::queues::Throughput;
use crate::time::Duration;

const BLOCKS: usize = 8;
const SAMPLES_PER_BLOCK: usize = Sample::PER_STRETCH / BLOCKS;
/// A queue is level if it moves by less than this share of its arrivals. One that is overloaded by
/// 2% grows by twice as much.
const LEVEL: f64 = 0.01;
/// A queue must grow by at least this share of its arrivals to count as growing.
const LEAST_GROWTH: f64 = 0.002;
/// A queue near capacity wanders, and its blocks wander together. So a change must be this many
/// times their spread, which chance gives about once in 500 runs.
const BEYOND_WANDERING: f64 = 8.0;
/// A rate or a level that moves by less than this share from one stretch to the next has settled.
const DRIFT: f64 = 0.05;
/// The standard errors by which a drift must be clear of chance.
const BEYOND_CHANCE: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Level,
    Growing,
    Falling,
    /// The run is too short to tell.
    Unclear,
}

/// One queue in the last stretch of a run.
#[derive(Clone, Copy, Debug)]
pub(super) struct QueueTrend {
    /// Its counts are those of that stretch, and `waiting` is the most in any of its samples.
    pub queue: Queue,
    pub arrived: u64,
    /// The tenth percentile and the median of the numbers waiting in its samples.
    pub low: u64,
    pub median: u64,
    pub stretch: Duration,
    pub direction: Direction,
    /// Its mean rise from one stretch to the next, as a share of its arrivals.
    pub growth: f64,
}

impl QueueTrend {
    pub(super) fn throughput(&self) -> Throughput {
        Throughput {
            served: self.queue.served,
            time: self.stretch,
        }
    }

    pub(super) fn share_given_up(&self) -> f64 {
        self.queue.given_up as f64 / self.arrived.max(1) as f64
    }
}

/// The rate at which an allowance is spent.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pace {
    pub per_second: f64,
    pub standard_error: f64,
}

/// A figure in each block of the two stretches.
struct Blocks(Vec<f64>);

impl Blocks {
    fn differences(&self) -> Vec<f64> {
        let (earlier, later) = self.0.split_at(BLOCKS);
        later.iter().zip(earlier).map(|(a, b)| a - b).collect()
    }

    /// The mean of the differences, and their standard deviation.
    fn change(&self) -> (f64, f64) {
        let figures = Figures::of(&self.differences());
        (figures.mean, figures.variance.unwrap_or(0.0).sqrt())
    }

    fn drifts(&self) -> bool {
        let (change, spread) = self.change();
        let size = Figures::of(&self.0).mean;
        let standard_error = spread / (BLOCKS as f64).sqrt();
        change.abs() > (DRIFT * size).max(BEYOND_CHANCE * standard_error)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Trend<'a>(&'a [Sample]);

impl<'a> Trend<'a> {
    /// `None` unless the run went on to the end of `duration`.
    pub(super) fn of(samples: &'a [Sample]) -> Option<Self> {
        (samples.len() == 2 * Sample::PER_STRETCH + 1).then_some(Self(samples))
    }

    pub(super) fn last(self) -> &'a Sample {
        &self.0[self.0.len() - 1]
    }

    pub(super) fn stretch(self) -> Duration {
        self.last().at - self.0[Sample::PER_STRETCH].at
    }

    fn levels(self, read: impl Fn(&Sample) -> f64) -> Blocks {
        let mean = |block: &[Sample]| block.iter().map(&read).sum::<f64>() / block.len() as f64;
        Blocks(self.0[1..].chunks(SAMPLES_PER_BLOCK).map(mean).collect())
    }

    /// `read` gives a count since time zero.
    fn counts(self, read: impl Fn(&Sample) -> f64) -> Blocks {
        let totals = Vec::from_iter(self.0.iter().step_by(SAMPLES_PER_BLOCK).map(read));
        Blocks(totals.array_windows().map(|[a, b]| b - a).collect())
    }

    pub(super) fn queues(self) -> Vec<QueueTrend> {
        let places = 0..self.last().queues.len();
        places.map(|place| self.queue(place)).collect()
    }

    fn queue(self, place: usize) -> QueueTrend {
        let later = &self.0[Sample::PER_STRETCH..];
        let (start, end) = (later[0].queues[place], self.last().queues[place]);
        let arrived = end.arrived().saturating_sub(start.arrived());
        let levels = self.levels(|sample| sample.queues[place].waiting as f64);
        let (differences, (change, spread)) = (levels.differences(), levels.change());
        let is_clear = change.abs() > BEYOND_WANDERING * spread;
        let share = |difference: f64| difference / arrived.max(1) as f64;
        let direction = if is_clear && share(change) > LEAST_GROWTH {
            Direction::Growing
        } else if differences.iter().all(|each| share(*each).abs() <= LEVEL) {
            Direction::Level
        } else if is_clear {
            Direction::Falling
        } else {
            Direction::Unclear
        };
        let mut waiting = Vec::from_iter(later.iter().map(|sample| sample.queues[place].waiting));
        waiting.sort_unstable();
        QueueTrend {
            queue: Queue {
                waiting: waiting[waiting.len() - 1],
                served: end.served.saturating_sub(start.served),
                given_up: end.given_up.saturating_sub(start.given_up),
                ..end
            },
            arrived,
            low: waiting[waiting.len() / 10],
            median: waiting[waiting.len() / 2],
            stretch: self.stretch(),
            direction,
            growth: share(change),
        }
    }

    /// Whether any rate in the time series is still moving.
    pub(super) fn rates_drift(self) -> bool {
        let mut counts = Column::ALL.iter().filter(|column| column.is_count());
        counts.any(|column| {
            self.counts(|sample| sample.columns[*column as usize])
                .drifts()
        })
    }

    /// The same for its levels.
    pub(super) fn levels_drift(self) -> bool {
        let is_level = |column: &&Column| !column.is_count() && !column.only_grows();
        let mut levels = Column::ALL.iter().filter(is_level);
        levels.any(|column| {
            self.levels(|sample| sample.columns[*column as usize])
                .drifts()
        })
    }

    /// That of the limit or quota with this key.
    pub(super) fn pace(self, key: &str) -> Pace {
        // A limit that a change has switched off has no balance, and spends nothing meanwhile.
        let spent = |sample: &Sample| {
            let mut balances = sample.balances.iter();
            balances
                .find(|each| *each.key == *key)
                .map_or(0.0, |own| own.spent)
        };
        let mut blocks = self.counts(spent);
        blocks
            .0
            .iter_mut()
            .for_each(|block| *block = block.max(0.0));
        let seconds = self.stretch().as_secs_f64() / BLOCKS as f64;
        // A difference has the noise of two blocks, and the mean is over twice `BLOCKS` of them.
        let standard_error = blocks.change().1 / (4.0 * BLOCKS as f64).sqrt();
        Pace {
            per_second: Figures::of(&blocks.0).mean / seconds,
            standard_error: standard_error / seconds,
        }
    }

    /// Whether the queue at this place ends far worse than `settled`, and is not on its way down.
    pub(super) fn ends_stuck(self, place: usize, settled: &QueueTrend) -> bool {
        /// A queue this much over twice its settled peak is no ordinary queueing.
        const MARGIN: f64 = 10.0;
        /// The same for the share of its work that is given up.
        const MORE_GIVEN_UP: f64 = 0.05;
        let levels = self.levels(|sample| sample.queues[place].waiting as f64).0;
        let last_levels = &levels[levels.len() - BLOCKS / 2..];
        let is_falling = last_levels.is_sorted_by(|earlier, later| later < earlier);
        let is_high = levels[levels.len() - 1] > 2.0 * settled.queue.waiting as f64 + MARGIN;

        let in_last_block = |read: fn(&Queue) -> u64| {
            let counts = self.counts(|sample| read(&sample.queues[place]) as f64).0;
            counts[counts.len() - 1]
        };
        let given_up = in_last_block(|queue| queue.given_up) / in_last_block(Queue::arrived);
        (is_high && !is_falling) || given_up > settled.share_given_up() + MORE_GIVEN_UP
    }
}
