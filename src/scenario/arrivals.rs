//! When work arrives: the keys, and the times drawn from them.

use std::collections::VecDeque;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{Invalid, ensure, refuse};
use super::profile::{Profile, Segment};
use super::trace::{DateOrder, DecimalMark, Layout, Rows, TimeUnit, Unit};
use super::values::{number, positive_duration};
use crate::random::Stream;
use crate::time::{Duration, Rate, Time};

/// One of `rate`, `stages` and `trace`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Arrivals {
    /// A steady rate.
    pub rate: Option<Rate>,
    /// Rates one after another. Nothing arrives after the last.
    pub stages: Option<Vec<Stage>>,
    /// A CSV file, relative to the scenario. Its earliest row is time 0.
    pub trace: Option<PathBuf>,
    /// How arrivals are spaced. A trace's bins yield exactly their counts either way.
    #[serde(default)]
    pub process: Process,
    /// Multiplies every rate and count.
    #[serde(default = "one", deserialize_with = "number::<_, _, 0, 1_000_000>")]
    pub scale: f64,
    /// The trace's column of times.
    pub time: Option<String>,
    /// The trace's column of counts, or "none" if each row is one arrival.
    pub count: Option<String>,
    /// What the trace's counts are.
    #[serde(default)]
    pub unit: Unit,
    /// How the trace writes a date like 03/04.
    pub dates: Option<DateOrder>,
    /// The trace's decimal mark.
    pub decimal: Option<DecimalMark>,
    /// The unit of the trace's times, where they are numbers.
    pub time_unit: Option<TimeUnit>,
    /// The width of the trace's bins; its commonest gap if left out.
    #[serde(default, deserialize_with = "positive_duration")]
    pub bin: Option<Duration>,
    #[serde(skip)]
    pub profile: Profile,
}

