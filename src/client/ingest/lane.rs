//! The records of one lane that are waiting, oldest first.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use super::record::Record;
use crate::ledger::LaneLevel;
use crate::protocol::RecordId;
use crate::time::Time;

/// Unsent records that arrived together, so that an opening backlog takes next to no memory.
#[derive(Clone, Copy, Debug)]
struct Run {
    arrived: Time,
    first: RecordId,
    count: u16,
    is_repeat: bool,
}

#[derive(Debug, Default)]
pub(super) struct Lane {
    fresh: VecDeque<Run>,
    retries: BinaryHeap<Reverse<Record>>,
    eligible: u64,
    /// The oldest record of each parcel that waits elsewhere: in flight, in backoff, or for its turn.
    held: BTreeSet<Held>,
    oldest_held: Option<Time>,
    held_count: u64,
}

impl Lane {
    #[inline(always)]
    pub fn push_fresh(&mut self, id: RecordId, arrived: Time, is_repeat: bool) {
        self.eligible += 1;
        match self.fresh.back_mut() {
            Some(run)
                if (run.arrived, run.is_repeat) == (arrived, is_repeat)
                    && run.first.later(run.count.into()) == id
                    && run.count < u16::MAX =>
            {
                run.count += 1;
            }
            _ => self.fresh.push_back(Run {
                arrived,
                first: id,
                count: 1,
                is_repeat,
            }),
        }
    }

    pub fn push_retry(&mut self, record: Record) {
        self.eligible += 1;
        self.retries.push(Reverse(record));
    }

    #[inline(always)]
    pub fn peek(&self) -> Option<Record> {
        let fresh = self
            .fresh
            .front()
            .map(|run| Record::fresh(run.first, run.arrived, run.is_repeat));
        // Whatever has been sent arrived before whatever has not.
        self.retries.peek().map(|retry| retry.0).or(fresh)
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Record> {
        let record = self.peek()?;
        self.eligible -= 1;
        if self.retries.pop().is_none()
            && self.fresh.pop_front_if(|run| run.count == 1).is_none()
            && let Some(run) = self.fresh.front_mut()
        {
            (run.first, run.count) = (run.first.later(1), run.count - 1);
        }
        Some(record)
    }

    /// Fills `records` up to `room` from the front of the lane.
    #[inline]
    pub fn pop_into(&mut self, records: &mut Vec<Record>, room: usize) {
        let before = records.len();
        records.extend(
            std::iter::from_fn(|| self.retries.pop())
                .map(|retry| retry.0)
                .take(room - before),
        );
        while let Some(run) = self.fresh.front_mut().filter(|_| records.len() < room) {
            records.push(Record::fresh(run.first, run.arrived, run.is_repeat));
            (run.first, run.count) = (run.first.later(1), run.count - 1);
            if run.count == 0 {
                self.fresh.pop_front();
            }
        }
        self.eligible -= (records.len() - before) as u64;
    }

    #[inline]
    pub fn eligible(&self) -> u64 {
        self.eligible
    }

    pub fn entries(&self) -> usize {
        self.fresh.len() + self.retries.len() + self.held_count as usize
    }

    /// Counts the lane's part of a parcel as waiting, until the same records are released.
    pub fn hold<'r>(&mut self, records: impl Iterator<Item = &'r Record>) {
        if let Some((oldest, count)) = oldest_and_count(records) {
            self.held.insert(oldest);
            self.held_count += count;
            self.oldest_held = self.held.first().map(|oldest| oldest.0);
        }
    }

    pub fn release<'r>(&mut self, records: impl Iterator<Item = &'r Record>) {
        if let Some((oldest, count)) = oldest_and_count(records) {
            self.held.remove(&oldest);
            self.held_count -= count;
            self.oldest_held = self.held.first().map(|oldest| oldest.0);
        }
    }

    #[inline]
    pub fn level(&self) -> LaneLevel {
        let next = self.peek().map_or(Time::NEVER, |record| record.arrived);
        let oldest = self.oldest_held.map_or(next, |held| next.min(held));
        LaneLevel {
            waiting: self.eligible + self.held_count,
            oldest: (oldest < Time::NEVER).then_some(oldest),
        }
    }
}

/// A record's arrival, and what tells it from every other.
type Held = (Time, RecordId, bool);

fn oldest_and_count<'r>(records: impl Iterator<Item = &'r Record>) -> Option<(Held, u64)> {
    let each = records.map(|record| ((record.arrived, record.id, record.is_repeat), 1));
    each.reduce(|(oldest, count), (next, _)| (oldest.min(next), count + 1))
}
