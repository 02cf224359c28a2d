//! A set of dense ids, at one bit each. A page of ids that is full or empty needs no bitmap.

const WORDS: usize = 64;
const IDS_PER_PAGE: u32 = WORDS as u32 * u64::BITS;

#[derive(Clone, Debug, Default)]
struct Page {
    count: u32,
    /// `None` while the page is empty, and again once it is full.
    bits: Option<Box<[u64; WORDS]>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct IdSet(Vec<Page>);

/// Returns the page, word and bit of an id. Even and odd ids have separate pages, because an ingest
/// lane uses only one kind and could otherwise never fill a page.
fn locate(id: u32) -> (usize, usize, u64) {
    let half = id / 2;
    let page = half / IDS_PER_PAGE * 2 + id % 2;
    (page as usize, half as usize / 64 % WORDS, 1 << (half % 64))
}

impl IdSet {
    pub(crate) fn contains(&self, id: u32) -> bool {
        let (page, word, bit) = locate(id);
        let Some(page) = self.0.get(page) else {
            return false;
        };
        match &page.bits {
            Some(bits) => bits[word] & bit != 0,
            None => page.count > 0,
        }
    }

    /// Returns whether the id is new.
    pub(crate) fn insert(&mut self, id: u32) -> bool {
        self.set(id, true)
    }

    /// Returns whether the id was there.
    pub(crate) fn remove(&mut self, id: u32) -> bool {
        self.contains(id) && self.set(id, false)
    }

    /// Returns whether the set changed.
    fn set(&mut self, id: u32, present: bool) -> bool {
        let (page, word, bit) = locate(id);
        let Some(Page {
            count,
            bits: Some(bits),
        }) = self.0.get_mut(page)
        else {
            return self.set_without_bitmap(id, present);
        };
        let changes = (bits[word] & bit != 0) != present;
        if changes {
            bits[word] ^= bit;
            *count = if present { *count + 1 } else { *count - 1 };
            if count.is_multiple_of(IDS_PER_PAGE) {
                self.0[page].bits = None;
            }
        }
        changes
    }

    #[cold]
    fn set_without_bitmap(&mut self, id: u32, present: bool) -> bool {
        if self.contains(id) == present {
            return false;
        }
        let (page, ..) = locate(id);
        self.0.resize(self.0.len().max(page + 1), Page::default());
        self.0[page].bits = Some(Box::new([if present { 0 } else { u64::MAX }; WORDS]));
        self.set(id, present)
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
        let has_bitmap = set.0[..4].iter().any(|page| page.bits.is_some());
        assert!(!has_bitmap, "full pages take no memory");
        for id in scattered().filter(|id| id % 6 != 1) {
            assert_eq!(set.remove(id), tree.remove(&id));
        }
        assert!((0..30_000).all(|id| set.contains(id) == tree.contains(&id)));
    }
}
