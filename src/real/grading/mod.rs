//! Grades real clients by the messages between them and the provider.
//!
//! Where it cannot tell whether a client made a mistake, it neither accuses nor clears: that figure
//! is unknown, unless the same mistake is known from other requests.

mod bursts;
mod clients;
mod exchange;
mod grade;
mod jobs;
mod mistakes;
mod records;
mod repeats;
#[cfg(test)]
mod tests;
mod wait;

pub(crate) use exchange::{
    Arrival, Exchange, Identity, Mistake, Outlook, Repetition, Uniqueness, Visit,
};
pub(crate) use grade::Grade;
pub(crate) use mistakes::{Grades, remedy};
pub(crate) use records::RecordFacts;

use crate::ledger::Measurement;
use crate::metrics::Metric;
use crate::protocol::{
    Body, Call, ClientId, Condition, Endpoint, JobId, JobState, RecordId, Response, RetryAfter,
};
use crate::time::{Calendar, Duration, Time};
use bursts::{Bursts, MIN_WAIT};
use clients::{Clients, Scope};
use jobs::{JobUpdate, Jobs};
use records::Records;
use repeats::Repeats;
use wait::SentAnswer;

/// These need the documents of jobs and records, which simctl does not read in an upstream's answers.
const NEED_DOCUMENTS: [Metric; 8] = [
    Metric::EarlyPolls,
    Metric::PollsUnconditional,
    Metric::PollsAfterTerminal,
    Metric::RecordsResentInvalid,
    Metric::RecordsResentAccepted,
    Metric::RecordsDuplicated,
    Metric::JobsDuplicated,
    Metric::RejectionsIgnored,
];

/// An answer that was sent to a client that was still connected.
pub(crate) struct Delivery<'a> {
    pub at: Time,
    /// As the client could read it.
    pub response: &'a Response,
    pub outlook: Outlook,
    /// The endpoints that the limit or fault behind a refusal applies to. `None` for a refusal by
    /// the user's own service, which is taken to speak only for the same request.
    pub refused_endpoints: Option<&'a [Endpoint]>,
    pub records: &'a [RecordFacts],
}

/// Tell it of each request, then of its effect, and of its answer or the loss of that.
/// A `call` of `None` is a request that never reached the provider.
#[derive(Default)]
pub(crate) struct Grader {
    calendar: Calendar,
    grades: Grades,
    clients: Clients,
    repeats: Repeats,
    jobs: Jobs,
    records: Records,
    bursts: Bursts,
}

impl Grader {
    pub(crate) fn new(calendar: Calendar) -> Self {
        Self {
            calendar,
            ..Self::default()
        }
    }

    pub(crate) fn evictions(&self) -> u64 {
        self.repeats.evictions
    }

    /// Call this before the id is reused for another record.
    pub(crate) fn forget_record(&mut self, record: RecordId) {
        self.records.forget(record, &mut self.grades);
    }

    pub(crate) fn handle_request(
        &mut self,
        visit: &mut Visit,
        call: Option<&Call>,
        records: &[RecordFacts],
    ) {
        let grades = &mut self.grades;
        self.clients.handle_request(visit, grades);
        self.repeats
            .handle_request(visit, is_own(call), &mut self.clients, grades);
        let Some(call) = call else { return };
        let endpoint = call.endpoint().unwrap_or(Endpoint::Other);
        grades.add(visit.client, Metric::Requests, 1);
        if endpoint == Endpoint::Status {
            grades.add(visit.client, Metric::Polls, 1);
        }
        let now = visit.arrival.began;
        let mut has_waited = false;
        if let Some(client) = self.clients.get_mut(visit.client) {
            if !visit.has_mistake(Metric::EarlyRetries) {
                client.check_waits(visit, Scope::of(call, endpoint), grades);
            }
            has_waited = client.take_waiting(now);
        }
        match call {
            Call::Status { job, condition, .. } => {
                if let Some(tracked) = self.jobs.last_answered(visit.client, *job) {
                    // A poll by POST cannot be conditional.
                    let condition = if visit.identity.is_read {
                        *condition
                    } else {
                        Condition::Any
                    };
                    tracked.grade_poll(condition, visit, grades);
                    if let Some(answer) = tracked.wait_broken_by(visit.arrival)
                        && !call.is_long_poll()
                        && !visit.has_mistake(Metric::EarlyRetries)
                    {
                        grades.blame(visit, Metric::EarlyPolls, answer);
                    }
                    has_waited |= now - tracked.last_answer.at >= MIN_WAIT;
                }
            }
            Call::Jobs(jobs) => {
                for job in jobs {
                    if let Some(tracked) = self.jobs.last_answered(visit.client, *job) {
                        // A list has no ETag to send.
                        tracked.grade_poll(Condition::Any, visit, grades);
                    }
                }
            }
            Call::Records { batch, .. } => self.records.handle_batch(visit, batch, records, grades),
            Call::Other(other) if other.status.is_none() => {
                for metric in NEED_DOCUMENTS {
                    grades.doubt(visit.client, metric);
                }
            }
            _ => {}
        }
        if has_waited {
            self.bursts.add(now, visit.client);
            count_bursts(&mut self.bursts, now, grades);
        }
    }

    /// A poll that follows a webhook is not early, whatever the last Retry-After said.
    pub(crate) fn handle_announcement(&mut self, reference: ClientId) {
        self.jobs.allow_early_poll(reference);
    }

