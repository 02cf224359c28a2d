//! What clients have been told about each job, and how they polled it.

use super::exchange::{Arrival, Exchange, Visit};
use super::mistakes::Grades;
use super::wait::{RequiredWait, SentAnswer};
use crate::ledger::Measurement;
use crate::metrics::{Histogram, Metric, Part};
use crate::protocol::{ClientId, Condition, JobId, JobState, Slots};
use crate::time::Time;

#[derive(Default)]
pub(super) struct TrackedJob {
    job: JobId,
    /// The client that was last answered. Other clients have not seen that answer.
    client: ClientId,
    pub last_answer: Exchange,
    wait: RequiredWait,
    has_etag: bool,
    /// The first answer that told this client that the job had ended.
    final_answer: Option<SentAnswer>,
    /// Whether any client has been told that the job had ended.
    is_seen: bool,
}

impl TrackedJob {
    /// Counts a poll that was needless, or that did not use the ETag that the client had.
    pub(super) fn grade_poll(&self, condition: Condition, visit: &mut Visit, grades: &mut Grades) {
        if let Some(answer) = self.final_answer
            && answer.precedes(visit.arrival, true)
        {
            grades.blame(visit, Metric::PollsAfterTerminal, answer.exchange);
        }
        if self.has_etag && condition == Condition::None {
            grades.blame(visit, Metric::PollsUnconditional, self.last_answer);
        }
    }

    /// The answer whose Retry-After the poll does not wait out, if there is one.
    pub(super) fn wait_broken_by(&self, poll: Arrival) -> Option<Exchange> {
        Some(self.wait.broken_by(poll, true)?.exchange)
    }
}

#[derive(Default)]
pub(super) struct Jobs {
    tracked: Slots<Option<TrackedJob>>,
    /// The latest job made under each reference, and the request that made it.
    created: Slots<(JobId, Exchange)>,
    lag: Histogram,
    started: u64,
    /// How many jobs were seen to end, indexed by state.
    ended: [u64; 6],
}

/// What an answer says of a job.
pub(super) struct JobUpdate {
    pub job: JobId,
    /// This is `None` unless the answer says that the job has ended.
    pub final_state: Option<JobState>,
    pub has_etag: bool,
    pub wait_until: Option<Time>,
    pub published_at: Option<Time>,
}

impl Jobs {
    /// Returns the request that made an earlier job with the same reference, if there was one.
    pub(super) fn handle_creation(
        &mut self,
        reference: ClientId,
        job: JobId,
        request: Exchange,
    ) -> Option<Exchange> {
        let latest = self.created.claim(reference.0, drop)?;
        // A replayed answer has a job that is not newer, and so does not count.
        if job.0.serial <= latest.0.0.serial {
            return None;
        }
        let (earlier, made_by) = std::mem::replace(latest, (job, request));
        (earlier.0.serial != 0).then_some(made_by)
    }

    pub(super) fn allow_early_poll(&mut self, reference: ClientId) {
        let job = self.created.get(reference.0);
        if let Some(Some(tracked)) = job.and_then(|(job, _)| self.tracked.get_mut(job.0)) {
            tracked.wait = RequiredWait::default();
        }
    }

    /// Returns the job, if its last answer went to this client.
    pub(super) fn last_answered(&self, client: ClientId, job: JobId) -> Option<&TrackedJob> {
        let tracked = self.tracked.get(job.0)?.as_ref()?;
        (tracked.client == client).then_some(tracked)
    }

    pub(super) fn handle_answer(
        &mut self,
        client: ClientId,
        answer: SentAnswer,
        update: JobUpdate,
        grades: &mut Grades,
    ) {
        let evicted = |old: Option<TrackedJob>| {
            if let Some(old) = old.filter(|old| !old.is_seen) {
                self.lag.record_never(1);
                grades.update(old.client, |grade| grade.jobs_never_seen += 1);
            }
        };
        let Some(slot) = self.tracked.claim(update.job.0, evicted) else {
            return;
        };
        self.started += u64::from(slot.is_none());
        let is_seen = slot.as_ref().is_some_and(|tracked| tracked.is_seen);
        // What another client was told does not bind this one.
        slot.take_if(|tracked| tracked.client != client);
        let tracked = slot.get_or_insert(TrackedJob {
            job: update.job,
            client,
            is_seen,
            ..TrackedJob::default()
        });
        tracked.last_answer = answer.exchange;
        tracked.has_etag |= update.has_etag;
        let wait_until = update.wait_until.unwrap_or(answer.exchange.at);
        tracked.wait.set(answer, wait_until);
        let Some(state) = update.final_state else {
            return;
        };
        tracked.final_answer.get_or_insert(answer);
        if tracked.is_seen {
            return;
        }
        tracked.is_seen = true;
        self.ended[state as usize] += 1;
        if state != JobState::Cancelled
            && let Some(published_at) = update.published_at
        {
            let lag = answer.exchange.at - published_at;
            self.lag.record(lag);
            grades.update(client, |grade| grade.add_lag(lag));
        }
    }

    /// `has_ended` says whether the provider has finished a job, or no longer has it.
    pub(super) fn report(
        &self,
        measurement: &mut Measurement,
        grades: &mut Grades,
        has_ended: impl Fn(JobId) -> bool,
    ) {
        let mut lag = self.lag.clone();
        for tracked in self.tracked.values().flatten() {
            if !tracked.is_seen && has_ended(tracked.job) {
                lag.record_never(1);
                grades.update(tracked.client, |grade| grade.jobs_never_seen += 1);
            }
        }
        measurement.chart(Part::Whole, Metric::DetectionLagMean, &lag);
        let measures = &mut measurement.measures;
        lag.report(Part::Whole, crate::metrics::Timing::DetectionLag, measures);

        measures.set(Metric::JobsStarted, self.started);
        let ended: u64 = self.ended.iter().sum();
        measures.set(Metric::JobsUnfinished, self.started - ended);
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
