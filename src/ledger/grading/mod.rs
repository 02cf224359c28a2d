//! Grades real clients by the messages between them and the provider.

mod bursts;
mod grade;
mod jobs;
mod records;
#[cfg(test)]
mod tests;
mod wait;

use std::cmp::Reverse;

pub(crate) use grade::Grade;
pub(crate) use wait::Arrival;

use super::Measurement;
use crate::metrics::Metric;
use crate::protocol::{
    Body, Call, ClientId, Condition, Endpoint, JobId, JobState, RecordId, Request, Response,
    RetryAfter, Slots,
};
use crate::time::{Calendar, Duration, Time};
use bursts::{Bursts, MIN_WAIT};
use jobs::{JobUpdate, Jobs};
use records::Records;
use wait::{RequiredWait, SentAnswer, Subject};

/// Each client's grade, and a total that also includes evicted clients.
#[derive(Clone, Default)]
struct Grades {
    total: Grade,
    clients: Slots<(ClientId, Grade)>,
}

impl Grades {
    /// Changes a client's grade, unless the client has been evicted.
    fn update(&mut self, client: ClientId, change: impl FnOnce(&mut Grade)) {
        if let Some((id, grade)) = self.clients.claim(client.0, drop) {
            *id = client;
            change(grade);
        }
    }

    fn add(&mut self, client: ClientId, metric: Metric, count: u64) {
        if count > 0 {
            self.total.add(metric, count);
            self.update(client, |grade| grade.add(metric, count));
        }
    }

    fn add_bursts(&mut self, bursts: &mut Bursts, now: Time) {
        while let Some(clients) = bursts.poll(now) {
            self.total.add(Metric::SynchronisedBursts, 1);
            for client in clients {
                self.update(client, |grade| grade.add(Metric::SynchronisedBursts, 1));
            }
        }
    }
}

/// The refusals that one workload of a client has had.
#[derive(Default)]
struct Refusals {
    wait: RequiredWait,
    latest: Time,
    /// How many refusals have not yet been followed by a request.
    waiting: u32,
}

/// A refusal binds only the workload that got it: ingest, background traffic or polling.
fn workload_of(call: &Call) -> usize {
    match call {
        Call::Records { .. } | Call::Lookup(_) => 0,
        Call::Shipments(_) | Call::Background | Call::Webhook { .. } => 1,
        Call::Resource { .. } | Call::Resources(_) => 1,
        _ => 2,
    }
}

#[derive(Default)]
pub(crate) struct Grader {
    calendar: Calendar,
    grades: Grades,
    refusals: Slots<Option<Box<[Refusals; 3]>>>,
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

    /// Call this before the id is reused for another record.
    pub(crate) fn forget_record(&mut self, record: RecordId) {
        self.records.forget(record);
    }

    pub(crate) fn handle_request(&mut self, request: &Request, arrival: Arrival) {
        let (client, call) = (request.client, &request.call);
        let grades = &mut self.grades;
        grades.add(client, Metric::Requests, 1);
        let mut is_early_poll = false;
        let mut has_waited = false;
        match call {
            Call::Status { job, condition, .. } => {
                grades.add(client, Metric::Polls, 1);
                if let Some(tracked) = self.jobs.last_answered(client, *job) {
                    tracked.grade_poll(*condition, arrival, grades);
                    is_early_poll = tracked.is_early(arrival) && !call.is_long_poll();
                    has_waited = arrival.began - tracked.answered_at >= MIN_WAIT;
                }
            }
            Call::Jobs(jobs) => {
                grades.add(client, Metric::Polls, 1);
                for tracked in jobs
                    .iter()
                    .filter_map(|job| self.jobs.last_answered(client, *job))
                {
                    // A list has no ETag to send.
                    tracked.grade_poll(Condition::Any, arrival, grades);
                }
            }
            Call::Resource { .. } | Call::Resources(_) => grades.add(client, Metric::Polls, 1),
            Call::Records { batch, .. } => self.records.handle_batch(client, batch, grades),
            _ => {}
        }
        let mut is_early_retry = false;
        if let Some(Some(workloads)) = self.refusals.get_mut(client.0) {
            let refusals = &mut workloads[workload_of(call)];
            is_early_retry = refusals.wait.is_violated_by(arrival, Subject::of(call));
            if refusals.waiting > 0 && arrival.began - refusals.latest >= MIN_WAIT {
                refusals.waiting -= 1;
                has_waited = true;
            }
        }
        if is_early_retry {
            grades.add(client, Metric::EarlyRetries, 1);
        } else if is_early_poll {
            grades.add(client, Metric::EarlyPolls, 1);
        }
        if has_waited {
            self.bursts.add(arrival.began, client);
            grades.add_bursts(&mut self.bursts, arrival.began);
        }
    }

