//! Watched resources, against Cho and Garcia-Molina (SIGMOD 2000) and against arithmetic.

use crate::metrics::Column;

use super::model::{refusal, results, run};

/// Each resource changes once in an interval, on average.
const WATCH: &str = r#"
duration = "100m"
provider.latency = "1ms"
[watch]
resources = 600
changes.rate = "600/min"
interval = "1m"
"#;

/// The share of the time that a resource with `r` changes in an interval is up to date.
fn freshness(r: f64) -> f64 {
    (1.0 - (-r).exp()) / r
}

fn says(text: &str, sets: &[&str], words: &str) -> bool {
    let findings = results(text, sets).findings;
    findings.iter().any(|finding| finding.text.contains(words))
}

#[test]
fn freshness_the_304_ratio_and_the_lag_are_as_theory_says() {
    for (r, spread) in [(0.25, true), (1.0, true), (1.0, false), (3.0, true)] {
        let sets = [
            &format!("watch.changes.scale={r}"),
            &format!("watch.spread={spread}"),
            "watch.etag=true",
        ];
        let measured = run(WATCH, &sets);
        let changes = measured.get("changes");
        measured
            .is_within("stale_ratio", 1.0 - freshness(r), 0.025)
            .is_within("change_lag_mean_s", 30, 0.02)
            .is_within("change_lag_p95_s", 57, 0.01)
            .is_within("change_lag_max_s", 60, 0.001)
            // A poll sees one state if there was any change, and the rest are never seen.
            .is_within("states_never_seen", changes * (1.0 - freshness(r)), 0.04)
            .is("changes_unseen", 0)
            .is("rounds_overrun", 0)
            .is("polls", 600 * 101);
        // The first and the last round together cover only one interval.
        assert!(
            (measured.get("not_modified_ratio") - (-r).exp()).abs() < 0.012,
            "{r}"
        );
    }
}

#[test]
fn polling_in_proportion_to_the_rate_of_change_is_less_fresh_than_polling_evenly() {
    // One kind changes nine times as often as the other, and both ways spend 600 polls a minute.
    let text = r#"
        duration = "200m"
        provider.latency = "1ms"
        [watch]
        interval = "1m"
        groups.often = { resources = 300, changes.rate = "540/min" }
        groups.seldom = { resources = 300, changes.rate = "60/min" }
    "#;
    let even = run(text, &[]);
    even.is_within(
        "stale_ratio",
        1.0 - (freshness(1.8) + freshness(0.2)) / 2.0,
        0.02,
    )
    .is_within("groups.often.stale_ratio", 1.0 - freshness(1.8), 0.02)
    .is_within("groups.seldom.stale_ratio", 1.0 - freshness(0.2), 0.03);
    let proportional = run(
        text,
        &[
            "watch.groups.often.interval=33333ms",
            "watch.groups.seldom.interval=5m",
        ],
    );
    proportional
        .is_within("stale_ratio", 1.0 - freshness(1.0), 0.02)
        .is_within("polls", even.get("polls"), 0.01)
        .is("groups.seldom.polls", 300 * 41)
        .is("groups.seldom.peak_concurrency", 1);
    assert!(proportional.get("stale_ratio") > even.get("stale_ratio") + 0.04);
}

#[test]
fn a_list_saves_requests_and_no_freshness_and_gets_304_only_if_nothing_in_it_changed() {
    let sets = [
        "watch.batch_size=10",
        "watch.etag=true",
        "watch.changes.scale=0.1",
    ];
    run(WATCH, &sets)
        .is("polls", 60 * 101)
        .is_within("stale_ratio", 1.0 - freshness(0.1), 0.04)
        .is_within("not_modified_ratio", (-1.0_f64).exp(), 0.05);
}

#[test]
fn polls_are_spread_over_the_interval_unless_they_start_together() {
    let short = ["duration=5m", "watch.workers=3", "provider.latency=10ms"];
    run(WATCH, &short)
        .is("peak_rps", 11)
        .is_within("round_time_mean_s", 60, 0.002);
    // 600 polls ÷ 3 workers × 10 ms.
    run(WATCH, &[&short[..], &["watch.spread=false"]].concat())
        .is("peak_rps", 300)
        .is("round_time_mean_s", 2)
        .is("rounds", 5);
}

#[test]
fn rounds_that_overrun_are_reported_with_their_real_time() {
    // One worker takes 600 × 150 ms.
    let slow = ["provider.latency=150ms"];
    run(WATCH, &slow)
        .is_within("round_time_mean_s", 90, 0.005)
        .is_within("change_lag_mean_s", 45, 0.02)
        .is_within("stale_ratio", 1.0 - freshness(1.5), 0.02)
        .is("rounds_overrun", 67);
    assert!(says(
        WATCH,
        &slow,
        "67 of 67 rounds overran the interval of 1m: a round took 90"
    ));
    assert!(says(WATCH, &slow, "takes 10 requests/s"));
    // Started together, every other round is skipped.
    run(WATCH, &[slow[0], "watch.spread=false"])
        .is("rounds", 50)
        .is_within("change_lag_mean_s", 60, 0.02);
    assert!(!says(WATCH, &[], "overran"));
}

