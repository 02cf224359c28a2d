//! Webhooks, their receiver and reconciliation.

use crate::metrics::Column;
use proptest::prelude::*;

use super::model::{run, run_alone};
use super::polling::HUNDRED;
use super::properties::seeded;

/// 6,000 events, ten a second.
const STEADY: &str = r#"
duration = "10m"
grace = "2h"
[webhooks]
shipments = 300
arrivals = { rate = "10/s", process = "even" }
redelivery = ["5s", "1m", "10m"]
"#;

/// A thousand events fall in it.
const OUTAGE: &str = r#"faults.store={ kind = "store-down", from = "100s", until = "200s" }"#;
const REORDER: &str = r#"webhooks.delay={ dist = "exponential", mean = "1m" }"#;

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn the_sound_design_loses_doubles_and_mistakes_nothing(
        (seed, shipments, burst) in (0..1000u32, 1..200u32, 1..6u32),
        (duplicate, delay, write) in (0.0..1.0f64, 0..120u32, 0..3000u32),
        (from, length) in (0..200u32, 0..660u32),
        (rate, timeout) in (20..200u32, 1..5u32),
    ) {
        // A write that outlasts the sender's timeout is stored, and delivered again.
        let measured = run_alone(STEADY, &[
            &format!("seed={seed}"),
            "duration=3m",
            &format!("webhooks={{ shipments = {shipments}, burst = {burst}, duplicate = {duplicate:?}, timeout = '{timeout}s', arrivals.process = 'poisson' }}"),
            &format!("webhooks.delay={{ dist = 'uniform', min = '0s', max = '{delay}s' }}"),
            &format!("webhooks={{ receiver.write_time = '{write}ms', consumers = {{ rate = '{rate}/s', writes_per_event = 2 }} }}"),
            &format!("faults.store={{ kind = 'store-down', from = '{from}s', until = '{}s' }}", from + length),
        ]);
        prop_assert!(measured.get("events_published") > 1_000.0);
        measured.is("events_lost", 0).is("events_applied_twice", 0).is("wrong_final_states", 0).is("false_acks", 0);
        measured.is("downstream_writes", 2.0 * measured.get("events_published"));
    }
}

#[test]
fn acknowledging_before_storing_loses_what_comes_in_an_outage() {
    run(STEADY, &[OUTAGE, "webhooks.ack=before-store"])
        .is("false_acks", 1_000)
        .is("events_lost", 1_000)
        .is("redeliveries", 0);
}

#[test]
fn redeliveries_follow_the_schedule_and_peak_on_top_of_new_events() {
    // Each is tried again 5 s on; those of the first 95 s a minute later; those of the first 35 s once more.
    let measured = run(STEADY, &[OUTAGE]);
    measured
        .is("redeliveries", 1_000 + 950 + 350)
        .is("events_lost", 0)
        .is("peak_redeliveries_per_s", 20)
        .is("peak_deliveries_per_s", 30);
    assert_eq!(measured.series(Column::Redeliveries)[210], 10.0);
}

#[test]
fn an_outage_that_outlasts_redelivery_loses_its_early_events() {
    run(STEADY, &[OUTAGE, "webhooks.redelivery=['5s', '1m']"])
        .is("events_lost", 350)
        .is("deliveries_abandoned", 350)
        .is("events_pending", 0)
        .is("processing_lag_p95_s", f64::INFINITY);
}

#[test]
fn without_deduplication_every_copy_is_applied() {
    let measured = run(STEADY, &["webhooks={ duplicate = 0.25, dedupe = 'none' }"]);
    measured
        .is("events_applied_twice", measured.get("deliveries") - 6_000.0)
        .is_within("events_applied_twice", 1_500, 0.07);
}

#[test]
fn deduplicating_by_status_merges_a_status_that_returns() {
    // Each of ten shipments goes through all four statuses, and keeps one event of each.
    let measured = run(STEADY, &["webhooks={ shipments = 10, dedupe = 'status' }"]);
    measured
        .is("events_applied", 40)
        .is("events_wrongly_merged", 5_960)
        .is("events_lost", 5_960);
    assert!(measured.get("wrong_final_states") > 0.0);
}