    /// A poll that follows a webhook is not early, whatever the last Retry-After said.
    pub(crate) fn handle_announcement(&mut self, reference: ClientId) {
        self.jobs.allow_early_poll(reference);
    }

    /// Records what the provider did, whether or not its answer arrives.
    pub(crate) fn handle_effect(&mut self, request: &Request, response: &Response) {
        let (client, grades) = (request.client, &mut self.grades);
        match (&request.call, &response.body) {
            (Call::Create { reference, .. }, Body::Job(job)) => {
                let is_duplicate = self.jobs.handle_creation(*reference, job.id);
                grades.add(client, Metric::JobsDuplicated, is_duplicate.into());
            }
            (Call::Records { key, .. }, Body::Verdicts(verdicts)) => {
                let duplicates = self.records.handle_write(*key, verdicts);
                grades.add(client, Metric::RecordsDuplicated, duplicates);
            }
            _ => {}
        }
    }

    /// Records an answer that was sent to a client that was still connected.
    pub(crate) fn handle_answer(
        &mut self,
        now: Time,
        request: &Request,
        arrival: Arrival,
        response: &Response,
        published_at: impl Fn(JobId) -> Option<Time>,
    ) {
        let (client, call) = (request.client, &request.call);
        let answer = SentAnswer {
            at: now,
            connection: arrival.connection,
            subject: Subject::of(call),
        };
        let wait_until = self.wait_until(now, response);
        if response.is_refusal() {
            let Some(workloads) = self.refusals.claim(client.0, drop) else {
                return;
            };
            let refusals = &mut workloads.get_or_insert_default()[workload_of(call)];
            // Refusals from before the last pause were retried at once, or never will be.
            if now - refusals.latest >= MIN_WAIT {
                refusals.waiting = 0;
            }
            refusals.waiting = refusals.waiting.saturating_add(1);
            refusals.latest = now;
            if let Some(until) = wait_until {
                refusals.wait.set(answer, until.max(refusals.wait.until));
            }
            return;
        }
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
                .handle_answer(client, answer, update, &mut self.grades);
        };
        if let (Body::Empty, Call::Status { job, .. }) = (&response.body, call) {
            tell(*job, None);
        }
        for view in response.body.jobs() {
            tell(view.id, Some(view.state));
        }
        self.records.handle_answer(&response.body);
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

    /// Adds the totals to `measurement`, and returns each client's grade, with the most faults first.
    pub(crate) fn grade(
        &self,
        measurement: &mut Measurement,
        published_at: impl Fn(JobId) -> Option<Time>,
    ) -> Vec<(ClientId, Grade)> {
        let mut grades = self.grades.clone();
        grades.add_bursts(&mut self.bursts.clone(), Time::NEVER);
        let has_ended = |job| published_at(job).is_some();
        self.jobs.report(measurement, &mut grades, has_ended);
        self.records.report(&mut measurement.measures);
        for fault in Grade::FAULTS {
            measurement.measures.set(fault, grades.total.count(fault));
        }
        let mut clients: Vec<_> = grades.clients.values().cloned().collect();
        clients.retain(|(_, grade)| grade.count(Metric::Requests) > 0);
        clients.sort_by_cached_key(|(client, grade)| (Reverse(grade.faults()), client.0.serial));
        clients
    }
}
