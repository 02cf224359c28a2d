//! The fitted scenario, as a commented file.

use super::Model;
use super::check::{header_bytes, request_overhead};
use super::job_times::JobTimes;
use super::jobs::Polling;
use super::routes::{Role, RouteUse};
use super::sample::Sorted;
use super::traffic::Traffic;
use super::waits::DEFAULT_LATENCY;
use super::writer::{Writer, distribution, exact_time, quoted, rate, rounded, size, time};
use crate::limiter::Algorithm;
use crate::metrics::figures::{counted, number, seconds};
use crate::protocol::Endpoint;

impl Role {
    pub(crate) fn endpoint(self) -> Endpoint {
        match self {
            Self::Create => Endpoint::Create,
            Self::Poll => Endpoint::Status,
            Self::Result => Endpoint::Result,
            Self::Write => Endpoint::Records,
        }
    }
}

pub(super) fn write(model: &Model, routes: &[RouteUse]) -> String {
    let traffic = &model.traffic;
    let requests = traffic.total(|own| own.requests);
    let mut file = Writer::default();
    file.comment(&format!(
        "Fitted to {} over {}. Each value says whether it was measured or is a default.",
        counted(requests as usize, "request"),
        seconds(traffic.span)
    ));
    for route in routes {
        if let Some(role) = route.role {
            file.comment(&format!("{}: {}", role.endpoint().name(), route.shape));
        }
    }
    file.measured(
        "duration",
        exact_time(traffic.duration()),
        "the length of the log",
    );
    let slowest = traffic.latency.sorted().quantile(1.0).unwrap_or(0.0);
    let longest_job = model.polling.as_ref().map_or(0.0, |polling| {
        polling.job_times.longest() + polling.waits.longest_gap()
    });
    let ample = (3.0 * (longest_job + slowest)).clamp(3_600.0, 300.0 * 86_400.0);
    file.by_default("grace", time(ample), "time for the last work to finish");
    file.by_default(
        "runs",
        (1_000_000 / requests).clamp(1, 50),
        "enough to even out chance",
    );

    write_provider(&mut file, model);
    write_failures(&mut file, model);
    match &model.polling {
        Some(polling) => {
            write_jobs(&mut file, polling, traffic);
            write_polling(&mut file, polling, traffic, ample);
        }
        None => write_ingest(&mut file, traffic, slowest),
    }
    write_arrivals(&mut file, model);
    file.table("retry");
    file.by_default(
        "timeout",
        time(f64::max(30.0, 2.0 * slowest)),
        "longer than any answer took",
    );
    if model.polling.is_none() {
        file.by_default(
            "max_attempts",
            1,
            "any retries are among the arrivals already",
        );
    }
    file.0
}

fn write_provider(file: &mut Writer, model: &Model) {
    let traffic = &model.traffic;
    file.table("provider");
    if traffic.latency.count == 0 {
        file.by_default("latency", time(DEFAULT_LATENCY), "the log gives no latency");
    }
    match traffic.refusal_latency.sorted().quantile(0.5) {
        Some(median) => file.measured(
            "refusal_latency",
            time(median),
            "the median of errors and refusals",
        ),
        None => file.by_default("refusal_latency", quoted("1ms"), "the log times no refusal"),
    }
    for role in [Role::Create, Role::Poll, Role::Result, Role::Write] {
        let latency = &traffic.of_role(role).latency;
        if let Some(value) = distribution(&latency.sorted(), time) {
            file.measured(
                &format!("endpoints.{}.latency", role.endpoint().name()),
                value,
                &counted(latency.count as usize, "answer"),
            );
        }
    }
    let Some(limit) = &model.limit else { return };
    file.table("provider.limits.observed");
    file.measured(
        "rate",
        quoted(&limit.rate),
        &format!(
            "the limit that best explains {}",
            counted(traffic.refusals() as usize, "refusal")
        ),
    );
    match limit.algorithm {
        Algorithm::TokenBucket => file.measured("burst", limit.burst, "the same"),
        Algorithm::SlidingWindow => {
            file.measured("algorithm", quoted("sliding-window"), "the same")
        }
        Algorithm::FixedWindow => {
            file.measured("algorithm", quoted("fixed-window"), "the same");
            file.measured("phase", exact_time(limit.phase), "the same");
        }
    }
    if let Some(role) = limit.role {
        file.measured(
            "endpoint",
            quoted(role.endpoint().name()),
            "no other was refused",
        );
    }
}

