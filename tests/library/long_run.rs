//! Verdicts about what goes on after `duration`, and the μ that goes with them.

use super::model::{plan, refusal, results, run};
use crate::results::Check;

const LIMITED: &str = "duration = '20m'\nretry.max_attempts = 30\n\
    ingest = { arrivals.rate = '4.6/s', workers = 8, limiter.rate = '5/s' }\n";

fn first_check(text: &str, sets: &[&str]) -> Check {
    results(text, sets).strategies[0].checks[0].clone()
}

#[test]
fn a_fault_with_no_end_goes_on() {
    let text =
        format!("{LIMITED}faults.f = {{ kind = 'status', status = 503, probability = 0.15 }}");
    run(&text, &[])
        .is("overloaded", 1)
        .is_within("capacity_per_s", 5.0 * 0.85, 0.02);
    run(&text, &["faults.f.until=5m"])
        .is("overloaded", 0)
        .is("capacity_per_s", 5);
}

#[test]
fn other_traffic_goes_on() {
    // The watcher takes 150 ÷ 300 s of the limit's 3 requests a second.
    let text = "duration = '20m'\nprovider.limits.a = { rate = '3/s', burst = 10 }\nretry.max_attempts = 100\n\
        ingest = { arrivals.rate = '27/s', batch_size = 10, workers = 2 }\n\
        watch = { resources = 150, interval = '5m', changes.rate = '10/h' }";
    run(text, &[])
        .is("overloaded", 1)
        .is_within("capacity_per_s", 25, 0.02);
    run(text, &["ingest.arrivals.rate=23/s"]).is("overloaded", 0);
}

#[test]
fn a_change_that_outlasts_the_run_by_far_goes_on() {
    let text = format!(
        "{LIMITED}changes.c = {{ at = '0s', for = '9d', set.ingest.limiter.rate = '4/s' }}"
    );
    run(&text, &[]).is("overloaded", 1).is("capacity_per_s", 4);
    run(&text, &["changes.c.for=5m"]).is("overloaded", 0);
    let raised = [
        "ingest.limiter.rate=2/s",
        "changes.c.set.ingest.limiter.rate=9/s",
    ];
    run(&text, &raised)
        .is("overloaded", 0)
        .is("capacity_per_s", 9);
}

#[test]
fn a_queue_that_is_level_only_because_work_is_given_up_is_overloaded() {
    let text = "duration = '20m'\nprovider.jobs = { running = '30s', workers = 3 }\n\
        polling = { arrivals.rate = '7/min', give_up_after = '30m', max_open = 3 }";
    run(text, &[]).is("overloaded", 1).is("jobs_interrupted", 0);
    run(text, &["polling.arrivals.rate=4/min"]).is("overloaded", 0);
}

#[test]
fn work_that_is_lost_at_any_load_is_no_overload() {
    let sets = [
        "provider.records.reject_retryable=0.2",
        "ingest.check_results=false",
    ];
    run(LIMITED, &sets)
        .is("overloaded", 0)
        .is("capacity_per_s", 5);
}

#[test]
fn a_load_at_capacity_is_said_to_have_no_headroom() {
    let results = results(LIMITED, &["ingest.arrivals.rate=4.95/s"]);
    let findings = &results.findings;
    assert!(
        findings
            .iter()
            .any(|each| each.text.contains("no headroom")),
        "{findings:?}"
    );
}

#[test]
fn a_figure_that_is_still_warming_up_fails_at_its_settled_value() {
    // A round takes 1,500 ÷ 0.5 = 3,000 s, in which a resource changes r = 0.5 times.
    let text = "duration = '1h'\nprovider.limits.a.rate = '0.5/s'\nthresholds.stale_ratio.max = 0.19\n\
        watch = { resources = 1500, interval = '5m', changes.rate = '900/h' }";
    let check = first_check(text, &[]);
    let settled = 1.0 - (1.0 - (-0.5_f64).exp()) / 0.5;
    assert!(
        !check.passed && (check.value.0.unwrap() / settled - 1.0).abs() < 0.05,
        "{check:?}"
    );

    let longer = format!("duration={}s", check.settled_after_s.unwrap());
    assert!(run(text, &[&longer]).get("stale_ratio") > 0.19);
    assert!(first_check(text, &["thresholds.stale_ratio.max=0.23"]).passed);
}

