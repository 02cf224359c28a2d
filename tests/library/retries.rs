//! The decision table, the limits on retries, and recovery.

use crate::ledger::{Action, Reason};
use crate::metrics::Column;
use crate::scenario::Class;

use super::model::{Measured, results, run};

pub const ONE_BATCH: &str = r#"
duration = "10m"
ingest = { backlog = 30, batch_size = 30 }
retry.jitter = "none"
"#;

fn status(keys: &str) -> String {
    format!(r#"faults.it={{ kind = "status", {keys} }}"#)
}

fn first_decision(measured: &Measured) -> (Class, Action) {
    (measured.decisions[0].class, measured.decisions[0].action)
}

#[test]
fn one_503_then_success_is_two_requests() {
    run(
        ONE_BATCH,
        &[&status("status = 503, first = 1"), "retry.jitter=full"],
    )
    .is("requests", 2)
    .is("records_accepted", 30);
}

#[test]
fn a_422_is_one_request() {
    run(ONE_BATCH, &[&status("status = 422")])
        .is("requests", 1)
        .is("records_rejected", 30)
        .is("records_rejected_with_batch", 30);
}

#[test]
fn endless_503s_spend_the_attempts_with_doubling_waits() {
    let measured = run(
        ONE_BATCH,
        &[&status("status = 503"), "retry.max_attempts=3"],
    );
    measured
        .is("requests", 3)
        .is("records_dead_lettered", 30)
        .is("run_time_s", 1.0 + 2.0 + 0.003);
    assert_eq!(measured.value("drain_measured_s"), None);
    let of_one_record: Vec<_> = measured
        .decisions
        .iter()
        .step_by(30)
        .map(|row| {
            (
                row.request,
                row.attempt,
                row.action,
                row.wait.as_secs(),
                row.reason,
            )
        })
        .collect();
    let expected = [
        (Some(1), 1, Action::Retry, 1, Reason::ServerError),
        (Some(2), 2, Action::Retry, 2, Reason::ServerError),
        (Some(3), 3, Action::Review, 0, Reason::AttemptsSpent),
    ];
    assert_eq!(of_one_record, expected);
}

#[test]
fn success_and_attempts_follow_the_geometric_series() {
    for (chance, most) in [(0.5f64, 3), (0.2, 2), (0.8, 6)] {
        let success = 1.0 - chance.powi(most);
        run(
            ONE_BATCH,
            &[
                "ingest.backlog=60000",
                &format!("provider.records.reject_retryable={chance}"),
                &format!("retry.max_attempts={most}"),
            ],
        )
        .is_within("records_accepted", 60_000.0 * success, 0.01)
        .is_within("attempts_per_record", success / (1.0 - chance), 0.01)
        .is("records_duplicated", 0);
    }
}

#[test]
fn a_spell_of_rejection_resends_only_the_rejected() {
    let measured = run(
        ONE_BATCH,
        &[r#"faults.spell={ kind = "reject-records", share = 0.5, first = 1 }"#],
    );
    let rejected = measured.decisions.len() as f64;
    assert!((5.0..25.0).contains(&rejected));
    measured
        .is("requests", 2)
        .is("records_sent", 30.0 + rejected)
        .is("records_accepted", 30)
        .is("records_duplicated", 0);
}

#[test]
fn a_long_outage_dead_letters_its_records_and_gives_no_drain_time() {
    for batch in [1, 30] {
        let ingest = format!(
            "ingest={{ backlog = 0, batch_size = {batch}, workers = 4, arrivals.rate = '20/s' }}"
        );
        let measured = run(
            ONE_BATCH,
            &[
                "duration=1h",
                "retry.jitter=full",
                &ingest,
                &status(r#"status = 503, from = "10m", until = "40m""#),
            ],
        );
        measured
            .is_within("records_dead_lettered", 20 * 1_800, 0.02)
            .is("acceptance_latency_p95_s", f64::INFINITY);
        assert_eq!(measured.value("drain_measured_s"), None);
    }
}

#[test]
fn every_status_has_its_row() {
    use {Action::*, Class::*};
    let rows = [
        ("429", Throttled, Retry),
        (r#"403, retry_after = "1s""#, Throttled, Retry),
        ("408", Transient, Retry),
        ("409", Transient, Retry),
        ("500", Transient, Retry),
        ("400", Permanent, Stop),
        ("404", Permanent, Stop),
        ("413", Permanent, Stop),
        ("401", Authentication, Pause),
        ("403", Authentication, Pause),
        ("418", Class::Review, Action::Review),
        ("302", Class::Review, Action::Review),
    ];
    for (keys, class, action) in rows {
        let measured = run(
            ONE_BATCH,
            &[&status(&format!("first = 1, status = {keys}"))],
        );
        assert_eq!(first_decision(&measured), (class, action), "{keys}");
        measured.is(&format!("failures_{class:?}").to_lowercase(), 1);
    }
}

#[test]
fn a_scenario_overrides_rows_and_a_status_wins_over_its_range() {
    let rules = r#"retry.rules={ 404 = "transient", 4xx = "review" }"#;
    run(ONE_BATCH, &[rules, &status("first = 1, status = 404")]).is("records_accepted", 30);
    run(ONE_BATCH, &[rules, &status("first = 1, status = 400")]).is("records_dead_lettered", 30);
}

#[test]
fn an_authentication_failure_pauses_dispatch_and_loses_nothing() {
    let sets = [
        "ingest.backlog=300",
        "retry.max_attempts=1",
        &status(r#"status = 401, until = "150s""#),
    ];
    run(ONE_BATCH, &sets)
        .is("status_other", 3)
        .is("records_accepted", 300);
    assert!(results(ONE_BATCH, &sets).findings.iter().any(|finding| {
        finding
            .text
            .contains("paused for 180 s, because authentication failed")
    }));
}

#[test]
fn age_is_checked_before_a_retry() {
    // Sends at 0, 1, 3 and 7 s; the next would be at 15 s.
    let measured = run(
        ONE_BATCH,
        &[
            &status("status = 503"),
            "retry={ max_age = '10s', max_attempts = 99 }",
        ],
    );
    measured.is("requests", 4);
    assert_eq!(measured.all.dead_letters[&Reason::TooOld], 30);
}

#[test]
fn a_budget_holds_retries_to_its_capacity_plus_its_ratio() {
    let sets = [
        "ingest={ backlog = 0, batch_size = 1, arrivals = { rate = '10/s', process = 'even' } }",
        "retry.budget={ ratio = 0.1, capacity = 50 }",
        &status("status = 503"),
    ];
    // The first tenth is earned while the budget is full.
    run(ONE_BATCH, &sets)
        .is("records_sent", 6_000 + 50 + 599)
        .is("records_dead_lettered", 6_000);
}

#[test]
fn a_breaker_sends_one_probe_for_each_time_that_it_opens() {
    let sets = [
        "ingest.backlog=3000",
        "retry={ max_attempts = 99, breaker = { failures = 5, open_for = '30s' } }",
        &status(r#"status = 503, until = "100s""#),
    ];
    run(ONE_BATCH, &sets)
        .is("status_503", 5 + 3)
        .is("breaker_opens", 4)
        .is("records_accepted", 3_000);
}

#[test]
fn each_answer_to_an_unanswered_write_has_its_cost() {
    for (kind, timeouts) in [("lost-response", 1), ("reset", 0)] {
        let fault = format!(r#"faults.it={{ kind = "{kind}", first = 1 }}"#);
        let with = |choice: &str, more: &str| {
            run(
                ONE_BATCH,
                &[&fault, &format!("retry.on_ambiguous={choice}"), more],
            )
        };
        with("reconcile", "seed=1")
            .is("records_sent", 30)
            .is("requests", 2)
            .is("records_accepted", 30)
            .is("timeouts", timeouts)
            .is("indeterminate_ratio", 0.5);
        with("retry", "seed=1").is("records_duplicated", 30);
        with("retry", "provider.records.duplicates=reject")
            .is("records_duplicated", 0)
            .is("records_accepted", 30);
        with("idempotency-key", "provider.idempotency=true")
            .is("records_duplicated", 0)
            .is("records_accepted", 30);
        with("idempotency-key", "provider.idempotency=false").is("records_duplicated", 30);
        with("review", "seed=1")
            .is("requests", 1)
            .is("records_dead_lettered", 30);
        with("review", "ingest.replay_at=5m")
            .is("records_accepted", 30)
            .is("records_duplicated", 0);
    }
}

#[test]
fn a_keyed_resend_meets_409_until_the_original_ends() {
    // Resends at 2, 4 and 8 s, and the original ends at 5 s.
    let measured = run(
        ONE_BATCH,
        &[
            "provider={ idempotency = true, latency = '5s' }",
            "retry={ timeout = '1s', on_ambiguous = 'idempotency-key' }",
        ],
    );
    measured
        .is("requests", 4)
        .is("status_other", 2)
        .is("failures_indeterminate", 3)
        .is("records_accepted", 30)
        .is("records_duplicated", 0);
}

#[test]
fn a_lookup_sends_only_what_is_missing() {
    let measured = run(
        ONE_BATCH,
        &[
            r#"faults.lost={ kind = "lost-response", first = 1 }"#,
            r#"faults.spell={ kind = "reject-records", share = 0.5, first = 1 }"#,
        ],
    );
    let missing = measured
        .decisions
        .iter()
        .filter(|row| row.reason == Reason::NotStored)
        .count() as f64;
    assert!(missing > 0.0);
    measured
        .is("records_sent", 30.0 + missing)
        .is("records_accepted", 30)
        .is("records_duplicated", 0);
}

#[test]
fn a_crash_loses_the_queue_unless_it_is_durable() {
    // By then 100 batches have been sent, and the last is still in service and will be stored.
    let sets = [
        "ingest={ backlog = 6000, limiter.rate = '2/s' }",
        r#"faults.crash={ kind = "worker-crash", from = "49.51s", until = "60s" }"#,
    ];
    run(ONE_BATCH, &sets)
        .is("records_accepted", 3_000)
        .is("records_lost", 3_000);
    run(ONE_BATCH, &[sets[0], sets[1], "ingest.durable=true"])
        .is("records_accepted", 6_000)
        .is("records_duplicated", 0)
        .is("run_time_s", 60.0 + 100.0 * 0.5 + 0.02);
}

#[test]
fn dead_letters_are_replayed_through_the_limiter() {
    let sets = [
        "ingest={ backlog = 3000, limiter.rate = '2/s', replay_at = '5m' }",
        "retry.max_attempts=1",
        &status(r#"status = 503, until = "4m""#),
    ];
    let measured = run(ONE_BATCH, &sets);
    measured
        .is("records_replayed", 3_000)
        .is("records_accepted", 3_000)
        .is("records_dead_lettered", 0)
        .is("peak_rps", 2);
    assert_eq!(
        measured.series(Column::RecordsAccepted)[300..350],
        [60.0; 50]
    );
}

#[test]
fn a_stall_queues_requests_and_serves_them_when_it_ends() {
    run(
        ONE_BATCH,
        &[
            "ingest={ backlog = 300, workers = 10 }",
            r#"faults.it={ kind = "stall", until = "7s" }"#,
        ],
    )
    .is("peak_concurrency", 10)
    .is("latency_max_s", 7.02);
}

#[test]
fn added_latency_strikes_by_chance() {
    let fault = r#"faults.it={ kind = "latency", add = "100ms", probability = 0.25 }"#;
    run(
        ONE_BATCH,
        &[
            "ingest={ backlog = 20000, batch_size = 1, workers = 9 }",
            fault,
        ],
    )
    .is_within("latency_mean_s", 0.045, 0.02)
    .is("latency_max_s", 0.12);
}

#[test]
fn a_client_can_trust_a_short_hint_or_never_retry_a_write() {
    let fault = status(r#"status = 503, retry_after = "2s", first = 1"#);
    run(ONE_BATCH, &[&fault, "retry.base=9s"]).is("run_time_s", 9.021);
    run(
        ONE_BATCH,
        &[
            &fault,
            "retry={ base = '9s', hint_replaces_backoff = true }",
        ],
    )
    .is("run_time_s", 2.021);
    run(ONE_BATCH, &[&fault, "retry.writes=false"])
        .is("requests", 1)
        .is("records_dead_lettered", 30);
}

#[test]
fn a_worker_that_waits_for_headers_does_not_hold_up_the_others() {
    // Background requests take 20 s and use the first worker's pacer. The three others are free.
    let text = r#"
        duration = "1m"
        provider.rate_limit_headers = true
        provider.endpoints.background.latency = "20s"
        provider.limits.all.rate = "1000/s"
        background.slow.arrivals = { rate = "1/s", process = "even" }
        [ingest]
        arrivals = { rate = "1/s", process = "even" }
        workers = 4
        pacing = "headers"
        limiter = { rate = "100/s", scope = "worker" }
    "#;
    assert!(run(text, &[]).get("acceptance_latency_max_s") < 3.0);
}

#[test]
fn a_crash_does_not_close_the_breaker() {
    // Ten requests time out at 1 s. The probe goes at 6 s and dies in the crash, so one more follows.
    let text = r#"
        duration = "8s"
        grace = "0s"
        ingest = { backlog = 10, workers = 10, durable = true }
        retry = { timeout = "1s", on_ambiguous = "retry", base = "0s", breaker = { failures = 1, open_for = "5s" } }
        faults.stall = { kind = "stall" }
        faults.crash = { kind = "worker-crash", from = "6.5s", until = "7.5s" }
    "#;
    run(text, &[]).is("requests", 12);
}

#[test]
fn a_pause_during_a_lookup_does_not_age_the_record() {
    // The write is lost on its way in, the lookup meets a pause of 60 s, and the record may be 30 s old.
    let sets = [
        r#"faults.write={ kind = "status", status = 500, first = 1, endpoint = "records" }"#,
        r#"faults.lookup={ kind = "status", status = 401, first = 1, endpoint = "lookup" }"#,
        "retry={ max_age = '30s', rules = { 500 = 'indeterminate' } }",
    ];
    run(ONE_BATCH, &sets).is("records_accepted", 30);
}

#[test]
fn a_restarted_worker_is_not_blamed_for_a_hint_that_it_never_saw() {
    // The refusal arrives at 2 s, after the worker that asked has died, and the next send is at 3 s.
    let sets = [
        "network.delay=1s",
        "ingest.durable=true",
        r#"faults.busy={ kind = "status", status = 503, retry_after = "1m", first = 1 }"#,
        r#"faults.crash={ kind = "worker-crash", from = "1.5s", until = "3s" }"#,
    ];
    run(ONE_BATCH, &sets)
        .is("status_503", 1)
        .is("early_retries", 0);
}
