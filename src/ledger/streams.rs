//! Streams of calls. A piece of their work has the same life as a record, and the same counts.

use std::collections::BTreeMap;

use super::backlog::BacklogWatch;
use super::records::{LaneCounts, LaneLevel};
use super::{Ledger, Measurement, Queue};
use crate::metrics::{Column, Family, Measures, Part, Recorder};
use crate::queues::Backlog;
use crate::scenario::Scenario;
use crate::time::Time;

#[derive(Default)]
pub(super) struct Stream {
    waiting: u64,
    served: u64,
    given_up: u64,
    /// Only one with workers of its own has a backlog, and metrics.
    detail: Option<Box<Detail>>,
}

struct Detail {
    backlog: BacklogWatch,
    counts: LaneCounts,
    series: Recorder,
    /// How many of the pieces that are open arrived at each time.
    open: BTreeMap<Time, u32>,
}

pub(super) fn of(scenario: &Scenario) -> Vec<Stream> {
    let mut streams = Vec::from_iter(scenario.background.values().map(|_| Stream::default()));
    for backlog in Backlog::all(scenario) {
        if let Backlog::Calls(calls) = backlog {
            streams[calls.place].detail = Some(Box::new(Detail {
                backlog: BacklogWatch::new(backlog, scenario),
                counts: LaneCounts::default(),
                series: Recorder::default(),
                open: BTreeMap::new(),
            }));
        }
    }
    streams
}

impl Ledger {
    pub(crate) fn work_arrived(&mut self, place: usize) {
        let (now, stream) = (self.now, &mut self.streams[place]);
        stream.waiting += 1;
        if let Some(detail) = &mut stream.detail {
            *detail.open.entry(now).or_default() += 1;
            self.count_work(place, now, |counts| counts.arrive(1, 0));
        }
    }

    pub(crate) fn work_ended(&mut self, place: usize, arrived: Time, was_served: bool) {
        let (now, stream) = (self.now, &mut self.streams[place]);
        stream.waiting -= 1;
        stream.served += u64::from(was_served);
        stream.given_up += u64::from(!was_served);
        let Some(detail) = &mut stream.detail else {
            return;
        };
        if let Some(count) = detail.open.remove(&arrived).filter(|count| *count > 1) {
            detail.open.insert(arrived, count - 1);
        }
        if was_served {
            self.count_work(place, arrived, |counts| counts.confirm(now - arrived, None));
        } else {
            detail.backlog.give_up(arrived);
            self.count_work(place, arrived, LaneCounts::dead_letter);
        }
    }

    /// Updates a stream's counts, in the whole run and in the window of the work's arrival, and its level.
    fn count_work(&mut self, place: usize, arrived: Time, update: impl Fn(&mut LaneCounts)) {
        let (now, stream) = (self.now, &mut self.streams[place]);
        let Some(detail) = &mut stream.detail else {
            return;
        };
        let level = LaneLevel {
            waiting: stream.waiting,
            oldest: detail.open.keys().next().copied(),
        };
        update(&mut detail.counts);
        detail.counts.set_level(now, level);
        // Only the analysis of batches asks how long a queue was saturated.
        let is_saturated = false;
        detail.backlog.observe(now, level.waiting, is_saturated);
        detail.series.advance(now);
        detail.series.set_level(Column::Backlog, level.waiting);
        self.windows.update(Family::Ingest, arrived, |window| {
            update(&mut window.streams[place])
        });
        self.windows.update(Family::Ingest, now, |window| {
            window.streams[place].set_level(now, level)
        });
    }

    pub(super) fn stream_backlog(&self, place: usize) -> &BacklogWatch {
        let detail = self.streams[place].detail.as_ref();
        &detail
            .expect("a stream that declares a backlog has one")
            .backlog
    }

    /// The streams that have no backlog of their own, together.
    pub(super) fn unbounded_calls_queue(&self) -> Queue {
        let streams = self.streams.iter().filter(|each| each.detail.is_none());
        let sum = |count: fn(&Stream) -> u64| streams.clone().map(count).sum();
        Queue {
            noun: "background requests",
            backlog: None,
            waiting: sum(|each| each.waiting),
            served: sum(|each| each.served),
            given_up: sum(|each| each.given_up),
        }
    }

    pub(super) fn calls_unserved(&self) -> u64 {
        self.streams
            .iter()
            .map(|each| each.waiting + each.given_up)
            .sum()
    }

    /// The counts with which a window begins.
    pub(super) fn carry_streams_over(&self) -> Vec<LaneCounts> {
        let carried = |stream: &Stream| Some(stream.detail.as_ref()?.counts.carried_over());
        self.streams
            .iter()
            .map(|each| carried(each).unwrap_or_default())
            .collect()
    }

    pub(super) fn report_streams(&self, run: &mut Measurement) {
        for (name, stream) in self.scenario.background.keys().zip(&self.streams) {
            if let Some(detail) = &stream.detail {
                self.report_lane(Part::Stream(name), &detail.counts, &mut run.measures);
                let mut series = detail.series.clone();
                series.advance(self.now);
                let levels = series.series(|column| column == Column::Backlog);
                run.stream_series.insert(name.clone(), levels);
            }
        }
    }

    /// The same for the counts of one window.
    pub(super) fn report_stream_counts(&self, counts: &[LaneCounts], measures: &mut Measures) {
        for (name, counts) in self.scenario.background.keys().zip(counts) {
            self.report_lane(Part::Stream(name), counts, measures);
        }
    }
}
