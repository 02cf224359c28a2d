//! Finds waiting requests that come back together, as they do without jitter.

use std::collections::VecDeque;

use crate::protocol::ClientId;
use crate::time::{Duration, Time};

/// A request that follows its last answer sooner than this did not wait.
pub(super) const SHORTEST_WAIT: Duration = Duration::from_millis(250);
const FEWEST: usize = 10;
const WIDTH: Duration = Duration::from_millis(100);
/// With the burst itself, one second.
const EACH_SIDE: Duration = Duration::from_millis(450);

/// A burst is ten or more returns in a tenth of a second that make up most of the second around
/// them. So a crowd that is merely large, and evenly spread, is none.
#[derive(Clone, Debug, Default)]
pub(super) struct Bursts {
    returns: VecDeque<(Time, ClientId)>,
    /// The first that has not been tried as the start of a burst.
    next: usize,
}

impl Bursts {
    pub fn add(&mut self, at: Time, client: ClientId) {
        let latest = self.returns.back().map_or(at, |(last, _)| at.max(*last));
        self.returns.push_back((latest, client));
    }

    /// The clients in the next burst whose second is over by `now`.
    pub fn poll(&mut self, now: Time) -> Option<Vec<ClientId>> {
        while let Some(&(start, _)) = self.returns.get(self.next)
            && start + WIDTH + EACH_SIDE <= now
        {
            while self.returns[0].0 + EACH_SIDE < start {
                self.returns.pop_front();
                self.next -= 1;
            }
            let end = |span| self.returns.partition_point(|(at, _)| *at <= start + span);
            let (burst, around) = (self.next..end(WIDTH), end(WIDTH + EACH_SIDE));
            if burst.len() >= FEWEST && burst.len() * 2 > around {
                self.next = burst.end;
                let mut clients: Vec<_> = self
                    .returns
                    .range(burst)
                    .map(|(_, client)| *client)
                    .collect();
                clients.sort_by_key(|client| client.0.to_bits());
                clients.dedup();
                return Some(clients);
            }
            self.next += 1;
        }
        None
    }
}