#[test]
fn going_by_arrival_lets_a_late_event_overwrite_a_newer_one() {
    assert!(
        run(STEADY, &[REORDER, "webhooks.order=arrival"])
            .is("events_lost", 0)
            .get("wrong_final_states")
            > 30.0
    );
    run(STEADY, &[REORDER]).is("wrong_final_states", 0);
    run(STEADY, &["webhooks.order=arrival"]).is("wrong_final_states", 0);
}

#[test]
fn a_full_receiver_turns_part_of_a_burst_away() {
    run(
        STEADY,
        &["webhooks={ burst = 10, arrivals.rate = '1/2min', receiver.concurrency = 4 }"],
    )
    .is("redeliveries", 5 * (6 + 2))
    .is("events_lost", 0);
}

#[test]
fn the_consumer_backlog_drains_in_b_over_mu_less_lambda() {
    let stages = "webhooks.arrivals.stages=[{ rate = '50/s', for = '100s' }, { rate = '5/s' }]";
    run(
        STEADY,
        &[
            stages,
            "webhooks.consumers={ rate = '60/s', writes_per_event = 3 }",
        ],
    )
    .is("consumer_capacity_per_s", 20)
    .is_within("consumer_backlog_peak", 3_000, 0.002)
    .is_within("consumer_drain_estimate_s", 200, 0.01)
    .is_within("consumer_drain_measured_s", 200, 0.03)
    .is("downstream_writes", 3 * 7_500);
}

#[test]
fn reconciliation_recovers_what_was_never_delivered_within_two_rounds() {
    let lost = run(STEADY, &["webhooks.drop=0.1"])
        .is_within("events_lost", 600, 0.1)
        .get("events_lost");
    let reconciled = run(
        STEADY,
        &["webhooks={ drop = 0.1, reconcile = { interval = '1m', batch_size = 50 } }"],
    );
    reconciled
        .is("events_lost", 0)
        .is("wrong_final_states", 0)
        .is("events_applied_twice", 0)
        .is_within("events_reconciled", lost, 0.02);
    assert!(reconciled.get("processing_lag_max_s") < 2.0 * 60.0 + 1.0);
}

#[test]
fn reconciliation_spends_the_budget_of_ingest() {
    let sets = [
        "webhooks={ arrivals.rate = '0/s', reconcile = { interval = '20s', batch_size = 15 } }",
        "ingest={ backlog = 12000, batch_size = 10, workers = 2, limiter.rate = '4/s' }",
    ];
    run(STEADY, &sets)
        .is_within("capacity_per_s", (4.0 - 20.0 / 20.0) * 10.0, 0.02)
        .is_within("drain_measured_s", 400, 0.03)
        .is("peak_rps", 4)
        .is("reconciliation_requests", 30 * 20);
}

#[test]
fn an_announced_job_is_fetched_at_once_and_a_dropped_one_by_the_slow_poll() {
    let announced = "polling={ wait = 'webhook', interval = '1m' }";
    // The lag is the receiver's write and one poll.
    run(HUNDRED, &[announced])
        .is("polls", 100)
        .is("deliveries", 100)
        .is("detection_lag_max_s", 0.02)
        .is("early_polls", 0);
    run(HUNDRED, &[announced, "webhooks.drop=1"])
        .is("polls", 100)
        .is("deliveries", 0)
        .is("detection_lag_max_s", 60.02 - 30.51);
}

#[test]
fn a_sender_can_heed_retry_after() {
    let sets = [
        OUTAGE,
        "webhooks={ receiver.retry_after = '2m', redelivery = ['5s'] }",
    ];
    // Only the events of the outage's last five seconds are redelivered after it.
    run(STEADY, &sets).is_within("events_lost", 950, 0.002);
    run(
        STEADY,
        &[sets[0], sets[1], "webhooks.honor_retry_after=true"],
    )
    .is("events_lost", 0)
    .is("redeliveries", 1_000);
}

#[test]
fn a_410_ends_one_delivery_or_all_of_them() {
    let gone = "webhooks.receiver.down_status=410";
    run(STEADY, &[OUTAGE, gone])
        .is("events_lost", 1_000)
        .is("redeliveries", 0);
    run(STEADY, &[OUTAGE, gone, "webhooks.stop_on_gone=true"])
        .is("events_lost", 5_000)
        .is("deliveries", 1_001);
}
