//! The order in which a round visits its resources.

use std::collections::{BTreeSet, VecDeque};

/// A resource's place in every round. It stays the same whatever others come and go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    /// How far through the interval it comes, in parts of 2³².
    pub phase: u32,
    pub id: u32,
}

impl Turn {
    /// The earliest place that comes after this one.
    pub(super) fn successor(self) -> Self {
        Self {
            id: self.id + 1,
            ..self
        }
    }
}

/// A sorted set that is quick to walk through. It reads ahead, since a search for each poll would
/// take a fifth of the time of a large run.
#[derive(Default)]
pub(super) struct Turns {
    all: BTreeSet<Turn>,
    /// The first few turns from `ahead_of` on.
    ahead: VecDeque<Turn>,
    ahead_of: Turn,
}

impl Turns {
    pub(super) fn new(all: BTreeSet<Turn>) -> Self {
        Self {
            all,
            ..Self::default()
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn insert(&mut self, turn: Turn) {
        self.all.insert(turn);
        self.forget_ahead(turn);
    }

    pub(super) fn remove(&mut self, turn: Turn) {
        self.all.remove(&turn);
        self.forget_ahead(turn);
    }

    fn forget_ahead(&mut self, changed: Turn) {
        if changed >= self.ahead_of {
            self.ahead.clear();
        }
    }

    /// The first turn at or after `start`.
    pub(super) fn first_from(&mut self, start: Turn) -> Option<Turn> {
        const AT_A_TIME: usize = 64;
        if start < self.ahead_of {
            self.ahead.clear();
        }
        self.ahead_of = start;
        while self.ahead.pop_front_if(|turn| *turn < start).is_some() {}
        if self.ahead.is_empty() {
            self.ahead.extend(self.all.range(start..).take(AT_A_TIME));
        }
        self.ahead.front().copied()
    }
}
