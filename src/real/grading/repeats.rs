//! Grades a request by what became of the identical ones before it. This works on any route.
//!
//! Identical requests may also be separate work, from several workers. So most mistakes here are
//! first only suspected, and stand if the request never shows signs of that.

use super::clients::Clients;
use super::exchange::{Exchange, Outlook, Repetition, Uniqueness, Visit};
use super::mistakes::{Grades, Suspicion};
use super::wait::{RequiredWait, SentAnswer};
use crate::metrics::Metric;
use crate::protocol::{ClientId, Slots};
use crate::time::{Duration, Time};

/// So many retries may come at once. urllib3 and others make the first few without a wait.
const FREE_RETRIES: u64 = 4;
/// After those, retry n is hasty if the waits so far average less than n times this. Exponential
/// backoff from 25 ms with full jitter does that less than once in 3,000 runs of failures.
const MEAN_WAIT_PER_RETRY: Duration = Duration::from_millis(2);
const MAX_HASTY_WAIT: Duration = Duration::from_millis(100);
/// A wait this long shows backoff, and starts the count afresh.
const REAL_WAIT: Duration = Duration::SECOND;
/// So many retries with waits this short are hasty, however many workers share them.
const FLOOD_RETRIES: u64 = 200;
const FLOOD_WAIT: Duration = Duration::from_millis(5);
/// Credentials can be mended at the provider, so a client may try them again after this long.
const AUTHENTICATION_PAUSE: Duration = Duration::from_secs(30);

/// What has become of the requests with one identity.
#[derive(Default)]
struct History {
    client: ClientId,
    uniqueness: Uniqueness,
    in_flight: u32,
    successes: u32,
    has_overlapped: bool,
    /// Those of the latest request; `None` before the first.
    credentials: Option<u64>,
    /// Whether they have differed. That may be a fresh token, or another customer's request.
    has_several_accounts: bool,
    /// Most requests never have any, so it is kept apart.
    trouble: Option<Box<Trouble>>,
}

#[derive(Default)]
struct Trouble {
    wait: RequiredWait,
    /// Whether the wait is that of a pending job, and not of a refusal.
    is_pending: bool,
    /// Whether some early request did not plainly come from another worker.
    has_unexplained_haste: bool,
    lost: Option<Lost>,
    /// A transient failure that has not been retried yet.
    failure: Option<Exchange>,
    retries: u64,
    waited: Duration,
    rejection: Option<Rejection>,
    /// How often in a row a permanent error has been retried.
    hopeless_retries: u32,
    suspicions: Vec<Suspicion>,
}

struct Lost {
    answer: Exchange,
    idempotency_key: Option<u64>,
    /// How many of the client's reads had been answered by then.
    reads: u64,
}

struct Rejection {
    answer: Exchange,
    headers: u64,
    credentials: u64,
    is_certain: bool,
}

impl History {
    /// Whether identical requests seem to be separate pieces of work that run side by side.
    fn is_shared(&self, clients: &Clients) -> bool {
        let is_routine = self.uniqueness == Uniqueness::Bare || self.successes > 1;
        match self.uniqueness {
            Uniqueness::Certain => false,
            Uniqueness::Unknown => true,
            _ if self.has_overlapped || self.has_several_accounts => true,
            _ => is_routine && clients.is_concurrent(self.client),
        }
    }

    fn judge(&self, clients: &Clients, grades: &mut Grades) {
        let Some(trouble) = &self.trouble else { return };
        for suspicion in &trouble.suspicions {
            let metric = suspicion.first.metric;
            let is_about_a_wait = matches!(metric, Metric::EarlyRetries | Metric::EarlyPolls);
            if !self.is_shared(clients) {
                grades.uphold(*suspicion);
            } else if trouble.has_unexplained_haste || !is_about_a_wait {
                grades.doubt(self.client, metric);
            }
        }
    }
}

