//! Gives real clients' ids dense handles, in bounded memory.

use rustc_hash::FxHashMap;

use crate::protocol::Handle;

#[derive(Clone, Copy, Default)]
struct Place {
    /// Stands for the id, which is never kept: it may be a credential.
    digest: Option<u64>,
    /// Zero while the place holds nothing.
    serial: u32,
    is_recent: bool,
}

pub(super) struct Ring {
    places: Vec<Place>,
    slots: FxHashMap<u64, u32>,
    capacity: usize,
    cursor: usize,
    last_serial: u32,
    pub evictions: u64,
}

impl Ring {
    pub fn new(capacity: usize) -> Self {
        let (places, slots) = Default::default();
        Self {
            places,
            slots,
            capacity,
            cursor: 0,
            last_serial: 0,
            evictions: 0,
        }
    }

    pub fn find(&self, digest: u64) -> Option<Handle> {
        self.slots.get(&digest).map(|&slot| Handle {
            slot,
            serial: self.places[slot as usize].serial,
        })
    }

    /// The same, and spares it from the next turn of evictions.
    pub fn touch(&mut self, digest: u64) -> Option<Handle> {
        self.find(digest)
            .inspect(|handle| self.places[handle.index()].is_recent = true)
    }

    /// A new handle, in the place of the oldest if the ring is full.
    pub fn insert(&mut self, digest: Option<u64>) -> Handle {
        let slot = self.vacate();
        self.last_serial = self.last_serial.wrapping_add(1);
        self.places[slot as usize] = Place {
            digest,
            serial: self.last_serial,
            is_recent: false,
        };
        self.slots.extend(digest.map(|digest| (digest, slot)));
        Handle {
            slot,
            serial: self.last_serial,
        }
    }

    /// Uses up a place, and gives it empty.
    pub fn vacate(&mut self) -> u32 {
        loop {
            let slot = self.cursor;
            self.cursor = (slot + 1) % self.capacity;
            if slot == self.places.len() {
                self.places.push(Place::default());
            }
            if !std::mem::take(&mut self.places[slot].is_recent) {
                let old = std::mem::take(&mut self.places[slot]);
                self.evictions += u64::from(old.serial != 0);
                old.digest.and_then(|digest| self.slots.remove(&digest));
                return slot as u32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_ring_forgets_the_oldest_id_not_in_use() {
        let mut ring = Ring::new(3);
        let first = [1, 2, 3].map(|digest| ring.insert(Some(digest)));
        ring.touch(1);
        assert_eq!(
            ring.insert(Some(4)),
            Handle {
                slot: first[1].slot,
                serial: 4
            }
        );
        assert_eq!(
            [1, 2, 3].map(|digest| ring.find(digest)),
            [Some(first[0]), None, Some(first[2])]
        );
        assert_eq!(ring.evictions, 1);
    }
}
