//! The records of one lane that are waiting, oldest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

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
    /// How many records of each arrival time are waiting elsewhere: in backoff, or in a parcel.
    held: BTreeMap<Time, u32>,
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
            _ => self.fresh.push_back(Run { arrived, first: id, count: 1, is_repeat }),
        }
    }

    pub fn push_retry(&mut self, record: Record) {
        self.eligible += 1;
        self.retries.push(Reverse(record));
    }

    #[inline(always)]
    pub fn peek(&self) -> Option<Record> {
        let fresh =
            self.fresh.front().map(|run| Record::fresh(run.first, run.arrived, run.is_repeat));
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
            std::iter::from_fn(|| self.retries.pop()).map(|retry| retry.0).take(room - before),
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
        self.fresh.len() + self.retries.len() + self.held.len()
    }

    pub fn hold(&mut self, record: &Record) {
        *self.held.entry(record.arrived).or_default() += 1;
        self.held_count += 1;
    }

    pub fn release(&mut self, record: &Record) {
        if let std::collections::btree_map::Entry::Occupied(mut count) =
            self.held.entry(record.arrived)
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
            self.held_count -= 1;
        }
    }

    #[inline]
    pub fn level(&self) -> LaneLevel {
        let next = self.peek().map_or(Time::NEVER, |record| record.arrived);
        let oldest = self.held.first_key_value().map_or(next, |(held, _)| next.min(*held));
        LaneLevel {
            waiting: self.eligible + self.held_count,
            oldest: (oldest < Time::NEVER).then_some(oldest),
        }
    }
}