impl Trouble {
    fn check_wait(&mut self, visit: &mut Visit, clients: &mut Clients, grades: &mut Grades) {
        let Some(answer) = self.wait.broken_by(visit.arrival, true) else {
            if self
                .failure
                .is_some_and(|refusal| refusal.at < self.wait.until)
                && !self.has_unexplained_haste
                && let Some(client) = clients.get_mut(visit.client)
            {
                client.has_waited_alone = true;
            }
            return;
        };
        let metric = if self.is_pending {
            Metric::EarlyPolls
        } else {
            Metric::EarlyRetries
        };
        if visit.is_of_one_worker {
            return grades.blame(visit, metric, answer.exchange);
        }
        self.has_unexplained_haste |= !clients.is_another_worker(visit, answer);
        grades.suspect(&mut self.suspicions, visit, metric, answer.exchange);
    }

    /// `is_routine_write` is for a write that has succeeded before, and so may be new work again.
    fn check_backoff(&mut self, visit: &mut Visit, is_routine_write: bool, grades: &mut Grades) {
        let Some(failure) = self.failure.take() else {
            return;
        };
        let wait = visit.arrival.began - failure.at;
        self.retries += 1;
        self.waited += wait;
        if wait >= REAL_WAIT {
            self.retries = 0;
            self.waited = Duration::ZERO;
        }
        let enough = (MEAN_WAIT_PER_RETRY * self.retries).min(MAX_HASTY_WAIT) * self.retries;
        if self.retries <= FREE_RETRIES
            || self.waited >= enough
            || visit.has_mistake(Metric::EarlyRetries)
        {
            return;
        }
        if self.retries >= FLOOD_RETRIES && self.waited < FLOOD_WAIT * self.retries {
            grades.blame(visit, Metric::HastyRetries, failure);
        } else if is_routine_write {
            grades.doubt(visit.client, Metric::HastyRetries);
        } else {
            grades.suspect(&mut self.suspicions, visit, Metric::HastyRetries, failure);
        }
    }

    fn check_rejection(&mut self, visit: &mut Visit, grades: &mut Grades) {
        let Some(rejection) = self.rejection.take() else {
            return;
        };
        let identity = visit.identity;
        let mut is_unchanged = identity.headers == rejection.headers;
        if matches!(rejection.answer.status, 401 | 403 | 407) {
            is_unchanged &= identity.credentials == rejection.credentials
                && visit.arrival.began - rejection.answer.at < AUTHENTICATION_PAUSE;
        }
        self.hopeless_retries = if is_unchanged {
            self.hopeless_retries + 1
        } else {
            0
        };
        if self.hopeless_retries < 2 {
            return;
        }
        if rejection.is_certain {
            grades.suspect(
                &mut self.suspicions,
                visit,
                Metric::HopelessRetries,
                rejection.answer,
            );
        } else {
            grades.doubt(visit.client, Metric::HopelessRetries);
        }
    }
}

#[derive(Default)]
pub(super) struct Repeats {
    histories: Slots<History>,
    /// Requests that were forgotten while a retry was still to be expected.
    pub evictions: u64,
}

impl Repeats {
    /// `is_own` is for a request that simctl's provider serves, which shows a duplicate by making it.
    pub(super) fn handle_request(
        &mut self,
        visit: &mut Visit,
        is_own: bool,
        clients: &mut Clients,
        grades: &mut Grades,
    ) {
        let identity = visit.identity;
        let evicted = |old: History| {
            old.judge(clients, grades);
            let awaits_retry = |trouble: &Trouble| {
                trouble.lost.is_some() || trouble.wait.until > visit.arrival.began
            };
            self.evictions += u64::from(old.trouble.as_deref().is_some_and(awaits_retry));
        };
        let Some(history) = self.histories.claim(identity.handle, evicted) else {
            return;
        };
        history.client = visit.client;
        history.uniqueness = identity.uniqueness;
        history.has_overlapped |= history.in_flight > 0;
        history.in_flight += 1;
        let earlier = history.credentials.replace(identity.credentials);
        history.has_several_accounts |= earlier.is_some_and(|own| own != identity.credentials);
        let Some(trouble) = &mut history.trouble else {
            return;
        };
        let is_routine_write = history.successes > 0
            && !identity.is_read
            && identity.uniqueness != Uniqueness::Certain;
        trouble.check_wait(visit, clients, grades);
        trouble.check_backoff(visit, is_routine_write, grades);
        trouble.check_rejection(visit, grades);

        let Some(lost) = trouble.lost.take() else {
            return;
        };
        if identity.idempotency_key.is_some() && identity.idempotency_key == lost.idempotency_key {
            return;
        }
        // A read in between may have shown the client that the write had not taken effect.
        let may_have_looked = !is_own
            && clients
                .get_mut(visit.client)
                .is_some_and(|client| client.reads > lost.reads);
        if is_routine_write || may_have_looked || identity.repetition == Repetition::Unclear {
            grades.doubt(visit.client, resend_metric(is_own));
        } else if is_own {
            visit.repeats = Some(lost.answer);
        } else {
            grades.suspect(
                &mut trouble.suspicions,
                visit,
                Metric::UnsafeResends,
                lost.answer,
            );
        }
    }

