//! How long a job takes up one of the places that `max_open` allows.

use super::resubmission::Submissions;
use super::round_trip;
use crate::protocol::Endpoint;
use crate::random::{Purpose, Seed};
use crate::scenario::{Polling, Scenario, Wait};
use crate::time::Duration;

const SAMPLE: u32 = 2_000;
/// A job that takes more polls than this is seen so soon, for its length, that the lag is no matter.
const MAX_POLLS: u32 = 500;

/// Each limit on open jobs: its key, its size, and the mean seconds for which a poller takes
/// up a place, over all the jobs that it submits.
pub(super) fn open_job_limits(scenario: &Scenario) -> Vec<(&'static str, u32, f64)> {
    let jobs = &scenario.provider.jobs;
    let mut limits = Vec::new();
    let Some(polling) = &scenario.polling else {
        return limits;
    };
    if let Some(max) = jobs.max_open {
        let time = mean_over_jobs(scenario, |_, _, _, length| length);
        limits.push(("provider.jobs.max_open", max, time));
    }
    if let Some(max) = polling.max_open {
        let time = mean_over_jobs(scenario, |fleet, patience, queued, length| {
            time_until_seen(scenario, fleet, queued, length.min(patience), max).min(patience)
        });
        limits.push(("polling.max_open", max, time));
    }
    limits
}

/// Takes a fleet, how long it follows one job, the job's queued time and its whole length. A job that
/// is cancelled ends then.
fn mean_over_jobs(
    scenario: &Scenario,
    time: impl Fn(&Polling, Duration, Duration, Duration) -> Duration,
) -> f64 {
    let jobs = &scenario.provider.jobs;
    let exact = (jobs.queued.mean() + jobs.mean_running()).as_secs_f64();
    // The sample gives only the difference from the exact mean, so that its noise mostly cancels.
    let mut difference = 0.0;
    for fleet in scenario.fleets() {
        let mut stream = Seed::new(0, 0).stream(Purpose::Estimate, 5);
        let submissions = Submissions::of(scenario, fleet);
        // Less of the noise cancels where long jobs are cut short.
        let sample = if submissions.jobs > 1.0 {
            10 * SAMPLE
        } else {
            SAMPLE
        };
        for _ in 0..sample {
            let queued = jobs.queued.draw(&mut stream);
            let length = queued + jobs.draw_running(&mut stream);
            let mut open = time(fleet, submissions.patience, queued, length);
            if let Some(cancel) = &fleet.cancel
                && stream.happens(cancel.share)
            {
                open = open.min(cancel.after.draw(&mut stream));
            }
            difference +=
                fleet.fraction() * submissions.jobs * (open.as_secs_f64() - length.as_secs_f64())
                    / f64::from(sample);
        }
        difference += fleet.fraction() * (submissions.jobs - 1.0) * exact;
    }
    (exact + difference).max(1e-6)
}

/// From a poller's creation of a job until it has finished with it, when nothing fails.
pub(super) fn time_until_seen(
    scenario: &Scenario,
    fleet: &Polling,
    queued: Duration,
    length: Duration,
    open: u32,
) -> Duration {
    let trip = |endpoint| round_trip(scenario, endpoint, 0.0);
    let mut others = trip(Endpoint::Create);
    if fleet.fetch_result {
        others += trip(Endpoint::Result);
    }
    let hint_at = |age: Duration| {
        scenario
            .provider
            .jobs
            .hint_for(age >= queued, age, || length - age, open.into())
    };
    let wait_at = |age, polls| {
        let wait = fleet.pending_wait(Some(Duration::from_secs(hint_at(age).ceil_secs())), polls);
        wait + fleet.jitter_span(wait).mul_f64(0.5) + trip(Endpoint::Status)
    };
    match (fleet.wait, &scenario.webhooks) {
        (Wait::LongPoll, _) => return others + length,
        (Wait::Webhook, Some(webhooks)) => {
            let pushed = webhooks.delay.mean()
                + webhooks.receiver.write_time.mean()
                + trip(Endpoint::Status);
            return others + length + pushed + fleet.interval.mul_f64(webhooks.drop.get() / 2.0);
        }
        // A job joins its list at a random point between two calls.
        _ if fleet.batch_size > 1 => return others + length + wait_at(length, 1).mul_f64(0.5),
        _ => {}
    }
    let mut age = Duration::ZERO;
    for polls in 0..MAX_POLLS {
        age += wait_at(age, polls);
        if age >= length {
            break;
        }
    }
    others + age.max(length)
}
