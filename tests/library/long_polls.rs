//! Polls that the provider holds until their job changes.

use super::model::{refusal, run};

const LONG: &str = r#"
duration = "10m"
provider = { latency = "10ms", jobs.running = "60s" }
polling = { clients = 100, wait = "long-poll", hold = "25s" }
"#;

#[test]
fn a_held_poll_returns_when_its_job_ends_or_its_time_is_up() {
    for (etag, not_modified) in [(false, 0), (true, 100)] {
        run(LONG, &[&format!("polling.etag={etag}")])
            .is("polls", 300)
            .is("status_304", not_modified)
            .is("detection_lag_max_s", 0)
            .is("latency_max_s", 25)
            .is("peak_poll_concurrency", 100)
            .is("early_polls", 0);
    }
    run(LONG, &["network.delay=40ms"]).is("detection_lag_max_s", 0.04);
    run(LONG, &["provider.jobs.max_hold=7s"]).is("polls", 900);
}

#[test]
fn every_change_of_state_or_progress_ends_a_hold() {
    // It starts at 5 s, and its sources finish at 11, 17 and 23 s.
    let even = "provider.jobs={ queued = '5s', running = '18s', sources = 3 }";
    run(LONG, &[even])
        .is("polls", 400)
        .is("detection_lag_max_s", 0);
    run(LONG, &["provider.jobs.sources=['3s', '9s']"]).is("polls", 200);
    // The second job gets the worker at 10 s.
    run(
        LONG,
        &[
            "polling.clients=2",
            "provider.jobs={ workers = 1, running = '10s' }",
        ],
    )
    .is("polls", 1 + 2);
}

#[test]
fn held_polls_take_up_the_providers_slots() {
    // Half of them wait for a slot until the first holds are over.
    let crowded = [
        "provider.concurrency=50",
        "provider.jobs.running=30s",
        "polling.hold=20s",
    ];
    run(LONG, &crowded).is("peak_poll_concurrency", 100);
    let full = run(LONG, &[&crowded[..], &["provider.queue=0"]].concat());
    assert!(full.get("status_503") > 100.0);
    run(LONG, &[&crowded[..], &["provider.queue=0", "polling={ wait = 'fixed', jitter = 1, start = { dist = 'uniform', min = '0s', max = '5s' } }"]].concat()).is("status_503", 0);
}

#[test]
fn a_provider_that_holds_nothing_is_not_flooded() {
    // One poll follows the creation, one the first news, and then one goes in each `min_wait`.
    run(LONG, &["provider.jobs.max_hold=0s"]).is_within("polls", 100 * 61, 0.02);
}

#[test]
fn a_cancellation_does_not_wait_for_a_long_hold() {
    run(LONG, &["polling.cancel={ share = 1, after = '3s' }"])
        .is("jobs_cancelled", 100)
        .is_within("run_time_s", 3, 0.02);
}

#[test]
fn a_hold_that_cannot_work_is_refused() {
    for (set, words) in [
        ("polling.hold=30s", "would outlast `retry.timeout`"),
        ("polling.hold=1500ms", "whole seconds"),
        ("polling.batch_size=2", "a long poll follows one job"),
    ] {
        let message = refusal(LONG, &[set]);
        assert!(message.contains(words), "{message}");
    }
}
