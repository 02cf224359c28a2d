//! The smallest or largest value of one key at which every threshold holds.
//!
//! A survey of the whole range finds the first value that passes, and bisection closes in on the
//! edge before it. That edge is fitted to the runs that found it, so it is tried on fresh ones. If
//! it fails there, those runs join the search and the answer moves on.

mod line;

use rayon::prelude::*;
use serde::Serialize;

use super::trial::{self, Objection, QuestionError, Subject};
use crate::engine::Control;
use crate::scenario::{Override, Plan, Strategy};
use line::Line;

/// The fewest fresh runs that confirm an answer.
const FRESH_RUNS: u32 = 5;
const MOST_SURVEYS: u32 = 3;
const MOST_CONFIRMATIONS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    Minimize,
    Maximize,
}

/// One value of the key, and how it fared.
#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    /// In seconds, or per second.
    pub value: f64,
    /// As a scenario has it.
    pub setting: String,
    /// How many runs it was given.
    pub runs: u32,
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(skip)]
    amount: f64,
    /// The sets of runs that it passed: the scenario's own, then each fresh one.
    #[serde(skip)]
    sets: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Failed {
        strategy: String,
        objections: Vec<Objection>,
    },
    /// The key does not take this value.
    Refused {
        reason: String,
    },
}

#[derive(Clone, Debug)]
pub struct Solution {
    pub key: String,
    pub goal: Goal,
    /// From the end of the range that the goal favours.
    pub attempts: Vec<Attempt>,
    /// The answer's place among the attempts, and its setting. `None` if nothing passes.
    pub answer: Option<(usize, Override)>,
    /// On how many runs that played no part in finding it the answer held. Zero if it did not.
    pub fresh_runs: u32,
}

impl Solution {
    pub fn is_confirmed(&self) -> bool {
        self.fresh_runs > 0
    }

    /// The attempts that fail although they lie beyond the answer.
    pub fn relapses(&self) -> impl Iterator<Item = &Attempt> {
        let beyond = self.answer.as_ref().map_or(&[][..], |(place, _)| &self.attempts[place + 1..]);
        beyond.iter().filter(|attempt| matches!(attempt.outcome, Outcome::Failed { .. }))
    }
}

/// A search that is ready to run.
#[derive(Debug)]
pub struct Search<'a> {
    line: Line<'a>,
    goal: Goal,
    /// At the first value that the key takes, for its notes and warnings.
    pub plan: Plan,
}

impl<'a> Search<'a> {
    pub fn new(
        subject: &'a Subject,
        key: &str,
        goal: Goal,
        between: [&str; 2],
    ) -> Result<Self, QuestionError> {
        let line = Line::new(subject, key, between)?;
        let taken = line.survey().into_iter().find_map(|amount| line.plan(amount).ok());
        let plan = taken.map_or_else(|| line.plan(line.low), Ok)?;
        Ok(Self { line, goal, plan })
    }

    /// `None` if it was stopped.
    pub fn run(&self, control: &Control) -> Option<Solution> {
        let mut attempts = self.survey(control)?;
        let (mut answer, mut fresh_runs) = (None, 0);
        for sets in 1..=MOST_CONFIRMATIONS {
            answer = self.edge(&mut attempts, sets, control)?;
            let Some(found) = answer.map(|place| &mut attempts[place]) else { break };
            let searched = found.runs;
            if self.holds(found, sets + 1, control)? {
                fresh_runs = found.runs - searched;
                break;
            }
        }
        Some(Solution {
            key: self.line.setting(self.line.low).key(),
            goal: self.goal,
            answer: answer.map(|place| (place, self.line.setting(attempts[place].amount))),
            attempts,
            fresh_runs,
        })
    }

    /// Looks more closely while nothing passes, as the values that do may lie in a narrow band.
    fn survey(&self, control: &Control) -> Option<Vec<Attempt>> {
        let (mut amounts, mut attempts) = (self.line.survey(), Vec::<Attempt>::new());
        for _ in 0..MOST_SURVEYS {
            let tried = amounts
                .into_par_iter()
                .with_max_len(1)
                .map(|amount| self.attempt(amount, 1, control));
            attempts.extend(tried.collect::<Option<Vec<_>>>()?);
            attempts.sort_by(|a, b| a.amount.total_cmp(&b.amount));
            if attempts.iter().any(|attempt| attempt.outcome == Outcome::Passed) {
                break;
            }
            let gaps = attempts.array_windows();
            amounts = gaps.filter_map(|[a, b]| self.line.between(a.amount, b.amount)).collect();
        }
        if self.goal == Goal::Maximize {
            attempts.reverse();
        }
        Some(attempts)
    }

    /// The place of the first value that passes so many sets of runs, next to one that does not.
    fn edge(
        &self,
        attempts: &mut Vec<Attempt>,
        sets: u32,
        control: &Control,
    ) -> Option<Option<usize>> {
        let mut place = 0;
        while let Some(attempt) = attempts.get_mut(place) {
            if !self.holds(attempt, sets, control)? {
                place += 1;
                continue;
            }
            let before = place.checked_sub(1).map(|before| attempts[before].amount);
            match before.and_then(|before| self.line.between(before, attempts[place].amount)) {
                Some(middle) => attempts.insert(place, self.attempt(middle, sets, control)?),
                None => return Some(Some(place)),
            }
        }
        Some(None)
    }

    fn attempt(&self, amount: f64, sets: u32, control: &Control) -> Option<Attempt> {
        let scale = self.line.scale;
        let (value, setting) = (scale.standard(amount), scale.text(amount));
        let mut attempt =
            Attempt { value, setting, runs: 0, outcome: Outcome::Passed, amount, sets: 0 };
        self.holds(&mut attempt, sets, control).map(|_| attempt)
    }

    /// Gives an attempt further sets of runs, until it has passed so many or has failed one.
    fn holds(&self, attempt: &mut Attempt, sets: u32, control: &Control) -> Option<bool> {
        while attempt.outcome == Outcome::Passed && attempt.sets < sets {
            attempt.outcome = match self.line.plan(attempt.amount) {
                Ok(plan) => next_set(&plan.strategies, attempt, control)?,
                Err(error) => Outcome::Refused { reason: error.to_string() },
            };
            attempt.sets += u32::from(attempt.outcome == Outcome::Passed);
        }
        Some(attempt.sets >= sets)
    }
}

fn next_set(strategies: &[Strategy], attempt: &mut Attempt, control: &Control) -> Option<Outcome> {
    let own = strategies.first().map_or(1, |strategy| strategy.scenario.runs);
    let first = attempt.runs + 1;
    attempt.runs += if attempt.sets == 0 { own } else { own.max(FRESH_RUNS) };
    for strategy in strategies {
        let objections = trial::run(&strategy.scenario, first..=attempt.runs, control)?.objections;
        if !objections.is_empty() {
            return Some(Outcome::Failed { strategy: strategy.name.clone(), objections });
        }
    }
    Some(Outcome::Passed)
}
