//! Settings that change in mid-run, and the autoscaler.

use crate::metrics::Column;
use crate::queues::Cause;

use super::model::{Measured, plan, refusal, results, run, run_alone};

/// μ is 30 records a second, and 60 under the change.
const TIMED: &str = r#"
duration = "30m"
[ingest]
backlog = 12000
arrivals = { rate = "10/s", process = "even" }
workers = 4
batch_size = 30
limiter = { rate = "1/s", burst = 1 }
[changes.up]
at = "5m"
set.ingest.limiter.rate = "2/s"
"#;

/// The backlog grows by 10 a second, so the oldest record ages by a quarter of a second in each.
const TRIGGERED: &str = r#"
duration = "30m"
[ingest]
arrivals = { rate = "40/s", process = "even" }
workers = 4
batch_size = 30
limiter = { rate = "1/s", burst = 1 }
[changes.up]
when = { metric = "oldest_age_s", above = "2m" }
after = "1m"
set.ingest.limiter.rate = "2/s"
"#;

/// Each worker sends 10 records a second.
const SCALED: &str = r#"
duration = "20m"
provider.latency = "1s"
[ingest]
backlog = 20000
arrivals = { rate = "1/s", process = "even" }
batch_size = 10
autoscale = { target = 100, max = 12, startup = "10s" }
"#;

/// The seconds at which each change took effect and reverted.
fn spans(measured: &Measured) -> Vec<(f64, f64)> {
    let times = measured.all.changes.iter().map(|span| &span.time);
    times
        .map(|time| (time.start.as_secs_f64(), time.end.as_secs_f64()))
        .collect()
}

fn total(measured: &Measured, column: Column, seconds: std::ops::Range<usize>) -> f64 {
    measured.series(column)[seconds].iter().sum()
}

#[test]
fn a_timed_change_drains_as_the_arithmetic_says_however_it_raises_capacity() {
    let by_provider = [
        "ingest.limiter.enabled=false",
        "provider.limits.a.rate=1/s",
        "retry.max_attempts=999",
        "changes.up.set.provider.limits.a.rate=2/s",
    ];
    let by_workers = [
        "ingest.limiter.enabled=false",
        "provider.latency=4s",
        "changes.up.set.ingest.workers=8",
    ];
    let by_batch = [
        "changes.up.set.ingest.limiter.rate=1/s",
        "changes.up.set.ingest.batch_size=60",
    ];
    let by_latency = [&by_workers[..2], &["changes.up.set.provider.latency=2s"]].concat();
    for sets in [&[][..], &by_provider, &by_workers, &by_batch, &by_latency] {
        // Five minutes at 30 − 10 leave 6,000, which go at 60 − 10.
        let measured = run(TIMED, sets);
        assert!(
            (measured.series(Column::Backlog)[300] - 6000.0).abs() < 200.0,
            "{sets:?}"
        );
        measured
            .is_within("drain_measured_s", 420, 0.02)
            .is_within("drain_estimate_s", 420, 0.03)
            .is_within(
                "capacity_per_s",
                (30.0 * 300.0 + 60.0 * 120.0) / 420.0,
                0.02,
            )
            .is("records_accepted", 12_000 + 18_000);
    }
}

#[test]
fn a_change_reverts_after_its_length_or_at_its_time() {
    for revert in ["changes.up.for=1m", "changes.up.until=6m"] {
        // The minute at 50 a second saves a minute and a half at 20.
        let measured = run(TIMED, &[revert]);
        measured.is_within("drain_measured_s", 600 - 90, 0.02);
        assert_eq!(spans(&measured), [(300.0, 360.0)]);
    }
}

#[test]
fn of_two_changes_to_one_key_the_later_wins_until_it_reverts() {
    let second = "changes.more={ at = '6m', for = '20s', set.ingest.limiter.rate = '5/s' }";
    let measured = run(TIMED, &[second, "ingest.backlog=50000"]);
    for (seconds, rate) in [
        (100..300, 1.0),
        (300..360, 2.0),
        (360..380, 5.0),
        (380..500, 2.0),
    ] {
        let expected = rate * seconds.len() as f64;
        assert!((total(&measured, Column::Batches, seconds) - expected).abs() <= 1.0);
    }
}

