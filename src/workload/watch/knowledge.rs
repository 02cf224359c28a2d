//! What the watcher knows of each resource, and so whether a round should poll it.

use std::ops::Range;

use crate::protocol::{ByResource, Call, Condition, ETag, Response};
use crate::scenario::{Scenario, Watch};
use crate::time::{Duration, Time};

#[derive(Clone, Copy, Default)]
struct Known {
    version: u32,
    /// The first round that may poll it.
    due_round: u32,
    /// Polls in a row that found no change.
    quiet_polls: u16,
    /// For the list that starts with this resource.
    condition: Condition,
    /// When its latest webhook was stored, and whether an earlier event was missing then.
    heard_at: Time,
    has_gap: bool,
}

pub(super) struct Knowledge {
    all: ByResource<Known>,
    /// Whether webhooks come too.
    pub is_pushed: bool,
    store_outages: Vec<Range<Time>>,
    groups: u32,
}

impl Knowledge {
    pub(super) fn new(scenario: &Scenario, config: &Watch) -> Self {
        Self {
            all: ByResource::new(config.counts()),
            is_pushed: config.webhooks,
            store_outages: if config.webhooks {
                scenario.store_outages()
            } else {
                Vec::new()
            },
            groups: config.kinds().len() as u32,
        }
    }

    pub(super) fn id(&self, group: u8, nth: u32) -> u32 {
        self.all.id(group, nth)
    }

    pub(super) fn group_of(&self, id: u32) -> u8 {
        self.all.group_of(id)
    }

    /// Its place in its group, in order of arrival.
    pub(super) fn nth(&self, id: u32) -> u32 {
        id / self.groups
    }

    pub(super) fn is_store_down(&self, at: Time) -> bool {
        self.store_outages.iter().any(|down| down.contains(&at))
    }

    /// Whether a round should poll the resource, whose turn in it comes `at`.
    pub(super) fn is_due(&self, id: u32, round: u32, at: Time, interval: Duration) -> bool {
        let Some(known) = self.all.get(id) else {
            return false;
        };
        if !self.is_pushed {
            return known.due_round <= round;
        }
        let is_quiet = known.heard_at + interval <= at && known.due_round <= round;
        (is_quiet || known.has_gap) && !self.is_store_down(at)
    }

    /// The watcher made the resource itself, so it has just heard of it.
    pub(super) fn arrived(&mut self, id: u32, now: Time) {
        let known = self.all.entry(id);
        known.heard_at = known.heard_at.max(now);
    }

    pub(super) fn asked(&mut self, id: u32, round: u32) {
        self.all.entry(id).due_round = round + 1;
    }

    pub(super) fn pushed(&mut self, id: u32, has_gap: bool, now: Time) {
        let known = self.all.entry(id);
        known.heard_at = now;
        known.has_gap = has_gap;
    }

    pub(super) fn condition(&self, ids: &[u32], round: u32, config: &Watch) -> Condition {
        if !config.etag {
            Condition::None
        } else if round == 1 {
            // It starts as a watcher that has been running would, with its ETags in hand.
            Condition::Tag(ETag::of_resources(ids.iter().map(|id| (*id, 0))))
        } else {
            self.all
                .get(ids[0])
                .map_or(Condition::None, |first| first.condition)
        }
    }

    /// Counts the poll as quiet for each resource, until [`Self::learn_version`] shows otherwise.
    pub(super) fn answered(&mut self, poll: &Call, response: &Response) {
        for id in poll.resources() {
            let known = self.all.entry(*id);
            known.quiet_polls = known.quiet_polls.saturating_add(1);
            // What is older than the history returned cannot be had, so it is not asked for again.
            known.has_gap = false;
        }
        self.all.entry(poll.resources()[0]).condition = match response.etag {
            _ if response.status == 304 => poll.condition(),
            Some(etag) => Condition::Tag(etag),
            None => Condition::None,
        };
    }

    pub(super) fn learn_version(&mut self, id: u32, version: u32) {
        let known = self.all.entry(id);
        if version > known.version {
            known.version = version;
            known.quiet_polls = 0;
        }
    }

    /// Lets a quiet resource sit out some rounds, after its poll in this one.
    pub(super) fn schedule(&mut self, id: u32, round: u32, config: &Watch) {
        let (Some(interval), Some(max)) = (config.interval, config.max_interval) else {
            return;
        };
        let known = self.all.entry(id);
        let rounds = libm::pow(config.growth, known.quiet_polls.into()).round();
        let most = max.as_nanos() / interval.as_nanos();
        known.due_round = known
            .due_round
            .max(round.saturating_add(rounds.min(most as f64) as u32));
    }
}
