//! Records: what the client believes became of each, beside what the provider stored.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::backlog::BacklogWatch;
use super::{Ledger, Measurement, Queue, Reason, Sides};
use crate::metrics::{Column, Family, Histogram, Measures, Metric, Part, Timing, Value};
use crate::protocol::{IdSet, RecordId};
use crate::queues::Backlog;
use crate::scenario::Scenario;
use crate::time::{Duration, Time};

/// How many of a lane's records wait, and when the oldest arrived.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LaneLevel {
    pub waiting: u64,
    pub oldest: Option<Time>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct LaneCounts {
    arrived: u64,
    /// Left out of `within_deadline_ratio`.
    invalid: u64,
    accepted: u64,
    rejected: u64,
    /// Rejected records that were valid, and so count as never in latency.
    rejected_valid: u64,
    dropped: u64,
    dead_lettered: u64,
    lost: u64,
    confirmed: u64,
    in_time: u64,
    pub latency: Histogram,
    level: LaneLevel,
    peak: u64,
    oldest_age: Duration,
}

impl LaneCounts {
    /// The greatest age that a waiting record has reached by `now`.
    fn oldest_age_by(&self, now: Time) -> Duration {
        let age = now - self.level.oldest.unwrap_or(Time::NEVER);
        self.oldest_age.max(age)
    }

    pub(super) fn arrive(&mut self, count: u32, invalid: u64) {
        self.arrived += u64::from(count);
        self.invalid += invalid;
    }

    #[inline(always)]
    pub(super) fn confirm(&mut self, latency: Duration, deadline: Option<Duration>) {
        self.accepted += 1;
        self.confirmed += 1;
        self.in_time += u64::from(Some(latency) <= deadline);
        self.latency.record(latency);
    }

    pub(super) fn dead_letter(&mut self) {
        self.dead_lettered += 1;
    }

    /// The counts with which a window begins: the level stays, and all else starts from nothing.
    pub(super) fn carried_over(&self) -> Self {
        Self {
            level: self.level,
            peak: self.level.waiting,
            ..Self::default()
        }
    }

    pub(super) fn set_level(&mut self, now: Time, level: LaneLevel) {
        self.oldest_age = self.oldest_age_by(now);
        self.peak = self.peak.max(level.waiting);
        self.level = level;
    }

    /// Its window is over, so what still waits grows older in the next one.
    pub(super) fn stop_ageing(&mut self, now: Time) {
        self.set_level(now, LaneLevel::default());
    }

    /// A lost record may yet be stored by a request under way, and a dead letter may be replayed.
    pub(super) fn is_settled(&self, awaits_replay: bool) -> bool {
        let given_up = if awaits_replay { 0 } else { self.dead_lettered };
        self.arrived == self.accepted + self.rejected + self.dropped + given_up
    }
}

#[derive(Debug, Default)]
pub(super) struct Records {
    pub backlog: BacklogWatch,
    /// Beside a backfill, a backlog of live records would not show in the total.
    pub live_backlog: Option<BacklogWatch>,
    pub dead_letter_statuses: BTreeMap<u16, u64>,
    pub dead_letter_reasons: BTreeMap<Reason, u64>,
    rejected_with_batch: BTreeMap<Reason, u64>,
    first_drop: Option<Time>,
    lanes: Vec<LaneCounts>,
    deadline: Option<Duration>,
    sent: IdSet,
    distinct_sent: u64,
    stored: IdSet,
    /// Counted as lost, unless a request still under way stores them after all.
    missing: IdSet,
    /// When each of those arrived. It is kept only for windows.
    missing_since: FxHashMap<RecordId, Time>,
    duplicated: u64,
    filtered: u64,
    replayed: u64,
    quota_used: u64,
    quota_exhausted_at: Option<Time>,
}

