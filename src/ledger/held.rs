//! Work that waits in memory, and so could grow until a run must be stopped.

use crate::scenario::MAX_CLIENTS;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Held {
    pub count: usize,
    /// The run is stopped past this many, whatever memory is free.
    pub max: usize,
    /// What follows the count in a message, with any advice.
    pub what: &'static str,
}

impl Held {
    pub(crate) fn new(count: usize, what: &'static str) -> Self {
        Self {
            count,
            max: MAX_CLIENTS as usize,
            what,
        }
    }
}
