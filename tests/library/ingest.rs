//! Batches, backlogs and queues, against arithmetic and theory.

use crate::metrics::Column;
use crate::queues::{Backlog, Ending};

use super::model::{erlang_b, erlang_c_wait, results, run};

/// μ is 60 records a second.
pub const CARRIER: &str = r#"
duration = "20m"
provider.limits.account.rate = "2/s"
[ingest]
arrivals = { rate = "40/s", process = "even" }
workers = 2
batch_size = 30
limiter.rate = "2/s"
"#;

#[test]
fn a_backlog_grows_by_the_excess_and_has_no_drain() {
    let measured = run(CARRIER, &["ingest.arrivals.rate=80/s"]);
    measured
        .is("capacity_per_s", 60)
        .is("arrival_rate_per_s", 80)
        .is("drain_estimate_s", f64::INFINITY)
        .is_within("backlog_peak", 20 * 1_200, 0.002);
    assert_eq!(
        measured.value("drain_measured_s"),
        None,
        "it drained only because arrivals ended"
    );
    let backlog = measured.series(Column::Backlog);
    assert_eq!(backlog[700] - backlog[200], 20.0 * 500.0);
    run(CARRIER, &["ingest.arrivals.rate=80/s", "grace=0s"])
        .is("drain_measured_s", f64::INFINITY)
        .is("acceptance_latency_p99_s", f64::INFINITY);
}

#[test]
fn a_backlog_drains_in_b_over_mu_less_lambda() {
    for (backlog, limit, batch, arriving) in [
        (12_000, 2, 30, 40),
        (50_000, 10, 25, 100),
        (3_000, 5, 1, 2),
        (20_000, 1, 100, 0),
    ] {
        let sets = [
            format!(
                "ingest={{ backlog = {backlog}, batch_size = {batch}, limiter.rate = '{limit}/s', arrivals.rate = '{arriving}/s' }}"
            ),
            format!("provider.limits.account.rate={limit}/s"),
        ];
        let estimate = f64::from(backlog) / f64::from(limit * batch - arriving);
        run(CARRIER, &[&sets[0], &sets[1]])
            // What arrives while the first batch is in flight adds to the peak.
            .is_within("backlog_peak", backlog, 0.001)
            .is_within("drain_estimate_s", estimate, 0.001)
            .is_within("drain_measured_s", estimate, 0.03)
            .is("status_429", 0);
    }
}

#[test]
fn lambda_is_the_stated_rate_after_the_peak() {
    let stages = r#"ingest.arrivals.stages=[{ rate = "80/s", for = "5m" }, { rate = "20/s" }]"#;
    run(CARRIER, &[stages])
        .is("records_arrived", 80 * 300 + 20 * 900)
        .is_within("arrival_rate_per_s", 20, 0.01)
        .is_within("drain_measured_s", 6_000.0 / 40.0, 0.03);
}

