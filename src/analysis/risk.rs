//! A check's chance of a miss, and which uncertain inputs drive it.
//!
//! The runs are put in groups by an input's value, and a χ² statistic says how unevenly the misses
//! fall among them. Fine groups find an input that matters only at some values, as the time of an
//! outage does. Shuffling the misses shows how large that statistic gets by luck alone.

use crate::ledger::Measurement;
use crate::random::Estimate;
use crate::results::{Chance, Check, Driver, Risk};
use crate::scenario::{Draw, Input, Scenario};

const GROUP_COUNTS: [usize; 5] = [2, 4, 8, 16, 32];
const MIN_GROUP_SIZE: usize = 4;
/// An input is named if fewer than one in twenty of these shuffles give any input as much.
const SHUFFLES: usize = 199;

pub(super) fn of(check: &Check, scenario: &Scenario, runs: &[Measurement]) -> Risk {
    let excesses = Vec::from_iter(runs.iter().map(|run| check.excess(run)));
    let missed = Vec::from_iter(excesses.iter().map(|excess| *excess > 0.0));
    // The last of several that are equal wins, so the runs are taken backwards.
    let worst = (0..runs.len())
        .rev()
        .max_by(|a, b| excesses[*a].total_cmp(&excesses[*b]));
    let miss = Chance::of(missed.iter().copied());
    let is_mixed = (1..miss.runs).contains(&miss.missed);
    Risk {
        miss,
        chance: miss.share(),
        interval: miss.interval(),
        worst_run: worst.map_or(1, |place| runs[place].number),
        drivers: if is_mixed {
            drivers(scenario, runs, &missed)
        } else {
            Vec::new()
        },
    }
}

/// The group that each run is in, by its draw of one input.
struct Grouping(Vec<usize>);

impl Grouping {
    /// Each way to group the runs: one for choices, and several from coarse to fine for amounts.
    fn all(draws: &[Draw]) -> Vec<Self> {
        if draws.iter().any(|draw| draw.scale.is_none()) {
            return vec![Self(
                draws.iter().map(|draw| draw.position as usize).collect(),
            )];
        }
        let mut sorted = Vec::from_iter(draws.iter().map(|draw| draw.position));
        sorted.sort_by(f64::total_cmp);
        // Equal draws have one rank, so that they stay together.
        let rank = |draw: &Draw| sorted.partition_point(|other| *other < draw.position);
        let grouping = |count: usize| {
            Self(
                draws
                    .iter()
                    .map(|draw| rank(draw) * count / draws.len())
                    .collect(),
            )
        };
        let counts = GROUP_COUNTS
            .into_iter()
            .filter(|count| count * MIN_GROUP_SIZE <= draws.len());
        counts.map(grouping).collect()
    }

    fn groups(&self, missed: &[bool]) -> Vec<Chance> {
        let mut groups = vec![Chance::default(); self.0.iter().max().map_or(0, |last| last + 1)];
        for (group, is_miss) in self.0.iter().zip(missed) {
            groups[*group].missed += u32::from(*is_miss);
            groups[*group].runs += 1;
        }
        groups
    }

    /// How far χ² is above what luck gives on average, and that in standard deviations.
    fn unevenness(&self, missed: &[bool]) -> (f64, f64) {
        let overall = Chance::of(missed.iter().copied()).share();
        let mut groups = self.groups(missed);
        groups.retain(|group| group.runs > 0);
        let squares = groups
            .iter()
            .map(|group| f64::from(group.runs) * (group.share() - overall).powi(2));
        let freedom = (groups.len() - 1).max(1) as f64;
        let surplus = squares.sum::<f64>() / (overall * (1.0 - overall)) - freedom;
        (surplus, surplus / (2.0 * freedom).sqrt())
    }
}

fn drivers(scenario: &Scenario, runs: &[Measurement], missed: &[bool]) -> Vec<Driver> {
    let mut inputs = Vec::new();
    for input in &scenario.inputs {
        let draws = Vec::from_iter(runs.iter().map(|run| input.draw(scenario.seed, run.number)));
        inputs.push((input, Grouping::all(&draws), draws));
    }
    let by_luck = reached_by_luck(
        &Vec::from_iter(inputs.iter().flat_map(|(_, groupings, _)| groupings)),
        missed,
    );

    let mut drivers = Vec::new();
    for (input, groupings, draws) in &inputs {
        let score = |grouping: &Grouping| grouping.unevenness(missed).1;
        if let Some(best) = groupings
            .iter()
            .max_by(|a, b| score(a).total_cmp(&score(b)))
            && score(best) > by_luck
        {
            drivers.push(describe(scenario, input, draws, best, missed));
        }
    }
    drivers.sort_by(|a, b| b.explains.total_cmp(&a.explains));
    drivers
}

/// The score that the best of these groupings passes one time in twenty when no input matters.
fn reached_by_luck(groupings: &[&Grouping], missed: &[bool]) -> f64 {
    let mut stream = Estimate::Drivers.stream();
    let mut shuffled = missed.to_vec();
    let mut highest = Vec::new();
    for _ in 0..SHUFFLES {
        for last in 1..shuffled.len() {
            shuffled.swap(last, stream.below(last as u32 + 1) as usize);
        }
        let scores = groupings
            .iter()
            .map(|grouping| grouping.unevenness(&shuffled).1);
        highest.push(scores.fold(0.0, f64::max));
    }
    highest.sort_by(f64::total_cmp);
    // The slack keeps a tie with a shuffle from passing on a rounding error.
    highest[SHUFFLES - SHUFFLES / 20 - 1] + 1e-9
}

/// Names the neighbouring groups in which misses were most common.
fn describe(
    scenario: &Scenario,
    input: &Input,
    draws: &[Draw],
    grouping: &Grouping,
    missed: &[bool],
) -> Driver {
    let groups = grouping.groups(missed);
    let most = groups.iter().map(|group| group.share()).fold(0.0, f64::max);
    let first = groups
        .iter()
        .position(|group| group.share() == most)
        .unwrap_or(0);
    let mut count = 1;
    if draws[0].scale.is_some() {
        count = groups[first..]
            .iter()
            .take_while(|group| group.runs == 0 || group.share() == most)
            .count();
    }
    let (within, elsewhere): (Vec<usize>, Vec<usize>) =
        (0..draws.len()).partition(|run| (first..first + count).contains(&grouping.0[*run]));

    let mut values = Vec::from_iter(within.iter().map(|run| &draws[*run]));
    values.sort_by(|a, b| a.position.total_cmp(&b.position));
    let [low, high] = [0, values.len() - 1].map(|end| input.label(values[end], scenario.start));
    let explains = grouping.unevenness(missed).0 / draws.len() as f64;
    Driver {
        key: input.key.clone(),
        values: if low == high {
            format!("at {low}")
        } else {
            format!("from {low} to {high}")
        },
        within: Chance::of(within.iter().map(|run| missed[*run])),
        elsewhere: Chance::of(elsewhere.iter().map(|run| missed[*run])),
        explains: (explains * 1e3).round() / 1e3,
    }
}
