//! Thresholds that must hold in every window.

use crate::metrics::{Metric, Part};

use super::model::{Measured, refusal, results, run, run_alone};

/// One record arrives each second. The 120 that meet the outage wait for its end, at 22 minutes.
const OUTAGE: &str = r#"
duration = "1h"
provider.latency = "1ms"
retry = { max_attempts = 99999, base = "20ms", cap = "20ms" }
faults.down = { kind = "status", status = 503, from = "20m", for = "2m" }
[ingest]
arrivals = { rate = "1/s", process = "even" }
batch_size = 200
flush_after = "1ms"
deadline = "30500ms"
"#;

const EVERYTHING: &str = r#"
duration = "3m"
faults.down = { kind = "status", status = 503, from = "40s", for = "15s" }
faults.lost = { kind = "lost-response", probability = 0.02 }
retry = { timeout = "3s", max_attempts = 4 }
[provider]
limits.all.rate = "25/s"
jobs = { running = { dist = "exponential", mean = "9s" }, workers = 12, source_failure = 0.1, retry_after = "1s" }
records = { reject_permanent = 0.02, reject_retryable = 0.05 }
[polling]
arrivals.rate = "1/s"
groups.old = { share = 0.5, wait = "fixed" }
groups.new = { share = 0.5, etag = true }
[ingest]
arrivals.rate = "20/s"
batch_size = 10
deadline = "5s"
backfill.backlog = 500
[watch]
interval = "20s"
webhooks = true
delay = "1s"
groups.hot = { resources = 10, changes.rate = "2/s" }
groups.cold = { resources = 40, changes.rate = "1/s", batch_size = 10 }
"#;

fn figures(measured: &Measured, metric: &str) -> Vec<Option<f64>> {
    let values = measured.all.windows[metric].values.iter();
    values
        .map(|value| value.map(|value| value.0.unwrap()))
        .collect()
}

fn every(metric: &str, length: &str) -> String {
    format!("thresholds.{metric}={{ min = 0, every = '{length}' }}")
}

#[test]
fn a_windows_figures_are_those_of_the_work_that_arrived_in_it() {
    let metrics = [
        "within_deadline_ratio",
        "acceptance_latency_p95_s",
        "acceptance_latency_mean_s",
        "records_arrived",
    ];
    let sets = metrics.map(|metric| every(metric, "10m"));
    let measured = run(OUTAGE, &Vec::from_iter(sets.iter().map(String::as_str)));
    // Of the third window's 600, 90 are late. The 30 slowest waited over 90 s, and 120 a mean of 60.
    let expected = [
        (510.0 / 600.0, 1.0),
        (90.0, 0.0),
        (12.0, 0.0),
        (600.0, 600.0),
    ];
    for (metric, (struck, usual)) in metrics.into_iter().zip(expected) {
        for (window, value) in figures(&measured, metric)[..6].iter().enumerate() {
            let expected = if window == 2 { struck } else { usual };
            assert!(
                (value.unwrap() - expected).abs() <= 0.012 * expected + 0.003,
                "{metric} in {window}: {value:?}"
            );
        }
    }
}

#[test]
fn work_that_finishes_in_a_later_window_counts_where_it_arrived() {
    let metric = "acceptance_latency_max_s";
    let measured = run(OUTAGE, &["faults.down.from=9m", &every(metric, "10m")]);
    let waits = Vec::from_iter(
        figures(&measured, metric)[..3]
            .iter()
            .map(|wait| wait.unwrap().round()),
    );
    assert_eq!(waits, [120.0, 60.0, 0.0]);
}

