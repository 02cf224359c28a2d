//! Finds waiting requests that come back together, as they do without jitter.

use std::collections::VecDeque;

use crate::protocol::ClientId;
use crate::time::{Duration, Time};

/// A request that follows its last answer sooner than this did not wait.
pub(super) const MIN_WAIT: Duration = Duration::from_millis(250);
const MIN_REQUESTS: usize = 10;
const WIDTH: Duration = Duration::from_millis(100);
/// The time on each side of a burst that it is compared with. The three add up to one second.
const MARGIN: Duration = Duration::from_millis(450);

/// A burst is ten or more requests in a tenth of a second, which are also most of the requests in the
/// second around them. So a large number of evenly spread requests is not a burst.
#[derive(Clone, Debug, Default)]
pub(super) struct Bursts {
    requests: VecDeque<(Time, ClientId)>,
    /// The index of the first request that has not been tried as the start of a burst.
    next: usize,
}

impl Bursts {
    pub(super) fn add(&mut self, at: Time, client: ClientId) {
        let latest = self.requests.back().map_or(at, |(last, _)| at.max(*last));
        self.requests.push_back((latest, client));
    }

    /// Returns the start and the clients of the next burst whose surrounding second has ended by `now`.
    pub(super) fn poll(&mut self, now: Time) -> Option<(Time, Vec<ClientId>)> {
        while let Some(&(start, _)) = self.requests.get(self.next)
            && start + WIDTH + MARGIN <= now
        {
            while self.requests[0].0 + MARGIN < start {
                self.requests.pop_front();
                self.next -= 1;
            }
            let end = |span| self.requests.partition_point(|(at, _)| *at <= start + span);
            let (burst, around) = (self.next..end(WIDTH), end(WIDTH + MARGIN));
            if burst.len() >= MIN_REQUESTS && burst.len() * 2 > around {
                self.next = burst.end;
                let requests = self.requests.range(burst);
                let mut clients: Vec<_> = requests.map(|(_, client)| *client).collect();
                clients.sort_by_key(|client| client.0.to_bits());
                clients.dedup();
                return Some((start, clients));
            }
            self.next += 1;
        }
        None
    }
}
