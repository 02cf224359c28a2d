//! What clients have been told of each job, and how they polled it.

use super::Book;
use super::bursts::SHORTEST_WAIT;
use super::hold::{Arrival, Hold, Subject, Told};
use crate::ledger::Measurement;
use crate::metrics::{Histogram, Metric, Part};
use crate::protocol::{ClientId, Condition, JobId, JobState, JobView, Slots};
use crate::time::Time;

struct Watch {
    job: JobId,
    /// The client that was last answered. Another cannot be blamed for not knowing what it was told.
    client: ClientId,
    answered_at: Time,
    hold: Hold,
    has_etag: bool,
    told_of_end: Option<Told>,
    is_seen: bool,
}

#[derive(Default)]
pub(super) struct Jobs {
    watches: Slots<Option<Watch>>,
    /// The latest job made under each reference.
    created: Slots<JobId>,
    lag: Histogram,
    started: u64,
    /// By state.
    ended: [u64; 6],
}

/// What an answer says of a job.
pub(super) struct News<'a> {
    pub job: JobId,
    pub view: Option<&'a JobView>,
    pub has_etag: bool,
    pub wait_until: Option<Time>,
    pub published: Option<Time>,
}

impl Jobs {
    pub fn handle_creation(
        &mut self,
        client: ClientId,
        reference: ClientId,
        job: JobId,
        book: &mut Book,
    ) {
        let Some(latest) = self.created.claim(reference.0, drop) else {
            return;
        };
        // A replayed answer names a job that is no newer.
        if job.0.serial > latest.0.serial {
            book.add(
                client,
                Metric::JobsDuplicated,
                u64::from(latest.0.serial != 0),
            );
            *latest = job;
        }
    }

    pub fn invite_poll(&mut self, reference: ClientId) {
        let job = self.created.get(reference.0);
        if let Some(Some(watch)) = job.and_then(|job| self.watches.get_mut(job.0)) {
            watch.hold = Hold::default();
        }
    }

    /// Gives whether the poll is early, and whether it comes after a wait.
    pub fn handle_poll(
        &self,
        client: ClientId,
        job: JobId,
        condition: Condition,
        arrival: Arrival,
        book: &mut Book,
    ) -> (bool, bool) {
        let watch = self.watches.get(job.0).and_then(Option::as_ref);
        let Some(watch) = watch.filter(|watch| watch.client == client) else {
            return (false, false);
        };
        let subject = Some(Subject::Job(job));
        let is_needless = watch
            .told_of_end
            .is_some_and(|told| told.precedes(arrival, subject));
        book.add(client, Metric::PollsAfterTerminal, is_needless.into());
        book.add(
            client,
            Metric::PollsUnconditional,
            (watch.has_etag && condition == Condition::None).into(),
        );
        (
            watch.hold.is_broken_by(arrival, subject),
            arrival.began - watch.answered_at >= SHORTEST_WAIT,
        )
    }

    pub fn handle_answer(&mut self, client: ClientId, told: Told, news: News, book: &mut Book) {
        let evicted = |old: Option<Watch>| {
            if let Some(old) = old.filter(|old| !old.is_seen) {
                self.lag.record_never(1);
                book.grade_of(old.client)
                    .into_iter()
                    .for_each(|grade| grade.jobs_never_seen += 1);
            }
        };
        let Some(place) = self.watches.claim(news.job.0, evicted) else {
            return;
        };
        self.started += u64::from(place.is_none());
        let is_seen = place.as_ref().is_some_and(|watch| watch.is_seen);
        place.take_if(|watch| watch.client != client);
        let watch = place.get_or_insert(Watch {
            job: news.job,
            client,
            answered_at: told.at,
            hold: Hold::default(),
            has_etag: false,
            told_of_end: None,
            is_seen,
        });
        let told = Told {
            subject: Some(Subject::Job(news.job)),
            ..told
        };
        watch.answered_at = told.at;
        watch.has_etag |= news.has_etag;
        watch.hold.set(told, news.wait_until.unwrap_or(told.at));
        let Some(view) = news.view.filter(|view| view.state.is_terminal()) else {
            return;
        };
        watch.told_of_end.get_or_insert(told);
        if std::mem::replace(&mut watch.is_seen, true) {
            return;
        }
        self.ended[view.state as usize] += 1;
        if let Some(published) = news.published.filter(|_| view.state != JobState::Cancelled) {
            self.lag.record(told.at - published);
            book.grade_of(client)
                .into_iter()
                .for_each(|grade| grade.add_lag(told.at - published));
        }
    }

    /// `is_missed` says whether a job has ended, or is gone, with no client having seen it.
    pub fn report(
        &self,
        measurement: &mut Measurement,
        book: &mut Book,
        is_missed: impl Fn(JobId) -> bool,
    ) {
        let mut lag = self.lag.clone();
        for watch in self
            .watches
            .values()
            .flatten()
            .filter(|watch| !watch.is_seen && is_missed(watch.job))
        {
            lag.record_never(1);
            book.grade_of(watch.client)
                .into_iter()
                .for_each(|grade| grade.jobs_never_seen += 1);
        }
        let measures = &mut measurement.measures;
        lag.report(Part::Whole, crate::metrics::Timing::DetectionLag, measures);
        measurement.detection_lag = lag.quantiles();
        measures.set(Metric::JobsStarted, self.started);
        measures.set(
            Metric::JobsUnfinished,
            self.started - self.ended.iter().sum::<u64>(),
        );
        for (metric, state) in [
            (Metric::JobsCompleted, JobState::Completed),
            (Metric::JobsPartial, JobState::Partial),
            (Metric::JobsFailed, JobState::Failed),
            (Metric::JobsCancelled, JobState::Cancelled),
        ] {
            measures.set(metric, self.ended[state as usize]);
        }
    }
}
