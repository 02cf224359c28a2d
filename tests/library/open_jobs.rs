//! Limits on how many jobs may be open at once.

use super::model::run;

/// Ten places for jobs of ten seconds allow one a second.
const OPEN: &str = r#"
duration = "10m"
provider = { latency = "1ms", jobs = { running = "10s", max_open = 10, retry_after = "1s" } }
polling = { clients = 100, wait = "long-poll" }
"#;

#[test]
fn the_provider_refuses_a_creation_beyond_its_limit() {
    let measured = run(OPEN, &["retry={ cap = '1s', jitter = 'none' }"]);
    measured
        .is("jobs_completed", 100)
        .is("peak_poll_concurrency", 10)
        .is_within("turnaround_max_s", 100, 0.06);
    assert!(measured.get("status_429") >= 90.0);
}

#[test]
fn a_refused_creation_can_be_sent_again_under_its_key() {
    run(
        OPEN,
        &[
            "provider.idempotency=true",
            "retry.on_ambiguous=idempotency-key",
        ],
    )
    .is("jobs_completed", 100)
    .is("jobs_duplicated", 0);
}

#[test]
fn a_fleet_that_keeps_within_it_is_never_refused() {
    run(OPEN, &["polling.max_open=10"])
        .is("status_429", 0)
        .is_within("turnaround_max_s", 100, 0.001)
        .is_within("turnaround_mean_s", 55, 0.001)
        .is_within("creation_capacity_per_s", 1, 0.001)
        .is_within("creation_drain_measured_s", 90, 0.001);
}

#[test]
fn arrivals_beyond_what_the_places_allow_are_an_overload() {
    let overloaded = |rate: &str, sets: &[&str]| {
        let arrivals = format!("polling.arrivals={{ rate = '{rate}', process = 'even' }}");
        run(OPEN, &[sets, &[&arrivals]].concat()).get("overloaded") == 1.0
    };
    assert!(overloaded("1.05/s", &[]) && !overloaded("0.95/s", &[]));
    // Polled every 7 s, a job keeps its place in the fleet for 14.
    let slow = ["polling={ wait = 'fixed', interval = '7s', max_open = 10 }"];
    assert!(overloaded("0.75/s", &slow) && !overloaded("0.68/s", &slow));
}

#[test]
fn capacity_is_what_the_places_really_turn_over() {
    let keeps_up_with = |rate: &str, sets: &[&str]| {
        let arrivals = format!("polling.arrivals.rate={rate}");
        run(OPEN, &[sets, &[&arrivals]].concat()).get("overloaded") == 0.0
    };
    // A job that starts just after a list waits a whole interval, and not half of one: 10 in 30 s.
    let lists = ["polling={ wait = 'fixed', interval = '30s', batch_size = 100, max_open = 10 }"];
    assert!(keeps_up_with("0.32/s", &lists) && !keeps_up_with("0.35/s", &lists));
    // A closed network of 8 jobs, a delay of 10 s and 4 exponential servers of 10 s does 0.356/s.
    let workers = [
        "provider.jobs={ queued = '10s', workers = 4, max_open = 8 }",
        "provider.jobs.running={ dist = 'exponential', mean = '10s' }",
    ];
    assert!(keeps_up_with("0.345/s", &workers) && !keeps_up_with("0.367/s", &workers));
}

/// A job is late with the chance 1/e, so a poller submits 1 ÷ (1 − 1/e) = 1.582 of them.
const RESUBMITTING: &str = r#"
duration = "1h"
provider = { latency = "1ms", jobs.running = { dist = "exponential", mean = "60s" } }
polling = { arrivals.rate = "1/s", wait = "long-poll", hold = "20s", resubmit_after = "50s" }
"#;

#[test]
fn capacity_and_arrivals_count_the_jobs_that_are_submitted_again() {
    let jobs = 1.0 / (1.0 - (-1.0f64).exp());
    let roomy = [
        "provider.jobs.workers=5000",
        "provider.limits.new={ rate = '10/s', endpoint = 'create' }",
    ];
    let measured = run(RESUBMITTING, &roomy);
    measured
        .is_within("job_arrival_rate_per_s", jobs, 0.02)
        .is_within("creation_capacity_per_s", 10.0 / jobs, 0.05)
        .is_within(
            "jobs_duplicated",
            measured.get("jobs_started") * (jobs - 1.0),
            0.08,
        );
    // At one poller a second, 95 jobs are open.
    for (key, room, overloaded) in [
        ("max_open", 90, 1),
        ("max_open", 140, 0),
        ("workers", 90, 1),
    ] {
        let limit = format!("provider.jobs.{key}={room}");
        run(RESUBMITTING, &[&limit, "duration=2m", "grace=1m"]).is("overloaded", overloaded);
    }
    // A poller still takes 60 s in all, since an exponential job has no memory.
    run(RESUBMITTING, &["polling.max_open=120"]).is_within("creation_capacity_per_s", 2, 0.03);
    let keyed = [
        "provider.idempotency=true",
        "retry.on_ambiguous=idempotency-key",
    ];
    run(RESUBMITTING, &[roomy, keyed].concat())
        .is("job_arrival_rate_per_s", 1)
        .is_within("creation_capacity_per_s", 10.0 / jobs, 0.05);
}
