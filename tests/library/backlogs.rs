//! Every backlog is judged, by a μ that the clients can reach, and no waiting work is left out.

use crate::queues::{Backlog, Cause};

use super::model::{Measured, results, run};

/// μ is 100 records a second.
const PACED: &str = r#"
duration = "40m"
provider.limits.a.rate = "6/s"
retry.max_attempts = 99
[ingest]
arrivals = { rate = "20/s", process = "even" }
workers = 4
batch_size = 20
limiter.rate = "5/s"
"#;

const NEVER: f64 = f64::INFINITY;

fn says(text: &str, sets: &[&str], words: &str) -> bool {
    results(text, sets)
        .findings
        .iter()
        .any(|finding| finding.text.contains(words))
}

fn outage(from: &str, until: &str) -> String {
    format!(
        "faults.down={{ kind = 'status', status = 503, retry_after = '1s', from = '{from}', until = '{until}' }}"
    )
}

/// The causes, B and measured drain of each backlog of records that matters.
fn listed(measured: &Measured) -> Vec<(String, f64, f64)> {
    let drains = measured
        .all
        .backlogs_that_matter(Backlog::Records)
        .into_iter();
    let row = |drain: &crate::queues::Drain| {
        let causes = Vec::from_iter(drain.causes.iter().map(Cause::to_string)).join(", ");
        (
            causes,
            drain.peak as f64,
            drain.measured_s.0.unwrap_or(NEVER),
        )
    };
    drains.map(row).collect()
}

#[track_caller]
fn assert_listed(measured: &Measured, expected: &[(&str, f64, f64)]) {
    let found = listed(measured);
    let is_near = |found: f64, expected: f64| (found / expected - 1.0).abs() < 0.06;
    let matches = |((causes, peak, drain), expected): (&(String, f64, f64), &(&str, f64, f64))| {
        causes == expected.0 && is_near(*peak, expected.1) && is_near(*drain, expected.2)
    };
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(matches),
        "{found:?}"
    );
}

#[test]
fn an_outage_has_its_own_drain_after_beside_or_within_a_larger_backlog() {
    let (down, patient) = (
        outage("20m", "25m"),
        "retry={ max_attempts = 9999, cap = '1s' }",
    );
    // It piles up 20 × 300 records, and 80 a second are to spare.
    let after = run(PACED, &["ingest.backlog=16000", &down, patient]);
    assert_listed(
        &after,
        &[
            ("opening backlog", 16_000.0, 200.0),
            ("fault down", 6_000.0, 75.0),
        ],
    );
    // Of the backfill's 120,000, 24,000 are left as the outage starts.
    let within = run(PACED, &["ingest.backlog=120000", &down, patient]);
    assert_listed(
        &within,
        &[
            ("opening backlog", 120_000.0, 1_875.0),
            ("fault down", 30_000.0, 375.0),
        ],
    );
    // The live lane gets four fifths of μ.
    let beside = run(
        PACED,
        &[
            "ingest.backfill.backlog=140000",
            &outage("2m", "3m"),
            patient,
        ],
    );
    assert_listed(
        &beside,
        &[
            ("backfill", 140_000.0, 1_825.0),
            ("fault down", 1_200.0, 20.0),
        ],
    );
}

#[test]
fn the_drain_metrics_are_those_of_the_slowest_backlog_and_the_peak_is_the_tallest() {
    let stages = "ingest.arrivals.stages=[{ rate = '0/s', for = '5m' }, { rate = '110/s', for = '5m' }, { rate = '95/s' }]";
    run(PACED, &["ingest.backlog=20000", stages])
        .is("backlog_peak", 20_000)
        .is_within("arrival_rate_per_s", 95, 0.001)
        .is_within("drain_measured_s", 3_000.0 / 5.0, 0.02)
        .is("overloaded", 0);
}

