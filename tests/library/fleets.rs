//! Mixed fleets, finite job capacity, hints, costs and shared budgets.

use super::ingest::CARRIER;
use super::model::{erlang_c_wait, results, run};
use super::polling::HUNDRED;

const GROUPS: &str =
    "polling.groups={ legacy = { share = 0.7, wait = 'fixed' }, sdk = { etag = true } }";

#[test]
fn groups_are_dealt_exactly_and_measured_apart() {
    run(HUNDRED, &[GROUPS])
        .is("groups.legacy.jobs_started", 70)
        .is("groups.legacy.polls", 70 * 31)
        .is("groups.legacy.detection_lag_mean_s", 0.81)
        .is("groups.sdk.status_304", 30 * 5)
        .is("groups.sdk.peak_poll_concurrency", 30)
        .is("groups.sdk.detection_lag_mean_s", 4.57)
        .is("polls", 70 * 31 + 30 * 7)
        .is("detection_lag_mean_s", 0.7 * 0.81 + 0.3 * 4.57);
    run(
        HUNDRED,
        &[
            GROUPS,
            "polling.arrivals={ rate = '1/s', process = 'even' }",
        ],
    )
    .is("groups.legacy.jobs_started", 210)
    .is("groups.sdk.jobs_started", 90);
}

#[test]
fn a_threshold_can_bound_one_group() {
    let sets = [
        GROUPS,
        "thresholds.groups.legacy.detection_lag_p99_s.max=1",
        "thresholds.groups.sdk.detection_lag_p99_s.max=1",
    ];
    let passed: Vec<bool> = results(HUNDRED, &sets).strategies[0]
        .checks
        .iter()
        .map(|check| check.passed)
        .collect();
    assert_eq!(passed, [true, false]);
}

#[test]
fn a_per_client_limit_falls_on_the_tenant_with_many_jobs() {
    let sets = [
        "provider.limits.each={ rate = '10/s', scope = 'client', endpoint = 'status' }",
        "provider.jobs.running=1h",
        "polling={ wait = 'fixed', start = { dist = 'uniform', min = '0s', max = '1s' } }",
        "polling.groups={ large = { share = 0.5, tenants = 1 }, small = { tenants = 10 } }",
    ];
    // The large tenant offers 50 polls a second and is served a fifth; ten others are served whole.
    run(HUNDRED, &sets)
        .is("groups.small.status_429", 0)
        .is_within("tenant_refused_ratio_max", 0.8, 0.01)
        .is_within("tenant_fairness", 10.2 * 10.2 / (11.0 * 10.04), 0.002);
}

#[test]
fn jobs_wait_for_workers_as_erlang_c_says() {
    for (workers, rate) in [(1, 0.3), (4, 1.5), (10, 4.0)] {
        let jobs = format!(
            "provider.jobs={{ workers = {workers}, queued = '0s', running = {{ dist = 'exponential', mean = '2s' }} }}"
        );
        run(
            HUNDRED,
            &[
                "duration=24h",
                &jobs,
                &format!("polling.arrivals.rate={rate}/s"),
            ],
        )
        .is_within("job_wait_mean_s", erlang_c_wait(workers, rate, 2.0), 0.08);
    }
}

#[test]
fn a_job_backlog_drains_in_b_over_mu_less_lambda() {
    let arrivals = "polling.arrivals={ process = 'even', stages = [{ rate = '10/s', for = '200s' }, { rate = '1/s' }] }";
    run(
        HUNDRED,
        &[
            "duration=20m",
            arrivals,
            "provider.jobs={ workers = 10, queued = '0s', running = '2s' }",
        ],
    )
    .is("job_capacity_per_s", 5)
    .is_within("job_backlog_peak", 1_000, 0.01)
    .is_within("job_drain_estimate_s", 250, 0.02)
    .is_within("job_drain_measured_s", 250, 0.03);
}

#[test]
fn a_job_ends_with_its_slowest_source() {
    // They end at 8.01, 13.01 and 45.01 s.
    run(
        HUNDRED,
        &[
            "polling.etag=true",
            "provider.jobs.sources=['3s', '40s', '8s']",
        ],
    )
    .is("polls", 900)
    .is("status_200", 400)
    .is("detection_lag_mean_s", 45.1 - 45.01);
}

#[test]
fn a_hint_can_lengthen_with_age() {
    // Waits of 5, 6, 12 and 24 s: each is the age, rounded up.
    run(
        HUNDRED,
        &["provider.jobs.hint={ policy = 'age', factor = 1 }"],
    )
    .is("polls", 400)
    .is("detection_lag_mean_s", 47.05 - 30.51);
}