#[test]
fn a_triggered_change_caps_the_backlog_where_the_arithmetic_says() {
    // The oldest is two minutes old at 480 s. A minute later 5,400 wait, and they go at 60 − 40.
    let measured = run(TRIGGERED, &[]);
    assert!((spans(&measured)[0].0 - 540.0).abs() <= 4.0);
    measured
        .is_within("backlog_peak", 5400, 0.01)
        .is_within("oldest_age_max_s", 135, 0.01)
        .is_within("drain_measured_s", 270, 0.02)
        .is_within("capacity_per_s", 60, 0.01)
        .is("overloaded", 0);
}

#[test]
fn a_change_that_reverts_on_a_condition_comes_back() {
    let measured = run(
        TRIGGERED,
        &["changes.up.until={ metric = 'backlog', below = 400 }"],
    );
    // It takes 250 s to fall to 400, and 500 s to be back at 5,400.
    let spans = spans(&measured);
    assert_eq!(spans.len(), 2);
    assert!(
        (spans[0].1 - 790.0).abs() < 6.0 && (spans[1].0 - 1290.0).abs() < 10.0,
        "{spans:?}"
    );
}

#[test]
fn a_count_is_read_as_a_rate() {
    let when = |rate| {
        format!("changes.up.when={{ metric = 'records_arrived', above = '{rate}', every = '10s' }}")
    };
    assert_eq!(spans(&run(TRIGGERED, &[&when("39/s")]))[0].0, 70.0);
    assert!(spans(&run(TRIGGERED, &[&when("41/s")])).is_empty());
}

#[test]
fn a_change_that_cannot_last_does_not_hide_an_overload() {
    run(TRIGGERED, &["changes.up.until=20m"]).is("overloaded", 1);
    // This alert comes only after `duration`, but it comes.
    run(TRIGGERED, &["changes.up.when.above=1h"]).is("overloaded", 0);
    // It is in force for 20 s in every 81 at most, so μ is 37.4.
    run(TRIGGERED, &["changes.up.for=20s"]).is("overloaded", 1);
    run(TRIGGERED, &["changes.up.for=10m"]).is("overloaded", 0);
}

#[test]
fn a_change_counts_for_no_more_than_the_time_that_it_can_be_in_force() {
    let overloaded = |sets: &[&str]| run(TRIGGERED, sets).get("overloaded") == 1.0;
    // It reverts at its first reading.
    assert!(overloaded(&[
        "changes.up.until={ metric = 'requests', above = 0 }"
    ]));
    assert!(overloaded(&["changes.up.at=40m"]));
    let by_fault = [
        "changes.up.when={ metric = 'status_503', above = 0 }",
        "changes.up.for=1h",
        "faults.blip={ kind = 'status', status = 503, from = '1m', for = '2s' }",
    ];
    assert!(overloaded(&by_fault));
    // A brief change that does nothing for μ takes nothing from one that does.
    let other = "changes.other={ when = { metric = 'backlog', above = 1 }, after = '5m', for = '1s', set.retry.max_attempts = 9 }";
    assert!(!overloaded(&["changes.up.for=10m", other]));

    // A job takes a creation and a poll, so 0.8 a second need 1.6 requests.
    let pollers = r#"
        duration = "10m"
        provider = { jobs.running = "1s", limits.a.rate = "1/s" }
        polling.arrivals.rate = "0.8/s"
        changes.up = { when = { metric = "status_429", above = 0 }, set.provider.limits.a.rate = "5/s" }
    "#;
    run(pollers, &[]).is("overloaded", 0);
    run(pollers, &["changes.up.after=2m", "changes.up.for=1s"]).is("overloaded", 1);
}

#[test]
fn lowering_a_limit_and_raising_it_again_gains_nothing() {
    let text = r#"
        duration = "10m"
        grace = "0s"
        ingest = { backlog = 5000, limiter = { rate = "60/h", burst = 600 } }
        changes.cut = { at = "2m", for = "2m", set.ingest.limiter.burst = 1 }
    "#;
    run(text, &[]).is_within("records_accepted", 610, 0.002);
    let window = [
        "ingest.limiter.algorithm=sliding-window",
        "changes.cut.set.ingest.limiter.rate=1/min",
    ];
    assert!(refusal(text, &window).contains("would forget what it has spent"));
    run(
        text,
        &[window[0], "changes.cut.set.ingest.limiter.rate=1/h"],
    )
    .is("records_accepted", 60);
}

