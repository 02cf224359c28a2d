//! Assigns dense handles to the ids of real clients, in bounded memory.

use rustc_hash::FxHashMap;

use crate::protocol::{Handle, Slots};

#[derive(Clone, Copy, Default)]
struct Entry {
    /// A hash of the id. The id itself is never kept, because it may be a credential.
    digest: Option<u64>,
    /// This is zero while the entry is empty.
    serial: u32,
    is_recent: bool,
}

/// A full cache evicts by the CLOCK algorithm: the oldest entry that was not used recently.
#[derive(Default)]
pub(super) struct IdCache<T = ()> {
    entries: Vec<Entry>,
    slots: FxHashMap<u64, u32>,
    /// What is known of each id. It outlasts an eviction, until the slot is reused.
    pub values: Slots<T>,
    pub capacity: usize,
    cursor: usize,
    last_serial: u32,
    pub evictions: u64,
}

impl<T: Default> IdCache<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            ..Self::default()
        }
    }

    pub(super) fn find(&self, digest: u64) -> Option<Handle> {
        let slot = *self.slots.get(&digest)?;
        let serial = self.entries[slot as usize].serial;
        Some(Handle { slot, serial })
    }

    /// Whether the handle has not been evicted.
    pub(super) fn has(&self, handle: Handle) -> bool {
        self.entries[handle.index()].serial == handle.serial
    }

    /// Like [`Self::find`], but also protects the entry from the next round of evictions.
    pub(super) fn touch(&mut self, digest: u64) -> Option<Handle> {
        let handle = self.find(digest)?;
        self.entries[handle.index()].is_recent = true;
        Some(handle)
    }

    /// Returns a new handle. Without a digest, it cannot be found again.
    pub(super) fn insert(&mut self, digest: Option<u64>) -> Handle {
        let slot = self.evict_next();
        let serial = self.last_serial.wrapping_add(1);
        self.last_serial = serial;
        let entry = &mut self.entries[slot as usize];
        entry.digest = digest;
        entry.serial = serial;
        if let Some(digest) = digest {
            self.slots.insert(digest, slot);
        }
        Handle { slot, serial }
    }

    /// Takes a handle that the cache has just returned. A new handle starts with the default value.
    pub(super) fn value_mut(&mut self, handle: Handle) -> &mut T {
        let value = self.values.claim(handle, drop);
        value.expect("a cache's serials only rise")
    }

    /// Moves the cursor past the next slot that may be reused, empties that slot and returns it.
    pub(super) fn evict_next(&mut self) -> u32 {
        loop {
            let slot = self.cursor;
            self.cursor = (slot + 1) % self.capacity;
            if slot == self.entries.len() {
                self.entries.push(Entry::default());
            }
            if self.entries[slot].is_recent {
                self.entries[slot].is_recent = false;
                continue;
            }
            let old = std::mem::take(&mut self.entries[slot]);
            self.evictions += u64::from(old.serial != 0);
            if let Some(digest) = old.digest {
                self.slots.remove(&digest);
            }
            return slot as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_forgets_the_oldest_id_not_in_use() {
        let mut cache: IdCache = IdCache::new(3);
        let first = [1, 2, 3].map(|digest| cache.insert(Some(digest)));
        cache.touch(1);
        let fourth = cache.insert(Some(4));
        assert_eq!((fourth.slot, fourth.serial), (first[1].slot, 4));
        let found = [1, 2, 3].map(|digest| cache.find(digest));
        assert_eq!(found, [Some(first[0]), None, Some(first[2])]);
        assert_eq!(cache.evictions, 1);
    }
}