#[test]
fn a_backlog_that_a_taller_one_overtakes_is_still_judged() {
    // It is down to 8,000 when the outage adds 20 × 1,200.
    let sets = [
        "ingest.backlog=24000",
        &outage("200s", "1400s"),
        "retry={ max_attempts = 9999, cap = '1s' }",
    ];
    assert_listed(
        &run(PACED, &sets),
        &[
            ("opening backlog", 24_000.0, 1_800.0),
            ("fault down", 32_000.0, 400.0),
        ],
    );
}

#[test]
fn the_rise_and_fall_within_a_limits_window_is_one_backlog() {
    let sets = [
        "provider.limits.a={ rate = '300/min', algorithm = 'fixed-window' }",
        "ingest.limiter.enabled=false",
        "ingest.arrivals.stages=[{ rate = '250/s', for = '6m' }, { rate = '20/s' }]",
    ];
    // The first five minutes' peaks are only steps on the way to the sixth's, which is 150 × 360.
    let (_, first_peak, _) = listed(&run(PACED, &sets))[0];
    assert!((first_peak / 54_000.0 - 1.0).abs() < 0.01, "{first_peak}");
}

#[test]
fn endless_arrivals_above_mu_are_overload_whatever_grace_clears() {
    for (arrivals, overloaded) in [
        ("rate='99/s'", 0),
        ("rate='101/s'", 1),
        (
            "stages=[{ rate = '200/s', for = '3m' }, { rate = '10/s', for = '10m' }, { rate = '101/s' }]",
            1,
        ),
        ("stages=[{ rate = '10/s', to = '101/s' }]", 1),
        ("stages=[{ rate = '120/s', for = '40m' }]", 0),
        (
            "stages=[{ rate = '10/s', for = '50m' }, { rate = '500/s' }]",
            0,
        ),
    ] {
        let measured = run(PACED, &[&format!("ingest.arrivals.{arrivals}")]);
        measured
            .is("overloaded", overloaded)
            .is("records_pending", 0);
        if overloaded == 1 {
            measured.is("drain_estimate_s", NEVER);
            assert_eq!(measured.value("drain_measured_s"), None, "{arrivals}");
        }
    }
}

#[test]
fn overload_goes_by_what_lasts_and_not_by_a_large_allowance() {
    run(
        PACED,
        &["faults.down={ kind = 'status', status = 503, from = '1m' }"],
    )
    .is("overloaded", 1);
    // Nothing has had to wait yet, but 0.5 requests/s × 20 is under 20/s.
    let daily = run(
        PACED,
        &["provider.limits.a={ rate = '43200/d', algorithm = 'fixed-window' }"],
    );
    daily.is("status_429", 0).is("overloaded", 1);
    assert_eq!(daily.value("drain_measured_s"), None);
    run(PACED, &["provider.quota={ records = 1000, renews = '1m' }"]).is("overloaded", 1);
    run(PACED, &["provider.quota={ records = 1300, renews = '1m' }"]).is("overloaded", 0);
}

#[test]
fn each_workload_can_be_overloaded() {
    let base = "duration = '5m'\nprovider.jobs.running = '10s'";
    for (settings, enough, too_little) in [
        (
            "polling.arrivals.rate=1/s provider.jobs.workers=N",
            "11",
            "9",
        ),
        (
            "polling.arrivals.rate=1/s provider.limits.a={endpoint='create',rate='N/s'}",
            "1.1",
            "0.95",
        ),
        (
            "polling.arrivals.rate=1/s provider.limits.a={endpoint='status',rate='N/s'}",
            "2.5",
            "0.9",
        ),
        // Each job takes a creation and at least one poll.
        (
            "polling.arrivals.rate=1/s provider.limits.a.rate=N/s",
            "3.5",
            "1.9",
        ),
        (
            "polling={arrivals.rate='1/s',tenants=4} provider.limits.a={scope='client',rate='N/s'}",
            "0.8",
            "0.47",
        ),
        (
            "background.b.arrivals.rate=2/s provider.limits.a.rate=N/s",
            "2.5",
            "1.9",
        ),
        (
            "webhooks={shipments=9,arrivals.rate='2/s',consumers.rate='N/s'}",
            "2.1",
            "1.9",
        ),
        // A delivery holds a slot for half a second.
        (
            "webhooks={shipments=9,arrivals.rate='4/s',receiver={write_time='500ms',concurrency=N}}",
            "3",
            "1",
        ),
        // At most one request finishes in each `slowdown`.
        (
            "background.b.arrivals.rate=2/s provider.slowdown=Nms",
            "300",
            "530",
        ),
        // With 4 slots busy a request takes 20 + 4 × N ms, so at 495 ms, 2 finish in a second.
        (
            "background.b.arrivals.rate=2/s provider={concurrency=4,slowdown='Nms'}",
            "460",
            "530",
        ),
        // Half of the jobs are cancelled after 2 s, so the mean job takes 6 s, or 5 s if they
        // are cancelled while they wait.
        (
            "polling={arrivals.rate='1/s',cancel={share=0.5,after='2s'}} provider.jobs.workers=N",
            "7",
            "4",
        ),
    ] {
        for (value, overloaded) in [(enough, 0), (too_little, 1)] {
            let settings = settings.replace('N', value);
            let measured = run(base, &Vec::from_iter(settings.split(' ')));
            assert_eq!(
                measured.get("overloaded"),
                f64::from(overloaded),
                "{settings}"
            );
        }
    }
}