#[test]
fn a_hint_can_follow_the_remaining_time() {
    let exact = "provider.jobs.hint={ policy = 'remaining', factor = 1 }";
    run(HUNDRED, &[exact])
        .is("polls", 100)
        .is("detection_lag_mean_s", 31.02 - 30.51);
    // With an error, a job needs a second poll when the guess is short: a little under half the time.
    let rough = run(
        HUNDRED,
        &[
            exact,
            "provider.jobs={ hint.error = 0.2, retry_after = '25s' }",
            "polling.clients=10000",
        ],
    );
    rough.is_within("polls", 10_000.0 * 1.4606, 0.015);
}

#[test]
fn a_hint_can_rise_with_load() {
    let sets = [
        "provider.jobs={ running = '1h', hint = { policy = 'load', target = '50/s' } }",
        "polling={ clients = 1000, give_up_after = '2h' }",
        "duration=30m",
    ];
    run(HUNDRED, &sets).is_within("polls", 50 * 3_600, 0.01);
}

#[test]
fn endpoints_records_and_304s_have_their_own_service_times() {
    let costs = "provider={ not_modified_latency = '2ms', endpoints.create.latency = '100ms' }";
    run(HUNDRED, &["polling.etag=true", costs])
        .is("latency_mean_s", (0.1 + 2.0 * 0.01 + 5.0 * 0.002) / 8.0);
    run(
        CARRIER,
        &["provider.endpoints.records.latency_per_record=3ms"],
    )
    .is("latency_mean_s", 0.02 + 30.0 * 0.003);
}

#[test]
fn bodies_have_the_stated_sizes() {
    let bytes = |status: &str, result: &str| {
        let sizes = format!("provider.jobs={{ status_bytes = {status}, result_bytes = {result} }}");
        run(
            HUNDRED,
            &["polling={ etag = true, fetch_result = true }", &sizes],
        )
        .get("bytes_down")
    };
    assert_eq!(
        bytes("3000", "20000") - bytes("2000", "20000"),
        300.0 * 1_000.0
    );
    assert_eq!(
        bytes("2000", "70000") - bytes("2000", "20000"),
        100.0 * 50_000.0
    );
}

#[test]
fn cost_is_the_sum_of_its_prices() {
    let measured = run(
        CARRIER,
        &["prices={ request = 0.01, record = 0.002, gigabyte = 90 }"],
    );
    measured.is(
        "cost",
        1_600.0 * 0.01
            + 48_000.0 * 0.002
            + 90.0 * (measured.get("bytes_up") + measured.get("bytes_down")) / 1e9,
    );
}

#[test]
fn mu_subtracts_background_traffic_and_the_drain_agrees() {
    let backlog = "ingest={ backlog = 12000, arrivals.rate = '15/s' }";
    let through = run(
        CARRIER,
        &[
            backlog,
            "background.refresh.arrivals={ rate = '0.5/s', process = 'even' }",
        ],
    );
    through
        .is_within("capacity_per_s", 45, 0.005)
        .is_within("drain_estimate_s", 400, 0.005)
        .is_within("drain_measured_s", 400, 0.03)
        .is("status_429", 0)
        .is("background_requests", 600);
}

#[test]
fn traffic_around_the_limiter_takes_its_share_unless_it_is_crowded_out() {
    let sets = [
        "ingest={ backlog = 12000, arrivals.rate = '15/s' }",
        "background.script={ arrivals = { rate = '0.5/s', process = 'even' }, bypass_limiter = true }",
        "provider.limits.account.burst=4",
        "retry.max_attempts=99",
    ];
    let contending = run(CARRIER, &[&sets[..], &["ingest.limiter.rate=3/s"]].concat());
    contending
        .is_within("capacity_per_s", 45, 0.01)
        .is_within("drain_measured_s", 400, 0.05);
    // Workers paced at the provider's own rate take each token the moment that it appears.
    let findings = results(
        CARRIER,
        &[&sets[..], &["background.script.arrivals.process=poisson"]].concat(),
    )
    .findings;
    assert!(
        findings
            .iter()
            .any(|finding| finding.text.contains("background traffic was crowded out")),
        "{findings:?}"
    );
}

#[test]
fn mu_subtracts_the_pollers_that_share_the_limit() {
    // Each job takes a creation and seven polls.
    let pollers = [
        "provider.jobs={ queued = '5s', running = '25.5s' }",
        "polling.arrivals={ rate = '1/s', process = 'even' }",
    ];
    let sets = [
        "provider.limits.account.rate=20/s",
        "ingest={ backlog = 200000, limiter.rate = '15/s' }",
        "retry.max_attempts=99",
    ];
    let measured = run(CARRIER, &[&pollers[..], &sets].concat());
    // A refused poller polls a little less often, so the records get a little over 12 requests/s.
    measured.is_within("capacity_per_s", 12.0 * 30.0, 0.06);
    let drain = measured.all.drain(crate::queues::Backlog::Records).unwrap();
    assert_eq!(drain.capacity.allowed_per_second(), 15.0 * 30.0);
    assert!(
        drain
            .capacity
            .shortfall
            .as_ref()
            .unwrap()
            .because()
            .contains("other traffic")
    );
    measured.is_within("drain_measured_s", measured.get("drain_estimate_s"), 0.03);
}

