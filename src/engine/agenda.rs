//! A timing wheel that gives its entries back in exact order: by time, then first in first out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::time::Time;

/// A tick is about a millisecond.
const TICK_BITS: u32 = 20;
const LEVEL_BITS: u32 = 12;
const BUCKETS: usize = 1 << LEVEL_BITS;
/// Enough for every tick of a 64-bit clock.
const LEVELS: usize = 4;

type Bucket<T> = Vec<(Time, T)>;

/// Each of a level's buckets spans the whole of the level below.
struct Level<T> {
    buckets: Vec<Bucket<T>>,
    /// A bit for each bucket in use, and a bit for each word of those, so that empty time is skipped.
    used: [u64; BUCKETS / 64],
    used_words: u64,
}

impl<T> Level<T> {
    fn take_first(&mut self) -> (usize, Bucket<T>) {
        let word = self.used_words.trailing_zeros() as usize;
        let index = word * 64 + self.used[word].trailing_zeros() as usize;
        self.used[word] &= self.used[word] - 1;
        if self.used[word] == 0 {
            self.used_words &= !(1 << word);
        }
        (index, std::mem::take(&mut self.buckets[index]))
    }
}

pub(super) struct Agenda<T> {
    levels: [Level<T>; LEVELS],
    tick: u64,
    /// The current tick's entries, the next one last.
    due: Bucket<T>,
    /// Entries added for the current tick, or an earlier one, after it was sorted.
    added: BinaryHeap<Reverse<(Time, u64, Unordered<T>)>>,
    additions: u64,
    /// Emptied buckets. Reusing them keeps memory to what is scheduled at once.
    spare: Vec<Bucket<T>>,
}

impl<T: Copy> Agenda<T> {
    pub fn new() -> Self {
        let level = |_| Level { buckets: Vec::new(), used: [0; _], used_words: 0 };
        Self {
            levels: std::array::from_fn(level),
            tick: 0,
            due: Vec::new(),
            added: BinaryHeap::new(),
            additions: 0,
            spare: Vec::new(),
        }
    }

    #[inline]
    pub fn insert(&mut self, at: Time, entry: T) {
        if at.as_nanos() >> TICK_BITS > self.tick {
            self.file(at, entry);
        } else {
            self.additions += 1;
            self.added.push(Reverse((at, self.additions, Unordered(entry))));
        }
    }

    #[inline]
    fn file(&mut self, at: Time, entry: T) {
        let tick = at.as_nanos() >> TICK_BITS;
        let height = ((tick ^ self.tick) | 1).ilog2() / LEVEL_BITS;
        let index = (tick >> (height * LEVEL_BITS)) as usize % BUCKETS;
        let level = &mut self.levels[height as usize];
        if level.buckets.len() <= index {
            level.buckets.resize_with(index + 1, Vec::new);
        }
        if level.buckets[index].is_empty() {
            level.buckets[index] =
                if height == 0 { self.spare.pop().unwrap_or_default() } else { Vec::new() };
            level.used[index / 64] |= 1 << (index % 64);
            level.used_words |= 1 << (index / 64);
        }
        level.buckets[index].push((at, entry));
    }

    #[inline]
    pub fn next_time(&mut self) -> Option<Time> {
        if self.due.is_empty() && self.added.is_empty() {
            self.advance();
        }
        match (self.due.last(), self.added.peek()) {
            (Some(due), Some(added)) => Some(due.0.min(added.0.0)),
            (due, added) => due.map(|due| due.0).or(added.map(|added| added.0.0)),
        }
    }

    #[inline]
    pub fn pop(&mut self, until: Time) -> Option<(Time, T)> {
        let next = self.next_time().filter(|next| *next <= until)?;
        self.due
            .pop_if(|due| due.0 == next)
            .or_else(|| self.added.pop().map(|Reverse((at, _, entry))| (at, entry.0)))
    }

    /// Moves to the next tick that has entries, spreading higher buckets over the levels below.
    fn advance(&mut self) {
        while let Some(height) = self.levels.iter().position(|level| level.used_words != 0) {
            let (index, mut bucket) = self.levels[height].take_first();
            let shift = height as u32 * LEVEL_BITS;
            self.tick = ((self.tick >> shift >> LEVEL_BITS << LEVEL_BITS) | index as u64) << shift;
            if height == 0 {
                bucket.sort_by_key(|(at, _)| *at);
                bucket.reverse();
                return self.spare.push(std::mem::replace(&mut self.due, bucket));
            }
            bucket.into_iter().for_each(|(at, entry)| self.file(at, entry));
        }
    }
}

/// Rides in a heap whose order is settled before it is reached.
struct Unordered<T>(T);

impl<T> PartialEq for Unordered<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Unordered<T> {}

impl<T> PartialOrd for Unordered<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Unordered<T> {
    fn cmp(&self, _: &Self) -> std::cmp::Ordering {
        std::cmp::Ordering::Equal
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Seed};
    use crate::time::Duration;

    #[test]
    fn entries_come_back_in_the_order_of_a_heap() {
        let mut stream = Seed::new(1, 1).stream(Purpose::Start, 0);
        let (mut agenda, mut heap, mut now) = (Agenda::new(), BinaryHeap::new(), Time::ZERO);
        for entry in 0..300_000u32 {
            // From no wait to centuries, and coarse enough for many ties.
            let wait = Duration::from_nanos(
                u64::from(stream.below(4)) << stream.below(if entry % 64 == 0 { 62 } else { 40 }),
            );
            agenda.insert(now + wait, entry);
            heap.push(Reverse((now + wait, entry)));
            if stream.below(8) == 0 {
                assert_eq!(agenda.next_time(), heap.peek().map(|first| first.0.0));
            }
            for _ in 0..stream.below(3) * u32::from(heap.len() > 5_000) {
                let popped = agenda.pop(Time::NEVER);
                assert_eq!(popped, heap.pop().map(|first| first.0));
                now = popped.unwrap().0;
            }
        }
        let rest: Vec<_> = std::iter::from_fn(|| agenda.pop(Time::NEVER)).collect();
        assert_eq!(rest, Vec::from_iter(std::iter::from_fn(|| heap.pop().map(|first| first.0))));
    }
}
