//! Limits on either side, pacing, quotas and lanes.

use crate::metrics::Column;

use super::model::run;

const BACKLOG: &str = r#"
duration = "100s"
grace = "0s"
provider.limits.it.rate = "10/s"
ingest = { backlog = 100000, workers = 8 }
retry = { max_attempts = 1000, jitter = "none" }
"#;

/// Keeps the provider's limit saturated.
const HAMMER: [&str; 2] = [
    "ingest.pause_on_throttle=false",
    "provider.refusal_latency=20ms",
];

#[test]
fn each_algorithm_admits_its_rate() {
    for (algorithm, admitted) in [
        ("token-bucket", 11 + 999),
        ("fixed-window", 1_000),
        ("sliding-window", 1_000),
    ] {
        let algorithm = format!("provider.limits.it.algorithm={algorithm}");
        run(BACKLOG, &[HAMMER[0], HAMMER[1], &algorithm]).is("records_accepted", admitted);
    }
}

#[test]
fn of_several_limits_the_tightest_binds_at_each_moment() {
    let measured = run(
        BACKLOG,
        &[
            HAMMER[0],
            HAMMER[1],
            "provider.limits.minute={ rate = '300/min', algorithm = 'fixed-window' }",
        ],
    );
    measured.is("records_accepted", 600).is("capacity_per_s", 5);
    assert_eq!(measured.series(Column::RecordsAccepted)[10], 10.0);
}

#[test]
fn more_api_keys_add_nothing_on_one_account() {
    let with = |scope: &str| {
        run(
            BACKLOG,
            &[
                HAMMER[0],
                HAMMER[1],
                "ingest.api_keys=4",
                &format!("provider.limits.it.scope={scope}"),
            ],
        )
    };
    with("account")
        .is("capacity_per_s", 10)
        .is_within("records_accepted", 1_010, 0.01);
    with("client")
        .is("capacity_per_s", 40)
        .is_within("records_accepted", 4_040, 0.01);
}

#[test]
fn an_endpoint_limit_keeps_other_traffic_from_spending_it() {
    let sets = [
        "background.sync={ arrivals.rate = '5/s', bypass_limiter = true }",
        "provider.limits.it.scope=endpoint",
        "ingest.limiter.rate=10/s",
    ];
    run(BACKLOG, &sets)
        .is("capacity_per_s", 10)
        .is("records_accepted", 1_000)
        .is("status_429", 0);
}

#[test]
fn a_304_can_be_free() {
    let polling = r#"
        duration = "5m"
        provider.jobs.running = "100s"
        provider.limits.it = { rate = "5/h", algorithm = "sliding-window" }
        polling = { clients = 1, etag = true, wait = "fixed" }
    "#;
    run(polling, &[])
        .is("status_304", 3)
        .is("jobs_completed", 0);
    run(polling, &["provider.limits.it.count_not_modified=false"])
        .is("status_429", 0)
        .is("jobs_completed", 1);
}

#[test]
fn a_refusal_says_when_to_return_unless_told_not_to() {
    let slow = ["provider.limits.it.rate=1/10s", "ingest.workers=1"];
    run(BACKLOG, &slow)
        .is("status_429", 10)
        .is("early_retries", 0);
    let blind = run(
        BACKLOG,
        &[
            slow[0],
            slow[1],
            "provider.limits.it.send_retry_after=false",
        ],
    );
    assert!(blind.get("status_429") > 20.0);
}

#[test]
fn a_403_with_rate_limit_signals_is_throttling() {
    let measured = run(
        BACKLOG,
        &["provider.limits.it={ status = 403, send_retry_after = false }"],
    );
    measured
        .is("failures_throttled", measured.get("status_rate_limited"))
        .is("failures_authentication", 0);
    assert!(measured.get("status_rate_limited") > 0.0);
}

#[test]
fn a_client_paced_by_ratelimit_headers_uses_the_limit_and_is_never_refused() {
    for algorithm in ["token-bucket", "fixed-window", "sliding-window"] {
        let limit = format!("provider.limits.it={{ rate = '100/10s', algorithm = '{algorithm}' }}");
        run(
            BACKLOG,
            &[
                &limit,
                "provider.rate_limit_headers=true",
                "ingest.pacing=headers",
            ],
        )
        .is("status_429", 0)
        .is_within("records_accepted", 1_000, 0.1);
    }
}

