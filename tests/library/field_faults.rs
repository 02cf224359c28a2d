//! Mistakes from public bug reports, each staged and then fixed.

use crate::ledger::Reason;
use crate::metrics::Column;

use super::model::run;
use super::polling::HUNDRED;
use super::retries::ONE_BATCH;

fn hint(value: &str) -> String {
    format!(r#"faults.hint={{ kind = "header", name = "Retry-After", value = "{value}" }}"#)
}

#[test]
fn a_hint_of_zero_spins_a_client_with_no_minimum_wait() {
    run(HUNDRED, &[&hint("0"), "polling.min_wait=0s"])
        .is("polls", 305_000)
        .is("peak_rps", 10_000);
    run(HUNDRED, &[&hint("0")]).is("polls", 3_100);
}

#[test]
fn a_malformed_hint_stops_a_brittle_client_and_is_passed_over_by_a_careful_one() {
    for value in ["2.0", "-1", "soon"] {
        let brittle = run(HUNDRED, &[&hint(value), "retry.on_bad_hint=give-up"]);
        assert_eq!(brittle.all.interruptions[&Reason::HintMalformed], 100);
        run(HUNDRED, &[&hint(value), "polling.interval=5s"])
            .is("polls", 700)
            .is("jobs_completed", 100);
    }
}

#[test]
fn a_hint_in_the_past_is_raised_to_the_minimum_wait() {
    run(
        HUNDRED,
        &[
            &hint("Wed, 21 Oct 2015 07:28:00 GMT"),
            "polling.min_wait=5s",
        ],
    )
    .is("polls", 700);
}

#[test]
fn clock_skew_harms_only_a_client_that_reads_dates_by_its_own_clock() {
    let skewed = |keys: &str, clock: &str| {
        let fault = format!(r#"faults.skew={{ kind = "clock-skew", {keys} }}"#);
        run(
            HUNDRED,
            &[
                "provider.retry_after_format=date",
                &fault,
                &format!("retry.hint_clock={clock}"),
            ],
        )
    };
    skewed("behind = '1m'", "client")
        .is("polls", 3_100)
        .is("early_polls", 3_100);
    skewed("ahead = '1m'", "client")
        .is("polls", 100)
        .is("detection_lag_mean_s", 65.01 - 30.51);
    skewed("behind = '1m'", "provider")
        .is("polls", 700)
        .is("early_polls", 0);
}

#[test]
fn a_very_long_hint_stalls_work_unless_the_client_gives_up() {
    let fault = r#"faults.it={ kind = "status", status = 429, retry_after = "45m", first = 1 }"#;
    run(ONE_BATCH, &["duration=1h", fault]).is("acceptance_latency_max_s", 2_700.021);
    let giving_up = run(ONE_BATCH, &["duration=1h", fault, "retry.max_hint=1m"]);
    giving_up.is("run_time_s", 0.001).is("early_retries", 0);
    assert_eq!(giving_up.all.dead_letters[&Reason::HintTooLong], 30);
    // Capping is for a pending job's hint alone.
    run(
        HUNDRED,
        &["provider.jobs.retry_after=45m", "polling.max_wait=5s"],
    )
    .is("polls", 700)
    .is("early_polls", 700);
    run(HUNDRED, &["duration=1h", fault, "polling.max_wait=5s"])
        .is("early_retries", 0)
        .is_within("run_time_s", 2_735, 0.001);
}

#[test]
fn a_proxy_that_strips_a_validator_leaves_no_304s() {
    for name in ["ETag", "If-None-Match"] {
        let fault =
            format!(r#"faults.proxy={{ kind = "header", name = "{name}", remove = true }}"#);
        run(HUNDRED, &["polling.etag=true", &fault])
            .is("status_304", 0)
            .is("status_200", 700);
        run(
            HUNDRED,
            &["polling.etag=true", &fault, "faults.proxy.enabled=false"],
        )
        .is("status_304", 500);
    }
}

#[test]
fn stacked_retry_layers_multiply() {
    let sets = [
        r#"faults.it={ kind = "status", status = 503 }"#,
        "retry={ max_attempts = 4, sdk.max_attempts = 3 }",
    ];
    run(ONE_BATCH, &sets)
        .is("requests", 12)
        .is("attempts_per_record", 12);
    run(ONE_BATCH, &[sets[0], sets[1], "retry.sdk.enabled=false"]).is("requests", 4);
}

#[test]
fn work_outlives_its_client_so_timeouts_run_it_again() {
    let slow = [
        "provider={ latency = '70s', idempotency = true }",
        "retry={ timeout = '60s', max_attempts = 4, on_ambiguous = 'retry' }",
    ];
    run(ONE_BATCH, &slow)
        .is("records_duplicated", 3 * 30)
        .is("records_dead_lettered", 30);
    run(
        ONE_BATCH,
        &[
            slow[0],
            slow[1],
            "retry={ on_ambiguous = 'idempotency-key', base = '10s' }",
        ],
    )
    .is("records_duplicated", 0)
    .is("records_accepted", 30);
}

#[test]
fn rejections_inside_a_200_are_lost_by_a_client_that_ignores_them() {
    let sets = [
        "ingest.backlog=30000",
        "provider.records.reject_retryable=0.1",
        "retry.max_attempts=20",
    ];
    run(
        ONE_BATCH,
        &[&sets[..], &["ingest.check_results=false"]].concat(),
    )
    .is_within("records_lost", 3_000, 0.05)
    .is("requests", 1_000);
    run(ONE_BATCH, &sets)
        .is("records_lost", 0)
        .is("records_accepted", 30_000);
}

const LIMITED: &str = r#"
duration = "1m"
grace = "0s"
provider.limits.it.rate = "6/s"
ingest = { backlog = 100000, workers = 4, limiter.rate = "6/s", pause_on_throttle = false }
"#;

#[test]
fn workers_that_each_take_the_whole_rate_exceed_it() {
    run(LIMITED, &["ingest.limiter.scope=worker"])
        .is("peak_rps", 24)
        .is_within("refused_ratio", 0.75, 0.01);
    run(LIMITED, &[]).is("peak_rps", 6).is("status_429", 0);
}

#[test]
fn a_fixed_window_lets_twice_its_rate_through_across_its_edge() {
    let sets = [
        "ingest={ workers = 12, limiter = { algorithm = 'fixed-window', phase = '500ms' } }",
        "provider.limits.it.algorithm=sliding-window",
    ];
    let fixed = run(LIMITED, &sets);
    assert_eq!(
        (fixed.series(Column::Requests)[0], fixed.get("status_429")),
        (12.0, 6.0)
    );
    run(
        LIMITED,
        &[sets[0], sets[1], "ingest.limiter.algorithm=sliding-window"],
    )
    .is("peak_rps", 6)
    .is("status_429", 0);
}

#[test]
fn a_limit_that_counts_refusals_locks_out_a_client_that_keeps_trying() {
    let sets = [
        "ingest.limiter.rate=10/s",
        "provider.limits.it={ algorithm = 'sliding-window', count_refused = true }",
    ];
    run(LIMITED, &sets).is("records_accepted", 6);
    run(
        LIMITED,
        &[sets[0], sets[1], "provider.limits.it.count_refused=false"],
    )
    .is("records_accepted", 360);
}