#[test]
fn an_outage_that_the_whole_run_hides_fails_its_window() {
    let target = "thresholds.acceptance_latency_p95_s.max=1s";
    assert!(results(OUTAGE, &[target]).passed());
    let windowed = results(
        OUTAGE,
        &[target, "thresholds.acceptance_latency_p95_s.every=10m"],
    );
    assert!(!windowed.passed());
    let text = &windowed.answer.misses[0].text;
    for words in [
        "from 20m to 30m, the only miss in 6 windows",
        "fault down struck from 20m to 22m",
        "requests were refused",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_window_with_no_work_is_skipped_and_one_with_unfinished_work_fails() {
    let gap = "ingest.arrivals.stages=[{ rate = '1/s', for = '5m' }, { rate = '0/s', for = '45m' }, { rate = '1/s' }]";
    let target = "thresholds.within_deadline_ratio={ min = '99%', every = '10m' }";
    let measured = run(OUTAGE, &[gap, target]);
    assert_eq!(
        figures(&measured, "within_deadline_ratio")[..6],
        [Some(1.0), None, None, None, None, Some(1.0)]
    );
    assert!(results(OUTAGE, &[gap, target]).passed());

    let endless = [
        "faults.down.from=59m",
        "faults.down.for=1d",
        "grace=1s",
        &every("acceptance_latency_p95_s", "10m"),
    ];
    assert_eq!(
        figures(&run_alone(OUTAGE, &endless), "acceptance_latency_p95_s")[5],
        Some(f64::INFINITY)
    );
}

#[test]
fn a_window_in_which_work_waited_and_nothing_was_sent_fails_a_minimum() {
    let crash = "faults.crash={ kind = 'worker-crash', from = '35m', for = '20m' }";
    let target = "thresholds.requests={ min = 1, every = '10m' }";
    assert_eq!(
        figures(&run(OUTAGE, &[crash, target]), "requests")[4],
        Some(0.0)
    );
}

#[test]
fn a_threshold_with_no_work_in_any_window_does_not_pass() {
    let sets = [
        "ingest.arrivals.scale=0",
        "thresholds.within_deadline_ratio={ min = 0.99, every = '10m' }",
    ];
    assert!(!results(OUTAGE, &sets).passed());
}

/// Each metric of the scenario that has windows, those of groups and lanes included.
fn with_windows(length: &str) -> (Vec<(String, Metric)>, Measured) {
    let whole = run_alone(EVERYTHING, &[]).all.measures;
    let mut names = Vec::from_iter(
        whole
            .0
            .keys()
            .map(|name| (name.clone(), Part::parse(name).unwrap().1)),
    );
    names.retain(|(_, metric)| metric.has_windows());
    let sets = Vec::from_iter(names.iter().map(|(name, _)| every(name, length)));
    let measured = run_alone(EVERYTHING, &Vec::from_iter(sets.iter().map(String::as_str)));
    for (name, value) in &whole.0 {
        assert_eq!(
            measured.all.measures.0[name], *value,
            "windows changed {name}"
        );
    }
    assert!(names.len() > 100);
    (names, measured)
}

#[test]
fn one_window_that_holds_the_whole_run_has_the_runs_own_figures() {
    let (names, measured) = with_windows("1h");
    let mut wrong = Vec::new();
    for (name, _) in names {
        let (window, whole) = (
            measured.value(&format!("worst_window.{name}")),
            measured.value(&name),
        );
        // The whole run leaves the first interval out of its staleness, and a window does not.
        if window != whole && !name.ends_with("stale_ratio") {
            wrong.push((name, window, whole));
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn the_windows_counts_add_up_to_the_runs_and_their_highest_is_its_peak() {
    let (names, measured) = with_windows("20s");
    let mut wrong = Vec::new();
    for (name, metric) in names {
        let values = measured.all.windows[&name]
            .judged()
            .filter_map(|(_, value)| value.0);
        let joined = if name.contains("peak") || name.ends_with("_max_s") {
            values.fold(0.0, f64::max)
        } else if metric.unit() == crate::metrics::Unit::Count {
            values.sum()
        } else {
            continue;
        };
        if Some(joined) != measured.value(&name) {
            wrong.push((name.clone(), joined, measured.value(&name)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn a_bound_takes_its_metrics_unit_and_no_other() {
    let bound = |metric: &str, text: &str| {
        let plan = super::model::plan(OUTAGE, &[&format!("thresholds.{metric}.max={text}")]);
        plan.strategies[0].scenario.thresholds[metric].max.unwrap()
    };
    assert_eq!(bound("acceptance_latency_p99_s", "5m"), 300.0);
    assert_eq!(bound("refused_ratio", "2.5%"), 0.025);
    assert_eq!(bound("peak_rps", "120/min"), 2.0);
    assert_eq!(bound("bytes_up", "2kB"), 2000.0);
    assert!(refusal(OUTAGE, &["thresholds.requests.max=5m"]).contains("thresholds.requests.max"));
    assert!(
        refusal(OUTAGE, &[&every("drain_measured_s", "1m")]).contains("only for the whole run")
    );
}