fn one() -> f64 {
    1.0
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Process {
    #[default]
    Poisson,
    Even,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stage {
    /// The rate at the stage's start.
    pub rate: Rate,
    /// The rate at its end, for a ramp.
    pub to: Option<Rate>,
    /// Its length. The last stage may leave it out, and then lasts until `duration`.
    #[serde(rename = "for")]
    pub length: Option<Duration>,
}

impl Arrivals {
    pub(super) const TRACE_KEYS: [&str; 8] = [
        "trace",
        "time",
        "count",
        "unit",
        "dates",
        "decimal",
        "time_unit",
        "bin",
    ];

    pub(super) fn layout(&self) -> Layout {
        Layout {
            time: self.time.clone(),
            count: self.count.clone(),
            unit: self.unit,
            dates: self.dates,
            decimal: self.decimal,
            time_unit: self.time_unit,
            bin: self.bin,
        }
    }

    /// The stretches of a `rate` or of `stages`, however long the run.
    pub(super) fn segments(&self, end: Time) -> Result<Vec<Segment>, Invalid> {
        match (&self.rate, &self.stages, &self.trace) {
            (Some(_), None, None) | (None, None, Some(_)) => {}
            (None, Some(stages), None) => {
                ensure(!stages.is_empty(), "stages", "the list is empty")?
            }
            _ => return refuse("", "give exactly one of `rate`, `stages` and `trace`"),
        }
        let steady = self.rate.map(|rate| Stage {
            rate,
            to: None,
            length: None,
        });
        let stages = self.stages.as_deref().unwrap_or(steady.as_slice());
        let mut segments = Vec::new();
        let mut start = Time::ZERO;
        for (index, stage) in stages.iter().enumerate() {
            let is_last = index + 1 == stages.len();
            if stage.length.is_none() && !is_last {
                let key = format!("stages.{index}");
                return refuse(&key, "only the last stage may leave out `for`");
            }
            let end = stage.length.map_or(end.max(start), |length| start + length);
            segments.push(Segment {
                start,
                end,
                from: stage.rate.per_second() * self.scale,
                to: stage.to.unwrap_or(stage.rate).per_second() * self.scale,
            });
            start = end;
        }
        Ok(segments)
    }

    /// The rate at the end of `duration`, if the arrivals state no end of their own: a steady rate,
    /// or a last stage without `for`. It is zero for all others.
    pub(crate) fn endless_rate(&self) -> f64 {
        let stages = self.stages.as_deref().unwrap_or_default();
        if self.trace.is_some() || stages.last().is_some_and(|stage| stage.length.is_some()) {
            return 0.0;
        }
        let lengths = stages.iter().filter_map(|stage| stage.length);
        let last_stage_starts = lengths.fold(Time::ZERO, |start, length| start + length);
        match self.profile.segments().last() {
            Some(segment) if segment.start == last_stage_starts => segment.to,
            _ => 0.0,
        }
    }

    /// Poisson arrivals at one rate, from time zero until `end`.
    pub(crate) fn steady(per_second: f64, end: Time) -> Self {
        let segment = Segment::steady(Time::ZERO, end, per_second);
        Self {
            profile: Profile::of_segments(&[segment], end),
            ..Self::default()
        }
    }

    pub(crate) fn times(&self, stream: Stream) -> ArrivalTimes {
        ArrivalTimes {
            profile: self.profile.clone(),
            process: self.process,
            scale: self.scale,
            stream,
            drawn: VecDeque::new(),
            index: 0,
            expected: 0.0,
            owed: 0.0,
            left: 0,
            placed: 0.0,
            started: false,
        }
    }
}

/// Arrival times in order, drawn as they are needed.
#[derive(Debug)]
pub(crate) struct ArrivalTimes {
    profile: Profile,
    process: Process,
    scale: f64,
    stream: Stream,
    drawn: VecDeque<Time>,
    /// How many segments or rows have been opened.
    index: usize,
    /// Arrivals expected in the current segment.
    expected: f64,
    /// Expected arrivals from the segment's start to the latest one, or a fraction carried between rows.
    owed: f64,
    /// Arrivals left in the current row.
    left: u64,
    /// How far through the current bin the next even or latest random arrival lies, from 0 to 1.
    placed: f64,
    /// The first even arrival is at time zero, so it has no gap before it.
    started: bool,
}

/// Absorbs rounding, so that 40/s for 600 s is 24,000 and not one more.
const SLACK: f64 = 1e-6;

impl ArrivalTimes {
    /// Draws in batches, because the processor can overlap the slow arithmetic of several draws.
    #[inline(never)]
    fn draw_ahead(&mut self) {
        const AT_A_TIME: usize = 64;
        let profile = self.profile.clone();
        while self.drawn.len() < AT_A_TIME {
            let next = match profile.trace() {
                None => self.next_at_rate(profile.segments()),
                Some(trace) => self
                    .next_in_trace(&trace.rows)
                    .filter(|at| profile.includes(*at)),
            };
            let Some(next) = next else { break };
            self.drawn.push_back(next);
        }
    }

    #[inline(always)]
    fn next_at_rate(&mut self, segments: &[Segment]) -> Option<Time> {
        self.owed += match self.process {
            Process::Poisson => self.stream.exponential(),
            Process::Even => f64::from(std::mem::replace(&mut self.started, true)),
        };
        while self.owed >= self.expected - SLACK {
            self.owed -= std::mem::take(&mut self.expected);
            self.expected = segments.get(self.index)?.expected();
            self.index += 1;
        }
        Some(segments[self.index - 1].time_of(self.owed.max(0.0)))
    }

    #[inline(never)]
    fn next_in_trace(&mut self, rows: &Rows) -> Option<Time> {
        while self.left == 0 {
            let count = match rows {
                Rows::Arrivals(offsets) => offsets.get(self.index).map(|_| 1.0)?,
                Rows::Bins { bins, .. } => bins.get(self.index)?.1,
            };
            self.owed += self.scale * count;
            self.left = (self.owed + SLACK) as u64;
            self.owed -= self.left as f64;
            self.index += 1;
            self.placed = 0.0;
        }
        let left = self.left as f64;
        self.left -= 1;
        let (start, width) = match rows {
            Rows::Arrivals(offsets) => return Some(Time::at(offsets[self.index - 1])),
            Rows::Bins { width, bins } => (bins[self.index - 1].0, width),
        };
        let before = self.placed;
        let share = match self.process {
            Process::Even => {
                self.placed += (1.0 - before) / left;
                before
            }
            // This is the least of the uniform draws that remain, so they come out sorted.
            Process::Poisson => {
                self.placed -= (1.0 - before) * libm::expm1(-self.stream.exponential() / left);
                self.placed
            }
        };
        Some(Time::at(start + width.mul_f64(share)))
    }
}

impl Iterator for ArrivalTimes {
    type Item = Time;

    fn next(&mut self) -> Option<Time> {
        if self.drawn.is_empty() {
            self.draw_ahead();
        }
        self.drawn.pop_front()
    }
}
