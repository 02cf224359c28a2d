//! Questions for which a plausible answer is near at hand, and wrong.

use serde_json::Value;

use crate::sandbox::{BACKLOG, POLLERS, Sandbox, assert_near};

/// The mean of a metric in the first strategy of `results/s`.
fn mean(sandbox: &Sandbox, metric: &str) -> f64 {
    let runs = sandbox.csv("results/s/runs.csv");
    let values = runs.iter().map(|run| run[metric].parse::<f64>().unwrap());
    values.sum::<f64>() / runs.len() as f64
}

#[test]
fn a_limit_merges_alike_under_any_name() {
    for name in [
        "plain",
        "buckets",
        "column",
        "dist",
        "for",
        "arrivals",
        "quota",
        "retry_after",
    ] {
        let sandbox = Sandbox::with(&format!(
            "duration = '2m'\ningest = {{ backlog = 900, batch_size = 10 }}\n\
             provider.limits.until.rate = '9/s'\n\
             provider.limits.{name} = {{ rate = '2/s', counts = 'records', burst = 50 }}"
        ));
        for (rate, capacity) in [(5, 5.0), (500, 90.0)] {
            sandbox.succeeds(&format!(
                "run s.toml --no-charts --set grace=1h --set provider.limits.{name}.rate={rate}/s"
            ));
            assert_eq!(mean(&sandbox, "capacity_per_s"), capacity, "{name}");
        }
    }
}

#[test]
fn a_key_that_the_clients_do_not_act_on_has_no_answer() {
    let sandbox = Sandbox::with(POLLERS);
    let interval =
        "solve s.toml --maximize polling.interval --between 1s 1m --set polling.wait=retry-after";
    sandbox
        .exits(1, interval)
        .says("`provider.jobs.retry_after` decides");
    assert_eq!(
        sandbox.exits(1, &format!("{interval} --json")).json()["value"],
        Value::Null
    );
    sandbox
        .exits(
            1,
            "solve s.toml --maximize provider.jobs.retry_after --between 1s 30s",
        )
        .says("`polling.interval` decides");

    let sweep =
        "sweep s.toml --no-charts --vary provider.jobs.retry_after=1s,9s --minimize requests";
    sandbox
        .exits(1, sweep)
        .says("`polling.interval` decides")
        .says("nothing to recommend");
    sandbox
        .succeeds(&format!("{sweep} --vary polling.interval=1s,2s"))
        .says("`polling.interval` decides")
        .says("[strategies.recommended]");
}

#[test]
fn a_range_that_is_merely_ample_gives_its_end() {
    let solve = "solve s.toml --json --minimize provider.limits.a.rate --between 500/s 900/s";
    assert_eq!(Sandbox::with(POLLERS).succeeds(solve).json()["value"], 500);
}

#[test]
fn no_option_hides_a_warning_of_no_effect() {
    let sandbox = Sandbox::with(&format!(
        "{POLLERS}provider.queue = 5\n[strategies.a]\n[strategies.b]"
    ));
    for option in [
        "",
        "--seed 3",
        "--runs 3",
        "--set polling.clients=5",
        "--strategy a",
    ] {
        sandbox
            .succeeds(&format!("check s.toml {option}"))
            .complains("provider.queue has no effect");
    }
    assert_eq!(
        sandbox
            .succeeds("check s.toml --set provider.concurrency=2")
            .stderr,
        ""
    );
}

#[test]
fn a_key_with_an_effect_at_some_points_gets_no_warning() {
    let sandbox = Sandbox::with(POLLERS);
    let sweep = "sweep s.toml --no-charts --vary polling.max_wait=5s,10s";
    sandbox.succeeds(sweep).complains("max_wait has no effect");
    let with_growth = sandbox.succeeds(&format!("{sweep} --vary polling.growth=1,2"));
    assert!(
        !with_growth.stderr.contains("no effect"),
        "{}",
        with_growth.stderr
    );
}

#[test]
fn a_limit_on_records_counts_what_polls_read() {
    let sandbox = Sandbox::with(
        "duration = '1h'\nthresholds.refused_ratio.max = 0\n\
         provider.limits.items = { rate = '2300/h', counts = 'records', endpoint = 'status', algorithm = 'fixed-window' }\n\
         watch = { resources = 200, batch_size = 20, changes.rate = '50/h', interval = '5m' }",
    );
    // Twelve rounds read 2,400 resources, in only 120 requests.
    sandbox.exits(1, "run s.toml --no-charts");
    sandbox.succeeds("run s.toml --no-charts --set provider.limits.items.rate=2500/h");
    // 2,300 an hour, 20 at a time.
    sandbox.shell("simctl plan s.toml > plan.txt");
    assert!(
        sandbox.read("plan.txt").contains("0.0319/s"),
        "{}",
        sandbox.read("plan.txt")
    );
}

