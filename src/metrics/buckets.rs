//! Counts of values in buckets at most 0.1% wide, laid out as in HdrHistogram.
//!
//! Only the powers of two that are in use take memory. A run with windows keeps hundreds of these,
//! and each request and record passes through one.

const BITS: u32 = 10;
const PER_PAGE: usize = 1 << BITS;

#[derive(Clone, Debug, Default)]
pub(super) struct Buckets {
    /// The first two pages hold exact values. Each later one spans the next power of two.
    pages: Vec<Option<Box<[u64; PER_PAGE]>>>,
    total: u64,
}

/// The highest value that a bucket holds.
fn upper_edge(page: usize, place: usize) -> u64 {
    match page {
        0 => place as u64,
        _ => ((PER_PAGE + place) as u64) << (page - 1) | ((1 << (page - 1)) - 1),
    }
}

impl Buckets {
    #[inline(always)]
    pub(super) fn record(&mut self, value: u64) {
        let shift = (value | PER_PAGE as u64).ilog2() - BITS;
        let index = (value >> shift) as usize;
        let page = shift as usize + index / PER_PAGE;
        match self.pages.get_mut(page) {
            Some(Some(counts)) => counts[index % PER_PAGE] += 1,
            _ => self.open(page)[index % PER_PAGE] += 1,
        }
        self.total += 1;
    }

    #[cold]
    fn open(&mut self, page: usize) -> &mut [u64; PER_PAGE] {
        self.pages.resize(self.pages.len().max(page + 1), None);
        self.pages[page].get_or_insert_with(|| Box::new([0; _]))
    }

    fn pages_in_use(&self) -> impl Iterator<Item = (usize, &[u64; PER_PAGE])> {
        let pages = self.pages.iter().enumerate();
        pages.filter_map(|(page, counts)| Some((page, counts.as_deref()?)))
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (page, counts) in other.pages_in_use() {
            for (own, count) in self.open(page).iter_mut().zip(counts) {
                *own += count;
            }
        }
        self.total += other.total;
    }

    pub(super) fn len(&self) -> u64 {
        self.total
    }

    /// For each bucket in use, from the lowest: its upper edge, and how many values are at or under that.
    pub(super) fn cumulative(&self) -> impl Iterator<Item = (u64, u64)> {
        let buckets = self.pages_in_use().flat_map(|(page, counts)| {
            let in_use = counts.iter().enumerate().filter(|(_, count)| **count > 0);
            in_use.map(move |(place, count)| (upper_edge(page, place), count))
        });
        buckets.scan(0, |seen, (edge, count)| {
            *seen += count;
            Some((edge, *seen))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_has_an_edge_within_a_thousandth_above_it() {
        let near_powers = (0..64).flat_map(|power| {
            [
                (1 << power) - 1,
                1 << power,
                (1 << power) + (1 << power) / 3,
            ]
        });
        for value in near_powers.chain([u64::MAX]) {
            let mut buckets = Buckets::default();
            buckets.record(value);
            buckets.add(&buckets.clone());
            let [(edge, 2)] = Vec::from_iter(buckets.cumulative())[..] else {
                panic!("{value} is not in one bucket");
            };
            assert!(
                edge >= value && edge - value <= value / 1_024,
                "{value} {edge}"
            );
        }
    }
}
