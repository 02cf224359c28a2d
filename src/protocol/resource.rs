//! Watched resources: what a poll says of them, and tables that their ids index.

use std::hash::Hasher;

use rustc_hash::FxHasher;

use super::{Condition, ETag};

/// The most ids in a list call, so that its URL is one that servers accept.
pub(crate) const MAX_LIST: u32 = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ResourceView {
    pub id: u32,
    /// How many changes it has had.
    pub version: u32,
    /// Whether it will never change again.
    pub has_ended: bool,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct ResourceList {
    pub ids: Vec<u32>,
    pub condition: Condition,
}

impl ETag {
    /// The tag of an answer that holds these ids at these versions.
    pub(crate) fn of_resources(versions: impl Iterator<Item = (u32, u32)>) -> Self {
        let mut hasher = FxHasher::default();
        for (id, version) in versions {
            hasher.write_u32(id);
            hasher.write_u32(version);
        }
        let digest = hasher.finish();
        Self {
            // It must differ from the tag that stands for a foreign one.
            job_serial: (digest as u32).max(1),
            version: (digest >> 32) as u16,
        }
    }
}

/// A value for each resource. With G groups, the nth resource of group g has the id n × G + g, so
/// both sides give a newcomer the same id without a message.
#[derive(Clone, Debug, Default)]
pub(crate) struct ByResource<T>(Vec<Vec<T>>);

impl<T: Clone + Default> ByResource<T> {
    /// Takes the number of resources that each group starts with.
    pub(crate) fn new(counts: impl IntoIterator<Item = u32>) -> Self {
        let group = |count| vec![T::default(); count as usize];
        Self(counts.into_iter().map(group).collect())
    }

    pub(crate) fn id(&self, group: u8, index: u32) -> u32 {
        index * self.0.len() as u32 + u32::from(group)
    }

    pub(crate) fn group_of(&self, id: u32) -> u8 {
        self.place(id).0 as u8
    }

    fn place(&self, id: u32) -> (usize, usize) {
        match self.0.len() as u32 {
            // A division is slow, and most scenarios need none.
            0 | 1 => (0, id as usize),
            groups => ((id % groups) as usize, (id / groups) as usize),
        }
    }

    pub(crate) fn get(&self, id: u32) -> Option<&T> {
        let (group, index) = self.place(id);
        self.0.get(group)?.get(index)
    }

    /// Makes room for a resource that is new here.
    pub(crate) fn entry(&mut self, id: u32) -> &mut T {
        let (group, index) = self.place(id);
        let values = &mut self.0[group];
        if values.len() <= index {
            std::hint::cold_path();
            values.resize(index + 1, T::default());
        }
        &mut values[index]
    }

    /// Adds a resource to a group, and returns its id.
    pub(crate) fn add(&mut self, group: u8) -> u32 {
        let id = self.id(group, self.0[usize::from(group)].len() as u32);
        self.entry(id);
        id
    }

    pub(crate) fn in_group(&self, group: usize) -> &[T] {
        &self.0[group]
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }
}
