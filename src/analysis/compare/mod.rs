//! What changed between two results, and whether any of it is a regression.

mod change;
mod loosening;
mod noise;
mod tolerance;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

pub use change::{Change, Verdict};

use super::spread::by_metric;
use crate::results::Engine;
use crate::results::stored::{Stored, StoredStrategy};
use crate::scenario::Tolerance;
use change::Runs;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub passed: bool,
    /// A sentence for each threshold or tolerance that the change removes or loosens.
    pub loosened: Vec<String>,
    pub evidence: Evidence,
    pub settings: Vec<Setting>,
    /// In the baseline alone, which fails the check.
    pub missing_strategies: Vec<String>,
    pub new_strategies: Vec<String>,
    pub changes: Vec<Change>,
}

/// What there is to tell a change from noise by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Evidence {
    pub runs_before: usize,
    pub runs_after: usize,
    /// Whether each run is set against the one that faced the same world.
    pub paired: bool,
}

/// Runs in different worlds need this many a side before a change can be told from noise.
const MIN_UNPAIRED_RUNS: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error(
    "the two sides have different seeds and too few runs to tell a change from noise; use the \
     baseline's seed with --seed {seed}, or give both sides --runs {MIN_UNPAIRED_RUNS} or more"
)]
pub struct TooFewRuns {
    seed: u64,
}

impl Evidence {
    /// What `runs_after` runs with this seed would have to go on.
    pub fn against(before: &Stored, seed: u64, runs_after: usize) -> Result<Self, TooFewRuns> {
        let runs_before = before.runs();
        let fewest = runs_before.min(runs_after);
        if before.seed == seed && (runs_before == runs_after || fewest < MIN_UNPAIRED_RUNS) {
            return Ok(Self {
                runs_before: fewest,
                runs_after: fewest,
                paired: true,
            });
        }
        if fewest < MIN_UNPAIRED_RUNS {
            return Err(TooFewRuns { seed: before.seed });
        }
        Ok(Self {
            runs_before,
            runs_after,
            paired: false,
        })
    }
}

/// A setting that differs. `None` is not set.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Setting {
    pub key: String,
    pub before: Option<String>,
    pub after: Option<String>,
    /// Those that it differs in; empty if all.
    pub strategies: Vec<String>,
}

/// `tolerances` win over those in the later scenario, which win over the defaults.
pub fn compare(
    before: &Stored,
    after: &Stored,
    tolerances: &IndexMap<String, Tolerance>,
) -> Result<Comparison, TooFewRuns> {
    let evidence = Evidence::against(before, after.seed, after.runs())?;
    let is_wall_time = [before, after]
        .iter()
        .any(|side| side.engine != Engine::Simulated);
    let pairs: Vec<_> = before
        .strategies
        .iter()
        .filter_map(|old| Some((old, namesake(old, after)?)))
        .collect();

    let mut changes = Vec::new();
    let mut loosened: IndexMap<String, Vec<&str>> = IndexMap::new();
    for (old, new) in &pairs {
        let [before, after] =
            [(old, evidence.runs_before), (new, evidence.runs_after)].map(|(side, runs)| {
                by_metric(&Vec::from_iter(
                    side.runs.iter().take(runs).map(|run| &run.metrics),
                ))
            });
        let has_same_workloads = old.scenario.workloads() == new.scenario.workloads();
        for metric in before.keys().chain(after.keys()).collect::<IndexSet<_>>() {
            let stated = tolerances
                .get(*metric)
                .cloned()
                .or_else(|| new.scenario.tolerances().swap_remove(*metric));
            let [before, after] = [&before, &after].map(|side| side.get(metric).map(Vec::as_slice));
            let runs = Runs {
                before,
                after,
                paired: evidence.paired,
                is_wall_time,
                has_same_workloads,
            };
            changes.push(runs.judge(&new.name, metric, stated.as_ref()));
        }
        for sentence in loosening::between(old, new, &before, is_wall_time) {
            loosened.entry(sentence).or_default().push(&new.name);
        }
    }
    let with_strategies = |(sentence, names): (String, Vec<&str>)| {
        if names.len() == pairs.len() {
            sentence
        } else {
            format!("{}: {sentence}", names.join(", "))
        }
    };
    let cut_off = noise::cut_off(changes.iter().filter_map(|change| change.chance).collect());
    changes
        .iter_mut()
        .for_each(|change| change.allow_for_noise(cut_off));

    let only_in = |side: &Stored, other| {
        let alone = side
            .strategies
            .iter()
            .filter(|strategy| namesake(strategy, other).is_none());
        Vec::from_iter(alone.map(|strategy| strategy.name.clone()))
    };
    let missing_strategies = only_in(before, after);
    Ok(Comparison {
        loosened: loosened.into_iter().map(with_strategies).collect(),
        passed: missing_strategies.is_empty()
            && !changes.iter().any(|change| change.verdict.fails()),
        evidence,
        settings: circumstances(before, after)
            .chain(settings(&pairs))
            .collect(),
        missing_strategies,
        new_strategies: only_in(after, before),
        changes,
    })
}

fn namesake<'a>(strategy: &StoredStrategy, other: &'a Stored) -> Option<&'a StoredStrategy> {
    other
        .strategies
        .iter()
        .find(|candidate| candidate.name == strategy.name)
}

/// What differs outside the scenario's keys: the engine, and what the traces hold.
fn circumstances(before: &Stored, after: &Stored) -> impl Iterator<Item = Setting> {
    let engine = |side: &Stored| Some(format!("{:?}", side.engine).to_lowercase());
    let traces = |side: &Stored| (!side.notes.is_empty()).then(|| side.notes.join(" "));
    let pairs = [
        ("engine", engine(before), engine(after)),
        ("traces", traces(before), traces(after)),
    ];
    let differing = pairs
        .into_iter()
        .filter(|(_, before, after)| before != after);
    differing.map(|(key, before, after)| Setting {
        key: key.into(),
        before,
        after,
        strategies: Vec::new(),
    })
}

fn settings(pairs: &[(&StoredStrategy, &StoredStrategy)]) -> Vec<Setting> {
    let mut differences: IndexMap<_, Vec<String>> = IndexMap::new();
    for (old, new) in pairs {
        let (before, after) = (old.scenario.flat(), new.scenario.flat());
        for key in before.keys().chain(after.keys()).collect::<IndexSet<_>>() {
            if before.get(key) != after.get(key) {
                let difference = (
                    key.clone(),
                    before.get(key).cloned(),
                    after.get(key).cloned(),
                );
                differences
                    .entry(difference)
                    .or_default()
                    .push(new.name.clone());
            }
        }
    }
    let setting = |((key, before, after), names): (_, Vec<String>)| {
        let strategies = if names.len() == pairs.len() {
            Vec::new()
        } else {
            names
        };
        Setting {
            key,
            before,
            after,
            strategies,
        }
    };
    differences.into_iter().map(setting).collect()
}
