//! The answers of `solve` and `sweep` hold on seeds that played no part in finding them.

use crate::random_scenarios::scenario;
use crate::sandbox::{POLLERS, Sandbox};

/// How long the burst's backlog takes varies a good deal from run to run.
const NOISY: &str = r#"
duration = "6m"
thresholds.processing_lag_p99_s.max = 30
[webhooks]
shipments = 500
arrivals.stages = [{ rate = "6/s", for = "3m" }, { rate = "2/s" }]
consumers.rate = "5/s"
"#;

const SWEEP: &str = "sweep s.toml --no-charts --seed 6 --minimize webhooks.consumers.rate \
                     --vary webhooks.consumers.rate=4.6/s..6.4/s:0.1/s";
const SOLVE: &str = "solve s.toml --json --minimize webhooks.consumers.rate --between 4/s 8/s";

/// In how many of 200 runs with other seeds the check that misses most does so.
fn misses(sandbox: &Sandbox, key: &str, setting: &str) -> u64 {
    let command =
        format!("run s.toml --no-charts --json --seed 999 --runs 200 --set {key}={setting}");
    let summary: serde_json::Value =
        serde_json::from_slice(&sandbox.command(&command).output().unwrap().stdout).unwrap();
    let checks = summary["strategies"][0]["checks"]
        .as_array()
        .unwrap()
        .iter();
    200 - checks
        .map(|check| check["runs_held"].as_u64().unwrap())
        .min()
        .unwrap()
}

fn recommended(stdout: &str) -> &str {
    stdout
        .trim_end()
        .rsplit(" = ")
        .next()
        .unwrap()
        .trim_matches('"')
}

#[test]
fn a_sweep_passes_over_rows_that_held_by_luck() {
    let sandbox = Sandbox::with(NOISY);
    let printed = sandbox.succeeds(SWEEP);
    printed
        .says("FAIL on fresh seeds")
        .says("59 of 59 runs with fresh seeds, so with 95% confidence it holds in at least 95%");
    assert!(
        misses(
            &sandbox,
            "webhooks.consumers.rate",
            recommended(&printed.stdout)
        ) <= 10
    );
}

#[test]
fn shards_that_confirm_their_own_best_rows_still_merge_to_the_whole_sweep() {
    let sandbox = Sandbox::with(NOISY);
    let sweep = format!("{SWEEP} --confirm-runs 12");
    sandbox
        .succeeds(&format!("{sweep} --out whole --threads 1"))
        .says("FAIL on fresh seeds");
    for shard in 1..=3 {
        sandbox.succeeds(&format!("{sweep} --shard {shard}/3 --out {shard}"));
    }
    sandbox.succeeds("merge 1 2 3 --no-charts --out merged");
    assert!(sandbox.snapshot("merged") == sandbox.snapshot("whole"));
}

#[test]
fn solve_holds_in_95_per_cent_of_runs_or_in_the_share_asked_for() {
    let sandbox = Sandbox::with(NOISY);
    let always = sandbox.succeeds(SOLVE).json();
    assert_eq!(
        (&always["fresh_runs"], &always["holds_in_share_of_runs"]),
        (&59.into(), &0.95.into())
    );
    assert!(
        misses(
            &sandbox,
            "webhooks.consumers.rate",
            always["setting"].as_str().unwrap()
        ) <= 10
    );

    let share = "--set thresholds.processing_lag_p99_s.share_of_runs=0.7";
    let mostly = sandbox.succeeds(&format!("{SOLVE} {share}")).json();
    assert!(mostly["holds_in_share_of_runs"].as_f64() >= Some(0.7));
    let missed = misses(
        &sandbox,
        "webhooks.consumers.rate",
        mostly["setting"].as_str().unwrap(),
    );
    assert!((10..=60).contains(&missed), "{missed}");
}

#[test]
fn fewer_fresh_runs_give_a_weaker_bound_and_say_so() {
    // 0.05^(1/5) is 0.549.
    Sandbox::with(NOISY)
        .succeeds(&format!("{} --confirm-runs 5", SOLVE.replace("--json", "")))
        .says(
            "5 of 5 runs with fresh seeds, so with 95% confidence it holds in at least 54% of runs",
        );
}

#[test]
fn a_tie_goes_to_less_load_then_to_fewer_bytes_and_is_named() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox
        .succeeds("sweep s.toml --no-charts --vary polling.etag=false,true --minimize polls")
        .says("tied with: polling.etag = false")
        .says("[strategies.recommended] polling.etag = true");
    let idle = "--vary polling.interval=1s,3s --minimize jobs_interrupted";
    sandbox
        .succeeds(&format!("sweep s.toml --no-charts {idle}"))
        .says("polling.interval = \"3s\"");
}

#[test]
fn shards_stored_in_the_first_format_still_merge() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "1/sweep.json",
        include_str!("../fixtures/format-1/shard-1.json"),
    );
    sandbox.write(
        "2/sweep.json",
        include_str!("../fixtures/format-1/shard-2.json"),
    );
    sandbox
        .succeeds("merge 1 2 --out merged --no-charts")
        .says("1 did harm, in jobs_interrupted")
        .says("is lowest in polls (110) of those that pass. It was not tried on fresh seeds.");
}

/// Prints the figures in docs/validation.md.
#[test]
#[ignore = "it takes minutes"]
fn how_often_answers_fail_on_fresh_seeds() {
    let mut found = [Vec::new(), Vec::new()];
    for number in 0..72 {
        let (family, text) = scenario(number);
        let (key, metric, range) = match family {
            "bucket" | "outage" | "background" => {
                ("ingest.batch_size", "acceptance_latency_p99_s", "1..120:1")
            }
            "jobs" => ("provider.jobs.workers", "job_wait_p99_s", "10..160:1"),
            "consumers" => (
                "webhooks.consumers.rate",
                "processing_lag_p99_s",
                "3/s..45/s:0.2/s",
            ),
            _ => continue,
        };
        let bound = if family == "outage" { 400 } else { 60 };
        let text = text.replace("'40m'", "'25m'").replace("drop = 0.001", "");
        let sandbox = Sandbox::with(&format!("thresholds.{metric}.max = {bound}\n{text}"));
        let (low, high) = range.split_once(':').unwrap().0.split_once("..").unwrap();
        let commands = [
            format!("solve s.toml --minimize {key} --between {low} {high}"),
            format!("sweep s.toml --no-charts --minimize {key} --vary {key}={range}"),
        ];
        for (command, found) in commands.iter().zip(&mut found) {
            let output = sandbox.command(command).output().unwrap();
            let stdout = String::from_utf8(output.stdout).unwrap();
            if output.status.success() {
                let line = stdout
                    .lines()
                    .find(|line| line.starts_with(&format!("{key} = ")))
                    .unwrap();
                found.push(misses(&sandbox, key, recommended(line)));
            }
        }
    }
    for (command, found) in ["solve", "sweep"].iter().zip(found) {
        let share = found.iter().sum::<u64>() as f64 / found.len() as f64 / 2.0;
        let worst = *found.iter().max().unwrap() as f64 / 2.0;
        println!("| `{command}` | {} | {share:.2}% | {worst}% |", found.len());
    }
}
