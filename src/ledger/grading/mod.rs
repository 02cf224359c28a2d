//! Grades real clients by what passes between them and the provider.

mod bursts;
mod grade;
mod hold;
mod jobs;
mod records;
#[cfg(test)]
mod tests;

pub use grade::Grade;
pub use hold::Arrival;

use super::Measurement;
use crate::metrics::Metric;
use crate::protocol::{
    Body, Call, ClientId, Endpoint, JobId, RecordId, Request, Response, RetryAfter, Slots,
};
use crate::time::{Calendar, Duration, Time};
use bursts::{Bursts, SHORTEST_WAIT};
use hold::{Hold, Subject, Told};
use jobs::{Jobs, News};
use records::Records;

/// Each client's grade, and the total, which outlives evictions.
#[derive(Clone, Default)]
struct Book {
    total: Grade,
    clients: Slots<(ClientId, Grade)>,
}

impl Book {
    fn grade_of(&mut self, client: ClientId) -> Option<&mut Grade> {
        let (id, grade) = self.clients.claim(client.0, drop)?;
        *id = client;
        Some(grade)
    }

    #[inline]
    fn add(&mut self, client: ClientId, metric: Metric, count: u64) {
        if count > 0 {
            self.total.add(metric, count);
            self.grade_of(client)
                .into_iter()
                .for_each(|grade| grade.add(metric, count));
        }
    }

    fn add_bursts(&mut self, bursts: &mut Bursts, now: Time) {
        while let Some(clients) = bursts.poll(now) {
            self.total.add(Metric::SynchronisedBursts, 1);
            for client in clients {
                self.grade_of(client)
                    .into_iter()
                    .for_each(|grade| grade.add(Metric::SynchronisedBursts, 1));
            }
        }
    }
}

/// The refusals that one part of a client has had.
#[derive(Default)]
struct Refusals {
    hold: Hold,
    latest: Time,
    /// Those that no request has yet followed.
    waiting: u32,
}

/// A client's pollers, its ingest workers and the rest each answer for their own refusals.
fn part_of(call: &Call) -> usize {
    match call {
        Call::Records { .. } | Call::Lookup(_) => 0,
        Call::Shipments(_) | Call::Background | Call::Webhook { .. } => 1,
        _ => 2,
    }
}

pub struct Grader {
    calendar: Calendar,
    book: Book,
    refusals: Slots<Option<Box<[Refusals; 3]>>>,
    jobs: Jobs,
    records: Records,
    bursts: Bursts,
}

impl Grader {
    pub fn new(calendar: Calendar) -> Self {
        let (book, refusals, jobs, records, bursts) = Default::default();
        Self {
            calendar,
            book,
            refusals,
            jobs,
            records,
            bursts,
        }
    }

    /// Its id is about to stand for another record.
    pub fn forget_record(&mut self, record: RecordId) {
        self.records.forget(record);
    }

    pub fn handle_request(&mut self, request: &Request, arrival: Arrival) {
        let (client, call, book) = (request.client, &request.call, &mut self.book);
        book.add(client, Metric::Requests, 1);
        let (mut is_early_poll, mut has_waited) = (false, false);
        match call {
            Call::Status { job, condition } => {
                book.add(client, Metric::Polls, 1);
                (is_early_poll, has_waited) = self
                    .jobs
                    .handle_poll(client, *job, *condition, arrival, book);
            }
            Call::Records { batch, .. } => self.records.handle_batch(client, batch, book),
            _ => {}
        }
        let mut is_early_retry = false;
        if let Some(Some(parts)) = self.refusals.get_mut(client.0) {
            let refusals = &mut parts[part_of(call)];
            is_early_retry = refusals.hold.is_broken_by(arrival, Subject::of(call));
            if refusals.waiting > 0 && arrival.began - refusals.latest >= SHORTEST_WAIT {
                refusals.waiting -= 1;
                has_waited = true;
            }
        }
        book.add(client, Metric::EarlyRetries, is_early_retry.into());
        book.add(
            client,
            Metric::EarlyPolls,
            (is_early_poll && !is_early_retry).into(),
        );
        if has_waited {
            self.bursts.add(arrival.began, client);
            book.add_bursts(&mut self.bursts, arrival.began);
        }
    }

