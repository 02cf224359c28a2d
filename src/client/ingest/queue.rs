//! Everything that waits to be sent, and how batches are made of it.

use std::collections::{BTreeMap, VecDeque};

use super::lane::Lane;
use super::record::{Parcel, Purpose, Record};
use super::turns::Turns;
use crate::ledger::LaneLevel;
use crate::protocol::RecordId;
use crate::random::{self, Seed};
use crate::scenario::Ingest;
use crate::time::Time;

pub(super) struct Queue<'a> {
    settings: &'a Ingest,
    seed: Seed,
    lanes: [Lane; 2],
    turns: Option<Turns<'a>>,
    /// The payload of the lanes' eligible records, kept only if it bounds a batch.
    eligible_bytes: u64,
    /// What is backing off, by when it is due and then by when it was parked.
    parked: BTreeMap<(Time, u64), Parcel>,
    parkings: u64,
    pub next_unpark: Time,
    /// Frozen batches and lookups that are due.
    parcels: VecDeque<Parcel>,
    parcel_went_last: bool,
}

impl<'a> Queue<'a> {
    pub fn new(settings: &'a Ingest, seed: Seed) -> Self {
        let turns = settings
            .backfill
            .as_ref()
            .map(|backfill| Turns::new(backfill, settings.batch_size));
        Self {
            settings,
            seed,
            lanes: Default::default(),
            turns,
            eligible_bytes: 0,
            parked: BTreeMap::new(),
            parkings: 0,
            next_unpark: Time::NEVER,
            parcels: VecDeque::new(),
            parcel_went_last: false,
        }
    }

    #[inline(always)]
    pub fn size_of(&self, record: RecordId) -> u64 {
        let sizes = &self.settings.record_bytes;
        sizes
            .constant()
            .unwrap_or_else(|| {
                sizes.draw(
                    &mut self
                        .seed
                        .stream(random::Purpose::RecordSize, record.0.into()),
                )
            })
            .0
    }

    #[inline]
    fn bounding_size(&self, record: RecordId) -> u64 {
        if self.settings.batch_bytes.is_some() {
            self.size_of(record)
        } else {
            0
        }
    }

    #[inline(always)]
    pub fn push_fresh(&mut self, record: RecordId, now: Time, is_repeat: bool) {
        self.eligible_bytes += self.bounding_size(record);
        self.lanes[record.lane()].push_fresh(record, now, is_repeat);
    }

    /// Counts records that are elsewhere, in flight or in backoff, as waiting until their release.
    pub fn hold(&mut self, parcel: &Parcel) {
        self.lanes[0].hold(parcel.of_lane(0));
        if self.turns.is_some() {
            self.lanes[1].hold(parcel.of_lane(1));
        }
    }

    pub fn park(&mut self, due: Time, parcel: Parcel) {
        self.hold(&parcel);
        self.parkings += 1;
        self.parked.insert((due, self.parkings), parcel);
        self.next_unpark = self.next_unpark.min(due);
    }

    pub fn release(&mut self, parcel: &Parcel) {
        self.lanes[0].release(parcel.of_lane(0));
        if self.turns.is_some() {
            self.lanes[1].release(parcel.of_lane(1));
        }
    }

    /// Makes eligible whatever has finished backing off.
    #[inline]
    pub fn unpark(&mut self, now: Time) {
        while self.next_unpark <= now
            && let Some((_, parcel)) = self.parked.pop_first()
        {
            self.next_unpark = self
                .parked
                .first_key_value()
                .map_or(Time::NEVER, |((due, _), _)| *due);
            if parcel.purpose != Purpose::Send {
                self.parcels.push_back(parcel);
                continue;
            }
            self.release(&parcel);
            for record in parcel.records {
                self.eligible_bytes += self.bounding_size(record.id);
                self.lanes[record.id.lane()].push_retry(record);
            }
        }
    }

    #[inline]
    pub fn eligible(&self) -> u64 {
        self.lanes[0].eligible() + self.lanes[1].eligible()
    }

