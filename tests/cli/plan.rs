//! `simctl plan` against arithmetic, and against the simulation.

use serde_json::{Value, json};

use crate::sandbox::{BACKLOG, POLLERS, Sandbox, assert_near};

const BURST: &str = r#"--set ingest.backlog=0 --set 'ingest.arrivals.stages=[{rate="80/s",for="10m"},{rate="20/s"}]'"#;

fn planned(options: &str) -> Value {
    Sandbox::with(BACKLOG)
        .succeeds(&format!("plan s.toml --json {options}"))
        .json()
}

#[test]
fn figures_give_the_drain_with_its_working() {
    let sandbox = Sandbox::new();
    let figures = "plan --backlog 12000 --arrivals 40/s --limit 120/min --batch 30";
    sandbox.succeeds(figures).says("12,000 ÷ (60 − 40) = 600 s");
    let plan = sandbox
        .succeeds(&format!("{figures} --success 0.8 --deadline 5m --json"))
        .json();
    assert_eq!(
        (&plan["capacity_per_s"], &plan["drain_estimate_s"]),
        (&json!(48), &json!(1500.0))
    );
    // (40 + 12,000 ÷ 300) ÷ 0.8 ÷ 30
    assert_near(&plan["needed"]["requests_per_s"], 10.0 / 3.0, 1e-9);
}

#[test]
fn a_backlog_never_drains_when_arrivals_match_or_exceed_capacity() {
    for arrivals in ["60/s", "80/s"] {
        let figures = format!("plan --backlog 10 --arrivals {arrivals} --limit 2/s --batch 30");
        Sandbox::new().succeeds(&figures).says("Drain: never");
        assert!(
            Sandbox::new().succeeds(&format!("{figures} --json")).json()["drain_estimate_s"]
                .is_null()
        );
    }
}

#[test]
fn incomplete_or_mixed_input_is_refused() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.exits(2, "plan");
    sandbox
        .exits(2, "plan --backlog 10 --arrivals 1/s --limit 2/s")
        .complains("--batch");
    sandbox.exits(
        2,
        "plan s.toml --backlog 10 --arrivals 1/s --limit 2/s --batch 1",
    );
    sandbox.exits(
        2,
        "plan --backlog 10 --arrivals 1/s --limit 2/s --batch 1 --success 95",
    );
    Sandbox::with("duration = '1m'\nbackground.other.arrivals.rate = '1/s'")
        .exits(2, "plan s.toml")
        .complains("nothing to plan");
}

#[test]
fn the_lowest_ceiling_binds() {
    assert_eq!(planned("")["binding"], "provider.limits.account");
    let slow = planned("--set provider.latency=3s");
    assert_eq!(
        (&slow["binding"], &slow["capacity_per_s"]),
        (&json!("ingest.workers"), &json!(40))
    );
}

#[test]
fn the_backlog_grows_and_shrinks_through_the_stages() {
    let plan = planned(BURST);
    assert_near(&plan["stages"][0]["backlog"], 12_000.0, 0.01);
    assert_eq!(plan["stages"][1]["backlog"], 0.0);
    assert_near(&plan["peak_at_s"], 600.0, 0.005);
    assert_near(&plan["drain_estimate_s"], 300.0, 0.01);
    assert_near(&plan["drain_measured_s"], 300.0, 0.02);
}

#[test]
fn a_ramp_peaks_where_it_falls_through_capacity() {
    let ramp = r#"--set ingest.backlog=0 --set 'ingest.arrivals.stages=[{rate="120/s",to="0/s"}]'"#;
    let plan = planned(ramp);
    // A triangle 60/s high and 600 s wide.
    assert_near(&plan["backlog_peak"], 18_000.0, 0.005);
    assert_near(&plan["peak_at_s"], 600.0, 0.02);
}

#[test]
fn the_limit_for_a_deadline_allows_for_the_smaller_backlog_that_it_brings() {
    // (80 − μ) × 600 = (μ − 20) × 120
    assert_near(
        &planned(&format!("{BURST} --deadline 2m"))["needed"]["capacity_per_s"],
        70.0,
        1e-3,
    );
}

#[test]
fn the_deadline_counts_from_the_peak_as_planned_though_more_capacity_would_move_it() {
    let outage = r#"--set 'faults.down={kind="stall",from="4m",until="5m"}'"#;
    // 80 × 600 − μ × 540 = (μ − 20) × 300
    let plan = planned(&format!("{BURST} {outage} --deadline 5m"));
    assert_near(&plan["needed"]["capacity_per_s"], 54_000.0 / 840.0, 1e-3);
}