#[test]
fn a_round_that_never_ends_is_not_left_out() {
    run(WATCH, &["duration=5m", "provider.latency=5s"])
        .is("rounds_overrun", 1)
        .is("round_time_mean_s", f64::INFINITY)
        .is("change_lag_p50_s", f64::INFINITY);
}

#[test]
fn reconciliation_says_when_it_overruns() {
    let text = r#"
        duration = "10m"
        provider.latency = "150ms"
        webhooks = { shipments = 600, arrivals.rate = "0/s", reconcile.interval = "1m" }
    "#;
    run(text, &[]).is("round_time_mean_s", 90);
    assert!(says(
        text,
        &[],
        "rounds of reconciliation overran the interval of 1m"
    ));
}

#[test]
fn the_providers_delay_is_reported_apart_from_the_clients_own_lag() {
    run(WATCH, &["watch.delay=3m"])
        .is("provider_delay_mean_s", 180)
        .is_within("client_lag_mean_s", 30, 0.02)
        .is_within("change_lag_mean_s", 210, 0.005)
        .is("changes_unseen", 0);
}

#[test]
fn a_quiet_resource_is_polled_less_and_less_and_one_that_changes_is_not() {
    let growing = ["duration=31m", "watch.growth=2", "watch.max_interval=8m"];
    // At minutes 0, 2, 6, 14, 22, 30 and 38.
    run(WATCH, &[&growing[..], &["watch.changes.scale=0"]].concat()).is("polls", 600 * 7);
    let busy = ["watch.resources=10", "watch.changes.process=even"];
    // The first resource has had no time to change by its first poll.
    run(WATCH, &[&growing[..], &busy].concat()).is("polls", 10 * 32 - 1);
}

#[test]
fn resources_that_come_and_go_are_as_fresh_as_littles_law_and_their_last_change_make_them() {
    let sets = ["watch.arrivals.rate=30/min", "watch.lifetime=20m"];
    let measured = run(WATCH, &sets);
    // About 600 are alive. Each of the 3,000 that end is polled once more, half an interval later.
    measured
        .is_within("changes", 60_000 + 3000, 0.01)
        .is_within("polls", 600 * 101 + 1500, 0.04)
        .is_within("change_lag_mean_s", 30, 0.02)
        .is_within("change_lag_max_s", 60, 0.001)
        .is_within("stale_ratio", 1.0 - freshness(1.0), 0.05)
        .is("changes_unseen", 0);
    // Without newcomers, those of time 0 end evenly over one lifetime.
    let polls = run(WATCH, &[sets[1], "duration=30m"]).series(Column::Polls);
    assert!((polls[570..630].iter().sum::<f64>() - 315.0).abs() < 40.0);
}

#[test]
fn the_watcher_gives_no_resource_up() {
    let outage = [
        "duration=20m",
        "retry.max_attempts=1",
        "faults.down={ kind = 'status', status = 500, from = '18m', for = '5m' }",
    ];
    run(WATCH, &outage)
        .is("polls_given_up", 5 * 600)
        .is("changes_unseen", 0)
        .is_within("change_lag_max_s", 360, 0.01);
    let endless = [
        outage[0],
        outage[1],
        outage[2],
        "faults.down.for=1d",
        "thresholds.stale_ratio.max=1",
    ];
    assert!(!results(WATCH, &endless).passed());
    assert!(says(WATCH, &endless, "Changes never seen"));
}

#[test]
fn beside_webhooks_rounds_fetch_only_what_was_quiet_and_mend_what_was_lost() {
    let pushed = ["watch.webhooks=true", "watch.interval=2m"];
    // A resource is quiet for two minutes e⁻² of the time.
    run(WATCH, &pushed)
        .is_within(
            "reconciliation_requests",
            600.0 * (49.0 * (-2.0_f64).exp() + 1.0),
            0.05,
        )
        .is_within("change_lag_p95_s", 0.01, 0.01)
        .is("states_never_seen", 0);
    run(WATCH, &[pushed[0], "webhooks.drop=1"])
        .is_within("stale_ratio", 1.0 - freshness(1.0), 0.025)
        .is("events_lost", 0)
        .is("states_never_seen", 0);
    let churn = [
        "watch.arrivals.rate=30/min",
        "watch.lifetime=20m",
        "webhooks.drop=0.2",
        pushed[0],
    ];
    run(WATCH, &churn)
        .is("events_lost", 0)
        .is("wrong_final_states", 0);
}