#[test]
fn a_ramp_brings_the_area_under_it() {
    let measured = run(
        CARRIER,
        &[r#"ingest.arrivals.stages=[{ rate = "0/s", to = "40/s", for = "100s" }]"#],
    );
    measured.is("records_arrived", 2_000);
    assert_eq!(
        measured.series(Column::RecordsArrived)[..50]
            .iter()
            .sum::<f64>(),
        500.0
    );
}

#[test]
fn mu_is_the_lowest_ceiling_and_the_drain_agrees_with_each() {
    let open = [
        "provider.limits.account.enabled=false",
        "ingest.limiter.enabled=false",
        "ingest.backlog=30000",
        "ingest.arrivals.rate=10/s",
    ];
    let cases: [(&[&str], &str, f64); 6] = [
        (
            &["provider.latency=300ms", "network.delay=100ms"],
            "ingest.workers",
            2.0 * 30.0 / 0.5,
        ),
        (
            &[
                "ingest.workers=8",
                "provider={ concurrency = 3, latency = '400ms', latency_per_record = '20ms' }",
            ],
            "provider.concurrency",
            90.0,
        ),
        (
            &["ingest.limiters.records={ rate = '75/s', counts = 'records' }"],
            "ingest.limiters.records",
            75.0,
        ),
        (
            &[
                "provider.limits.records={ rate = '100/s', counts = 'records', algorithm = 'fixed-window' }",
                "retry.max_attempts=99",
                "ingest.limiters.pace.rate=3/s",
            ],
            "provider.limits.records",
            90.0,
        ),
        (
            &[
                "ingest.limiters.each={ rate = '1/s', scope = 'worker' }",
                "ingest.workers=4",
            ],
            "ingest.limiters.each",
            120.0,
        ),
        (
            &[
                "ingest.limiters.all.rate=4/s",
                "provider.records.reject_retryable=0.25",
                "retry.max_attempts=99",
            ],
            "ingest.limiters.all",
            90.0,
        ),
    ];
    for (sets, key, capacity) in cases {
        let measured = run(CARRIER, &[&open, sets].concat());
        measured.is("capacity_per_s", capacity).is_within(
            "drain_measured_s",
            30_000.0 / (capacity - 10.0),
            0.03,
        );
        assert_eq!(
            measured
                .all
                .drain(Backlog::Records)
                .unwrap()
                .capacity
                .binding()
                .unwrap()
                .key,
            key
        );
    }
}

#[test]
fn mu_is_zero_when_no_full_batch_can_be_admitted() {
    for set in [
        "provider.records.max_batch=29",
        "provider.limits.records={ rate = '100/s', counts = 'records', burst = 29 }",
    ] {
        let measured = run(CARRIER, &["ingest.backlog=3000", "duration=1m", set]);
        measured
            .is("capacity_per_s", 0)
            .is("drain_estimate_s", f64::INFINITY);
        assert_ne!(
            measured.all.drain(Backlog::Records).unwrap().ending,
            Ending::Drained
        );
    }
}

#[test]
fn a_batch_leaves_when_full_or_when_its_oldest_record_has_waited() {
    run(CARRIER, &["duration=30s"])
        .is("requests", 40)
        .is("oldest_age_max_s", 29.0 / 40.0 + 0.02);
    run(
        CARRIER,
        &[
            "duration=30s",
            "ingest.arrivals.rate=1/s",
            "ingest.flush_after=2.5s",
        ],
    )
    .is("requests", 10)
    .is("acceptance_latency_max_s", 2.52);
}

#[test]
fn payload_bytes_bound_a_batch() {
    let sized = [
        "ingest={ backlog = 6000, arrivals.rate = '0/s', record_bytes = '1kB', batch_bytes = '12kB' }",
        "provider.records.max_bytes=12kB",
    ];
    run(CARRIER, &sized)
        .is("requests", 500)
        .is("capacity_per_s", 24)
        .is("records_accepted", 6_000);
    let varied = run(
        CARRIER,
        &[
            sized[0],
            sized[1],
            r#"ingest.record_bytes={ dist = "uniform", min = 100, max = 3000 }"#,
        ],
    );
    varied.is("records_accepted", 6_000).is_within(
        "drain_measured_s",
        varied.get("drain_estimate_s"),
        0.03,
    );
    run(CARRIER, &[sized[0], sized[1], "ingest.batch_bytes=13kB"])
        .is("records_rejected", 6_000 - 6_000 % 13);
}

const QUEUE: &str = r#"
duration = "2h"
provider.latency = { dist = "exponential", mean = "200ms" }
ingest = { workers = 5000, arrivals.rate = "20/s" }
retry = { max_attempts = 1, timeout = "1h" }
"#;

#[test]
fn mean_latency_is_erlang_c() {
    for (slots, rate) in [(1, 3.0), (5, 20.0), (12, 50.0)] {
        run(
            QUEUE,
            &[
                &format!("provider.concurrency={slots}"),
                &format!("ingest.arrivals.rate={rate}/s"),
            ],
        )
        .is_within(
            "latency_mean_s",
            0.2 + erlang_c_wait(slots, rate, 0.2),
            0.05,
        );
    }
}

#[test]
fn with_no_queue_the_share_of_503s_is_erlang_b() {
    for (slots, rate) in [(1, 3.0), (5, 20.0), (12, 70.0)] {
        run(
            QUEUE,
            &[
                "provider.queue=0",
                &format!("provider.concurrency={slots}"),
                &format!("ingest.arrivals.rate={rate}/s"),
            ],
        )
        .is_within("refused_ratio", erlang_b(slots, rate * 0.2), 0.03)
        .is("peak_concurrency", slots);
    }
}

#[test]
fn checking_before_the_queue_saves_the_requests_of_invalid_records_and_repeats() {
    let dirty = [
        "ingest={ backlog = 60000, arrivals.rate = '0/s', repeats = 0.1 }",
        "provider.records.reject_permanent=0.2",
    ];
    let blind = run(CARRIER, &dirty);
    blind
        .is_within("records_sent", 66_000, 0.01)
        .is_within("records_duplicated", 4_800, 0.05)
        .is_within("records_rejected", 12_000, 0.03);
    run(
        CARRIER,
        &[
            dirty[0],
            dirty[1],
            "ingest={ validate = true, deduplicate = true }",
        ],
    )
    .is("records_sent", blind.get("records_accepted"))
    .is("records_rejected", blind.get("records_rejected"))
    .is(
        "records_filtered",
        blind.get("records_sent") - blind.get("records_accepted"),
    )
    .is("records_duplicated", 0);
}

#[test]
fn the_deadline_ratio_counts_valid_records_confirmed_in_time() {
    // Batches are confirmed at 0.02, 0.52, … s, so 120 of them by one minute.
    let sets = "ingest={ backlog = 12000, arrivals.rate = '0/s', deadline = '1m' }";
    run(CARRIER, &[sets]).is("within_deadline_ratio", 3_600.0 / 12_000.0);
    run(
        CARRIER,
        &[
            sets,
            "ingest.deadline=15m",
            "provider.records.reject_permanent=0.3",
        ],
    )
    .is("within_deadline_ratio", 1);
}

#[test]
fn findings_name_the_binding_ceiling_and_why_the_drain_was_late() {
    let outage = r#"faults.outage={ kind = "status", status = 503, retry_after = "30s", from = "5m", until = "6m" }"#;
    let findings = results(
        CARRIER,
        &[
            "ingest.backlog=12000",
            "provider.limits.account.rate=3/s",
            outage,
        ],
    )
    .findings;
    let said = |words: &str| findings.iter().any(|finding| finding.text.contains(words));
    assert!(
        said("`ingest.limiter` binds: 2 requests/s × 30 records gives 60 records/s"),
        "{findings:?}"
    );
    assert!(
        said("later than estimated: fault outage was in force for 60 s of the drain"),
        "{findings:?}"
    );
}

#[test]
fn a_limiter_with_no_slack_meets_429s_from_timing_noise_and_the_report_says_so() {
    let tight = [
        "ingest={ backlog = 9000, batch_size = 1, arrivals.rate = '0/s', limiter.rate = '1/s' }",
        "provider.limits.account={ rate = '1/s', burst = 1 }",
    ];
    let noise = r#"network.delay={ dist = "uniform", min = "0ms", max = "1ms" }"#;
    assert!(run(CARRIER, &[tight[0], tight[1], noise]).get("refused_ratio") > 0.25);
    run(
        CARRIER,
        &[tight[0], tight[1], noise, "ingest.limiter.rate=0.99/s"],
    )
    .is("status_429", 0);
    let warns = |sets: &[&str]| {
        results(CARRIER, sets)
            .findings
            .iter()
            .any(|finding| finding.text.contains("no slack"))
    };
    assert!(warns(&tight) && !warns(&[]));
}

#[test]
fn a_trickle_that_ends_with_the_duration_does_not_hide_the_drain() {
    run(
        CARRIER,
        &[
            "duration=3m",
            "ingest={ backlog = 12000, arrivals.rate = '1/min' }",
        ],
    )
    .is_within("drain_measured_s", 200, 0.03);
}

#[test]
fn a_sparse_trace_that_runs_past_the_end_keeps_its_rate() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("rows.csv");
    std::fs::write(
        &trace,
        (0..400).fold("time\n".to_owned(), |rows, row| {
            format!("{rows}{}\n", 5 * row)
        }),
    )
    .unwrap();
    let ingest = format!(
        "ingest={{ batch_size = 1, limiter.rate = '6/min', arrivals = {{ trace = {trace:?}, count = 'none' }} }}"
    );
    for duration in ["duration=1800s", "duration=1804s"] {
        let measured = run(CARRIER, &[&ingest, duration]);
        measured
            .is_within("arrival_rate_per_s", 0.2, 0.04)
            .is("drain_estimate_s", f64::INFINITY);
        assert_eq!(measured.value("drain_measured_s"), None);
    }
    // Where it stops well before the end, nothing more arrives.
    run(CARRIER, &[&ingest, "duration=2h"])
        .is("arrival_rate_per_s", 0)
        .is_within("drain_measured_s", 2_000, 0.03);
}