#[test]
fn clients_that_only_a_large_backlog_would_bring_down_are_not_overloaded() {
    // 5,000 requests at once would queue for 200 s, but at half of the 25/s few ever wait.
    let text = "duration = '5m'\nprovider = { concurrency = 5, latency = '200ms' }\n\
                ingest = { workers = 5000, arrivals.rate = '12/s' }";
    run(text, &[]).is("overloaded", 0).is("capacity_per_s", 25);
}

#[test]
fn under_the_default_burst_a_client_that_obeys_retry_after_gets_the_stated_rate() {
    let text = "duration = '10m'\ngrace = '0s'\ningest = { backlog = 1000000, batch_size = 30 }\nretry.max_attempts = 99";
    for (limit, records_per_second) in [
        ("rate = '100/min'", 50.0),
        ("rate = '1/s'", 30.0),
        ("rate = '0.4/s'", 12.0),
        ("rate = '3/s'", 90.0),
        ("rate = '100/s', counts = 'records'", 100.0),
        ("rate = '20/s', counts = 'records'", 20.0),
    ] {
        run(
            text,
            &[
                &format!("provider.limits.a={{ {limit} }}"),
                "provider.latency=200ms",
            ],
        )
        .is("capacity_per_s", records_per_second)
        .is_within("records_accepted", 600.0 * records_per_second, 0.015);
    }
}

#[test]
fn with_a_burst_of_one_whole_second_hints_allow_one_request_a_second() {
    let text = "duration = '10m'\nprovider.limits.a = { rate = '100/min', burst = 1 }\n\
                ingest = { batch_size = 30, arrivals.rate = '40/s' }";
    run(text, &[])
        .is_within("capacity_per_s", 30, 0.025)
        .is("overloaded", 1);
    // μ does not depend on there being a backlog to see it by.
    run(text, &["ingest.arrivals.rate=5/s"]).is_within("capacity_per_s", 30, 0.025);
    assert!(says(text, &[], "`provider.limits.a.burst` is only 1"));
    assert!(says(text, &[], "gives 50 records/s"));
}

#[test]
fn a_batch_that_never_beats_the_timeout_has_no_capacity() {
    let text = "duration = '5m'\nprovider.latency_per_record = '35ms'\n\
                ingest = { workers = 8, batch_size = 1000, backlog = 50000 }";
    run(text, &[])
        .is("capacity_per_s", 0)
        .is("drain_estimate_s", NEVER);
    assert!(says(
        text,
        &[],
        "a full batch takes 35 s, and `retry.timeout` is 30s"
    ));
    assert!(!says(text, &[], "provider overloaded") && !says(text, &[], "stayed overloaded"));
}

