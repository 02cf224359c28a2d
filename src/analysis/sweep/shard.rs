//! Splitting a sweep over machines, and putting it together again.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{MAX_ROWS, Sweep};

/// Takes every `of`th point, so that the costly corner of a grid is shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    /// Counts from 1.
    pub number: usize,
    pub of: usize,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { number: 1, of: 1 };

    pub(super) fn points(self, total: usize) -> impl Iterator<Item = usize> {
        (self.number.saturating_sub(1)..total).step_by(self.of.max(1))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((number, of)) = text.split_once('/')
            && let (Ok(number), Ok(of)) = (number.parse(), of.parse())
            && (1..=of).contains(&number)
            && of <= MAX_ROWS
        {
            return Ok(Self { number, of });
        }
        Err(format!(
            "expected I/N, like 1/4, with I from 1 to N and N up to {MAX_ROWS}"
        ))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum MergeError {
    #[error("{0} and {1} are not of one sweep: the scenario, options or simctl version differ")]
    Foreign(String, String),
    #[error("{0} and {1} split the sweep into different numbers of shards")]
    Split(String, String),
    #[error("{0} and {1} are both shard {2}")]
    Repeated(String, String, Shard),
    #[error("shard {0} is missing")]
    Missing(Shard),
    #[error("{0} does not hold the points of its shard")]
    Damaged(String),
}

/// Gives exactly what the sweep would have given unsharded. Each shard comes with a name for messages.
pub(crate) fn merge(mut shards: Vec<(String, Sweep)>) -> Result<Sweep, MergeError> {
    shards.sort_by_key(|(_, sweep)| sweep.shard.number);
    for [(name, sweep), (next_name, next)] in shards.array_windows() {
        let (name, next_name) = (name.clone(), next_name.clone());
        if (&sweep.fingerprint, &sweep.question) != (&next.fingerprint, &next.question) {
            return Err(MergeError::Foreign(name, next_name));
        } else if sweep.shard.of != next.shard.of {
            return Err(MergeError::Split(name, next_name));
        } else if sweep.shard == next.shard {
            return Err(MergeError::Repeated(name, next_name, sweep.shard));
        }
    }
    let of = shards.first().map_or(1, |(_, sweep)| sweep.shard.of);
    for number in 1..=of {
        let expected = Shard { number, of };
        if shards.get(number - 1).map(|(_, sweep)| sweep.shard) != Some(expected) {
            return Err(MergeError::Missing(expected));
        }
    }
    if let Some((name, _)) = shards.iter().find(|(_, sweep)| !is_complete(sweep)) {
        return Err(MergeError::Damaged(name.clone()));
    }
    let mut parts = shards.into_iter().map(|(_, sweep)| sweep);
    let mut whole = parts.next().ok_or(MergeError::Missing(Shard::WHOLE))?;
    let mut candidates = Vec::from_iter(whole.recommendation.take());
    for part in parts {
        whole.rows.extend(part.rows);
        candidates.extend(part.recommendation);
    }
    whole.shard = Shard::WHOLE;
    whole.rows.sort_by_key(|row| row.point);
    // The best confirmed row of all is also the best of its own shard. An unsharded sweep would
    // have stopped there, and tried no later row on fresh seeds.
    for place in whole.ranking() {
        let row = &mut whole.rows[place];
        if whole.recommendation.is_some() {
            row.confirmation = None;
        } else {
            whole.recommendation = candidates.iter().find(|each| each.is(row)).cloned();
        }
    }
    Ok(whole)
}

fn is_complete(sweep: &Sweep) -> bool {
    let points = sweep.shard.points(sweep.question.points());
    let due = points.flat_map(|point| sweep.strategies.iter().map(move |name| (point, name)));
    due.eq(sweep.rows.iter().map(|row| (row.point, &row.strategy)))
}
