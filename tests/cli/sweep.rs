//! `simctl sweep` and `simctl merge`.

use crate::sandbox::{BACKLOG, POLLERS, Row, Sandbox};

const GRID: &str = "sweep s.toml --vary polling.interval=1s..7s:1s --vary provider.latency=10ms,20ms --minimize polls";

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str()).collect()
}

#[test]
fn a_point_has_the_figures_of_a_run_with_its_settings() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.succeeds(&format!("{GRID} --runs 3 --no-charts"));
    sandbox.succeeds(
        "run s.toml --set polling.interval=3s --set provider.latency=10ms --runs 3 --no-charts",
    );
    let rows = sandbox.csv("results/s/sweep.csv");
    assert_eq!((rows.len(), &*rows[4]["polling.interval"]), (14, "3s"));
    for (name, cell) in &sandbox.csv("results/s/summary.csv")[0] {
        assert_eq!(&rows[4][name], cell, "{name}");
    }
}

#[test]
fn the_cheapest_passing_point_is_recommended_as_a_strategy_that_can_be_pasted() {
    let scenario =
        format!("{POLLERS}[strategies.tagged]\npolling = {{ etag = true, interval = \"9s\" }}\n");
    let sandbox = Sandbox::with(&scenario);
    let printed =
        sandbox.succeeds("sweep s.toml --vary polling.interval=1s,4s,30s --minimize polls");
    assert_eq!(
        column(&sandbox.csv("results/s/sweep.csv"), "passed"),
        ["true", "true", "false"]
    );
    assert!(sandbox.snapshot("results/s")["front.png"].starts_with(b"\x89PNG"));
    let pasted = &printed.stdout[printed.stdout.find("[strategies").unwrap()..];
    sandbox.write("s.toml", &(scenario + pasted));
    let polling = &sandbox.succeeds("check s.toml --json").json()["recommended"]["polling"];
    assert_eq!(
        (polling["interval"].as_str(), polling["etag"].as_bool()),
        (Some("4s"), Some(true))
    );
}

#[test]
fn a_varied_key_can_be_what_is_minimized() {
    let command =
        "sweep s.toml --vary ingest.batch_size=60,10,45 --minimize ingest.batch_size --no-charts";
    Sandbox::with(BACKLOG)
        .succeeds(command)
        .says("ingest.batch_size = 45");
}

#[test]
fn abandoning_work_is_no_way_to_pass_unless_a_threshold_allows_that_much() {
    let sandbox = Sandbox::with(&POLLERS.replace("thresholds.", "# "));
    let passed = |options: &str| {
        sandbox.succeeds(&format!(
            "sweep s.toml --vary polling.give_up_after=1s,1h --no-charts {options}"
        ));
        column(&sandbox.csv("results/s/sweep.csv"), "passed").join(" ")
    };
    assert_eq!(passed(""), "false true");
    assert_eq!(
        passed("--set thresholds.jobs_interrupted.min=0"),
        "false true"
    );
    assert_eq!(
        passed("--set thresholds.jobs_interrupted.max=19"),
        "false true"
    );
    assert_eq!(
        passed("--set thresholds.jobs_interrupted.max=20"),
        "true true"
    );
}

#[test]
fn an_allowance_for_one_group_does_not_cover_another() {
    let sandbox = Sandbox::with(
        r#"
        duration = "5m"
        provider.jobs.running = "30s"
        polling.clients = 10
        polling.groups.hasty = { share = 0.5, give_up_after = "1s" }
        polling.groups.other = { share = 0.5 }
        thresholds.groups.hasty.jobs_interrupted = { max = 10 }
        "#,
    );
    sandbox.succeeds("sweep s.toml --vary polling.groups.other.give_up_after=1s,1h --no-charts");
    assert_eq!(
        column(&sandbox.csv("results/s/sweep.csv"), "passed"),
        ["false", "true"]
    );
}

#[test]
fn asking_for_the_best_when_nothing_passes_exits_1() {
    let command = "sweep s.toml --vary polling.interval=30s,40s --minimize polls --no-charts";
    Sandbox::with(POLLERS)
        .exits(1, command)
        .says("nothing to recommend");
}