#[test]
fn a_cancelled_job_has_no_lag_and_frees_its_worker() {
    let cancelled = run(HUNDRED, &["polling.cancel={ share = 1, after = '12s' }"]);
    cancelled
        .is("jobs_cancelled", 100)
        .is("polls", 200)
        .is("requests", 400)
        .is("jobs_interrupted", 0);
    assert_eq!(cancelled.value("detection_lag_max_s"), None);
    run(
        HUNDRED,
        &["polling={ clients = 10000, cancel = { share = 0.3, after = '12s' } }"],
    )
    .is_within("jobs_cancelled", 3_000, 0.05);
    let two = "polling={ clients = 2, groups = { quits = { share = 0.5, cancel = { share = 1, after = '12s' } }, stays = {} } }";
    run(HUNDRED, &[two, "provider.jobs.workers=1"])
        .is("job_wait_max_s", 7)
        .is("jobs_completed", 1);
}

#[test]
fn resubmitting_in_place_of_polling_makes_duplicate_jobs() {
    // It resubmits at about 20, 40, 60 and 80 s, and never waits long enough to see an end.
    let impatient = "polling={ resubmit_after = '18s', give_up_after = '90s' }";
    run(HUNDRED, &[impatient])
        .is("jobs_duplicated", 400)
        .is("jobs_interrupted", 100);
    run(
        HUNDRED,
        &[
            impatient,
            "provider.idempotency=true",
            "retry.on_ambiguous=idempotency-key",
        ],
    )
    .is("jobs_duplicated", 0)
    .is("jobs_completed", 100);
}

#[test]
fn mu_counts_only_the_polls_that_reach_the_shared_limit() {
    let shared = [
        "provider.limits.account.rate=20/s",
        "ingest={ backlog = 60000, arrivals.rate = '0/s', limiter.enabled = false }",
        "retry.max_attempts=999",
    ];
    let cases: [(&[&str], f64); 3] = [
        // Only two polls a second get past their own limit.
        (
            &[
                "provider.limits.polls={ rate = '2/s', endpoint = 'status' }",
                "provider.jobs.running=1h",
                "polling={ clients = 10, wait = 'fixed' }",
            ],
            18.0,
        ),
        // Each makes a creation, a poll and a cancellation.
        (
            &[
                "provider.jobs.running=1h",
                "polling={ arrivals.rate = '1/s', cancel = { share = 1, after = '8s' } }",
            ],
            17.0,
        ),
        // They are gone long before the backlog is, though not before `duration` is over.
        (
            &[
                "duration=5s",
                "grace=1h",
                "provider.jobs.running=1s",
                "polling.clients=15",
            ],
            20.0,
        ),
    ];
    for (sets, requests_left) in cases {
        run(CARRIER, &[&shared, sets].concat()).is_within(
            "capacity_per_s",
            requests_left * 30.0,
            0.02,
        );
    }
}

#[test]
fn shared_tenants_each_get_every_groups_share() {
    let sets = [
        GROUPS,
        "polling={ tenants = 10, groups.legacy.share = 0.5 }",
        "provider.limits.each={ rate = '3/s', scope = 'client' }",
    ];
    run(HUNDRED, &sets).is_within("tenant_fairness", 1, 0.001);
}

#[test]
fn the_job_backlog_is_followed_after_its_pollers_give_up() {
    run(
        HUNDRED,
        &[
            "grace=1h",
            "polling.give_up_after=1m",
            "provider.jobs={ workers = 1, running = '10s' }",
        ],
    )
    .is("job_wait_mean_s", 495)
    .is("job_drain_measured_s", 980);
}

#[test]
fn clients_that_are_still_starting_are_the_job_backlogs_lambda() {
    let sets = [
        "duration=30m",
        "polling={ clients = 3000, start = { dist = 'exponential', mean = '3m' } }",
        "provider.jobs={ workers = 12, running = '2s' }",
    ];
    let measured = run(HUNDRED, &sets);
    measured.is_within(
        "job_drain_estimate_s",
        measured.get("job_drain_measured_s"),
        0.1,
    );
}

#[test]
fn background_work_that_never_gets_through_is_counted() {
    let sets = [
        "duration=100s",
        "grace=0s",
        "ingest.arrivals.rate=0/s",
        "background.sync.arrivals={ rate = '3/s', process = 'even' }",
    ];
    run(CARRIER, &sets).is("background_unserved", 100);
}
