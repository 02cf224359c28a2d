//! A backlog as a fluid: it fills at the stated arrival rate and empties at μ.

use std::ops::Range;

use serde::Serialize;

use super::tidy;
use crate::metrics::Value;
use crate::scenario::{Profile, Segment};
use crate::time::Time;

/// More changes of rate than this, as in a trace, are reported in groups.
const MOST_STAGES: usize = 24;
/// Less than this is rounding, and not a backlog.
const TRACE: f64 = 1e-6;

/// What feeds a backlog, and when nothing can leave it.
pub(super) struct Inflow {
    pub opening: f64,
    /// From time zero to the end of arrivals, with no gaps. None straddles the edge of an outage.
    rates: Vec<Segment>,
    outages: Vec<Range<Time>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stage {
    pub from_s: f64,
    pub until_s: f64,
    /// The mean over the stage.
    pub arrival_rate_per_s: f64,
    /// Zero in an outage.
    pub capacity_per_s: Value,
    /// At its end.
    pub backlog: f64,
}

/// Where a backlog goes while arrivals last.
#[derive(Clone, Default)]
pub(super) struct Course {
    pub now: Time,
    pub level: f64,
    pub peak: f64,
    pub peak_at: Time,
    /// When it was first empty after the peak.
    pub empty_at: Option<Time>,
    /// The rate at which work leaves.
    pub departures: Vec<Segment>,
    pub stages: Vec<Stage>,
}

impl Inflow {
    /// Each arrival of the `profiles` makes so many `entries`.
    pub fn new(
        opening: f64,
        profiles: &[&Profile],
        entries: f64,
        outages: Vec<Range<Time>>,
        end: Time,
    ) -> Self {
        let stated = profiles.iter().flat_map(|profile| profile.segments());
        let spans = stated.map(|segment| segment.start..segment.end).chain(outages.clone());
        let mut edges =
            Vec::from_iter(spans.flat_map(|span| [span.start, span.end]).chain([Time::ZERO, end]));
        edges.retain(|edge| *edge <= end);
        edges.sort_unstable();
        edges.dedup();
        let rates = edges.array_windows().map(|&[start, end]| {
            let parts = profiles.iter().filter_map(|profile| {
                let segments = profile.segments();
                segments
                    .get(segments.partition_point(|segment| segment.end <= start))?
                    .within(start, end)
            });
            let (from, to) =
                parts.fold((0.0, 0.0), |(from, to), part| (from + part.from, to + part.to));
            Segment { start, end, from: tidy(from * entries), to: tidy(to * entries) }
        });
        Self { opening, rates: rates.collect(), outages }
    }

    pub fn highest_rate(&self) -> f64 {
        self.rates.iter().fold(0.0, |most, rate| rate.from.max(rate.to).max(most))
    }

    pub fn last_rate(&self) -> f64 {
        self.rates.last().map_or(0.0, |rate| rate.to)
    }

    /// When service is first to be had from `at` on.
    pub fn resumes(&self, at: Time) -> Time {
        let outage = self.outages.iter().find(|outage| outage.contains(&at));
        outage.map_or(at, |outage| self.resumes(outage.end))
    }

    /// The backlog at a moment, given one μ throughout.
    pub fn level_at(&self, at: Time, capacity: f64) -> f64 {
        let mut course = Course { level: self.opening, ..Course::default() };
        for rate in self.rates.iter().map_while(|rate| rate.within(Time::ZERO, at)) {
            course.advance(rate, if self.is_out(&rate) { 0.0 } else { capacity });
        }
        course.level
    }

    fn is_out(&self, rate: &Segment) -> bool {
        self.resumes(rate.start) > rate.start
    }

    /// `capacity` gives μ over a stage.
    pub fn course(&self, capacity: impl Fn(&Range<Time>) -> f64) -> Course {
        let mut course = Course { level: self.opening, peak: self.opening, ..Course::default() };
        let groups = self.rates.chunks(self.rates.len().div_ceil(MOST_STAGES).max(1));
        for rates in
            groups.flat_map(|group| group.chunk_by(|a, b| self.is_out(a) == self.is_out(b)))
        {
            let window = rates[0].start..rates[rates.len() - 1].end;
            let capacity = if self.is_out(&rates[0]) { 0.0 } else { capacity(&window) };
            rates.iter().for_each(|rate| course.advance(*rate, capacity));
            let arrived: f64 = rates.iter().map(Segment::expected).sum();
            course.stages.push(Stage {
                from_s: window.start.as_secs_f64(),
                until_s: window.end.as_secs_f64(),
                arrival_rate_per_s: tidy(arrived / (window.end - window.start).as_secs_f64()),
                capacity_per_s: capacity.into(),
                backlog: course.level,
            });
        }
        course
    }
}

impl Course {
    pub fn advance(&mut self, rate: Segment, capacity: f64) {
        // A ramp is cut where it crosses μ, so that the backlog only grows or only shrinks in a part.
        let share = (capacity - rate.from) / (rate.to - rate.from);
        let crossing = match share > 0.0 && share < 1.0 {
            true => rate.start + (rate.end - rate.start).mul_f64(share),
            false => rate.end,
        };
        let parts = [rate.within(rate.start, crossing), rate.within(crossing, rate.end)];
        parts.into_iter().flatten().for_each(|part| self.advance_one_way(part, capacity));
    }

    fn advance_one_way(&mut self, rate: Segment, capacity: f64) {
        let slack = Segment { from: capacity - rate.from, to: capacity - rate.to, ..rate };
        let level = tidy(self.level - slack.expected());
        let busy_until = match level > TRACE {
            true => rate.end,
            false if self.level == 0.0 => rate.start,
            false => slack.time_of(self.level),
        };
        let busy = Segment { from: capacity, to: capacity, ..rate }.within(rate.start, busy_until);
        self.departures.extend(busy.into_iter().chain(rate.within(busy_until, rate.end)));
        (self.now, self.level) = (rate.end, if level > TRACE { level } else { 0.0 });
        if self.level > self.peak {
            (self.peak, self.peak_at, self.empty_at) = (self.level, rate.end, None);
        } else if self.level == 0.0 {
            self.empty_at.get_or_insert(busy_until);
        }
    }
}
