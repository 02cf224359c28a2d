//! One job. Its times and failures are drawn again from its key when needed, and not stored.

use crate::protocol::{ClientId, ETag, JobId, JobState, JobView};
use crate::random::{Purpose, Seed, Stream};
use crate::scenario::{Jobs, Sources};
use crate::time::{Duration, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Its `queued` time is not over.
    Preparing,
    WaitingForWorker,
    /// It has, or needs no, worker; it runs from `started`.
    Scheduled,
    Done,
    Cancelled,
}

#[derive(Clone, Copy)]
pub(super) enum Draw {
    Queued,
    Running,
    Failures,
    HintError,
}

pub(super) struct Job {
    pub reference: ClientId,
    /// The reference's previous job; the default id if there is none.
    pub older: JobId,
    pub created: Time,
    pub started: Time,
    pub ends: Time,
    /// How many jobs its reference had before it.
    pub ordinal: u16,
    pub phase: Phase,
    pub announce: bool,
    /// Nothing can name it any more.
    pub orphaned: bool,
}

impl Job {
    /// Keyed by the poller and not by the job's id, so that it is the same under every strategy.
    pub(super) fn stream(&self, seed: Seed, draw: Draw) -> Stream {
        seed.branch(self.ordinal.into())
            .branch(draw as u64)
            .stream(Purpose::JobTime, self.reference.0.serial.into())
    }

    pub(super) fn ready_at(&self, config: &Jobs, seed: Seed) -> Time {
        self.created + config.queued.draw(&mut self.stream(seed, Draw::Queued))
    }

    pub(super) fn running_time(&self, config: &Jobs, seed: Seed) -> Duration {
        config.draw_running(&mut self.stream(seed, Draw::Running))
    }

    pub(super) fn schedule(&mut self, start: Time, config: &Jobs, seed: Seed) {
        self.phase = Phase::Scheduled;
        self.started = start;
        self.ends = start + self.running_time(config, seed);
    }

    pub(super) fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Done | Phase::Cancelled)
    }

    /// `updated_at` counts from time zero.
    #[inline(always)]
    pub(super) fn view(&self, id: JobId, now: Time, config: &Jobs, seed: Seed) -> JobView {
        let total = config.sources.count() as u8;
        let (state, completed, updated) = match self.phase {
            Phase::Done => (JobState::Completed, total, self.ends),
            Phase::Cancelled => (JobState::Cancelled, 0, self.ends),
            Phase::Scheduled if now >= self.started => {
                let (completed, since_start) = self.progress(now - self.started, config, seed);
                (JobState::Running, completed, self.started + since_start)
            }
            _ => (JobState::Queued, 0, self.created),
        };
        let failed = self.failures_among(completed, config, seed);
        let state = match state {
            JobState::Completed if failed == total => JobState::Failed,
            JobState::Completed if failed > 0 => JobState::Partial,
            other => other,
        };
        JobView {
            id,
            state,
            completed_sources: completed,
            failed_sources: failed,
            total_sources: total,
            updated_at: updated.since_start(),
        }
    }

    /// The sources finished so far, short of the last, and how long the latest of them took.
    #[inline(always)]
    fn progress(&self, elapsed: Duration, config: &Jobs, seed: Seed) -> (u8, Duration) {
        match &config.sources {
            Sources::Even(1) => (0, Duration::ZERO),
            Sources::Even(sources) => {
                let step = ((self.ends - self.started).as_nanos() / u64::from(*sources)).max(1);
                let completed = (elapsed.as_nanos() / step).min(u64::from(*sources) - 1);
                (completed as u8, Duration::from_nanos(step * completed))
            }
            Sources::Timed(times) => {
                let mut stream = self.stream(seed, Draw::Running);
                let finished = times
                    .iter()
                    .map(|time| time.draw(&mut stream))
                    .filter(|time| *time <= elapsed && *time < self.ends - self.started);
                finished.fold((0, Duration::ZERO), |(count, latest), time| {
                    (count + 1, latest.max(time))
                })
            }
        }
    }

    /// When its state or progress next changes short of its end, as far as that is known yet.
    pub(super) fn next_change(&self, now: Time, config: &Jobs, seed: Seed) -> Time {
        if self.phase != Phase::Scheduled || now < self.started {
            return self.started;
        }
        let (elapsed, total) = (now - self.started, self.ends - self.started);
        let next = match &config.sources {
            Sources::Even(sources) => {
                let step = (total.as_nanos() / u64::from(*sources)).max(1);
                let next = elapsed.as_nanos() / step + 1;
                (next < u64::from(*sources)).then(|| Duration::from_nanos(step * next))
            }
            Sources::Timed(times) => {
                let mut stream = self.stream(seed, Draw::Running);
                let times = times.iter().map(|time| time.draw(&mut stream));
                times.filter(|time| elapsed < *time && *time < total).min()
            }
        };
        next.map_or(Time::NEVER, |time| self.started + time)
    }

    fn failures_among(&self, completed: u8, config: &Jobs, seed: Seed) -> u8 {
        if completed == 0 || config.source_failure.get() == 0.0 {
            return 0;
        }
        let mut stream = self.stream(seed, Draw::Failures);
        (0..completed)
            .filter(|_| stream.happens(config.source_failure))
            .count() as u8
    }
}

/// It rises with every change of state or progress.
pub(super) fn etag_of(view: &JobView) -> ETag {
    let version = match view.state {
        JobState::Queued => 0,
        JobState::Cancelled => u16::MAX,
        _ => 1 + u16::from(view.completed_sources),
    };
    ETag {
        job_serial: view.id.0.serial,
        version,
    }
}