fn write_failures(file: &mut Writer, model: &Model) {
    for (place, spell) in model.spells.iter().enumerate() {
        file.table(&format!("faults.spell-{}", place + 1));
        file.measured(
            "kind",
            quoted("status"),
            &counted(spell.count as usize, "failure"),
        );
        file.measured("status", spell.status, "the commonest in the log");
        file.measured("from", exact_time(spell.time.start), "the spell's start");
        file.measured("until", exact_time(spell.time.end), "its end");
        file.measured(
            "probability",
            format!("{:?}", rounded(spell.probability, 3)),
            "their share of its requests",
        );
        if let Some(role) = spell.role {
            file.measured(
                "endpoint",
                quoted(role.endpoint().name()),
                "no other failed",
            );
        }
    }
}

/// The mean size of a body, over the successes of these routes.
fn mean_body(traffic: &Traffic, roles: &[Role]) -> Option<f64> {
    let sizes = roles.iter().map(|role| traffic.of_role(*role).bytes_down);
    let (bytes, count) = sizes.fold((0.0, 0), |(bytes, count), own| {
        (bytes + own.0, count + own.1)
    });
    (count > 0).then(|| bytes / count as f64 - header_bytes(traffic))
}

fn write_jobs(file: &mut Writer, polling: &Polling, traffic: &Traffic) {
    file.table("provider.jobs");
    file.by_default(
        "queued",
        quoted("0s"),
        "a log does not tell waiting from running",
    );
    if polling.waits.follows_hint {
        file.measured(
            "retry_after",
            time(polling.waits.interval),
            "the usual hint, which the clients follow",
        );
    }
    match mean_body(traffic, &[Role::Create, Role::Poll]) {
        Some(bytes) => file.measured("status_bytes", size(bytes), "the mean"),
        None => file.by_default("status_bytes", 0, "the log gives no sizes"),
    }
    if let Some(bytes) = mean_body(traffic, &[Role::Result]) {
        file.measured("result_bytes", size(bytes), "the mean");
    }
    let polls = traffic.of_role(Role::Poll);
    if polls.not_modified > 0 {
        // A job with n sources gives news at its first poll, and then n times.
        let all: f64 = polling
            .polls_by_job
            .iter()
            .map(|polls| f64::from(*polls))
            .sum();
        let with_news =
            all * polls.successes as f64 / (polls.successes + polls.not_modified) as f64;
        let error = |sources: &u32| {
            (polling
                .polls_by_job
                .iter()
                .map(|polls| f64::from(*polls.min(&(sources + 1))))
                .sum::<f64>()
                - with_news)
                .abs() as u64
        };
        file.measured(
            "sources",
            (1..=250).min_by_key(error).unwrap_or(1),
            "how often a job's status changes",
        );
    }
    write_job_times(file, &polling.job_times);
}

fn write_job_times(file: &mut Writer, times: &JobTimes) {
    let [median, p95, p99] = [0.5, 0.95, 0.99].map(|share| seconds(times.quantile(share)));
    file.table("provider.jobs.running");
    let how = format!(
        "{} that ended between two polls, and {} cut off. The median is {median}, p95 {p95} and p99 {p99}",
        counted(times.ended, "job"),
        number(times.cut_off as f64)
    );
    let mut buckets = indexmap::IndexMap::new();
    for (bound, done) in &times.buckets {
        buckets.insert(exact_time(rounded(*bound, 4)), (done * 1e6).round() / 1e4);
    }
    let lines = Vec::from_iter(
        buckets
            .iter()
            .map(|(bound, percent)| format!("{bound} = {percent}\n")),
    );
    file.measured("dist", quoted("histogram"), &how);
    file.table("provider.jobs.running.buckets");
    file.comment("measured: the percentage of jobs that are done by each time");
    file.0 += &lines.concat();
}