#[test]
fn the_plan_agrees_with_the_run_through_a_burst_and_an_outage() {
    let sandbox = Sandbox::with(BACKLOG);
    let outage = r#"--set 'faults.down={kind="status",status=503,retry_after="1s",from="1m",until="2m"}' --set retry.max_attempts=100"#;
    let plan = sandbox
        .succeeds(&format!("plan s.toml {BURST} {outage} --json"))
        .json();
    assert_near(&plan["backlog_peak"], 12_000.0 + 60.0 * 60.0, 0.01);
    let run = sandbox
        .succeeds(&format!("run s.toml {BURST} {outage} --json --no-charts"))
        .json();
    for metric in ["capacity_per_s", "backlog_peak", "drain_estimate_s"] {
        let measured = &run["strategies"][0]["metrics"][metric]["mean"];
        assert_near(measured, plan[metric].as_f64().unwrap(), 0.03);
    }
}

#[test]
fn the_quota_runs_out_at_the_rate_that_records_are_sent() {
    let quota = |table: &str| planned(&format!("--set 'provider.quota={table}'"))["quota"].clone();
    // 60/s until the backlog has gone at 600 s, then 40/s until 1,200 s.
    assert_near(&quota("{records=30000}")["exhausted_at_s"], 500.0, 0.005);
    assert_near(
        &quota("{records=50000,used=10000}")["exhausted_at_s"],
        700.0,
        0.005,
    );
    let renewing = quota(r#"{records=20000,renews="1h",first_renewal="100s"}"#);
    assert_near(&renewing["exhausted_at_s"], 100.0 + 20_000.0 / 60.0, 0.005);
    assert!(quota(r#"{records=4000,renews="1m"}"#)["exhausted_if_sustained_at_s"].is_null());
    let ample = quota("{records=100000}");
    assert!(ample["exhausted_at_s"].is_null());
    assert_near(&ample["exhausted_if_sustained_at_s"], 2_200.0, 0.001);
    // The first 30 minutes spend 84,000, and then 40/s spends a whole new quota in 2,500 s.
    let later = quota(r#"{records=100000,renews="1h",first_renewal="30m"}"#);
    assert_near(
        &later["exhausted_if_sustained_at_s"],
        1_800.0 + 2_500.0,
        0.001,
    );
}

#[test]
fn the_quota_forecast_agrees_with_the_run_when_some_attempts_are_free() {
    let sandbox = Sandbox::with(BACKLOG);
    let options = "s.toml --json --set 'provider.records={reject_permanent=0.1,reject_retryable=0.2}' \
                   --set 'provider.quota={records=20000,count_invalid=false,count_retries=false}'";
    let forecast =
        sandbox.succeeds(&format!("plan {options}")).json()["quota"]["exhausted_at_s"].clone();
    let run = sandbox
        .succeeds(&format!("run --no-charts {options}"))
        .json();
    let measured = &run["strategies"][0]["metrics"]["quota_exhausted_at_s"]["mean"];
    assert_near(measured, forecast.as_f64().unwrap(), 0.03);
}

#[test]
fn a_window_that_admits_the_whole_backlog_at_once_is_not_called_too_low() {
    let sandbox = Sandbox::with(
        "duration = '1m'\nprovider.limits.hourly = { rate = '5000/h', algorithm = 'fixed-window' }\ningest = { backlog = 2000, workers = 8 }",
    );
    sandbox
        .succeeds("plan s.toml --deadline 1m")
        .says("admits 5,000 records at once")
        .says("Every ceiling allows that");
    sandbox
        .succeeds("plan s.toml --deadline 1m --set ingest.backlog=6000")
        .says("Too low: provider.limits.hourly");
}

#[test]
fn pollers_that_start_apart_are_not_planned_as_one_burst() {
    let sandbox = Sandbox::with(
        "duration = '20m'\nprovider.jobs = { workers = 2, running = '1s' }\npolling.clients = 1000",
    );
    assert_near(
        &sandbox.succeeds("plan s.toml --json").json()["drain_estimate_s"],
        998.0 / 2.0,
        1e-9,
    );
    // Four a second for 250 s, against two served.
    let apart = r#"--set 'polling.start={dist="uniform",min="0s",max="250s"}'"#;
    let plan = sandbox
        .succeeds(&format!("plan s.toml --json {apart}"))
        .json();
    assert_near(&plan["backlog_peak"], 500.0, 0.03);
    assert_near(&plan["drain_measured_s"], 250.0, 0.03);
}

#[test]
fn a_nightly_job_builds_its_backlog_in_its_own_hour() {
    let sandbox = Sandbox::with(
        r#"
        duration = "5h"
        provider.limits.a.rate = "10/s"
        background.nightly.arrivals.stages = [{ rate = "0/s", for = "2h" }, { rate = "8/s", for = "1h" }]
        ingest = { workers = 4, arrivals.rate = "5/s", limiter.rate = "10/s" }
        "#,
    );
    let plan = sandbox.succeeds("plan s.toml --json --deadline 10m").json();
    assert_near(&plan["backlog_peak"], (5.0 - 2.0) * 3_600.0, 0.03);
    assert_near(&plan["peak_at_s"], 3.0 * 3_600.0, 0.005);
    assert_near(&plan["stages"][1]["capacity_per_s"], 2.0, 0.05);
    // (5 − (μ − 8)) × 3,600 = (μ − 5) × 600
    assert_near(&plan["needed"]["capacity_per_s"], 49_800.0 / 4_200.0, 0.01);
}

#[test]
fn polls_for_queued_jobs_crowd_out_the_records() {
    let sandbox = Sandbox::with(
        r#"
        duration = "30m"
        provider.limits.a.rate = "10/s"
        provider.jobs = { workers = 10, running = { dist = "lognormal", median = "30s", p99 = "90s" } }
        polling.arrivals.stages = [{ rate = "0.5/s", for = "10m" }, { rate = "0.1/s" }]
        ingest = { workers = 4, batch_size = 20, arrivals.rate = "100/s" }
        "#,
    );
    let plan = sandbox.succeeds("plan s.toml --runs 3 --json").json();
    let run = sandbox
        .succeeds("run s.toml --runs 3 --json --no-charts")
        .json();
    let mean = |metric: &str| {
        run["strategies"][0]["metrics"][metric]["mean"]
            .as_f64()
            .unwrap()
    };
    assert!(mean("backlog_peak") > 50_000.0 && mean("records_dead_lettered") > 1_000.0);
    assert_near(&plan["backlog_peak"], mean("backlog_peak"), 0.001);
    assert_near(
        &plan["harm"]["records_dead_lettered"],
        mean("records_dead_lettered"),
        1e-9,
    );
}

#[test]
fn a_drain_comes_with_the_work_that_is_given_up_on_the_way() {
    Sandbox::with(BACKLOG)
        .succeeds("plan s.toml --set provider.limits.account.burst=1 --set provider.limits.account.rate=1/s --set ingest.arrivals.rate=10/s --set retry.max_attempts=2")
        .says("Records dead-lettered")
        .says("because the attempts ran out, after 429s");
}

#[test]
fn among_many_stages_the_busy_one_has_a_row_of_its_own() {
    // Rates that all differ cannot be merged for being equal.
    for step in [0.0, 0.01] {
        let stage = |minute: u32| {
            let rate = if minute == 37 {
                20.0
            } else {
                1.0 + step * f64::from(minute)
            };
            format!("{{ rate = '{rate}/s', for = '1m' }}")
        };
        let stages = Vec::from_iter((0..90).map(stage)).join(", ");
        let scenario = format!(
            "duration = '90m'\nprovider.limits.a.rate = '15/s'\n\
             ingest = {{ workers = 8, limiter.rate = '15/s', arrivals = {{ process = 'even', stages = [{stages}] }} }}"
        );
        let plan = Sandbox::with(&scenario)
            .succeeds("plan s.toml --json")
            .json();
        let stages = plan["stages"].as_array().unwrap();
        let busy = stages
            .iter()
            .find(|stage| stage["arrival_rate_per_s"] == 20)
            .unwrap();
        assert_near(&busy["backlog"], (20.0 - 15.0) * 60.0, 0.02);
        assert!(stages.len() < 30);
    }
}

#[test]
fn no_capacity_under_an_endless_rate_meets_a_deadline() {
    let stages = r#"--set 'ingest.arrivals.stages=[{rate="200/s",for="1m"},{rate="1/s",for="10m"},{rate="65/s"}]'"#;
    let plan = planned(&format!("--set ingest.backlog=0 {stages} --deadline 5m"));
    assert_eq!(
        (&plan["overloaded"], &plan["drain_measured_s"]),
        (&json!(1), &Value::Null)
    );
    assert!(plan["drain_estimate_s"].is_null());
    assert_near(&plan["needed"]["capacity_per_s"], 65.0, 0.01);
}

#[test]
fn no_rate_meets_a_deadline_when_no_attempt_is_accepted() {
    let line = "plan s.toml --deadline 1m --runs 1 --set provider.records.reject_retryable=1.0";
    Sandbox::with(BACKLOG)
        .succeeds(line)
        .says("No rate meets the deadline");
}

#[test]
fn watching_is_planned_as_a_rate_of_requests_against_each_ceiling() {
    let text = "duration = '1h'\nprovider.limits.quota.rate = '1/s'\nwatch = { resources = 120, changes.rate = '1/s', interval = '1m' }";
    Sandbox::with(text)
        .succeeds("plan s.toml")
        .says("takes 2 requests/s (120 ÷ 1 a request ÷ 1m)")
        .says("`provider.limits.quota` allows 1/s")
        .says("overran the interval of 1m");
}
