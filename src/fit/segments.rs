//! Splits a series of counts into stretches, within each of which chance explains the differences.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub bins: Range<usize>,
    pub count: f64,
    /// What the count is out of: a time, or a number of requests.
    pub exposure: f64,
}

impl Segment {
    pub(super) fn rate(&self) -> f64 {
        if self.count > 0.0 {
            self.count / self.exposure
        } else {
            0.0
        }
    }

    fn joined(&self, next: &Self) -> Self {
        Self {
            bins: self.bins.start..next.bins.end,
            count: self.count + next.count,
            exposure: self.exposure + next.exposure,
        }
    }
}

/// The log-likelihood of a count of arrivals, at the rate that suits it best.
pub(super) fn poisson(segment: &Segment) -> f64 {
    if segment.count > 0.0 {
        segment.count * segment.rate().ln()
    } else {
        0.0
    }
}

/// The same for a count of failures among requests.
pub(super) fn binomial(segment: &Segment) -> f64 {
    poisson(segment)
        + poisson(&Segment {
            count: segment.exposure - segment.count,
            ..segment.clone()
        })
}

/// Takes each bin's count and exposure. It joins the two neighbours that are most alike, again and
/// again, which keeps a short spike where a search from the top would miss it.
pub(super) fn find(
    bins: impl Iterator<Item = (f64, f64)>,
    likelihood: fn(&Segment) -> f64,
    most: usize,
) -> Vec<Segment> {
    let single = |(bin, (count, exposure))| {
        (
            bin,
            Segment {
                bins: bin..bin + 1,
                count,
                exposure,
            },
        )
    };
    let mut segments: BTreeMap<usize, Segment> = bins.enumerate().map(single).collect();
    let by_chance = 4.0 + 1.2 * (segments.len() as f64).ln();
    // The bits of a positive float sort as it does.
    let pair = |one: &Segment, next: &Segment| {
        let loss = (likelihood(one) + likelihood(next) - likelihood(&one.joined(next))).max(0.0);
        Reverse((
            loss.abs().to_bits(),
            one.bins.start,
            next.bins.start,
            next.bins.end,
        ))
    };
    let mut pairs: BinaryHeap<_> = segments
        .values()
        .zip(segments.values().skip(1))
        .map(|(one, next)| pair(one, next))
        .collect();
    while let Some(Reverse((loss, start, middle, end))) = pairs.pop() {
        let joined = match (segments.get(&start), segments.get(&middle)) {
            (Some(one), Some(next)) if one.bins.end == middle && next.bins.end == end => {
                one.joined(next)
            }
            // One of the two has been joined to something else since.
            _ => continue,
        };
        if f64::from_bits(loss) > by_chance && segments.len() <= most {
            break;
        }
        segments.remove(&middle);
        pairs.extend(
            segments
                .range(..start)
                .next_back()
                .map(|(_, before)| pair(before, &joined)),
        );
        pairs.extend(segments.get(&end).map(|after| pair(&joined, after)));
        segments.insert(start, joined);
    }
    segments.into_values().collect()
}
