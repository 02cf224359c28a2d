//! Each client's connections, and the refusals that bind all its requests to a route.

use rustc_hash::FxHashMap;

use super::bursts::MIN_WAIT;
use super::exchange::Visit;
use super::mistakes::{Grades, Suspicion};
use super::wait::{RequiredWait, SentAnswer, is_early};
use crate::metrics::Metric;
use crate::protocol::{Call, ClientId, Endpoint, Slots};
use crate::time::Time;

/// The requests that a refusal can speak for. It binds only the workload that got it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    Ingest(Endpoint),
    Jobs(Endpoint),
    Background(Endpoint),
    Route(u16),
}

impl Scope {
    /// That of a request to `endpoint` from the same workload as `call`.
    pub(super) fn of(call: &Call, endpoint: Endpoint) -> Self {
        match call {
            Call::Other(other) => Self::Route(other.route_number),
            Call::Records { .. } | Call::Lookup(_) => Self::Ingest(endpoint),
            Call::Shipments(_) | Call::Background => Self::Background(endpoint),
            Call::Resource { .. } | Call::Resources(_) => Self::Background(endpoint),
            _ => Self::Jobs(endpoint),
        }
    }
}

#[derive(Default)]
pub(super) struct Client {
    id: ClientId,
    connections: u32,
    /// Whether it has ever had two connections at once, and so has several workers.
    pub is_concurrent: bool,
    /// How many of its reads have been answered.
    pub reads: u64,
    waits: Vec<(Scope, RequiredWait)>,
    /// Early requests on the connection of a refusal.
    suspicions: Vec<Suspicion>,
    /// Whether there were such requests on other connections.
    has_doubt: bool,
    /// Whether a refused request has come back after its own full wait. The requests in between may
    /// then be those of other workers, who share one pooled connection.
    pub has_waited_alone: bool,
    /// Whether a request has come back since the latest refusal.
    has_resumed: bool,
    latest_refusal: Time,
    /// How many refusals have not yet been followed by a request.
    waiting: u32,
}

impl Client {
    /// With several workers, one need not know of the refusal that another got.
    fn judge(&self, grades: &mut Grades) {
        if self.is_concurrent {
            return;
        }
        for suspicion in &self.suspicions {
            if self.has_waited_alone {
                grades.doubt(self.id, Metric::EarlyRetries);
            } else {
                grades.uphold(*suspicion);
            }
        }
        if self.has_doubt {
            grades.doubt(self.id, Metric::EarlyRetries);
        }
    }

    pub(super) fn check_waits(&mut self, visit: &mut Visit, scope: Scope, grades: &mut Grades) {
        let Some((_, wait)) = self.waits.iter().find(|(own, _)| *own == scope) else {
            return;
        };
        let Some(refusal) = wait.broken_by(visit.arrival, false) else {
            return;
        };
        if visit.is_of_one_worker {
            grades.blame(visit, Metric::EarlyRetries, refusal.exchange);
        } else if refusal.connection == visit.arrival.connection {
            grades.suspect(
                &mut self.suspicions,
                visit,
                Metric::EarlyRetries,
                refusal.exchange,
            );
        } else {
            self.has_doubt = true;
        }
    }

    pub(super) fn set_wait(&mut self, scope: Scope, refusal: SentAnswer, until: Time) {
        let known = self.waits.iter().position(|(own, _)| *own == scope);
        let place = known.unwrap_or(self.waits.len());
        if known.is_none() {
            self.waits.push((scope, RequiredWait::default()));
        }
        let wait = &mut self.waits[place].1;
        wait.set(refusal, until.max(wait.until));
    }

    pub(super) fn handle_refusal(&mut self, now: Time) {
        // Refusals from before the last pause were retried at once, or never will be.
        if now - self.latest_refusal >= MIN_WAIT {
            self.waiting = 0;
        }
        self.waiting = self.waiting.saturating_add(1);
        self.latest_refusal = now;
        self.has_resumed = false;
    }

    /// Whether a request at this time is one that has waited after a refusal.
    pub(super) fn take_waiting(&mut self, now: Time) -> bool {
        let has_waited = self.waiting > 0 && now - self.latest_refusal >= MIN_WAIT;
        self.waiting -= u32::from(has_waited);
        // One worker waits once, and then sends its requests in turn.
        has_waited && (!std::mem::replace(&mut self.has_resumed, true) || self.is_concurrent)
    }
}

struct Connection {
    client: ClientId,
    /// When the hint of the last refusal on it runs out.
    waits_until: Time,
}

#[derive(Default)]
pub(super) struct Clients {
    all: Slots<Client>,
    open: FxHashMap<u64, Connection>,
}

impl Clients {
    pub(super) fn get_mut(&mut self, client: ClientId) -> Option<&mut Client> {
        self.all.get_mut(client.0)
    }

    /// A client that has been forgotten may have had any number of workers.
    pub(super) fn is_concurrent(&self, client: ClientId) -> bool {
        self.all
            .get(client.0)
            .is_none_or(|client| client.is_concurrent)
    }

    pub(super) fn handle_request(&mut self, visit: &Visit, grades: &mut Grades) {
        let connection = visit.arrival.connection;
        if self
            .open
            .get(&connection)
            .is_some_and(|open| open.client == visit.client)
        {
            return;
        }
        // A proxy may carry one client after another on a connection.
        self.handle_close(connection);
        let Some(client) = self.all.claim(visit.client.0, |old| old.judge(grades)) else {
            return;
        };
        client.id = visit.client;
        client.connections += 1;
        client.is_concurrent |= client.connections > 1;
        self.open.insert(
            connection,
            Connection {
                client: visit.client,
                waits_until: Time::ZERO,
            },
        );
    }

    pub(super) fn on_connection(&self, connection: u64) -> Option<ClientId> {
        Some(self.open.get(&connection)?.client)
    }

    pub(super) fn handle_close(&mut self, connection: u64) {
        if let Some(closed) = self.open.remove(&connection)
            && let Some(client) = self.all.get_mut(closed.client.0)
        {
            client.connections -= 1;
        }
    }

    pub(super) fn hold_connection(&mut self, connection: u64, until: Time) {
        if let Some(open) = self.open.get_mut(&connection) {
            open.waits_until = until;
        }
    }

    /// Whether the refused worker still sits on its connection, and the request comes on one that
    /// has no reason to wait.
    pub(super) fn is_another_worker(&self, visit: &Visit, refusal: SentAnswer) -> bool {
        let own = self.open.get(&visit.arrival.connection);
        self.open.contains_key(&refusal.connection)
            && own.is_some_and(|own| !is_early(visit.arrival.began, own.waits_until))
    }

    pub(super) fn judge(&self, grades: &mut Grades) {
        for client in self.all.values() {
            client.judge(grades);
        }
    }
}