#[test]
fn the_confidence_is_for_all_thresholds_together() {
    // Each threshold misses in one run of ten, whatever the other does, so 81% hold both.
    let sandbox = Sandbox::with(
        r#"duration = "1m"
        polling.clients = 1
        ingest.backlog = 1
        [uncertain]
        "provider.jobs.running" = { dist = "uniform", min = "0s", max = "1000s" }
        "provider.endpoints.records.latency" = { dist = "uniform", min = "0s", max = "1s" }
        [thresholds]
        turnaround_max_s = { max = 902, share_of_runs = 0.8 }
        acceptance_latency_max_s = { max = 0.9, share_of_runs = 0.8 }"#,
    );
    let solve = "solve s.toml --json --minimize ingest.workers --between 1 1 --confirm-runs 600 --set grace=1h";
    assert_near(
        &sandbox.succeeds(solve).json()["fresh_runs_held"],
        0.81 * 600.0,
        0.06,
    );
}

#[test]
fn runs_of_never_do_not_hide_a_regression_in_the_others() {
    let sandbox = Sandbox::with(
        "runs = 20\nduration = '2m'\ngrace = '10m'\nprovider.jobs.running = '45s'\n\
         polling = { clients = 10, wait = 'fixed', interval = '2s', give_up_after = '5m' }\n\
         thresholds.jobs_interrupted.max = 10\nuncertain.'provider.jobs.queued' = ['0s', '0s', '0s', '1h']",
    );
    sandbox.succeeds("run s.toml --no-charts --out a");
    sandbox.succeeds("run s.toml --no-charts --out b --set polling.interval=40s");
    let changes = sandbox.exits(1, "compare a b --json").json()["changes"].clone();
    let lag = changes
        .as_array()
        .unwrap()
        .iter()
        .find(|each| each["metric"] == "detection_lag_p95_s");
    assert_eq!(lag.unwrap()["verdict"], "regressed");
    // The second poll is at 80 s.
    assert_near(&lag.unwrap()["after"], 35.0, 0.02);
    sandbox.succeeds("compare b b");
}

#[test]
fn a_draw_moves_a_distribution_and_keeps_its_spread() {
    let sandbox = Sandbox::with(
        "runs = 2\nduration = '1m'\ningest = { backlog = 20000, workers = 50 }\ngrace = '1h'\n\
         provider.latency = { dist = 'lognormal', median = '100ms', p99 = '1s' }\n\
         uncertain.'provider.latency' = ['200ms']",
    );
    sandbox.succeeds("run s.toml --no-charts");
    assert!((mean(&sandbox, "latency_p50_s") / 0.2 - 1.0).abs() < 0.05);
    assert!((mean(&sandbox, "latency_p99_s") / 2.0 - 1.0).abs() < 0.1);
}

#[test]
fn a_strategy_with_no_prices_is_the_cheapest() {
    let sandbox = Sandbox::with(&format!(
        "{POLLERS}[strategies.paid]\nprices.fixed = 50\n[strategies.free]"
    ));
    sandbox
        .succeeds("run s.toml --no-charts")
        .says("The cheapest that passes is free");
    let sweep = sandbox
        .succeeds("sweep s.toml --no-charts --json --vary polling.interval=2s --minimize cost");
    assert_eq!(sweep.json()["recommendation"]["strategy"], "free");
}

#[test]
fn one_run_cannot_satisfy_a_share_of_runs() {
    let sandbox = Sandbox::with(&POLLERS.replace("max = 5", "max = 5, share_of_runs = 0.9"));
    sandbox
        .exits(2, "run s.toml --runs 1")
        .complains("one run cannot show");
    sandbox
        .exits(2, "sweep s.toml --runs 1 --vary polling.interval=1s,2s")
        .complains("one run cannot show");
    sandbox.succeeds("run s.toml --no-charts --replay 1");
}

#[test]
fn solve_gives_a_daily_quota_that_lasts_the_day() {
    let quota = "--set 'provider.quota={records=1,renews=\"24h\"}' --set ingest.backlog=0";
    let solve = format!(
        "solve s.toml --json {quota} --minimize provider.quota.records --between 1000 9000000"
    );
    assert_near(
        &Sandbox::with(BACKLOG).succeeds(&solve).json()["value"],
        40.0 * 86_400.0,
        0.02,
    );
}