impl Records {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let ingest = scenario.ingest.clone().unwrap_or_default();
        let watch = || BacklogWatch::new(Backlog::Records, scenario);
        Self {
            backlog: watch(),
            live_backlog: ingest.backfill.is_some().then(watch),
            lanes: vec![LaneCounts::default(); ingest.lanes().len()],
            deadline: ingest.deadline,
            ..Self::default()
        }
    }

    /// The counts with which a window begins.
    pub(super) fn carry_over(&self) -> Vec<LaneCounts> {
        self.lanes.iter().map(LaneCounts::carried_over).collect()
    }

    /// A client that takes a lost record for done has been served, as far as its queue goes.
    fn queue(&self, watch: &BacklogWatch, lanes: &[LaneCounts]) -> Queue {
        let mut queue = watch.queue(Backlog::Records);
        let lost: u64 = lanes.iter().map(|lane| lane.lost).sum();
        queue.given_up -= lost;
        queue.served += lost;
        queue
    }

    fn give_up(&mut self, record: RecordId, arrived: Time) {
        self.backlog.give_up(arrived);
        if let Some(live) = &mut self.live_backlog
            && record.lane() == 0
        {
            live.give_up(arrived);
        }
    }
}

impl Ledger {
    /// Updates the counts of a record's lane, in the whole run and in the window of its arrival.
    #[inline(always)]
    fn count_record(
        &mut self,
        record: RecordId,
        arrived: Time,
        update: impl Fn(&mut LaneCounts) + Copy,
    ) {
        update(&mut self.records.lanes[record.lane()]);
        self.windows.update(Family::Ingest, arrived, move |window| {
            update(&mut window.lanes[record.lane()])
        });
    }

    pub(crate) fn workers_changed(&mut self, workers: u32) {
        self.series.set_level(Column::Workers, workers.into());
    }

    /// So many records of one lane have arrived within this second, from `first` on.
    pub(crate) fn records_arrived(&mut self, first: RecordId, count: u32) {
        let mut invalid = 0;
        if self.scenario.provider.records.reject_permanent.get() > 0.0 {
            invalid = (0..count)
                .filter(|nth| self.is_known_invalid(first.later(*nth)))
                .count() as u64;
        }
        self.count_record(first, self.now, move |lane| lane.arrive(count, invalid));
        self.series.count(Column::RecordsArrived, count.into());
    }

    fn is_known_invalid(&self, record: RecordId) -> bool {
        self.sides.has_provider() && self.scenario.provider.records.is_invalid(self.seed, record)
    }

    /// An invalid record or a repeat was stopped before the queue.
    pub(crate) fn record_filtered(&mut self) {
        self.records.filtered += 1;
    }

    /// `is_saturated` is whether the clients have more to send than they can.
    pub(crate) fn records_waiting(&mut self, levels: [LaneLevel; 2], is_saturated: bool) {
        let records = &mut self.records;
        for (lane, level) in records.lanes.iter_mut().zip(levels) {
            lane.set_level(self.now, level);
        }
        let [live, backfill] = levels.map(|level| level.waiting);
        let waiting = live + backfill;
        records.backlog.observe(self.now, waiting, is_saturated);
        if let Some(watch) = &mut records.live_backlog {
            watch.observe(self.now, live, is_saturated);
        }
        let now = self.now;
        self.windows.update(Family::Ingest, now, move |window| {
            window.backlog_peak = window.backlog_peak.max(waiting);
            for (lane, level) in window.lanes.iter_mut().zip(levels) {
                lane.set_level(now, level);
            }
        });
        self.series.set_level(Column::Backlog, waiting);
        self.series.set_level(Column::LiveBacklog, live);
        self.series.set_level(Column::BackfillBacklog, backfill);
        let oldest = levels.iter().filter_map(|level| level.oldest).min();
        self.series.set_oldest(self.now, oldest);
    }

