//! Puts the shards of a sweep together again.

use super::Sweep;
use crate::analysis::shard::{MergeError, Part, Shard, line_up};

impl Part for Sweep {
    fn shard(&self) -> Shard {
        self.shard
    }

    fn belongs_with(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint && self.question == other.question
    }
}

/// Gives exactly what the sweep would have given unsharded. Each shard comes with a name for messages.
pub(crate) fn merge(mut shards: Vec<(String, Sweep)>) -> Result<Sweep, MergeError> {
    line_up(&mut shards)?;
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
    let points = sweep.shard.places(sweep.question.points());
    let due = points.flat_map(|point| sweep.strategies.iter().map(move |name| (point, name)));
    due.eq(sweep.rows.iter().map(|row| (row.point, &row.strategy)))
}
