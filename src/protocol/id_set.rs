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
        self.word_of(id) & locate(id).2 != 0
    }

    fn word_of(&self, id: u32) -> u64 {
        let (page, word, _) = locate(id);
        match self.0.get(page) {
            Some(Page {
                bits: Some(bits), ..
            }) => bits[word],
            Some(Page { count: 1.., .. }) => u64::MAX,
            _ => 0,
        }
    }

    /// Returns whether the id is new.
    pub(crate) fn insert(&mut self, id: u32) -> bool {
        self.insert_word(id, locate(id).2) > 0
    }

    /// Returns how many of them are new. Neighbouring ids, as in a batch, go in a word at a time.
    pub(crate) fn insert_all(&mut self, ids: impl Iterator<Item = u32>) -> u64 {
        let mut new = 0;
        by_words(ids, |id, mask| new += u64::from(self.insert_word(id, mask)));
        new
    }

    pub(crate) fn contains_all(&self, ids: impl Iterator<Item = u32>) -> bool {
        let mut missing = 0;
        by_words(ids, |id, mask| missing |= mask & !self.word_of(id));
        missing == 0
    }

    /// Returns whether the id was there.
    pub(crate) fn remove(&mut self, id: u32) -> bool {
        let (word, bit) = (self.word_of(id), locate(id).2);
        if word & bit != 0 {
            self.replace_word(id, word, word & !bit);
        }
        word & bit != 0
    }

    /// Sets these bits in the word that `id` is in, and returns how many were not set.
    fn insert_word(&mut self, id: u32, mask: u64) -> u32 {
        let word = self.word_of(id);
        if mask & !word != 0 {
            self.replace_word(id, word, word | mask);
        }
        (mask & !word).count_ones()
    }

    fn replace_word(&mut self, id: u32, old: u64, new: u64) {
        let (page, word, _) = locate(id);
        if self.0.len() <= page {
            self.0.resize(page + 1, Page::default());
        }
        let Page { count, bits } = &mut self.0[page];
        // In a page with no bitmap, every word is like this one.
        bits.get_or_insert_with(|| Box::new([old; WORDS]))[word] = new;
        *count = *count + new.count_ones() - old.count_ones();
        if count.is_multiple_of(IDS_PER_PAGE) {
            *bits = None;
        }
    }
}

/// Calls `each` for every run of ids that share a word, with one of them and the bits of all.
#[inline(always)]
fn by_words(mut ids: impl Iterator<Item = u32>, mut each: impl FnMut(u32, u64)) {
    /// The bits of an id that choose its bit within a word.
    const WITHIN_WORD: u32 = 63 * 2;
    let Some(mut first) = ids.next() else { return };
    let mut mask = locate(first).2;
    for id in ids {
        if (id ^ first) & !WITHIN_WORD != 0 {
            each(first, mask);
            (first, mask) = (id, 0);
        }
        mask |= locate(id).2;
    }
    each(first, mask);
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
        for start in (0..30_000).step_by(97) {
            let batch = || {
                (start..start + 150)
                    .step_by(1 + start as usize % 3)
                    .chain([start])
            };
            assert_eq!(
                set.contains_all(batch()),
                batch().all(|id| tree.contains(&id))
            );
            assert_eq!(
                set.insert_all(batch()),
                batch().filter(|id| tree.insert(*id)).count() as u64
            );
            assert!(set.contains_all(batch()));
        }
    }
}