    pub(super) fn records_queue(&self) -> Queue {
        let mut queue = self
            .records
            .queue(&self.records.backlog, &self.records.lanes);
        // A record that no limit can ever admit is refused at any load, as an invalid one is. A
        // batch that is too large may be so only because work piled up.
        let goes_alone = self
            .scenario
            .ingest
            .iter()
            .all(|ingest| ingest.batch_size == 1);
        let reasons = [
            &self.records.dead_letter_reasons,
            &self.records.rejected_with_batch,
        ];
        let never_fit = reasons
            .into_iter()
            .filter_map(|counts| counts.get(&Reason::NeverFits));
        let too_large = if goes_alone {
            queue.given_up.min(never_fit.sum())
        } else {
            0
        };
        queue.given_up -= too_large;
        queue.served += too_large;
        queue
    }

    /// Each attempt counts.
    pub(crate) fn records_sent_so_far(&self) -> u64 {
        self.traffic.records_sent()
    }

    /// For how long there have been more records to send than could be sent.
    pub(crate) fn time_saturated(&self) -> Duration {
        self.records.backlog.time_saturated()
    }

    /// The queue of the live lane alone.
    pub(crate) fn live_queue(&self) -> Queue {
        match &self.records.live_backlog {
            Some(live) => self.records.queue(live, &self.records.lanes[..1]),
            None => self.records_queue(),
        }
    }

    /// A real service's latency is not in the settings, so its quicker answers stand in for it.
    #[cold]
    pub(super) fn learn_round_trip(&mut self) {
        let Some(quick) = self.traffic.latency().percentile(10).0 else {
            return;
        };
        let round_trip = Duration::from_secs_f64(2.0 * quick);
        self.records.backlog.usual.round_trip = round_trip;
        self.jobs.creations.usual.round_trip = round_trip;
        if let Some(live) = &mut self.records.live_backlog {
            live.usual.round_trip = round_trip;
        }
    }

    pub(super) fn records_sent(&mut self, records: &[RecordId]) {
        self.series.count(Column::Batches, 1);
        self.series.count(Column::RecordsSent, records.len() as u64);
        self.records.distinct_sent += self
            .records
            .sent
            .insert_all(records.iter().map(|record| record.0));
    }

    /// The client believes that the provider has these records, each given with its arrival.
    pub(crate) fn records_confirmed(&mut self, records: &[(RecordId, Time)]) {
        let ids = || records.iter().map(|(record, _)| record.0);
        if self.sides.has_provider() && !self.records.stored.contains_all(ids()) {
            let (stored, lost): (Vec<_>, Vec<_>) = records
                .iter()
                .partition(|(record, _)| self.records.stored.contains(record.0));
            for (record, arrived) in lost {
                self.record_lost(record, arrived);
            }
            return self.records_confirmed(&stored);
        }
        let (now, deadline) = (self.now, self.records.deadline);
        for &(record, arrived) in records {
            self.records.lanes[record.lane()].confirm(now - arrived, deadline);
        }
        if self.windows.watch(Family::Ingest) || !self.scenario.units.is_empty() {
            for &(record, arrived) in records {
                self.windows.update(Family::Ingest, arrived, |window| {
                    window.lanes[record.lane()].confirm(now - arrived, deadline)
                });
                self.units_accepted(record);
            }
        }
        self.series
            .count(Column::RecordsAccepted, records.len() as u64);
    }

    /// The client no longer knows of it. It is accepted if it is stored, though never confirmed.
    pub(crate) fn record_forgotten(&mut self, record: RecordId, arrived: Time) {
        if self.records.stored.contains(record.0) {
            self.count_record(record, arrived, |lane| lane.accepted += 1);
            self.units_accepted(record);
        } else {
            self.record_lost(record, arrived);
        }
    }

    fn record_lost(&mut self, record: RecordId, arrived: Time) {
        self.count_record(record, arrived, |lane| lane.lost += 1);
        if self.windows.watch(Family::Ingest) {
            self.records.missing_since.insert(record, arrived);
        }
        self.records.missing.insert(record.0);
        self.records.give_up(record, arrived);
    }

