//! How many times a poller with `resubmit_after` submits its job, when nothing waits or fails.

use super::open_jobs::time_until_seen;
use crate::random::{Purpose, Seed};
use crate::scenario::{OnAmbiguous, Polling, Scenario, Wait};
use crate::time::Duration;

const SAMPLE: u32 = 20_000;

/// Means for one poller.
#[derive(Clone, Copy)]
pub(super) struct Submissions {
    pub requests: f64,
    pub jobs: f64,
    /// The longest that it follows one job.
    pub patience: Duration,
}

impl Submissions {
    const ONE: Self = Self {
        requests: 1.0,
        jobs: 1.0,
        patience: Duration::MAX,
    };

    pub(super) fn of(scenario: &Scenario, fleet: &Polling) -> Self {
        let Some(after) = fleet.resubmit_after else {
            return Self::ONE;
        };
        let jobs = &scenario.provider.jobs;
        let queued = jobs.queued.mean();
        let seen_at = |length| time_until_seen(scenario, fleet, queued, length, 1);
        let patience = seen_at(first_chance(fleet, after));
        // A job must end by the last poll before then, which a bisection finds.
        let (mut in_time, mut too_late) = (Duration::ZERO, patience);
        while too_late - in_time > Duration::MICROSECOND {
            let middle = in_time + (too_late - in_time).mul_f64(0.5);
            if seen_at(middle) < patience {
                in_time = middle;
            } else {
                too_late = middle;
            }
        }
        let mut stream = Seed::new(0, 0).stream(Purpose::Estimate, 8);
        // For each job, how many times the poller's patience would run out before it saw the end.
        let overruns = (0..SAMPLE).map(|_| {
            let length = jobs.queued.draw(&mut stream) + jobs.draw_running(&mut stream);
            let seen = length + (patience - too_late);
            seen.min(fleet.give_up_after).as_nanos() / patience.as_nanos()
        });
        // Under a key that is honoured, each submission gets the same job back.
        if scenario.provider.idempotency
            && scenario.retry.on_ambiguous == OnAmbiguous::IdempotencyKey
        {
            let requests = 1.0 + overruns.sum::<u64>() as f64 / f64::from(SAMPLE);
            return Self {
                requests,
                ..Self::ONE
            };
        }
        let late = overruns.filter(|times| *times > 0).count() as f64 / f64::from(SAMPLE);
        // The sum of a geometric series, with a term for each try that there is time for.
        let tries_within = |time: Duration| {
            let most = time.as_nanos().div_ceil(patience.as_nanos()).max(1) as f64;
            if late < 1.0 {
                (1.0 - libm::pow(late, most)) / (1.0 - late)
            } else {
                most
            }
        };
        let mut tries = tries_within(fleet.give_up_after);
        if let Some(cancel) = &fleet.cancel {
            let cut_short = tries_within(cancel.after.mean().min(fleet.give_up_after));
            tries -= cancel.share.get() * (tries - cut_short);
        }
        Self {
            requests: tries,
            jobs: tries,
            patience,
        }
    }

    /// One of those means, over all fleets.
    pub(super) fn mean(scenario: &Scenario, count: fn(Self) -> f64) -> f64 {
        let fleets = scenario.fleets().into_iter();
        let extra = |fleet: &Polling| fleet.fraction() * (count(Self::of(scenario, fleet)) - 1.0);
        1.0 + fleets.map(extra).sum::<f64>()
    }
}

/// A poller that is told of its job's end looks at the time only when a hold or a slow poll is over.
fn first_chance(fleet: &Polling, after: Duration) -> Duration {
    let step = match fleet.wait {
        Wait::LongPoll => fleet.hold,
        Wait::Webhook => fleet.interval,
        _ => return after,
    };
    step * after.as_nanos().div_ceil(step.as_nanos().max(1))
}