    /// A creation has made a job.
    pub(super) fn handle_creation(&mut self, visit: &mut Visit, grades: &mut Grades) {
        if let Some(lost) = visit.repeats
            && let Some(history) = self.histories.get_mut(visit.identity.handle)
        {
            let trouble = history.trouble.get_or_insert_default();
            grades.suspect(&mut trouble.suspicions, visit, Metric::JobsDuplicated, lost);
        }
    }

    /// `until` is when the wait that the answer asks for runs out.
    pub(super) fn handle_answer(
        &mut self,
        visit: &Visit,
        answer: SentAnswer,
        outlook: Outlook,
        until: Option<Time>,
    ) {
        let Some(history) = self.histories.get_mut(visit.identity.handle) else {
            return;
        };
        history.in_flight -= 1;
        history.successes = history
            .successes
            .saturating_add((outlook == Outlook::Succeeded).into());
        if history.trouble.is_none()
            && until.is_none()
            && matches!(outlook, Outlook::Succeeded | Outlook::Open)
        {
            return;
        }
        let trouble = history.trouble.get_or_insert_default();
        if let Some(until) = until {
            trouble.is_pending = outlook == Outlook::Succeeded;
            trouble.wait.set(answer, until.max(trouble.wait.until));
        }
        if outlook == Outlook::Transient {
            trouble.failure = Some(answer.exchange);
        } else {
            trouble.failure = None;
            trouble.retries = 0;
            trouble.waited = Duration::ZERO;
        }
        if matches!(outlook, Outlook::Permanent | Outlook::MaybePermanent) {
            trouble.rejection = Some(Rejection {
                answer: answer.exchange,
                headers: visit.identity.headers,
                credentials: visit.identity.credentials,
                is_certain: outlook == Outlook::Permanent,
            });
        } else {
            trouble.hopeless_retries = 0;
        }
    }

    /// The request's connection has ended with no answer.
    pub(super) fn handle_loss(
        &mut self,
        now: Time,
        visit: &Visit,
        is_own: bool,
        reads: u64,
        grades: &mut Grades,
    ) {
        let Some(history) = self.histories.get_mut(visit.identity.handle) else {
            return;
        };
        history.in_flight -= 1;
        let trouble = history.trouble.get_or_insert_default();
        let answer = visit.answer(now, 0);
        trouble.failure = Some(answer);
        if visit.identity.repetition == Repetition::Harmless {
            return;
        }
        // An identical request that came while this one waited may have been its resend.
        if history.has_overlapped && visit.identity.idempotency_key.is_none() {
            grades.doubt(visit.client, resend_metric(is_own));
        }
        trouble.lost = Some(Lost {
            answer,
            idempotency_key: visit.identity.idempotency_key,
            reads,
        });
    }

    pub(super) fn judge(&self, clients: &Clients, grades: &mut Grades) {
        for history in self.histories.values() {
            history.judge(clients, grades);
        }
    }
}

fn resend_metric(is_own: bool) -> Metric {
    if is_own {
        Metric::JobsDuplicated
    } else {
        Metric::UnsafeResends
    }
}