#[test]
fn pollers_that_soon_finish_do_not_take_all_of_mu() {
    let text = r#"
        duration = "2m"
        provider.limits.a = { rate = "8/s", algorithm = "sliding-window" }
        provider.jobs.running = { dist = "exponential", mean = "23s" }
        polling = { clients = 40, wait = "fixed", interval = "2s" }
        ingest = { batch_size = 20, pause_on_throttle = false, arrivals.rate = "15/s" }
    "#;
    let measured = run(text, &[]);
    assert!((15.0..=160.0).contains(&measured.is("overloaded", 0).get("capacity_per_s")));
}

#[test]
fn small_batches_that_spend_a_window_are_named_as_the_cause() {
    let text = "duration = '2h'\nprovider.limits.a = { rate = '1000/h', algorithm = 'fixed-window' }\n\
                ingest = { batch_size = 100, arrivals.rate = '2/s' }";
    // A batch leaves every 1.5 s, so the last 2,100 s of each hour wait.
    run(text, &[])
        .is_within("backlog_peak", 2 * 2_100, 0.06)
        .is("overloaded", 0);
    assert!(says(text, &[], "`ingest.flush_after` is 1s"));
    assert!(!says(text, &["ingest.flush_after=10s"], "flush_after"));
}

#[test]
fn records_wait_while_queued_at_the_provider_or_in_an_sdks_backoff() {
    let queued = "duration = '5m'\nprovider = { concurrency = 2, latency = '800ms' }\n\
                  ingest = { workers = 64, batch_size = 100, backlog = 7000 }";
    run(queued, &[])
        .is("drain_measured_s", 7_000 / 250)
        .is("oldest_age_max_s", 28);
    let held = r#"
        duration = "15m"
        faults.outage = { kind = "status", status = 503, retry_after = "5m", from = "1m", until = "6m" }
        ingest = { workers = 500, arrivals = { rate = "1/s", process = "even" } }
        retry.sdk.max_attempts = 3
    "#;
    run(held, &[])
        .is_within("oldest_age_max_s", 300, 0.01)
        .is_within("backlog_peak", 300, 0.01);
}

#[test]
fn what_is_merely_in_flight_does_not_keep_a_backlog_from_draining() {
    // 200 are in flight at any time, and 500 workers carry 2,500 a second.
    let text = "duration = '1m'\nprovider.latency = '200ms'\n\
                ingest = { workers = 500, backlog = 15000, arrivals.rate = '1000/s' }";
    run(text, &[]).is_within("drain_measured_s", 15_000.0 / 1_500.0, 0.05);
    assert_eq!(listed(&run(text, &["ingest.backlog=0"])), []);
}

#[test]
fn a_valid_record_dropped_with_its_batch_never_arrives_and_an_invalid_one_does_not_count() {
    run(PACED, &["provider.records.max_batch=19", "duration=1m"])
        .is("acceptance_latency_p50_s", NEVER);
    let invalid = run(
        PACED,
        &["provider.records.reject_permanent=0.9", "duration=1m"],
    );
    assert!(invalid.get("acceptance_latency_max_s") < 2.0);
}

#[test]
fn pollers_that_cannot_create_their_job_are_a_backlog_and_their_wait_is_in_the_turnaround() {
    let text = r#"
        duration = "10m"
        provider.limits.a = { endpoint = "create", rate = "2/s", burst = 10 }
        provider.jobs.running = "10.5s"
        polling = { clients = 410, wait = "fixed" }
    "#;
    run(text, &[])
        .is("creation_backlog_peak", 410)
        .is_within("creation_capacity_per_s", 2, 0.03)
        .is_within("creation_drain_measured_s", 400 / 2, 0.03)
        .is_within("turnaround_max_s", 400 / 2 + 11, 0.01)
        .is_within("turnaround_p50_s", 195.0 / 2.0 + 11.0, 0.02);
    // One creation and eleven polls take 20 ms each, with a second before each poll.
    run(text, &["provider.limits.a.enabled=false"])
        .is("turnaround_mean_s", 11.0 + 12.0 * 0.02)
        .is("creation_drain_measured_s", 0);
    run(text, &["polling.give_up_after=100s"]).is("turnaround_p95_s", NEVER);
}

