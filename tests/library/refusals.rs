//! The forms that a refusal takes, and the waits that follow it.

use super::model::{refusal, run};

const LIMITED: &str = r#"
duration = "1h"
provider = { latency = "1ms", limits.a = { rate = "10/min", algorithm = "sliding-window" } }
ingest.backlog = 30
retry.jitter = "none"
"#;
const BUCKET: &str = "provider.limits.a={ rate = '10/s', algorithm = 'token-bucket', burst = 1 }";

fn waits(sets: &[&str]) -> Vec<f64> {
    let decisions = run(LIMITED, sets).decisions;
    decisions
        .iter()
        .map(|each| each.wait.as_secs_f64())
        .collect()
}

#[test]
fn a_refusal_with_any_status_is_shown_and_treated_as_one() {
    for status in [400, 403, 500] {
        run(LIMITED, &[&format!("provider.limits.a.status={status}")])
            .is("status_rate_limited", 2)
            .is("status_other", 0)
            .is("failures_throttled", 2)
            .is("refused_ratio", 2.0 / 32.0)
            .is("records_accepted", 30);
    }
    // A client that goes by the status alone gives up.
    run(
        LIMITED,
        &["provider.limits.a.status=400", "retry.rules.400=permanent"],
    )
    .is("records_rejected_with_batch", 20);
    assert!(refusal(LIMITED, &["provider.limits.a.status=200"]).contains("400 to 599"));
}

#[test]
fn a_penalty_runs_from_the_breach_and_is_not_lengthened() {
    let penalty = "provider.limits.a.penalty=10m";
    // Ten go, the eleventh is a breach, and so on.
    run(LIMITED, &[penalty])
        .is("penalties", 2)
        .is("status_429", 2)
        .is_within("acceptance_latency_max_s", 1_200, 0.001)
        .is_within("capacity_per_s", 10.0 / 600.0, 0.02);
    let deaf = "retry={ honor_retry_after = false, cap = '1s', max_attempts = 10000 }";
    run(LIMITED, &[penalty, deaf]).is("penalties", 2).is_within(
        "acceptance_latency_max_s",
        1_200,
        0.002,
    );
    run(
        LIMITED,
        &[
            penalty,
            "ingest.limiter={ rate = '10/61s', algorithm = 'sliding-window' }",
        ],
    )
    .is("penalties", 0)
    .is_within("capacity_per_s", 10.0 / 61.0, 1e-6);
}

#[test]
fn a_penalty_overloads_only_clients_that_breach_the_limit() {
    let sets = [
        "provider.limits.a.penalty=10m",
        "ingest.arrivals={ rate = '5/min', process = 'even' }",
    ];
    run(LIMITED, &[sets[0], sets[1], "ingest.backlog=0"]).is("overloaded", 0);
    run(LIMITED, &sets).is("overloaded", 1);
    // Without a ban, what else holds the clients back still counts.
    let slow = [
        "ingest.backlog=0",
        "provider.latency=20s",
        "retry.timeout=10s",
    ];
    run(
        LIMITED,
        &[&sets[..], &slow, &["retry.max_attempts=1"]].concat(),
    )
    .is("penalties", 0)
    .is("overloaded", 1);
}

#[test]
fn a_bucket_can_start_part_full() {
    for side in ["provider.limits.a", "ingest.limiter"] {
        let bucket = format!(
            "{side}={{ rate = '1/s', algorithm = 'token-bucket', burst = 20, initial = 5 }}"
        );
        let sets = [
            "provider={ retry_after_format = 'milliseconds', limits.a.rate = '1000/s' }",
            "retry.base=0s",
            &bucket,
        ];
        run(LIMITED, &sets).is_within("acceptance_latency_max_s", 25, 0.001);
    }
    assert!(
        refusal(LIMITED, &[BUCKET, "provider.limits.a.initial=2"]).contains("more than `burst`")
    );
}

#[test]
fn a_hint_in_milliseconds_is_obeyed_by_a_client_that_reads_it() {
    let sets = [
        BUCKET,
        "retry.base=0s",
        "provider.retry_after_format=milliseconds",
    ];
    assert_eq!(waits(&sets)[0], 0.099);
    run(LIMITED, &sets).is("early_retries", 0);
    assert_eq!(waits(&sets[..2])[0], 1.0);
    assert_eq!(
        waits(&[&sets[..], &["retry.read_retry_after_ms=false"]].concat())[0],
        1.0
    );
    let stripped = "faults.proxy={ kind = 'header', name = 'retry-after-ms', remove = true }";
    assert_eq!(waits(&[&sets[..], &[stripped]].concat())[0], 1.0);
}

#[test]
fn backoff_grows_by_any_factor() {
    let sets = [
        "ingest.backlog=1",
        "faults.down={ kind = 'status', status = 500, first = 4 }",
        "retry={ growth = 1.5, cap = '3s' }",
    ];
    assert_eq!(waits(&sets), [1.0, 1.5, 2.25, 3.0]);
}

#[test]
fn a_kept_wait_shrinks_with_each_success_and_grows_again_from_there() {
    let sets = [
        "provider.limits.a.enabled=false",
        "ingest.backlog=4",
        "retry.shrink=0.5",
        "faults.down={ kind = 'status', status = 500, first = 4 }",
    ];
    // 1, 2, 4 and 8 s before the first success, and then 4, 2 and 1 s before the other three.
    run(LIMITED, &sets).is_within("acceptance_latency_max_s", 15 + 7, 0.001);
    let again = "faults.again={ kind = 'status', status = 500, from = '18s', first = 1 }";
    assert_eq!(
        waits(&[&sets[..], &[again]].concat()),
        [1.0, 2.0, 4.0, 8.0, 8.0]
    );
}
