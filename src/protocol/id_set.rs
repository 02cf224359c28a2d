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
    (
        (half / IDS_IN_A_PAGE * 2 + id % 2) as usize,
        half as usize / 64 % WORDS,
        1 << (half % 64),
    )
}

impl IdSet {
    #[inline]
    pub fn contains(&self, id: u32) -> bool {
        let (page, word, bit) = place(id);
        self.0.get(page).is_some_and(|page| {
            page.bits
                .as_ref()
                .map_or(page.count > 0, |bits| bits[word] & bit != 0)
        })
    }

    /// Whether the id is new.
    #[inline]
    pub fn insert(&mut self, id: u32) -> bool {
        self.set(id, true)
    }

    /// Whether the id was there.
    #[inline]
    pub fn remove(&mut self, id: u32) -> bool {
        self.contains(id) && self.set(id, false)
    }

    /// Whether that changed anything.
    #[inline(always)]
    fn set(&mut self, id: u32, is_in: bool) -> bool {
        let (page, word, bit) = place(id);
        let Some(Page {
            count,
            bits: Some(bits),
        }) = self.0.get_mut(page)
        else {
            return self.set_in_closed_page(id, is_in);
        };
        let changes = (bits[word] & bit != 0) != is_in;
        if changes {
            bits[word] ^= bit;
            *count = if is_in { *count + 1 } else { *count - 1 };
            if count.is_multiple_of(IDS_IN_A_PAGE) {
                self.0[page].bits = None;
            }
        }
        changes
    }

    #[cold]
    fn set_in_closed_page(&mut self, id: u32, is_in: bool) -> bool {
        if self.contains(id) == is_in {
            return false;
        }
        let (page, ..) = place(id);
        self.0.resize(self.0.len().max(page + 1), Page::default());
        self.0[page].bits = Some(Box::new([if is_in { 0 } else { u64::MAX }; WORDS]));
        self.set(id, is_in)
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
        assert!(
            set.0[..4].iter().all(|page| page.bits.is_none()),
            "full pages take no memory"
        );
        for id in scattered().filter(|id| id % 6 != 1) {
            assert_eq!(set.remove(id), tree.remove(&id));
        }
        assert!((0..30_000).all(|id| set.contains(id) == tree.contains(&id)));
    }
}
