//! Decides the number of workers as the Kubernetes autoscaler does for a queue's length, when it
//! has no `behavior` block.

use std::collections::VecDeque;

use crate::scenario::Autoscale;
use crate::time::Time;

/// A backlog within this share of the target changes nothing.
const TOLERANCE: f64 = 0.1;

pub(super) struct Autoscaler {
    pub config: Autoscale,
    /// The workers that it has asked for, those still starting included.
    asked_for: u32,
    /// For each step up that is still starting, when it is ready and how many workers it adds.
    starting: VecDeque<(Time, u32)>,
    /// What it wanted at recent decisions. Each is less than the one before, so the first is the most.
    wanted: VecDeque<(Time, u32)>,
}

impl Autoscaler {
    pub(super) fn new(config: &Autoscale, workers: u32) -> Self {
        Self {
            config: config.clone(),
            asked_for: workers,
            starting: VecDeque::new(),
            wanted: VecDeque::from([(Time::ZERO, workers)]),
        }
    }

    /// Makes one decision. Returns when the workers that it adds are ready, if it adds any.
    pub(super) fn decide(&mut self, now: Time, backlog: u64) -> Option<Time> {
        let needed = backlog as f64 / f64::from(self.config.target);
        let is_near_target = (needed / f64::from(self.asked_for) - 1.0).abs() <= TOLERANCE;
        let wanted = if is_near_target {
            self.asked_for
        } else {
            needed.ceil() as u32
        };
        let most_wanted = self.most_wanted(now, wanted);

        let before = self.asked_for;
        // It goes by the most that it has lately wanted on the way up too, not only on the way down.
        let next = most_wanted.min((2 * before).max(4));
        self.asked_for = next.clamp(self.config.min, self.config.max);
        if self.asked_for <= before {
            self.cancel_starting(before - self.asked_for);
            return None;
        }
        let ready = now + self.config.startup;
        self.starting.push_back((ready, self.asked_for - before));
        Some(ready)
    }

    /// Notes what it wants now, and returns the most that it wanted within `scale_down_delay`.
    fn most_wanted(&mut self, now: Time, wanted: u32) -> u32 {
        self.wanted
            .retain(|(at, earlier)| *earlier > wanted && *at + self.config.scale_down_delay > now);
        self.wanted.push_back((now, wanted));
        self.wanted[0].1
    }

    /// Workers that are not ready yet are the first to go.
    fn cancel_starting(&mut self, mut surplus: u32) {
        for (_, count) in self.starting.iter_mut().rev() {
            let cancelled = surplus.min(*count);
            *count -= cancelled;
            surplus -= cancelled;
        }
    }

    /// How many workers can send.
    pub(super) fn ready(&mut self, now: Time) -> u32 {
        self.starting.retain(|(ready, _)| *ready > now);
        self.asked_for - self.starting.iter().map(|(_, count)| count).sum::<u32>()
    }
}
