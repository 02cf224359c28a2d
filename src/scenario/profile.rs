//! The stated arrival rate over time, from which λ comes.

use std::sync::Arc;

use super::trace::{Rows, Trace};
use crate::time::{Duration, Time};

/// A stretch over which the rate, per second, moves evenly from one value to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Segment {
    pub start: Time,
    pub end: Time,
    pub from: f64,
    pub to: f64,
}

impl Segment {
    #[inline]
    pub(crate) fn seconds(&self) -> f64 {
        (self.end - self.start).as_secs_f64()
    }

    #[inline]
    pub(crate) fn expected(&self) -> f64 {
        (self.from + self.to) / 2.0 * self.seconds()
    }

    fn rate_at(&self, at: Time) -> f64 {
        self.from + (self.to - self.from) * (at - self.start).as_secs_f64() / self.seconds()
    }

    /// The part that lies between two moments, if any does.
    pub(crate) fn within(&self, start: Time, end: Time) -> Option<Self> {
        let (start, end) = (start.max(self.start), end.min(self.end));
        (start < end).then(|| Self {
            start,
            end,
            from: self.rate_at(start),
            to: self.rate_at(end),
        })
    }

    /// When so many are expected to have arrived since the start.
    #[inline]
    pub(crate) fn time_of(&self, count: f64) -> Time {
        let seconds = if self.from == self.to || count == 0.0 {
            count / self.from.max(f64::MIN_POSITIVE)
        } else {
            let slope = (self.to - self.from) / self.seconds();
            // The root of from·t + slope·t²/2 = count, in the form that stays exact for a small slope.
            2.0 * count
                / (self.from
                    + (self.from * self.from + 2.0 * slope * count)
                        .max(0.0)
                        .sqrt())
        };
        (self.start + Duration::from_secs_f64(seconds)).min(self.end)
    }
}

/// Rates up to the end of arrivals, scaled. Between segments and after them the rate is zero.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    /// Shared, since each part of a run keeps its own copy of the settings.
    segments: Arc<[Segment]>,
    trace: Option<Arc<Trace>>,
    scale: f64,
    end: Time,
    /// How many arrivals were stated for after the end.
    pub cut_off: f64,
}

impl Profile {
    pub(super) fn of_segments(stated: &[Segment], end: Time) -> Self {
        let parts = |from, until| {
            stated
                .iter()
                .filter_map(move |segment| segment.within(from, until))
        };
        let cut_off = parts(end, Time::NEVER)
            .map(|segment| segment.expected())
            .sum();
        Self {
            segments: parts(Time::ZERO, end).collect(),
            trace: None,
            scale: 1.0,
            end,
            cut_off,
        }
    }

    pub(super) fn of_trace(trace: Arc<Trace>, scale: f64, end: Time) -> Self {
        let segment = |start: Duration, width: Duration, count: f64| {
            let rate = count * scale / width.as_secs_f64();
            Segment {
                start: Time::at(start),
                end: Time::at(start + width),
                from: rate,
                to: rate,
            }
        };
        let profile = match &trace.rows {
            Rows::Bins { width, bins } => {
                let stated: Vec<Segment> = bins
                    .iter()
                    .map(|(start, count)| segment(*start, *width, *count))
                    .collect();
                Self::of_segments(&stated, end)
            }
            // Single arrivals state no rate, so it is read off in short bins.
            Rows::Arrivals(offsets) => {
                let (kept, late) =
                    offsets.split_at(offsets.partition_point(|offset| Time::at(*offset) <= end));
                let bins = end.since_start().as_secs().clamp(1, 3_600);
                let width = Duration::from_nanos(end.as_nanos().div_ceil(bins).max(1));
                let bin_of =
                    |offset: &Duration| (offset.as_nanos() / width.as_nanos()).min(bins - 1);
                let segments = (kept.chunk_by(|a, b| bin_of(a) == bin_of(b)))
                    .map(|bin| segment(width * bin_of(&bin[0]), width, bin.len() as f64));
                Self {
                    segments: segments.collect(),
                    end,
                    cut_off: late.len() as f64 * scale,
                    ..Self::default()
                }
            }
        };
        Self {
            trace: Some(trace),
            scale,
            ..profile
        }
    }

    pub(crate) fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub(crate) fn trace(&self) -> Option<&Trace> {
        self.trace.as_deref()
    }

    /// A single arrival on the stroke of the end is in; a bin that starts there is not.
    pub(super) fn includes(&self, at: Time) -> bool {
        at < self.end
            || (at == self.end
                && matches!(
                    self.trace().map(|trace| &trace.rows),
                    Some(Rows::Arrivals(_))
                ))
    }

    pub(crate) fn total(&self) -> f64 {
        self.segments.iter().map(Segment::expected).sum()
    }

    /// The stated rate at one moment.
    pub(crate) fn rate_at(&self, at: Time) -> f64 {
        let index = self.segments.partition_point(|segment| segment.end <= at);
        let segment = self
            .segments
            .get(index)
            .filter(|segment| segment.start <= at);
        segment.map_or(0.0, |segment| segment.rate_at(at))
    }

    /// How many are expected between two moments.
    pub(crate) fn expected(&self, from: Time, until: Time) -> f64 {
        let later = &self.segments[self.segments.partition_point(|segment| segment.end <= from)..];
        later
            .iter()
            .map_while(|segment| segment.within(from, until))
            .map(|part| part.expected())
            .sum()
    }

    /// The arrivals of a row-by-row trace between two moments, and the start that was used. A few
    /// rows state no rate, so where the trace runs up to the end, the start goes back to hold more.
    fn rows_between(&self, offsets: &[Duration], from: Time, until: Time) -> (f64, Time) {
        const ENOUGH: usize = 30;
        let by = |at: Time| offsets.partition_point(|offset| Time::at(*offset) <= at);
        let (first, last) = (by(from), by(until));
        let earlier = last.saturating_sub(ENOUGH);
        let start = earlier
            .checked_sub(1)
            .map_or(Time::ZERO, |row| Time::at(offsets[row]));
        let quiet = until
            - offsets[..last]
                .last()
                .map_or(Time::ZERO, |offset| Time::at(*offset));
        let runs_to_the_end =
            until >= self.end && (self.cut_off > 0.0 || quiet * 6 <= until - start);
        let (first, from) = if runs_to_the_end && earlier < first {
            (earlier, start)
        } else {
            (first, from)
        };
        ((last - first) as f64 * self.scale, from)
    }

    /// The mean rate between two moments, as far as arrivals go. Over no time at all, it is the
    /// rate at `from`, or the last stated rate if that is at the end.
    pub(crate) fn mean_rate(&self, from: Time, until: Time) -> f64 {
        let instant = Duration::from_millis(1);
        let from = from.min(Time::at(self.end.since_start() - instant));
        let until = until.min(self.end).max(from + instant);
        let (expected, from) = match self.trace().map(|trace| &trace.rows) {
            Some(Rows::Arrivals(offsets)) => self.rows_between(offsets, from, until),
            _ => (self.expected(from, until), from),
        };
        // Nine places, so that a rate equal to μ is not a rounding error under it.
        (expected / (until - from).as_secs_f64() * 1e9).round() / 1e9 + 0.0
    }
}
