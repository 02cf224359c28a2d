//! `simctl solve` against closed forms.

use serde_json::Value;

use crate::sandbox::{BACKLOG, POLLERS, Sandbox, assert_near};

/// A drain within 300 s, which counts as over at 1% of the backlog.
const IN_TIME: &str = "--set thresholds.drain_measured_s.max=300";
const TO_DRAIN: f64 = 11_880.0;

fn solved(options: &str) -> Value {
    let answer = Sandbox::with(BACKLOG)
        .succeeds(&format!("solve s.toml --json {options}"))
        .json();
    assert_eq!(answer["confirmed"], true);
    answer
}

#[test]
fn the_lowest_limit_is_arrivals_plus_backlog_over_deadline_and_keeps_its_period() {
    let answer = solved(&format!(
        "{IN_TIME} --minimize provider.limits.account.rate --between 60/min 10/s \
         --set provider.limits.account.burst=10"
    ));
    assert_near(&answer["value"], (40.0 + TO_DRAIN / 300.0) / 30.0, 0.03);
    assert!(
        answer["setting"].as_str().unwrap().ends_with("/min"),
        "{answer}"
    );
}

#[test]
fn a_window_limit_keeps_its_window_and_a_whole_count() {
    let window = r#"--set 'ingest.limiter={rate="20/10s",algorithm="sliding-window"}' --set provider.limits.account.enabled=false"#;
    let answer = solved(&format!(
        "{IN_TIME} {window} --minimize ingest.limiter.rate --between 1/s 10/s"
    ));
    assert_eq!(answer["setting"], "27/10s");
}

#[test]
fn the_fewest_workers_follow_from_littles_law() {
    // 79.6 records/s × 2 s a request ÷ 30 records is 5.3 at once.
    let slow = "--set provider.latency=2s --set provider.limits.account.enabled=false";
    assert_eq!(
        solved(&format!(
            "{IN_TIME} {slow} --minimize ingest.workers --between 1 500"
        ))["value"],
        6
    );
}

#[test]
fn the_highest_scale_between_whole_bounds_is_a_fraction() {
    let paced = "--set ingest.limiter.rate=2/s";
    let answer = solved(&format!(
        "{IN_TIME} {paced} --maximize ingest.arrivals.scale --between 0 2"
    ));
    assert_near(&answer["value"], (60.0 - TO_DRAIN / 300.0) / 40.0, 0.02);
}

#[test]
fn the_longest_outage_survived_is_the_sum_of_the_backoffs_though_some_values_are_refused() {
    let sandbox = Sandbox::with(
        r#"
        duration = "5m"
        ingest = { arrivals = { rate = "1/s", process = "even" }, workers = 10 }
        retry = { max_attempts = 5, base = "2s", jitter = "none" }
        faults.down = { kind = "status", status = 503, from = "1m", until = "2m" }
        "#,
    );
    let printed =
        sandbox.succeeds("solve s.toml --maximize faults.down.until --between 0s 5m --json");
    // With no threshold, what ends it is the first dead letter: 2 + 4 + 8 + 16 s after it began.
    assert_near(
        &printed.complains("no [thresholds]").json()["value"],
        90.0,
        0.005,
    );
}

#[test]
fn a_range_in_which_nothing_passes_has_no_answer() {
    let sandbox = Sandbox::with(BACKLOG);
    let command = format!("solve s.toml {IN_TIME} --minimize ingest.workers --between 1 4");
    sandbox
        .exits(1, &command)
        .says("Nothing in the range passes")
        .says("drain_measured_s is");
    assert!(sandbox.exits(1, &format!("{command} --json")).json()["value"].is_null());
}

#[test]
fn an_answer_beyond_which_more_is_worse_says_so() {
    let own_limiters = r#"--set 'ingest.limiter={rate="0.5/s",scope="worker"}' --set provider.limits.account.burst=10"#;
    let bounds = "--set thresholds.drain_measured_s.max=700 --set thresholds.status_429.max=0";
    let command =
        format!("solve s.toml {own_limiters} {bounds} --minimize ingest.workers --between 1 100");
    Sandbox::with(BACKLOG)
        .succeeds(&command)
        .says("ingest.workers = 4 ")
        .says("not monotonic");
}

#[test]
fn an_answer_fitted_to_one_lucky_run_moves_on_until_fresh_runs_agree() {
    let sandbox = Sandbox::with(POLLERS);
    let lag = "--set thresholds.detection_lag_mean_s.max=1";
    let answer = sandbox
        .succeeds(&format!(
            "solve s.toml {lag} --maximize polling.interval --between 1s 4s --json"
        ))
        .json();
    let attempts = answer["attempts"].as_array().unwrap();
    let was_retracted = |attempt: &Value| attempt["outcome"] == "failed" && attempt["runs"] != 1;
    assert!(attempts.iter().any(was_retracted), "{answer}");
    let runs = &attempts
        .iter()
        .find(|attempt| attempt["value"].as_f64() == answer["value"].as_f64())
        .unwrap()["runs"];
    let setting = answer["setting"].as_str().unwrap();
    sandbox.succeeds(&format!(
        "run s.toml {lag} --set polling.interval={setting} --runs {runs} --no-charts"
    ));
}

#[test]
fn a_key_or_range_that_makes_no_sense_is_bad_input() {
    let sandbox = Sandbox::with(BACKLOG);
    sandbox
        .exits(2, "solve s.toml --minimize ingest.wrokers --between 1 9")
        .complains("`workers`");
    sandbox
        .exits(2, "solve s.toml --minimize ingest.workers --between 9 1")
        .complains("above");
    sandbox
        .exits(2, "solve s.toml --minimize ingest.workers --between 1s 9s")
        .complains("whole number");
    sandbox
        .exits(
            2,
            "solve s.toml --minimize provider.latency --between 1s 9/s",
        )
        .complains("one kind");
}

#[test]
fn the_longest_interval_for_a_lag_target_is_the_target_over_its_percentile() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("init tracking");
    let smaller = "--set duration=3h --set watch.resources=400 --confirm-runs 5";
    let answer = sandbox.succeeds(&format!("solve tracking.toml --json --strategy lists {smaller} --maximize watch.interval --between 1m 1h")).json();
    assert_near(&answer["value"], 600.0 / 0.95, 0.01);
}
