//! Splitting a sweep's points or a scenario's runs over machines.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_SHARDS: usize = 100_000;

/// Takes every `of`th point or run, so that the costly corner of a grid is shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    /// Counts from 1.
    pub number: usize,
    pub of: usize,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { number: 1, of: 1 };

    /// Its places among `total`, counted from 0.
    pub(crate) fn places(self, total: usize) -> impl Iterator<Item = usize> {
        (self.number.saturating_sub(1)..total).step_by(self.of.max(1))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((number, of)) = text.split_once('/')
            && let (Ok(number), Ok(of)) = (number.parse(), of.parse())
            && (1..=of).contains(&number)
            && of <= MAX_SHARDS
        {
            return Ok(Self { number, of });
        }
        Err(format!(
            "expected I/N, like 1/4, with I from 1 to N and N up to {MAX_SHARDS}"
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
    #[error(
        "{0} and {1} are not of one sweep or run: the scenario, options or simctl version differ"
    )]
    Foreign(String, String),
    #[error("{0} and {1} split the work into different numbers of shards")]
    Split(String, String),
    #[error("{0} and {1} are both shard {2}")]
    Repeated(String, String, Shard),
    #[error("shard {0} is missing")]
    Missing(Shard),
    #[error("{0} does not hold the points or runs of its shard")]
    Damaged(String),
}

/// What every shard's folder says of itself.
pub(crate) trait Part {
    fn shard(&self) -> Shard;
    /// Whether both are shares of the same work.
    fn belongs_with(&self, other: &Self) -> bool;
}

/// Puts the shards in order, and checks that they make one whole. Each comes with a name for messages.
pub(crate) fn line_up<P: Part>(shards: &mut [(String, P)]) -> Result<(), MergeError> {
    shards.sort_by_key(|(_, part)| part.shard().number);
    for [(name, part), (next_name, next)] in shards.array_windows() {
        let (name, next_name) = (name.clone(), next_name.clone());
        if !part.belongs_with(next) {
            return Err(MergeError::Foreign(name, next_name));
        } else if part.shard().of != next.shard().of {
            return Err(MergeError::Split(name, next_name));
        } else if part.shard() == next.shard() {
            return Err(MergeError::Repeated(name, next_name, part.shard()));
        }
    }
    let of = shards.first().map_or(1, |(_, part)| part.shard().of);
    for number in 1..=of {
        let expected = Shard { number, of };
        if shards.get(number - 1).map(|(_, part)| part.shard()) != Some(expected) {
            return Err(MergeError::Missing(expected));
        }
    }
    Ok(())
}