#[test]
fn an_autoscaler_is_overloaded_only_beyond_its_bound() {
    for (rate, overloaded) in [(110, 0), (130, 1)] {
        let arrivals = format!("ingest.arrivals.rate={rate}/s");
        run(SCALED, &["ingest.backlog=0", &arrivals]).is("overloaded", overloaded);
    }
}

#[test]
fn a_change_for_the_worse_overloads() {
    let cut = "changes.up.set.ingest.limiter.rate=10/min";
    run(TIMED, &[cut, "changes.up.at=29m"]).is("overloaded", 1);
    let measured = run(TIMED, &[cut, "changes.up.at=15m", "changes.up.for=5m"]);
    measured.is("overloaded", 0);
    let built = measured
        .all
        .drains
        .iter()
        .find(|drain| drain.peak_at_s > 900.0)
        .unwrap();
    assert!(built.causes.contains(&Cause::Change("up".into())));
    assert!(built.peak.abs_diff((10 - 5) * 300) < 60, "{}", built.peak);
}

#[test]
fn a_paused_backfill_finishes_later_by_the_pause() {
    let lanes = [
        "ingest.backlog=0",
        "ingest.backfill.backlog=12000",
        "changes.up.set.ingest.limiter.rate=1/s",
    ];
    let finish = "lanes.backfill.acceptance_latency_max_s";
    run(TIMED, &lanes).is_within(finish, 600, 0.02);
    let pause = [
        "changes.up.set.ingest.backfill.paused=true",
        "changes.up.for=2m",
    ];
    run(TIMED, &[&lanes[..], &pause].concat())
        .is_within(finish, 720, 0.02)
        .is("records_pending", 0);
}

#[test]
fn pollers_follow_a_new_interval_and_a_new_hint() {
    let text = r#"
        duration = "10m"
        provider = { latency = "1ms", jobs = { running = "200s", retry_after = "1s" } }
        polling = { clients = 10, interval = "1s" }
        changes.calm.at = "100s"
    "#;
    for sets in [
        [
            "polling.wait=fixed",
            "changes.calm.set.polling.interval=10s",
        ],
        [
            "polling.wait=retry-after",
            "changes.calm.set.provider.jobs.retry_after=10s",
        ],
    ] {
        run(text, &sets).is_within("polls", 10 * (100 + 10), 0.02);
    }
}

#[test]
fn a_change_at_time_zero_is_the_same_as_its_settings_from_the_start() {
    let text = r#"
        duration = "1m"
        faults.down = { kind = "status", status = 503, from = "20s", for = "10s", retry_after = "4s" }
        faults.flaky = { kind = "status", status = 500, probability = 0.1 }
        [provider]
        latency = "400ms"
        concurrency = 8
        limits.all.rate = "12/s"
        jobs = { running = { dist = "exponential", mean = "9s" }, workers = 12, retry_after = "2s" }
        [polling]
        arrivals.rate = "1/s"
        jitter = 0.5
        groups.old = { share = 0.5, wait = "fixed" }
        groups.new = { share = 0.5, wait = "retry-after", etag = true }
        [ingest]
        arrivals.rate = "20/s"
        batch_size = 10
        workers = 2
        limiter.rate = "4/s"
        backfill = { backlog = 500, schedule = "weight", weight = 0.5 }
        [webhooks]
        arrivals.rate = "9/s"
        shipments = 50
        consumers.rate = "12/s"
    "#;
    let figures = |sets: &[&str]| run_alone(text, sets).all.measures;
    let unchanged = figures(&[]);
    for set in [
        "provider.limits.all.rate=5/s",
        "provider.limits.all.burst=1",
        "provider.limits.more={ rate = '2/s', endpoint = 'status' }",
        "provider.latency=1s",
        "provider.latency_per_record=50ms",
        "provider.not_modified_latency=1s",
        "provider.slowdown=50ms",
        "provider.endpoints.records.latency=1s",
        "provider.concurrency=1",
        "provider.queue=0",
        "provider.jobs.workers=5",
        "provider.jobs.retry_after=5s",
        "provider.jobs.hint.policy=age",
        "ingest.workers=1",
        "ingest.batch_size=20",
        "ingest.flush_after=10ms",
        "ingest.limiter.enabled=false",
        "ingest.limiters.x={ rate = '25/s', counts = 'records' }",
        "ingest.backfill.paused=true",
        "ingest.backfill.weight=0.9",
        "ingest.backfill={ schedule = 'reserve', reserve = '1/s', ageing = '10s' }",
        "polling.groups.old.wait=retry-after",
        "polling.interval=3s",
        "polling.first_wait=5s",
        "polling.growth=1.5",
        "polling.jitter=0.1",
        "polling.max_jitter=10ms",
        "polling.min_wait=3s",
        "polling.max_wait=1s",
        "polling.etag=true",
        "polling.max_failures=1",
        "retry.max_attempts=1",
        "retry.max_age=2s",
        "retry.base=5s",
        "retry.cap=500ms",
        "retry.jitter=none",
        "retry.honor_retry_after=false",
        "webhooks.consumers.rate=2/s",
        "webhooks.receiver.concurrency=1",
    ] {
        let changed = figures(&["changes.c.at=0s", &format!("changes.c.set.{set}")]);
        assert!(changed == figures(&[set]), "{set} differs as a change");
        assert!(changed != unchanged, "{set} changes nothing");
    }
}

