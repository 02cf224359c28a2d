//! `simctl compare`, and the tolerances and statistics behind it.

use crate::analysis::compare::{Comparison, Verdict};
use crate::analysis::simulate;
use crate::results::stored::Stored;
use crate::scenario::Source;
use indexmap::IndexMap;
use serde_json::{Value, json};

/// Twenty pollers at a fixed interval, with a threshold that holds.
pub const POLLERS: &str = r#"
duration = "10m"
provider.jobs.running = { dist = "lognormal", median = "40s", p99 = "2m" }
polling = { clients = 20, wait = "fixed", interval = "2s" }
thresholds.detection_lag_max_s = { max = 5 }
"#;

fn simulated(scenario: &str, settings: &str) -> Stored {
    let overrides = Vec::from_iter(settings.split_whitespace().map(|set| set.parse().unwrap()));
    let plan = Source::parse("s.toml", scenario)
        .unwrap()
        .plan(&[], &overrides)
        .unwrap();
    Stored::from(&simulate(&plan).unwrap())
}

fn compare(before: &Stored, after: &Stored) -> Comparison {
    crate::analysis::compare::compare(before, after, &IndexMap::new()).unwrap()
}

fn verdict(comparison: &Comparison, metric: &str) -> Verdict {
    comparison
        .changes
        .iter()
        .find(|change| change.metric == metric)
        .unwrap()
        .verdict
}

/// The verdict on one metric, given its value in each run.
fn judged(metric: &str, before: Value, after: Value) -> Verdict {
    let [before, after] = [before, after].map(|runs| {
        let runs = runs
            .as_array()
            .unwrap()
            .iter()
            .zip(1..)
            .map(|(value, run)| json!({ "run": run, "metrics": { metric: value } }));
        let strategy = json!({ "name": "only", "scenario": {}, "runs": Vec::from_iter(runs) });
        serde_json::from_value(
            json!({ "engine": "simulated", "seed": 1, "strategies": [strategy] }),
        )
        .unwrap()
    });
    verdict(&compare(&before, &after), metric)
}

#[test]
fn a_halved_interval_is_a_regression_in_load_at_any_number_of_runs() {
    for runs in [1, 2, 3, 10] {
        let before = simulated(POLLERS, &format!("runs={runs}"));
        let after = simulated(POLLERS, &format!("runs={runs} polling.interval=1s"));
        let comparison = compare(&before, &after);
        assert_eq!(
            verdict(&comparison, "polls"),
            Verdict::Regressed,
            "{runs} runs"
        );
    }
}

#[test]
fn a_fifth_more_lag_is_a_regression_paired_or_not() {
    for (runs, seed) in [(1, 1), (10, 1), (10, 2)] {
        let before = simulated(POLLERS, &format!("polling.clients=200 runs={runs}"));
        let after = format!("polling.clients=200 runs={runs} seed={seed} polling.interval=2.4s");
        let comparison = compare(&before, &simulated(POLLERS, &after));
        assert_eq!(comparison.evidence.paired, seed == 1);
        assert_eq!(
            verdict(&comparison, "detection_lag_p95_s"),
            Verdict::Regressed,
            "{runs} runs"
        );
    }
}

#[test]
fn ten_runs_of_an_unchanged_scenario_raise_at_most_one_false_alarm_in_twenty() {
    let noisy = r#"
        duration = "30s"
        grace = "1h"
        provider.latency = { dist = "exponential", mean = "200ms" }
        provider.jobs.running = { dist = "lognormal", median = "10s", p99 = "1m" }
        provider.records.reject_permanent = 0.02
        polling.arrivals.stages = [{ rate = "0.5/s", for = "30s" }]
        ingest = { arrivals.stages = [{ rate = "3/s", for = "30s" }], batch_size = 5, workers = 2, deadline = "2s" }
        retry.max_attempts = 20
        faults.flaky = { kind = "status", status = 503, probability = 0.05 }
    "#;
    let results =
        Vec::from_iter((1..=101).map(|seed| simulated(noisy, &format!("runs=10 seed={seed}"))));
    let comparisons = Vec::from_iter(results.array_windows().map(|[a, b]| compare(a, b)));
    let alarms = comparisons
        .iter()
        .filter(|comparison| !comparison.passed)
        .count();
    assert!(alarms <= 5, "{alarms} alarms in 100");
    // Tolerances alone would not have been enough.
    let is_unclear = |comparison: &&Comparison| {
        comparison
            .changes
            .iter()
            .any(|change| change.verdict == Verdict::Unclear)
    };
    assert!(comparisons.iter().filter(is_unclear).count() > 20);
}

#[test]
fn each_metric_is_judged_by_its_own_direction_and_scale() {
    use Verdict::*;
    for (metric, before, after, expected) in [
        ("polls", 1_000.0, 1_090.0, Tolerated),
        ("polls", 1_000.0, 500.0, Improved),
        ("status_429", 2.0, 6.0, Tolerated),
        ("status_429", 0.0, 50.0, Regressed),
        ("records_lost", 0.0, 1.0, Regressed),
        ("capacity_per_s", 60.0, 50.0, Regressed),
        ("within_deadline_ratio", 0.99, 0.95, Regressed),
        ("refused_ratio", 0.001, 0.003, Tolerated),
        ("status_304", 100.0, 900.0, Changed),
    ] {
        assert_eq!(
            judged(metric, json!([before]), json!([after])),
            expected,
            "{metric} to {after}"
        );
    }
}

#[test]
fn losing_a_figure_to_never_or_unknown_is_a_regression() {
    use Verdict::*;
    assert_eq!(
        judged("drain_measured_s", json!([9, 9]), json!([9, null])),
        Regressed
    );
    assert_eq!(
        judged("drain_estimate_s", json!([9]), json!(["inf"])),
        Regressed
    );
    assert_eq!(
        judged("drain_estimate_s", json!(["inf"]), json!([9])),
        Improved
    );
    assert_eq!(
        judged("drain_estimate_s", json!(["inf"]), json!(["inf"])),
        Same
    );
    assert_eq!(
        judged("quota_exhausted_at_s", json!(["inf"]), json!([9])),
        Regressed
    );
    assert_eq!(
        judged("quota_exhausted_at_s", json!([9]), json!(["inf"])),
        Improved
    );
    let mostly_finite = json!(["inf", 1, 1, 1, 1, 1]);
    assert_eq!(
        judged("detection_lag_p99_s", mostly_finite, json!(vec!["inf"; 6])),
        Regressed
    );
}

#[test]
fn in_other_worlds_one_run_without_a_figure_may_be_luck_but_half_of_them_is_not() {
    let with_gaps = |gaps| {
        json!(Vec::from_iter(
            (0..10).map(|run| (run >= gaps).then_some(9))
        ))
    };
    assert_eq!(
        judged("drain_measured_s", json!(vec![9; 11]), with_gaps(1)),
        Verdict::Unclear
    );
    assert_eq!(
        judged("drain_measured_s", json!(vec![9; 11]), with_gaps(5)),
        Verdict::Regressed
    );
}