#[test]
fn an_outage_is_named_beside_the_ceiling_that_binds() {
    assert!(says(
        PACED,
        &[&outage("5m", "6m")],
        "Fault down built a backlog of 1,2"
    ));
}

#[test]
fn refusals_are_put_down_to_the_burst_only_when_the_rate_would_do() {
    let text = "duration = '10m'\nprovider.jobs.running = '5m'\nprovider.limits.a.rate = '20/s'\n\
                polling = { clients = 50, wait = 'fixed', interval = '10s' }";
    assert!(says(
        text,
        &[],
        "and not its rate, caused its refusals: it is 21, and one of 50"
    ));
    assert!(!says(text, &["polling.interval=1s"], "and not its rate"));
}

#[test]
fn instant_refusals_are_said_to_inflate_the_request_rate() {
    let unpaced = [
        "ingest.limiter.enabled=false",
        "ingest.backlog=20000",
        "duration=1m",
    ];
    assert!(says(
        PACED,
        &[&unpaced[..], &["ingest.pause_on_throttle=false"]].concat(),
        "inflate"
    ));
    assert!(!says(PACED, &unpaced, "inflate"));
}

#[test]
fn a_full_batch_that_would_fail_is_no_overload_until_one_fills() {
    // Batches leave after a second, with about 11 records each.
    let text = "duration = '1m'\ningest = { batch_size = 500, arrivals.rate = '10/s' }";
    for obstacle in [
        "provider.records.max_batch=100",
        "provider.limits.a={rate='80/s',counts='records',burst=400}",
        "provider.latency_per_record=80ms",
    ] {
        run(text, &[obstacle])
            .is("overloaded", 0)
            .is("capacity_per_s", 0);
        assert!(says(text, &[obstacle], "would not recover from a backlog"));
        let behind = run(text, &[obstacle, "ingest.backlog=5000"]);
        assert!(behind.get("records_accepted") < 1000.0, "{obstacle}");
    }
    run(text, &["provider.records.max_batch=5"]).is("overloaded", 1);
}

#[test]
fn heavy_traffic_beside_a_daily_window_is_not_simulated_for_days() {
    let text = r#"
        duration = "10s"
        provider.limits.a = { rate = "100/d", algorithm = "fixed-window", endpoint = "records" }
        background.b.arrivals.rate = "1000/s"
        ingest = { batch_size = 10, arrivals.rate = "1/h" }
    "#;
    run(text, &[])
        .is_within("capacity_per_s", 100.0 * 10.0 / 86_400.0, 1e-6)
        .is("overloaded", 0);
}

#[test]
fn a_quota_that_renews_only_once_is_no_overload() {
    // 2,400 records arrive in two minutes.
    let quota = "provider.quota={ records = 2000, used = 1990, first_renewal = '10s' }";
    run(PACED, &["duration=2m", quota])
        .is("overloaded", 0)
        .is("records_accepted", 10 + 2000);
}

#[test]
fn an_overload_names_the_records_that_are_turned_away() {
    // A tenth of the 100 a second get through.
    let sets = ["duration=1m", "provider.records.reject_retryable=0.9"];
    assert!(says(PACED, &sets, "μ is 10/s") && says(PACED, &sets, "less the 90%"));
}

#[test]
fn a_backlog_that_a_lasting_fault_keeps_growing_has_no_drain_time() {
    // The fault leaves one worker 1 ÷ 0.22 = 4.5 records a second, and 6 arrive.
    let text = "duration = '5m'\nfaults.slow = { kind = 'latency', add = '200ms' }\n\
                ingest.arrivals = { rate = '6/s', process = 'even' }";
    let growing = run(text, &[]);
    growing.is_within("backlog_peak", (6.0 - 1.0 / 0.22) * 300.0, 0.01);
    assert_eq!(growing.value("drain_measured_s"), None);
    assert!(run(text, &["ingest.arrivals.rate=4/s"]).get("drain_measured_s") < 1.0);
}
