//! μ for job creations under a limit on open jobs, found by simulating pollers that always wait.

use crate::capacity::{Backlog, Shortfall};
use crate::engine::saturated::SaturatedRun;
use crate::metrics::figures::seconds;
use crate::scenario::{Arrivals, Distribution, LONGEST_RUN, Process, Scenario, Wait};
use crate::time::{Duration, Time};

/// With so many jobs of random length, the figure is good to about 1%.
const JOBS: f64 = 20_000.0;
const ROUNDS: u64 = 20;
const TOLERANCE: f64 = 0.015;

/// `None` if there is no such limit, or if the pollers reach the lowest ceiling.
pub(super) fn shortfall(original: &Scenario) -> Option<Shortfall> {
    let (mut scenario, key, max_open) = with_a_queue_of_pollers(original)?;
    let allowed = Backlog::Creations.ceilings(original)?.allowed_per_second();
    let polling = scenario.polling.as_mut()?;
    let mut arrivals = Arrivals::steady(1.5 * allowed, Time::at(LONGEST_RUN));
    arrivals.process = Process::Even;
    polling.clients = None;
    polling.arrivals = Some(arrivals);

    let jobs = JOBS.max(f64::from(max_open) * 100.0);
    let round = Duration::from_secs_f64(jobs / allowed / ROUNDS as f64)
        .min(LONGEST_RUN.mul_f64(1.0 / ROUNDS as f64));
    let mut run = SaturatedRun::new(&scenario, 0);
    // The first round fills the places, and is not counted.
    if !run.run_until(Time::at(round)) {
        return None;
    }
    let start = run.jobs_created();
    run.run_until(Time::at(round * ROUNDS));
    let seen = run.jobs_created() - start;
    let luck = 2.0 / (seen.served as f64).sqrt();
    if seen.served == 0 || seen.per_second() >= allowed * (1.0 - TOLERANCE.max(luck)) {
        return None;
    }
    let open = f64::from(max_open) / seen.per_second();
    let reason = format!(
        "each of the {max_open} places of `{key}` turns over only once in {}",
        seconds(open)
    );
    Some(Shortfall::measured(seen.per_second(), Some(reason)))
}

/// The pollers alone, with the key and the size of the limit that they wait for.
fn with_a_queue_of_pollers(original: &Scenario) -> Option<(Scenario, &'static str, u32)> {
    let mut scenario = original.clone();
    scenario.duration = LONGEST_RUN;
    scenario.faults.clear();
    scenario.changes.clear();
    scenario.thresholds.clear();
    scenario.background.clear();
    scenario.ingest = None;
    scenario.watch = None;
    scenario.resources = None;
    let polling = scenario.polling.as_mut()?;
    polling.give_up_after = LONGEST_RUN;
    for group in polling.groups.values_mut() {
        group.give_up_after = LONGEST_RUN;
    }
    if let Some(max) = polling.max_open {
        return Some((scenario, "polling.max_open", max));
    }

    // The provider's limit is plain arithmetic, unless open jobs also wait for a worker. Pollers
    // that take a place the moment it is free stand in for a crowd that retries.
    let jobs = &mut scenario.provider.jobs;
    jobs.workers?;
    let max = jobs.max_open.take()?;

    polling.groups.clear();
    polling.max_open = Some(max);
    polling.wait = Wait::LongPoll;
    polling.hold = Duration::from_secs(3_600);
    jobs.max_hold = polling.hold;
    polling.batch_size = 1;
    polling.fetch_result = false;
    scenario.retry.timeout = LONGEST_RUN;
    scenario.provider.limits.clear();
    scenario.provider.endpoints.clear();
    scenario.provider.concurrency = None;
    scenario.provider.latency = Distribution::default();
    scenario.network.delay = Distribution::default();
    Some((scenario, "provider.jobs.max_open", max))
}