#[test]
fn a_client_that_backs_off_its_rate_finds_the_limit() {
    let long = [
        "duration=20m",
        "provider.limits.it.send_retry_after=false",
        HAMMER[0],
    ];
    assert!(run(BACKLOG, &long).get("refused_ratio") > 0.9);
    // Its rate saws between 70% and a little over 100% of the limit.
    let adaptive = run(BACKLOG, &[&long[..], &["ingest.pacing=adaptive"]].concat());
    assert!(
        adaptive.get("refused_ratio") < 0.02 && adaptive.get("records_accepted") > 0.8 * 12_000.0
    );
}

const QUOTA: &str = r#"
duration = "1h"
provider.quota = { records = 1000, renews = "10m" }
ingest = { backlog = 2500, batch_size = 10, limiter.rate = "1/s" }
retry = { max_attempts = 1, max_age = "1m" }
"#;

#[test]
fn the_client_pauses_until_the_quota_renews() {
    let measured = run(QUOTA, &[]);
    measured
        .is("quota_exhausted_at_s", 99.02)
        .is("failures_quota", 2)
        .is("records_accepted", 2_500)
        .is("quota_used", 2_500);
    assert_eq!(
        measured.series(Column::Requests)[101..600]
            .iter()
            .sum::<f64>(),
        0.0
    );
    run(
        QUOTA,
        &["provider.quota={ used = 900, first_renewal = '1m' }"],
    )
    .is("quota_exhausted_at_s", 9.02)
    .is("records_accepted", 2_500);
}

#[test]
fn each_switch_decides_what_spends_the_quota() {
    let causes = [
        ("count_invalid", "provider.records.reject_permanent=0.2"),
        ("count_retries", "provider.records.reject_retryable=0.2"),
        ("count_duplicates", "ingest.repeats=0.2"),
    ];
    for (switch, cause) in causes {
        let with = |spends: bool| {
            run(
                QUOTA,
                &[
                    "provider.quota.records=9999",
                    "retry.max_attempts=99",
                    cause,
                    &format!("provider.quota.{switch}={spends}"),
                ],
            )
        };
        let (spent, spared) = (with(true), with(false));
        spent
            .is("quota_used", spent.get("records_sent"))
            .is("quota_exhausted_at_s", f64::INFINITY);
        spared.is("quota_used", spared.get("records_accepted"));
        assert!(spent.get("quota_used") > spared.get("quota_used"));
    }
}

const LANES: &str = r#"
duration = "100s"
grace = "0s"
ingest = { backlog = 50000, batch_size = 20, limiter.rate = "5/s", backfill.backlog = 50000 }
"#;

#[test]
fn lanes_share_by_weight() {
    run(LANES, &["ingest.backfill.weight=0.3"])
        .is("lanes.backfill.records_accepted", 3_000)
        .is("lanes.live.records_accepted", 7_000);
}

#[test]
fn a_reservation_is_all_that_the_backfill_gets_while_live_records_wait() {
    run(
        LANES,
        &["ingest.backfill={ schedule = 'reserve', reserve = '8/s' }"],
    )
    .is_within("lanes.backfill.records_accepted", 21 + 800, 0.01)
    .is("records_accepted", 10_000);
}

#[test]
fn ageing_gives_a_starved_lane_a_batch() {
    // Passed over from 0, then from 10.2 s, and so on: nine batches.
    run(LANES, &["ingest.backfill={ weight = 0, ageing = '10s' }"])
        .is("lanes.backfill.records_accepted", 9 * 20);
}

#[test]
fn a_replayed_backfill_does_not_starve_live_records() {
    let sets = [
        "duration=10m",
        "ingest={ backlog = 0, replay_at = '2m', backfill.backlog = 10000, arrivals.stages = [{ rate = '0/s', for = '110s' }, { rate = '20/s' }] }",
        r#"faults.outage={ kind = "status", status = 503, until = "105s" }"#,
        "retry={ max_attempts = 1, on_ambiguous = 'idempotency-key' }",
    ];
    assert!(
        run(LANES, &sets)
            .is("records_replayed", 10_000)
            .is("lanes.backfill.records_accepted", 10_000)
            .get("lanes.live.oldest_age_max_s")
            < 2.0
    );
}
