//! A set of dense ids, at one bit each, and at next to nothing once a stretch of them is all in.

const WORDS: usize = 64;
const IDS_IN_A_PAGE: u32 = WORDS as u32 * u64::BITS;

#[derive(Clone, Debug, Default)]
struct Page {
    count: u32,
    /// `None` while the page is empty, and again once it is full.
    bits: Option<Box<[u64; WORDS]>>,
}

#[derive(Debug, Default)]
pub struct IdSet(Vec<Page>);

/// The page, word and bit. Even and odd ids are kept apart, since an ingest lane has only one kind.
#[inline]
fn place(id: u32) -> (usize, usize, u64) {
    let half = id / 2;
    ((half / IDS_IN_A_PAGE * 2 + id % 2) as usize, half as usize / 64 % WORDS, 1 << (half % 64))
}

impl IdSet {
    #[inline]
    pub fn contains(&self, id: u32) -> bool {
        let (page, word, bit) = place(id);
        self.0.get(page).is_some_and(|page| {
            page.bits.as_ref().map_or(page.count > 0, |bits| bits[word] & bit != 0)
        })
    }

    /// Whether the id is new.
    #[inline]
    pub fn insert(&mut self, id: u32) -> bool {
        !self.contains(id) && self.flip(id, 1)
    }

    /// Whether the id was there.
    #[inline]
    pub fn remove(&mut self, id: u32) -> bool {
        self.contains(id) && self.flip(id, -1)
    }

    #[inline]
    fn flip(&mut self, id: u32, change: i32) -> bool {
        let (page, word, bit) = place(id);
        if self.0.len() <= page {
            self.0.resize(page + 1, Page::default());
        }
        let Page { count, bits } = &mut self.0[page];
        bits.get_or_insert_with(|| Box::new([if *count == 0 { 0 } else { u64::MAX }; WORDS]))
            [word] ^= bit;
        *count = count.wrapping_add_signed(change);
        if count.is_multiple_of(IDS_IN_A_PAGE) {
            *bits = None;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_tree_while_pages_fill_and_empty() {
        let (mut set, mut tree) = (IdSet::default(), BTreeSet::new());
        let scattered = || (0..30_000).map(|step| step * 7_919 % 20_000);
        scattered().for_each(|id| assert_eq!(set.insert(id), tree.insert(id)));
        assert!(set.0[..4].iter().all(|page| page.bits.is_none()), "full pages take no memory");
        for id in scattered().filter(|id| id % 6 != 1) {
            assert_eq!(set.remove(id), tree.remove(&id));
        }
        assert!((0..30_000).all(|id| set.contains(id) == tree.contains(&id)));
    }
}
