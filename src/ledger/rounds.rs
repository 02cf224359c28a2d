//! The rounds of watching and of reconciliation.

use super::Ledger;
use crate::metrics::{Histogram, Measures, Metric, Part, Timing};
use crate::scenario::Scenario;
use crate::time::Time;

/// The rounds of one group.
#[derive(Clone, Default)]
pub(super) struct Rounds {
    begun: u64,
    overrun: u64,
    /// When the latest round to overrun began, until it ends.
    overrunning: Option<Time>,
    times: Histogram,
    polls_given_up: u64,
}

impl Rounds {
    pub(super) fn of_groups(scenario: &Scenario) -> Vec<Self> {
        let groups = scenario
            .polled_resources()
            .map_or(0, |watch| watch.kinds().len());
        vec![Self::default(); groups]
    }
}

impl Ledger {
    /// A round that began after `duration` polls only what is left, so it would flatter the figures.
    fn count_round(&mut self, group: u8, started: Time, update: impl FnOnce(&mut Rounds)) {
        if started < self.scenario.arrivals_end() {
            update(&mut self.rounds[usize::from(group)]);
        }
    }

    pub(crate) fn round_began(&mut self, group: u8, started: Time) {
        self.count_round(group, started, |rounds| rounds.begun += 1);
    }

    pub(crate) fn round_overran(&mut self, group: u8, started: Time) {
        self.count_round(group, started, |rounds| {
            rounds.overrun += 1;
            rounds.overrunning = Some(started);
        });
    }

    pub(crate) fn round_ended(&mut self, group: u8, started: Time, last_answer: Time) {
        self.count_round(group, started, |rounds| {
            rounds.times.record(last_answer - started);
            rounds
                .overrunning
                .take_if(|overrunning| *overrunning == started);
        });
    }

    pub(crate) fn poll_given_up(&mut self, group: u8) {
        self.rounds[usize::from(group)].polls_given_up += 1;
    }

    pub(super) fn report_rounds(&self, measures: &mut Measures) {
        let Some(watch) = self
            .scenario
            .polled_resources()
            .filter(|_| self.sides.has_clients())
        else {
            return;
        };
        report(Part::Whole, &self.rounds, measures);
        for (name, rounds) in watch.groups.keys().zip(self.rounds.chunks(1)) {
            report(Part::Group(name), rounds, measures);
        }
    }
}

fn report(part: Part<'_>, groups: &[Rounds], measures: &mut Measures) {
    let total = |count: fn(&Rounds) -> u64| groups.iter().map(count).sum::<u64>();
    measures.set_for(part, Metric::Rounds, total(|rounds| rounds.begun));
    measures.set_for(part, Metric::RoundsOverrun, total(|rounds| rounds.overrun));
    measures.set_for(
        part,
        Metric::PollsGivenUp,
        total(|rounds| rounds.polls_given_up),
    );
    let mut times = Histogram::default();
    for rounds in groups {
        times.add(&rounds.times);
        times.record_never(rounds.overrunning.is_some().into());
    }
    times.report(part, Timing::RoundTime, measures);
}