#[test]
fn merged_shards_equal_the_whole_sweep_byte_for_byte() {
    let sandbox = Sandbox::with(POLLERS);
    let whole = sandbox.succeeds(&format!("{GRID} --out whole --threads 1"));
    for shard in 1..=3 {
        sandbox.succeeds(&format!(
            "{GRID} --shard {shard}/3 --out {shard} --threads 3"
        ));
    }
    assert_eq!(
        sandbox.succeeds("merge 3 1 2 --out merged").stdout,
        whole.stdout
    );
    assert!(sandbox.snapshot("merged") == sandbox.snapshot("whole"));
}

#[test]
fn a_missing_repeated_foreign_or_damaged_shard_is_refused() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.succeeds(&format!("{GRID} --shard 1/2 --out first"));
    sandbox.succeeds(&format!("{GRID} --shard 2/2 --out second"));
    sandbox.succeeds(&format!("{GRID} --shard 2/3 --out third"));
    sandbox.write("s.toml", &POLLERS.replace("clients = 20", "clients = 21"));
    sandbox.succeeds(&format!("{GRID} --shard 2/2 --out edited"));
    let mut short = sandbox.json("second/sweep.json");
    short["rows"].as_array_mut().unwrap().pop();
    sandbox.write("short/sweep.json", &short.to_string());
    for (shards, cause) in [
        ("second", "shard 1/2 is missing"),
        ("first first second", "both shard 1/2"),
        ("first third", "different numbers of shards"),
        ("first edited", "not of one sweep"),
        ("first short", "does not hold the points"),
    ] {
        sandbox
            .exits(2, &format!("merge {shards} --out merged"))
            .complains(cause);
    }
    assert!(!sandbox.path("merged").exists());
}

#[test]
fn a_shard_that_read_another_trace_is_foreign() {
    let sandbox = Sandbox::with("duration = \"1m\"\ningest.arrivals.trace = \"t.csv\"");
    for (shard, counts) in [(1, [5, 9]), (2, [9, 5])] {
        sandbox.write(
            "t.csv",
            &format!("time_s,count\n0,{}\n10,{}\n", counts[0], counts[1]),
        );
        sandbox.succeeds(&format!(
            "sweep s.toml --vary ingest.workers=1,2 --shard {shard}/2"
        ));
    }
    let command = "merge results/s/shard-1-of-2 results/s/shard-2-of-2 --out merged";
    sandbox.exits(2, command).complains("not of one sweep");
}

#[test]
fn a_bad_or_absurd_grid_is_refused_before_anything_runs() {
    let sandbox = Sandbox::with(POLLERS);
    for (options, cause) in [
        (
            "--vary polling.clients=1..9999 --vary seed=1..9999",
            "the limit is 100000",
        ),
        (
            "--vary polling.clients=1..9999 --runs 9999",
            "the limit is 5000000",
        ),
        ("--vary polling.jitter=0,-1", "polling.jitter"),
        ("--vary seed=1,2 --vary seed=3", "varied twice"),
        ("--vary seed=1,2 --minimize pols", "`polls`"),
        ("--vary seed=1,2 --shard 0/2", "I from 1 to N"),
    ] {
        sandbox
            .exits(2, &format!("sweep s.toml {options}"))
            .complains(cause);
    }
    assert!(!sandbox.path("results").exists());
}

#[test]
fn a_secret_reaches_neither_the_recommendation_nor_the_files() {
    let sandbox = Sandbox::with(POLLERS);
    let sweep = "sweep s.toml --no-charts --out out --minimize polls --vary polling.jitter=0,1";
    let printed = sandbox.succeeds(&format!(
        "{sweep} --set target.headers.authorization=hunter2"
    ));
    assert!(printed.stdout.contains("strategies.recommended"));
    assert!(!(printed.stdout + &sandbox.read("out/sweep.json")).contains("hunter2"));
    sandbox
        .exits(2, &format!("{sweep} --vary serve.webhook_secret=a,b"))
        .complains("may hold a secret");
}