    pub(crate) fn record_rejected(&mut self, record: RecordId, arrived: Time, reason: Reason) {
        self.count_record(record, arrived, |lane| lane.rejected += 1);
        if reason != Reason::InvalidRecord {
            // A whole batch refused for good empties the queue, and delivers nothing.
            let is_valid = !self.is_known_invalid(record);
            self.count_record(record, arrived, |lane| {
                lane.rejected_valid += u64::from(is_valid)
            });
            *self.records.rejected_with_batch.entry(reason).or_default() += 1;
            self.records.give_up(record, arrived);
        } else if !self.sides.has_provider() {
            self.count_record(record, arrived, |lane| lane.invalid += 1);
        }
    }

    /// `status` is that of its last answer.
    pub(crate) fn record_dead_lettered(
        &mut self,
        record: RecordId,
        arrived: Time,
        reason: Reason,
        status: Option<u16>,
    ) {
        if let Some(status) = status {
            *self.records.dead_letter_statuses.entry(status).or_default() += 1;
        }
        self.count_record(record, arrived, LaneCounts::dead_letter);
        *self.records.dead_letter_reasons.entry(reason).or_default() += 1;
        self.records.give_up(record, arrived);
        self.series.count(Column::RecordsDeadLettered, 1);
    }

    /// The client's queue was full. Another record has its place, so the backlog is no lower.
    pub(crate) fn record_dropped(&mut self, record: RecordId, arrived: Time) {
        self.count_record(record, arrived, |lane| lane.dropped += 1);
        self.records.first_drop.get_or_insert(self.now);
        self.records.give_up(record, arrived);
        self.series.count(Column::RecordsDropped, 1);
    }

    pub(crate) fn record_replayed(&mut self, record: RecordId, arrived: Time) {
        self.count_record(record, arrived, |lane| lane.dead_lettered -= 1);
        self.records.replayed += 1;
    }

    pub(crate) fn records_stored(&mut self, records: &[RecordId]) {
        if self.sides.has_clients() && self.records.lanes.iter().all(|lane| lane.lost == 0) {
            let new = self
                .records
                .stored
                .insert_all(records.iter().map(|record| record.0));
            self.records.duplicated += records.len() as u64 - new;
        } else {
            records
                .iter()
                .for_each(|record| self.record_stored(*record));
        }
    }

    /// The slower way, for when a record may have been counted as lost, or its client is real.
    fn record_stored(&mut self, record: RecordId) {
        let is_new = self.records.stored.insert(record.0);
        self.records.duplicated += u64::from(!is_new);
        if is_new && !self.sides.has_clients() {
            self.units_accepted(record);
        }
        if self.records.missing.remove(record.0) {
            let arrived = self
                .records
                .missing_since
                .remove(&record)
                .unwrap_or_default();
            self.count_record(record, arrived, |lane| {
                lane.lost -= 1;
                lane.accepted += 1;
            });
            self.units_accepted(record);
        }
    }

    /// The id is about to stand for another record.
    pub(crate) fn forget_record(&mut self, record: RecordId) {
        self.records.stored.remove(record.0);
        self.records.sent.remove(record.0);
    }

    pub(crate) fn quota_spent(&mut self, units: u64, is_exhausted: bool) {
        self.records.quota_used += units;
        if is_exhausted {
            self.records.quota_exhausted_at.get_or_insert(self.now);
        }
    }

