//! The `[provider.jobs]` keys.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use smart_default::SmartDefault;

use super::distribution::Distribution;
use super::rule::Rule;
use super::values::{Either, Size, count, number, positive_rate};
use crate::random::{Estimate, Probability, Stream};
use crate::time::{Duration, Rate};

/// The jobs that pollers create. Any change of state or progress changes the ETag.
#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Jobs {
    /// Time from creation until the job can run.
    pub queued: Distribution<Duration>,
    /// Time that it runs for. Required with `[polling]`, unless `sources` lists times or the run has a `--target`.
    pub running: Distribution<Duration>,
    /// Jobs that can run at once; unlimited if left out. The rest stay queued, first in first out.
    #[serde(deserialize_with = "count::<_, _, 1, 1_000_000_000>")]
    #[schemars(transform = Rule::Adjustable)]
    pub workers: Option<u32>,
    /// Unfinished jobs at once; unlimited if left out. One more creation gets 429, with the hint of a queued job.
    #[serde(deserialize_with = "count::<_, _, 1, 1_000_000_000>")]
    #[schemars(transform = Rule::Adjustable)]
    pub max_open: Option<u32>,
    /// The longest that a long poll is held, whatever it asks for. It keeps its slot of `provider.concurrency` meanwhile. At "0s" none is held.
    #[default(Duration::from_secs(300))]
    pub max_hold: Duration,
    /// A number of sources, which finish at even steps through `running`; or a list of their own times, run side by side.
    #[default(Sources::Even(1))]
    pub sources: Sources,
    /// Chance that a source fails. Some failed: `partial`; all: `failed`.
    pub source_failure: Probability,
    /// The hint sent with a pending job: a duration, or `{ queued, running }`. Rounded up to whole seconds.
    #[serde(deserialize_with = "stage_hints")]
    #[schemars(with = "Either<Duration, StageHints>")]
    #[schemars(transform = Rule::Adjustable, transform = Rule::OneForAll)]
    pub retry_after: StageHints,
    #[schemars(transform = Rule::Adjustable)]
    pub hint: Hint,
    /// A status document is padded to this size.
    pub status_bytes: Size,
    /// Size of a finished job's result.
    #[default(Size(1_000))]
    pub result_bytes: Size,
}

impl Jobs {
    /// Draws a job's running time. If its sources have their own times, the slowest one decides.
    pub(crate) fn draw_running(&self, stream: &mut Stream) -> Duration {
        match &self.sources {
            Sources::Even(_) => self.running.draw(stream),
            Sources::Timed(times) => {
                let draws = times.iter().map(|time| time.draw(stream));
                draws.max().unwrap_or_default()
            }
        }
    }

    /// The Retry-After of a pending job, when the provider has `unfinished` jobs in total.
    pub(crate) fn hint_for(
        &self,
        is_running: bool,
        age: Duration,
        remaining: impl FnOnce() -> Duration,
        unfinished: u64,
    ) -> Duration {
        let shortest = if is_running {
            self.retry_after.running
        } else {
            self.retry_after.queued
        };
        let hint = match self.hint.policy {
            HintPolicy::Fixed => return shortest,
            HintPolicy::Age => age.mul_f64(self.hint.factor),
            HintPolicy::Remaining => remaining().mul_f64(self.hint.factor),
            HintPolicy::Load => {
                let target = self.hint.target.map_or(f64::INFINITY, Rate::per_second);
                Duration::from_secs_f64(unfinished as f64 / target)
            }
        };
        hint.min(self.hint.max).max(shortest)
    }

    pub(crate) fn mean_running(&self) -> Duration {
        if let Sources::Even(_) = self.sources {
            return self.running.mean();
        }
        // There is no formula for the mean of the slowest source, so a fixed sample estimates it.
        const SAMPLE: u32 = 20_000;
        let mut stream = Estimate::JobTime.stream();
        let total: f64 = (0..SAMPLE)
            .map(|_| self.draw_running(&mut stream).as_secs_f64())
            .sum();
        Duration::from_secs_f64(total / f64::from(SAMPLE))
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Sources {
    Even(u32),
    Timed(Vec<Distribution<Duration>>),
}

impl Sources {
    pub(crate) const MAX: usize = 250;

    pub(crate) fn count(&self) -> usize {
        match self {
            Self::Even(count) => *count as usize,
            Self::Timed(times) => times.len(),
        }
    }
}

impl<'de> Deserialize<'de> for Sources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Number(#[serde(deserialize_with = "count::<_, _, 1, { Sources::MAX as u32 }>")] u32);

        Ok(match Either::deserialize(deserializer)? {
            Either::Short(Number(count)) => Self::Even(count),
            Either::Long(times) => Self::Timed(times),
        })
    }
}

#[derive(Clone, Copy, Debug, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(inline)]
pub(crate) struct StageHints {
    /// The hint while a job is queued.
    #[default(Duration::from_secs(5))]
    pub queued: Duration,
    /// The hint while it runs.
    #[default(Duration::from_secs(5))]
    pub running: Duration,
}

fn stage_hints<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StageHints, D::Error> {
    Ok(match Either::deserialize(deserializer)? {
        Either::Short(both) => StageHints {
            queued: both,
            running: both,
        },
        Either::Long(each) => each,
    })
}

/// Lengthens the hint of a pending job. `retry_after` is the shortest hint under every policy.
#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Hint {
    /// "age": `factor` × the job's age. "remaining": `factor` × its expected remaining time. "load": unfinished jobs ÷ `target`.
    #[default(HintPolicy::Fixed)]
    pub policy: HintPolicy,
    /// For "age" and "remaining".
    #[serde(deserialize_with = "number::<_, _, 0, 100>")]
    #[default(0.5)]
    pub factor: f64,
    /// For "remaining": the provider's idea of each job's running time is off by a factor of e^(`error` × a standard normal).
    #[serde(deserialize_with = "number::<_, _, 0, 10>")]
    pub error: f64,
    /// For "load": the poll rate that the provider steers towards.
    #[serde(deserialize_with = "positive_rate")]
    pub target: Option<Rate>,
    /// The longest hint that a policy gives.
    #[default(Duration::from_secs(300))]
    pub max: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum HintPolicy {
    Fixed,
    Age,
    Remaining,
    Load,
}