    /// A poll that answers a webhook is not early, whatever the last hint said.
    pub fn handle_announcement(&mut self, reference: ClientId) {
        self.jobs.invite_poll(reference);
    }

    /// What the provider did, whether or not its answer arrives.
    pub fn handle_effect(&mut self, request: &Request, response: &Response) {
        match (&request.call, &response.body) {
            (Call::Create { reference, .. }, Body::Job(job)) => {
                self.jobs
                    .handle_creation(request.client, *reference, job.id, &mut self.book);
            }
            (Call::Records { key, .. }, body) => {
                self.records
                    .handle_effect(request.client, *key, body, &mut self.book)
            }
            _ => {}
        }
    }

    /// An answer was sent to a client that was still waiting for it.
    pub fn handle_answer(
        &mut self,
        now: Time,
        request: &Request,
        arrival: Arrival,
        response: &Response,
        published: impl FnOnce(JobId) -> Option<Time>,
    ) {
        let (client, call) = (request.client, &request.call);
        let told = Told {
            at: now,
            connection: arrival.connection,
            subject: Subject::of(call),
        };
        let wait_until = self.wait_until(now, response);
        if response.is_refusal() {
            let Some(parts) = self.refusals.claim(client.0, drop) else {
                return;
            };
            let refusals = &mut parts.get_or_insert_default()[part_of(call)];
            // Refusals from before the last pause were retried at once, or never will be.
            let earlier = if now - refusals.latest < SHORTEST_WAIT {
                refusals.waiting
            } else {
                0
            };
            (refusals.latest, refusals.waiting) = (now, earlier.saturating_add(1));
            if let Some(until) = wait_until {
                refusals.hold.set(told, until.max(refusals.hold.until));
            }
            return;
        }
        let (job, view) = match (&response.body, call) {
            (Body::Job(view), _) => (view.id, Some(view)),
            (Body::Empty, Call::Status { job, .. }) => (*job, None),
            (body, _) => return self.records.handle_answer(body),
        };
        let news = News {
            job,
            view,
            has_etag: response.etag.is_some() && call.endpoint() == Some(Endpoint::Status),
            wait_until,
            published: view
                .filter(|view| view.state.is_terminal())
                .and_then(|_| published(job)),
        };
        self.jobs.handle_answer(client, told, news, &mut self.book);
    }

    fn wait_until(&self, now: Time, response: &Response) -> Option<Time> {
        let hint = response.hint(self.calendar, now)?;
        // Date is cut to the second, so a client that waits for the date itself comes sooner than
        // one that waits out the difference. Both are right.
        let clock = self.calendar.date(now);
        let is_by_date =
            matches!(response.retry_after, Some(RetryAfter::Date(_))) && response.date.is_some();
        let fraction = if is_by_date {
            clock - Duration::from_secs(clock.as_secs())
        } else {
            Duration::ZERO
        };
        Some(now + (hint - fraction))
    }

    /// Adds the totals to `measurement`, and gives each client's grade, the most faults first.
    pub fn grade(
        &self,
        measurement: &mut Measurement,
        published: impl Fn(JobId) -> Option<Time>,
    ) -> Vec<(ClientId, Grade)> {
        let mut book = self.book.clone();
        book.add_bursts(&mut self.bursts.clone(), Time::NEVER);
        self.jobs
            .report(measurement, &mut book, |job| published(job).is_some());
        self.records.report(&mut measurement.measures);
        for fault in Grade::FAULTS {
            measurement.measures.set(fault, book.total.count(fault));
        }
        let mut clients: Vec<_> = book
            .clients
            .values()
            .filter(|(_, grade)| grade.count(Metric::Requests) > 0)
            .cloned()
            .collect();
        clients.sort_by_cached_key(|(client, grade)| {
            (std::cmp::Reverse(grade.faults()), client.0.serial)
        });
        clients
    }
}