    /// Whether the eligible records fill a batch.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.eligible() >= self.settings.batch_size.into()
            || (self.eligible() > 0
                && self
                    .settings
                    .batch_bytes
                    .is_some_and(|most| self.eligible_bytes >= most.0))
    }

    /// Whether a request could go that would gain nothing by waiting.
    #[inline]
    pub fn has_full_request(&self) -> bool {
        self.is_full() || !self.parcels.is_empty()
    }

    /// When the next request is due, and the most records that it will write.
    #[inline]
    pub fn next_request(&self, now: Time) -> (Time, u64) {
        match self.parcels.front().filter(|_| self.is_a_parcels_turn(now)) {
            Some(parcel) => (Time::ZERO, parcel.records_written()),
            None => (
                self.batch_due(),
                self.eligible().min(self.settings.batch_size.into()),
            ),
        }
    }

    #[inline]
    fn batch_due(&self) -> Time {
        if self.is_full() {
            return Time::ZERO;
        }
        let oldest = self
            .lanes
            .iter()
            .filter_map(Lane::peek)
            .map(|record| record.arrived)
            .min();
        oldest.map_or(Time::NEVER, |oldest| oldest + self.settings.flush_after)
    }

    /// With two lanes, parcels take turns with new batches, or a replay of one lane would starve the other.
    fn is_a_parcels_turn(&self, now: Time) -> bool {
        let batch_goes =
            || self.turns.is_some() && self.parcel_went_last && self.batch_due() <= now;
        !self.parcels.is_empty() && !batch_goes()
    }

    /// The next request's records. Those first sent before `stale` go to `expired` and take no room.
    pub fn take(&mut self, now: Time, stale: Time, expired: &mut Vec<Record>) -> Parcel {
        let room = self.next_request(now).1 as usize;
        self.parcel_went_last = self.is_a_parcels_turn(now);
        if let Some(parcel) = self.parcels.pop_front_if(|_| self.parcel_went_last) {
            self.release(&parcel);
            return parcel;
        }
        self.turns
            .iter_mut()
            .for_each(|turns| turns.start_batch(now, &self.lanes));
        let (mut records, mut bytes) = (Vec::with_capacity(room), 0);
        // With one lane and no bound on bytes, there is nothing to decide record by record.
        if self.turns.is_none() && self.settings.batch_bytes.is_none() {
            self.lanes[0].pop_into(&mut records, room);
            expired.extend(records.extract_if(.., |record| record.first_sent < stale));
        }
        while records.len() < room {
            let lane = self
                .turns
                .as_mut()
                .map_or(0, |turns| turns.choose(now, &self.lanes));
            let Some(record) = self.lanes[lane].peek() else {
                break;
            };
            let size = self.bounding_size(record.id);
            if !records.is_empty()
                && self
                    .settings
                    .batch_bytes
                    .is_some_and(|most| bytes + size > most.0)
            {
                break;
            }
            self.lanes[lane].pop();
            self.eligible_bytes -= size;
            if record.first_sent < stale {
                expired.push(record);
                continue;
            }
            self.turns
                .iter_mut()
                .for_each(|turns| turns.took(now, lane, self.lanes[1 - lane].eligible() > 0));
            bytes += size;
            records.push(record);
        }
        Parcel {
            purpose: Purpose::Send,
            records,
        }
    }

    /// Empties the queue: single records go to `each`, and parcels are returned.
    pub fn clear(&mut self, mut each: impl FnMut(Record)) -> Vec<Parcel> {
        let emptied = std::mem::replace(self, Self::new(self.settings, self.seed));
        for mut lane in emptied.lanes {
            std::iter::from_fn(|| lane.pop()).for_each(&mut each);
        }
        emptied
            .parked
            .into_values()
            .chain(emptied.parcels)
            .collect()
    }

    #[inline]
    pub fn levels(&self) -> [LaneLevel; 2] {
        [
            self.lanes[0].level(),
            if self.turns.is_some() {
                self.lanes[1].level()
            } else {
                LaneLevel::default()
            },
        ]
    }

    pub fn is_empty(&self) -> bool {
        self.levels().iter().all(|level| level.waiting == 0)
    }

    /// What its memory goes by.
    pub fn entries(&self) -> usize {
        self.lanes.iter().map(Lane::entries).sum()
    }
}