    pub(super) fn report_records(&self, measurement: &mut Measurement) {
        let records = &self.records;
        let measures = &mut measurement.measures;
        if self.scenario.ingest.is_none() && self.sides != Sides::Provider {
            return;
        }
        let duplicated = self.sides.has_provider().then_some(records.duplicated);
        measures.set(Metric::RecordsDuplicated, duplicated);
        let sent = self.traffic.records_sent();
        measures.set(Metric::RecordsSent, sent);
        let attempts = Value::ratio(sent, records.distinct_sent);
        measures.set(Metric::AttemptsPerRecord, attempts);
        if self.scenario.provider.quota.is_some() && self.sides.has_provider() {
            measures.set(Metric::QuotaUsed, records.quota_used);
            let ran_out = records.quota_exhausted_at.map(Time::as_secs_f64);
            measures.set(Metric::QuotaExhaustedAt, ran_out.unwrap_or(f64::INFINITY));
        }
        if !self.sides.has_clients() {
            return;
        }
        if self
            .scenario
            .ingest
            .as_ref()
            .is_some_and(|ingest| ingest.queue.is_some())
            || records.first_drop.is_some()
        {
            measures.set(
                Metric::QueueFullAt,
                records.first_drop.map_or(f64::INFINITY, Time::as_secs_f64),
            );
        }
        measurement.rejections = records.rejected_with_batch.clone();
        let rejected: u64 = records.rejected_with_batch.values().sum();
        measures.set(Metric::RecordsRejectedWithBatch, rejected);
        measures.set(Metric::RecordsFiltered, records.filtered);
        measures.set(Metric::RecordsReplayed, records.replayed);
        let latency = self.report_all_lanes(&records.lanes, measures);
        measurement.chart(Part::Whole, Metric::AcceptanceLatencyMean, &latency);
    }

    /// Reports the lanes together and each by itself, and returns the latencies of all.
    pub(super) fn report_all_lanes(
        &self,
        lanes: &[LaneCounts],
        measures: &mut Measures,
    ) -> Histogram {
        if lanes.len() > 1 {
            for (name, lane) in Part::LANES.into_iter().zip(lanes) {
                self.report_lane(Part::Lane(name), lane, measures);
            }
        }
        self.report_lanes(Part::Whole, lanes, measures)
    }

    pub(super) fn report_lane(&self, part: Part<'_>, lane: &LaneCounts, measures: &mut Measures) {
        self.report_lanes(part, std::slice::from_ref(lane), measures);
        measures.set_for(part, Metric::BacklogPeak, lane.peak);
    }

    fn report_lanes(
        &self,
        part: Part<'_>,
        lanes: &[LaneCounts],
        measures: &mut Measures,
    ) -> Histogram {
        let sum = |count: fn(&LaneCounts) -> u64| lanes.iter().map(count).sum::<u64>();
        let arrived = sum(|lane| lane.arrived);
        let rejected = sum(|lane| lane.rejected);
        let mut pending = arrived;
        for (metric, count) in [
            (Metric::RecordsAccepted, sum(|lane| lane.accepted)),
            (Metric::RecordsRejected, rejected),
            (Metric::RecordsDeadLettered, sum(|lane| lane.dead_lettered)),
            (Metric::RecordsDropped, sum(|lane| lane.dropped)),
            (Metric::RecordsLost, sum(|lane| lane.lost)),
        ] {
            measures.set_for(part, metric, count);
            pending -= count;
        }
        measures.set_for(part, Metric::RecordsArrived, arrived);
        measures.set_for(part, Metric::RecordsPending, pending);
        if !self.sides.has_provider() {
            measures.set_for(part, Metric::RecordsLost, Value::UNKNOWN);
        }
        let mut latency = Histogram::default();
        for lane in lanes {
            latency.add(&lane.latency);
        }
        let unconfirmed = arrived - rejected - sum(|lane| lane.confirmed);
        latency.record_never(unconfirmed + sum(|lane| lane.rejected_valid));
        latency.report(part, Timing::AcceptanceLatency, measures);
        let oldest = lanes.iter().map(|lane| lane.oldest_age_by(self.now)).max();
        let oldest = oldest.unwrap_or_default().as_secs_f64();
        measures.set_for(part, Metric::OldestAgeMax, oldest);
        if self.records.deadline.is_some() && !matches!(part, Part::Stream(_)) {
            let valid = arrived - sum(|lane| lane.invalid);
            let in_time = Value::ratio(sum(|lane| lane.in_time), valid);
            measures.set_for(part, Metric::WithinDeadlineRatio, in_time);
        }
        latency
    }
}