fn write_polling(file: &mut Writer, polling: &Polling, traffic: &Traffic, ample: f64) {
    let waits = &polling.waits;
    file.table("polling");
    if waits.follows_hint {
        file.measured(
            "wait",
            quoted("retry-after"),
            "each wait is the hint before it",
        );
    } else {
        file.measured(
            "wait",
            quoted("fixed"),
            "the waits follow no steady hint in the log",
        );
        let how = match waits.count {
            0 => "the wait before the first poll, as no job had a second".into(),
            count => format!(
                "{} from an answer to the next poll",
                counted(count as usize, "wait")
            ),
        };
        file.measured("interval", time(waits.interval), &how);
    }
    if let Some(first) = waits.first {
        file.measured(
            "first_wait",
            time(first),
            "from a creation to its first poll",
        );
    }
    if let Some(cap) = waits.cap {
        file.measured(
            "growth",
            format!("{:?}", rounded(waits.growth, 3)),
            "from one wait to the next",
        );
        file.measured("max_wait", time(cap), "the longest wait");
        if cap < 1.0 {
            file.by_default("min_wait", quoted("0s"), "it may not be above `max_wait`");
        }
    }
    if waits.jitter > 0.0 {
        file.measured(
            "jitter",
            format!("{:?}", rounded(waits.jitter, 3)),
            "from the spread of the waits",
        );
        file.by_default("max_jitter", time(ample), "no bound on it");
    }
    let polls = traffic.of_role(Role::Poll);
    file.measured(
        "etag",
        polls.not_modified > 0,
        &format!("{} got 304", counted(polls.not_modified as usize, "poll")),
    );
    if traffic.of_role(Role::Result).requests > 0 {
        file.measured("fetch_result", true, "a result is read after the last poll");
    }
    file.by_default(
        "give_up_after",
        time(ample),
        "a client that gives up looks like a job that ends",
    );
}

fn write_ingest(file: &mut Writer, traffic: &Traffic, slowest: f64) {
    file.table("ingest");
    file.by_default("batch_size", 1, "a log does not show what a request holds");
    let workers =
        (2.0 * traffic.busiest_second as f64 * slowest.max(DEFAULT_LATENCY)).ceil() + 10.0;
    file.by_default(
        "workers",
        workers.min(100_000.0),
        "enough that none is waited for",
    );
    file.by_default(
        "pause_on_throttle",
        false,
        "any pauses are in the arrivals already",
    );
    let sizes = &traffic.of_role(Role::Write).bytes_up;
    let overhead = request_overhead();
    let payloads = Sorted(
        sizes
            .sorted()
            .0
            .into_iter()
            .map(|bytes| bytes - overhead)
            .collect(),
    );
    match distribution(&payloads, size) {
        Some(value) => file.measured(
            "record_bytes",
            value,
            &format!("the size of a request, less the {overhead} bytes that simctl adds"),
        ),
        None => file.by_default("record_bytes", 0, "the log gives no sizes of requests"),
    }
}

fn write_arrivals(file: &mut Writer, model: &Model) {
    let (arrivals, workload) = (
        &model.arrivals,
        if model.polling.is_some() {
            "polling"
        } else {
            "ingest"
        },
    );
    file.table(&format!("{workload}.arrivals"));
    file.by_default("scale", 1, "2 would double the load");
    if arrivals.is_even {
        file.measured(
            "process",
            quoted("even"),
            "they are spaced far more evenly than chance would",
        );
    } else {
        file.by_default("process", quoted("poisson"), "at random within each stage");
    }
    let mut stages = String::new();
    for stage in &arrivals.stages {
        stages += &format!(
            "  {{ rate = {}, for = {} }},\n",
            rate(stage.rate()),
            exact_time(stage.bins.len() as f64 * model.traffic.bin_width)
        );
    }
    file.comment(&format!(
        "measured: {}",
        counted(arrivals.total as usize, "arrival")
    ));
    file.0 += &format!("stages = [\n{stages}]\n");
}