    /// Records what the provider did, whether or not its answer arrives.
    pub(crate) fn handle_effect(&mut self, visit: &mut Visit, call: &Call, response: &Response) {
        let grades = &mut self.grades;
        match (call, &response.body) {
            (Call::Create { reference, .. }, Body::Job(job)) => {
                match self.jobs.handle_creation(*reference, job.id, visit.request) {
                    Some(earlier) => grades.blame(visit, Metric::JobsDuplicated, earlier),
                    None => self.repeats.handle_creation(visit, grades),
                }
            }
            (Call::Records { key, .. }, Body::Verdicts(verdicts)) => {
                self.records.handle_write(visit, *key, verdicts, grades)
            }
            _ => {}
        }
    }

    pub(crate) fn handle_answer(
        &mut self,
        visit: &mut Visit,
        call: Option<&Call>,
        delivery: &Delivery<'_>,
        published_at: impl Fn(JobId) -> Option<Time>,
    ) {
        let response = delivery.response;
        let answer = SentAnswer {
            exchange: visit.answer(delivery.at, response.status),
            connection: visit.arrival.connection,
        };
        let wait_until = self.wait_until(delivery.at, response);
        // The hints of simctl's own jobs are kept with those jobs.
        let is_pending = response.is_success() && visit.identity.is_read && !is_own(call);
        let binding_wait = if response.is_refusal() || is_pending {
            wait_until
        } else {
            None
        };
        self.repeats
            .handle_answer(visit, answer, delivery.outlook, binding_wait);
        if let Some(until) = binding_wait {
            self.clients.hold_connection(answer.connection, until);
        }
        let (Some(call), Some(client)) = (call, self.clients.get_mut(visit.client)) else {
            return;
        };
        if response.is_refusal() {
            client.handle_refusal(delivery.at);
            if let (Some(until), Some(endpoints)) = (wait_until, delivery.refused_endpoints) {
                for endpoint in endpoints.iter().copied().chain(call.endpoint()) {
                    client.set_wait(Scope::of(call, endpoint), answer, until);
                }
            }
            return;
        }
        client.reads += u64::from(visit.identity.is_read);
        let mut tell = |job, state: Option<JobState>| {
            let final_state = state.filter(|state| state.is_terminal());
            let update = JobUpdate {
                job,
                final_state,
                has_etag: response.etag.is_some() && call.endpoint() == Some(Endpoint::Status),
                wait_until,
                published_at: final_state.and_then(|_| published_at(job)),
            };
            self.jobs
                .handle_answer(visit.client, answer, update, &mut self.grades);
        };
        if let (Body::Empty, Call::Status { job, .. }) = (&response.body, call) {
            tell(*job, None);
        }
        for view in response.body.jobs() {
            tell(view.id, Some(view.state));
        }
        self.records.handle_answer(
            visit,
            answer.exchange,
            &response.body,
            delivery.records,
            &mut self.grades,
        );
    }

    /// The request's connection has ended with no answer.
    pub(crate) fn handle_loss(&mut self, now: Time, visit: &Visit, call: &Call) {
        let reads = self
            .clients
            .get_mut(visit.client)
            .map_or(0, |client| client.reads);
        self.repeats
            .handle_loss(now, visit, is_own(Some(call)), reads, &mut self.grades);
    }

    /// An answer on this connection broke off after its headers, so its client may send the request again.
    pub(crate) fn handle_broken_answer(&mut self, connection: u64) {
        if let Some(client) = self.clients.on_connection(connection) {
            self.grades.doubt(client, Metric::UnsafeResends);
        }
    }

    pub(crate) fn handle_close(&mut self, connection: u64) {
        self.clients.handle_close(connection);
    }

    fn wait_until(&self, now: Time, response: &Response) -> Option<Time> {
        let mut wait = response.hint(self.calendar, now)?;
        // Date is rounded down to the second. So a client that waits until the Retry-After date comes
        // sooner than one that waits for the difference between the two dates. Both are right.
        if matches!(response.retry_after, Some(RetryAfter::Date(_))) && response.date.is_some() {
            let clock = self.calendar.date(now);
            wait = wait - (clock - Duration::from_secs(clock.as_secs()));
        }
        Some(now + wait)
    }

    /// Judges all that is suspected, and adds the totals to `measurement`. `is_over` is whether
    /// serving has ended.
    pub(crate) fn grade(
        &self,
        is_over: bool,
        measurement: &mut Measurement,
        published_at: impl Fn(JobId) -> Option<Time>,
    ) -> Grades {
        let mut grades = self.grades.clone();
        count_bursts(&mut self.bursts.clone(), Time::NEVER, &mut grades);
        self.clients.judge(&mut grades);
        self.repeats.judge(&self.clients, &mut grades);
        let has_ended = |job| published_at(job).is_some();
        self.jobs.report(measurement, &mut grades, has_ended);
        let measures = &mut measurement.measures;
        self.records.report(is_over, measures, &mut grades);
        for mistake in Grade::MISTAKES {
            measures.set(mistake, grades.total.value(mistake));
        }
        measures.set(Metric::ClientMistakes, grades.total.mistakes());
        grades
    }
}

fn is_own(call: Option<&Call>) -> bool {
    call.is_some_and(|call| call.other().is_none())
}

fn count_bursts(bursts: &mut Bursts, now: Time, grades: &mut Grades) {
    let metric = Metric::SynchronisedBursts;
    while let Some((at, clients)) = bursts.poll(now) {
        grades.total.add(metric, 1);
        grades.keep_example(Mistake {
            metric,
            client: clients[0],
            request: Exchange {
                at,
                ..Exchange::default()
            },
            evidence: None,
            suspicion: None,
        });
        for client in clients {
            grades.update(client, |grade| grade.add(metric, 1));
        }
    }
}