#[test]
fn what_cannot_change_in_mid_run_is_refused_at_load() {
    for (set, words) in [
        ("changes.up.set.duration=1h", "cannot change in mid-run"),
        (
            "changes.up.set.ingest.arrivals.rate=1/s",
            "cannot change in mid-run",
        ),
        (
            "changes.up.set.ingest.batchsize=3",
            "did you mean `batch_size`",
        ),
        (
            "changes.up.set.ingest.workers=0",
            "changes.up.set.ingest.workers",
        ),
        (
            "changes.up.when.metric=oldest_age",
            "did you mean `oldest_age_s`",
        ),
        (
            "changes.up.when={ metric = 'deliveries', above = 1 }",
            "does not measure",
        ),
        ("changes.up.when.above=2kB", "expected a time"),
        ("changes.up.until=30s", "before it took effect"),
    ] {
        let message = refusal(TRIGGERED, &[set]);
        assert!(message.contains(words), "{message}");
    }
    let scaled = refusal(
        SCALED,
        &["changes.up={ at = '1m', set.ingest.workers = 3 }"],
    );
    assert!(scaled.contains("the autoscaler sets it"), "{scaled}");
}

#[test]
fn a_change_is_in_the_findings_and_one_that_comes_too_late_gets_a_warning() {
    let findings = results(TIMED, &[]).findings;
    assert!(
        findings
            .iter()
            .any(|finding| finding.text.starts_with("Change up took effect at 300 s"))
    );
    assert!(plan(TIMED, &["changes.up.at=5h"]).warnings[0].contains("the run is over by then"));
}

#[test]
fn the_autoscaler_goes_to_four_or_doubles_up_to_its_bound_and_waits_to_scale_down() {
    let measured = run(SCALED, &[]);
    let width = measured.all.series.width().as_secs_f64();
    let workers = measured.series(Column::Workers).into_iter().enumerate();
    let mut steps = Vec::from_iter(workers.map(|(bin, count)| (bin as f64 * width, count as u32)));
    steps.dedup_by_key(|(_, count)| *count);
    assert_eq!(steps[..4], [(0.0, 1), (25.0, 4), (40.0, 8), (55.0, 12)]);
    // By 55 s, 250 + 600 + 1,200 have gone and 55 have come. The rest go at 120 − 1.
    let drained = 55.0 + (20_055.0 - 2050.0) / 119.0;
    measured
        .is_within("drain_measured_s", drained, 0.02)
        .is_within("drain_estimate_s", 20_000.0 / 119.0, 0.02);
    let (lowered, _) = steps[4];
    assert!((lowered - (drained + 300.0)).abs() < 30.0, "{steps:?}");
    assert_eq!(steps.last().unwrap().1, 1);
}

#[test]
fn the_autoscaler_settles_where_the_workers_meet_the_arrivals_or_is_overloaded_at_its_bound() {
    let steady = [
        "ingest.backlog=0",
        "ingest.arrivals.rate=50/s",
        "ingest.autoscale.target=1000",
    ];
    let measured = run(SCALED, &steady);
    assert_eq!(measured.series(Column::Workers)[1100], 5.0);
    measured.is("overloaded", 0);
    run(SCALED, &[&steady[..], &["ingest.autoscale.max=4"]].concat()).is("overloaded", 1);
}
