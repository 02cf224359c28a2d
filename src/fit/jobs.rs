//! Follows each job from one poll to the next.

use std::io;

use rustc_hash::FxHashMap;

use super::first_wait;
use super::job::Job;
use super::job_times::JobTimes;
use super::requests::{Request, Requests};
use super::routes::Role;
use super::sample::{Sample, Sorted};
use super::waits::{Gaps, Waits};
use crate::metrics::Unit;
use crate::metrics::figures::{self, number, seconds};

/// With more jobs than this in memory, the half that was polled longest ago is taken to be over.
const MAX_OPEN: usize = 400_000;
const JOBS_KEPT: usize = 50_000;

/// How the clients poll, and how long their jobs take.
pub(super) struct Polling {
    pub waits: Waits,
    /// Those of the log, and those that `waits` gives.
    pub wait_samples: [Sorted; 2],
    /// How finely the log gives its times, in seconds.
    pub resolution: f64,
    pub job_times: JobTimes,
    /// A job that is first polled before then may be older than the log.
    pub cutoff: f64,
    /// Whether jobs were no longer being created when the log ended.
    pub has_wound_down: bool,
    /// How many polls each job of a sample had.
    pub polls_by_job: Vec<u32>,
    has_forgotten_jobs: bool,
}

/// What one pass over the polls shows.
struct Survey {
    jobs: Sample<Job>,
    gaps: Gaps,
    latencies: Sample<f64>,
    /// The earliest of each.
    creations: Vec<f64>,
    first_polls: Vec<f64>,
    last_creation: f64,
    /// The shortest silence after which a job was taken to be over, for want of memory.
    shortest_silence: f64,
}

impl Survey {
    /// The waits of a job that is first polled before `cutoff` are not counted.
    fn of(requests: &Requests, cutoff: f64) -> io::Result<Self> {
        let mut survey = Self {
            jobs: Sample::new(JOBS_KEPT),
            gaps: Gaps::default(),
            latencies: Sample::new(JOBS_KEPT),
            creations: Vec::new(),
            first_polls: Vec::new(),
            last_creation: 0.0,
            shortest_silence: f64::INFINITY,
        };
        let mut open = FxHashMap::default();
        requests.each(|request| match request.role {
            Role::Create if request.is_served() => {
                survey.last_creation = request.at;
                if survey.creations.len() < JOBS_KEPT {
                    survey.creations.push(request.at);
                }
            }
            Role::Poll if request.status != 404 => survey.add_poll(request, &mut open, cutoff),
            _ => {}
        })?;
        for job in open.into_values() {
            survey.jobs.add(job);
        }
        survey.jobs.kept.retain(|job| job.first >= cutoff);
        Ok(survey)
    }

    fn add_poll(&mut self, poll: &Request, open: &mut FxHashMap<u64, Job>, cutoff: f64) {
        let job = open.entry(poll.id).or_insert_with(|| {
            if self.first_polls.len() < JOBS_KEPT {
                self.first_polls.push(poll.at);
            }
            Job::new(poll.at)
        });
        if job.was_latest_served && job.first >= cutoff {
            let wait = poll.at - job.latest - poll.latency.unwrap_or(0.0);
            self.gaps.add(job.polls, wait, job.hint.map(f64::from));
        }
        job.add(poll);
        if let (Some(latency), true) = (poll.latency, poll.is_served()) {
            self.latencies.add(latency);
        }
        if open.len() > MAX_OPEN {
            let silence = poll.at - close_older_half(open, &mut self.jobs);
            self.shortest_silence = self.shortest_silence.min(silence);
        }
    }

    fn first_gap(&self, usual: f64, resolution: f64) -> Option<f64> {
        first_wait::of(&self.creations, &self.first_polls, usual, resolution)
    }

    fn waits(&self, resolution: f64) -> Waits {
        let mut waits = Waits::of(&self.gaps, self.latencies.sorted().mean(), resolution);
        waits.set_first(
            self.first_gap(waits.gap(0), resolution),
            self.gaps.is_empty(),
            resolution,
        );
        waits
    }

    /// A job from before the log shows itself within one wait, and there are then more first polls
    /// than creations. It is zero if the log began while nothing was under way.
    fn cutoff(&self, resolution: f64) -> f64 {
        let longest = 1.2 * self.gaps.longest() + resolution;
        let first_gap = self.waits(resolution).gap(0);
        let before = |times: &[f64], end: f64| times.partition_point(|at| *at <= end) as f64;
        let edge = longest + first_gap;
        // With jitter, a first poll may come in half the mean time.
        let created = before(&self.creations, edge - first_gap / 2.0 + resolution);
        if before(&self.first_polls, edge) > 1.05 * created {
            edge
        } else {
            0.0
        }
    }
}

impl Polling {
    pub(super) fn of(requests: &Requests) -> io::Result<Self> {
        let mut survey = Survey::of(requests, 0.0)?;
        let cutoff = survey.cutoff(requests.resolution);
        if cutoff > 0.0 {
            // An old job's later waits would be taken for its first ones.
            survey = Survey::of(requests, cutoff)?;
        }
        let waits = survey.waits(requests.resolution);
        Ok(Self {
            wait_samples: waits.beside(&survey.gaps, requests.resolution),
            resolution: requests.resolution,
            job_times: JobTimes::of(&survey.jobs.kept, &waits, requests),
            cutoff,
            has_wound_down: survey.last_creation + waits.longest_gap() < requests.span,
            polls_by_job: survey.jobs.kept.iter().map(|job| job.polls).collect(),
            has_forgotten_jobs: survey.shortest_silence < waits.longest_gap(),
            waits,
        })
    }

    /// The moment of the log that is the scenario's time 0.
    pub(super) fn start(&self) -> f64 {
        (self.cutoff - self.waits.gap(0)).max(0.0)
    }

    pub(super) fn cautions(&self) -> Vec<String> {
        let percent = |share: f64| figures::value(Unit::Ratio, share.into());
        let times = &self.job_times;
        let mut cautions = Vec::new();
        if times.beyond_the_log > 0.02 {
            cautions.push(format!("{} of jobs may take longer than {}, the most that the log shows. A longer log would tell.", percent(times.beyond_the_log), seconds(times.longest())));
        }
        let at_first_poll = self
            .polls_by_job
            .iter()
            .filter(|polls| **polls == 1)
            .count() as f64
            / self.polls_by_job.len() as f64;
        if at_first_poll > 0.2 {
            cautions.push(format!("{} of jobs were done by their first poll, so the log cannot show how much sooner. Figures for a shorter wait rest on an even spread.", percent(at_first_poll)));
        }
        if self.has_forgotten_jobs {
            cautions.push(format!("Over {} jobs were under way at once, so some were taken for two, and job times are too short.", number(MAX_OPEN as f64 / 2.0)));
        }
        cautions
    }
}

/// Returns the time of the last poll that it closed.
fn close_older_half(open: &mut FxHashMap<u64, Job>, jobs: &mut Sample<Job>) -> f64 {
    let mut times = Vec::from_iter(open.values().map(|job| job.latest));
    let median = *times.select_nth_unstable_by(MAX_OPEN / 2, f64::total_cmp).1;
    for (_, job) in open.extract_if(|_, job| job.latest <= median) {
        jobs.add(job);
    }
    median
}