#[test]
fn an_outage_shows_in_its_own_window() {
    let sets = [
        "faults.down={ kind = 'status', status = 503, from = '40m', for = '10m' }",
        "retry.max_attempts=1",
        "thresholds.stale_ratio={ max = 0.5, every = '10m' }",
        "thresholds.change_lag_max_s={ max = '2m', every = '10m' }",
    ];
    let measured = run(WATCH, &sets);
    let stale = &measured.all.windows["stale_ratio"];
    assert_eq!((stale.worst, stale.judged().count()), (Some(4), 10));
    // A copy is fresh as the outage starts 63% of the time, and stays so for a minute on average.
    assert!((stale.values[4].unwrap().0.unwrap() - (1.0 - freshness(1.0) / 10.0)).abs() < 0.015);
    assert!((stale.values[7].unwrap().0.unwrap() - (1.0 - freshness(1.0))).abs() < 0.02);
    measured.is_within("worst_window.change_lag_max_s", 660, 0.02);
}

#[test]
fn a_change_of_interval_takes_effect_with_the_next_round() {
    let slower = "changes.calm={ at = '49m30s', set.watch.interval = '5m' }";
    run(WATCH, &[slower]).is("polls", 600 * (50 + 11));
}

#[test]
fn watching_takes_its_share_of_a_limit_from_the_records() {
    let text = r#"
        duration = "20m"
        watch = { resources = 60, changes.rate = "1/s", interval = "1m" }
        [ingest]
        backlog = 6000
        arrivals = { rate = "10/s", process = "even" }
        batch_size = 10
        workers = 2
        limiter.rate = "3/s"
    "#;
    run(text, &[])
        .is_within("capacity_per_s", 20, 0.02)
        .is_within("drain_measured_s", 600, 0.03)
        .is("overloaded", 0);
    run(text, &["watch.resources=150"]).is("overloaded", 1);
}

#[test]
fn settings_that_do_not_fit_are_refused() {
    for (set, words) in [
        ("watch.growth=2", "it needs `max_interval`"),
        ("watch.max_interval=1s", "less than `interval`"),
        ("watch.resources=0", "it needs `resources` or `arrivals`"),
        ("watch.batch_size=1001", "from 1 to 1000"),
        ("watch.groups.a.resources=1", "give it in each group"),
        (
            "webhooks={ shipments = 1, arrivals.rate = '1/s' }",
            "`watch.webhooks = true`",
        ),
        (
            "changes.c={ at = '1s', set.watch.resources = 5 }",
            "cannot change in mid-run",
        ),
    ] {
        let message = refusal(WATCH, &[set]);
        assert!(message.contains(words), "{message}");
    }
    let no_interval = refusal(
        "duration = '1m'\nwatch = { resources = 1, changes.rate = '1/s' }",
        &[],
    );
    assert!(no_interval.contains("it needs `interval`"), "{no_interval}");
}

#[test]
fn a_short_run_is_not_fresher_than_a_long_one() {
    let many = ["watch={ resources = 20000, changes.rate = '20000/min', workers = 10 }"];
    run(WATCH, &[many[0], "duration=2m"]).is_within("stale_ratio", 1.0 - freshness(1.0), 0.02);
    assert_eq!(run(WATCH, &["duration=50s"]).value("stale_ratio"), None);
    assert!(says(WATCH, &["duration=50s"], "Run for longer"));
}

#[test]
fn a_watcher_that_needs_more_than_the_rate_is_not_told_to_raise_the_burst() {
    let limited = ["duration=20m", "provider.limits.a.rate=5/s"];
    let dropping = [
        limited[0],
        limited[1],
        "watch.workers=1000",
        "retry.max_attempts=3",
    ];
    for sets in [&limited[..], &dropping] {
        assert!(says(WATCH, sets, "takes 10 requests/s") && !says(WATCH, sets, "not its rate"));
    }
    assert!(says(WATCH, &dropping, "Polls given up"));
}

#[test]
fn a_newcomer_waits_for_the_next_list() {
    let sets = ["watch={ batch_size = 1000, arrivals.rate = '30/min', lifetime = '20m' }"];
    run(WATCH, &sets).is_within("polls", 101, 0.02);
}

#[test]
fn grace_allows_for_an_interval_that_a_change_has_lengthened() {
    let slower = "changes.slow={ at = '10m', set.watch.interval = '10h' }";
    run(WATCH, &[slower]).is("changes_unseen", 0);
    let faster = "changes.fast={ at = '1m', set.watch.interval = '0.2s' }";
    assert!(says(
        WATCH,
        &[faster, "duration=2m"],
        "Under change fast, to poll every resource in every round takes 3,000"
    ));
}