#[test]
fn a_loops_peak_counts_although_it_comes_after_the_run() {
    // The peak leaves (2 − 1) × 600 records waiting, and so as many seconds of latency.
    let text = "duration = '20m'\nthresholds.acceptance_latency_p99_s.max = 60\n\
        [ingest]\nlimiter.rate = '1/s'\n\
        arrivals = { repeat = true, stages = [{ rate = '0.2/s', for = '50m' }, { rate = '2/s', for = '10m' }] }";
    let check = first_check(text, &[]);
    assert!(!check.passed && check.settled_after_s.is_some());
    assert!(
        (check.value.0.unwrap() / 600.0 - 1.0).abs() < 0.15,
        "{check:?}"
    );
    run(text, &[]).is("overloaded", 0);
}

#[test]
fn an_autoscaler_that_keeps_up_never_gets_never() {
    let text = "duration = '2h'\nprovider.latency = '1s'\n\
        ingest = { arrivals.rate = '6/s', autoscale = { target = 40, max = 15 } }";
    let measured = run(text, &[]);
    measured.is("overloaded", 0).is("capacity_per_s", 15);
    // About 6 workers × 40 records wait, and would drain at 15 − 6 a second.
    assert!(measured.get("drain_estimate_s") < 40.0);
}

#[test]
fn a_paused_backfill_and_grace_leave_mu_alone() {
    let text = "duration = '20m'\n[ingest]\nlimiter.rate = '20/s'\narrivals.rate = '10/s'\nworkers = 4\n\
        backlog = 6000\nbackfill = { backlog = 5000, paused = true }";
    for grace in ["grace=1m", "grace=5h"] {
        run(text, &[grace])
            .is("capacity_per_s", 20)
            .is_within("drain_estimate_s", 600, 0.02);
    }
}

#[test]
fn a_peak_of_chance_does_not_replace_one_with_a_cause() {
    // The outage leaves 4.6 × 120 records, which drain at 5 − 4.6 a second.
    let text = format!(
        "{LIMITED}faults.down = {{ kind = 'status', status = 503, from = '1m', for = '2m', retry_after = '1s' }}"
    );
    let results = results(&text, &["duration=3h", "runs=8", "retry.max_attempts=500"]);
    for run in &results.strategies[0].runs {
        let estimate = run.measures.named("drain_estimate_s").unwrap();
        assert!((estimate / 1380.0 - 1.0).abs() < 0.3, "{estimate}");
    }
}

#[test]
fn only_the_draws_that_are_over_capacity_are_overloaded() {
    let text =
        format!("runs = 12\n{LIMITED}uncertain.'ingest.arrivals.rate' = ['2/s', '4.5/s', '5.3/s']");
    for run in &results(&text, &[]).strategies[0].runs {
        let rate = run.measures.named("arrival_rate_per_s").unwrap();
        assert_eq!(
            run.measures.named("overloaded"),
            Some(f64::from(rate > 5.0))
        );
    }
}

#[test]
fn a_share_of_runs_raises_the_default_runs() {
    let runs = |text: &str, sets: &[&str]| plan(text, sets).strategies[0].scenario.runs;
    let threshold = "thresholds.backlog_peak = { max = 90, share_of_runs = 0.9 }";
    assert_eq!(runs(LIMITED, &[]), 1);
    assert_eq!(runs(LIMITED, &[threshold]), 100);
    assert_eq!(
        runs(
            &format!("{LIMITED}[strategies.a]\n[strategies.b]\n{threshold}"),
            &[]
        ),
        100
    );
    assert_eq!(runs(LIMITED, &[threshold, "runs=30"]), 30);
}

#[test]
fn a_total_is_not_judged_on_part_of_a_window() {
    let message = refusal(
        LIMITED,
        &["thresholds.requests={ max = 9000, every = '1h' }"],
    );
    assert!(message.contains("make `duration` at least 1h"), "{message}");
    let message = refusal(
        LIMITED,
        &["thresholds.records_accepted={ min = 9, every = '5m' }"],
    );
    assert!(message.contains("in which it arrived"), "{message}");
}

#[test]
fn a_backlog_that_stays_level_at_capacity_has_not_drained() {
    let stuck = ["ingest={ backlog = 3000, arrivals = { rate = '5/s', process = 'even' } }"];
    let measured = run(LIMITED, &stuck);
    assert!(
        measured
            .value("drain_measured_s")
            .is_none_or(f64::is_infinite)
    );
    measured.is("drain_estimate_s", f64::INFINITY);
}

#[test]
fn the_last_part_of_a_window_does_not_fail_a_least_total() {
    // The third window has 4 of its 8 minutes, and so about half of the 2,208 requests.
    assert!(
        first_check(
            LIMITED,
            &["thresholds.status_200={ min = 2000, every = '8m' }"]
        )
        .passed
    );
}
