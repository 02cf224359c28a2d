//! Uncertain inputs, windows and changes in each command, and the answer that reports open with.

use crate::sandbox::{POLLERS, Sandbox, assert_near};

/// A backlog of B takes B ÷ 10 ÷ the limit, and nine in ten are under 1,900.
const FORECAST: &str = r#"
duration = "1m"
runs = 40
prices.fixed = 25
thresholds.acceptance_latency_max_s = { max = "17.5s", every = "30s", share_of_runs = 0.9 }
uncertain.ingest.backlog = { dist = "uniform", min = 1000, max = 2000 }
ingest = { batch_size = 10, limiter = { rate = "10/s", burst = 1 } }
"#;

fn line_after<'a>(text: &'a str, label: &str) -> &'a str {
    let mut lines = text.lines();
    lines
        .find_map(|line| line.strip_prefix(label))
        .unwrap_or_else(|| panic!("no {label} in {text}"))
}

#[test]
fn the_printed_command_replays_the_worst_run_and_leaves_the_results_alone() {
    let sandbox = Sandbox::with(FORECAST);
    let printed = sandbox.exits(1, "run s.toml --no-charts --seed 7 --set 'name=a b'");
    let runs = sandbox.csv("results/s/runs.csv");
    assert!(
        runs.iter()
            .all(|run| run["ingest.backlog"] == run["records_arrived"])
    );

    sandbox.exits(1, line_after(&printed.stdout, "Replay: simctl "));
    let number =
        &sandbox.json("results/s/summary.json")["strategies"][0]["checks"][0]["risk"]["worst_run"];
    let replayed = sandbox.csv(&format!("results/s/run-{number}/runs.csv"));
    assert_eq!(
        replayed,
        [runs[number.as_u64().unwrap() as usize - 1].clone()]
    );
    assert_eq!(sandbox.csv("results/s/runs.csv"), runs);
    sandbox.exits(
        1,
        &format!("run s.toml --seed 7 --out results/s --replay {number}"),
    );
    assert_eq!(sandbox.csv("results/s/runs.csv"), runs);
    let wait = |run: &crate::sandbox::Row| run["acceptance_latency_max_s"].parse::<f64>().unwrap();
    assert!(runs.iter().all(|run| wait(run) <= wait(&replayed[0])));
}

#[test]
fn the_files_are_the_same_on_any_number_of_threads_and_agree_on_the_misses() {
    let sandbox = Sandbox::with(FORECAST);
    sandbox.exits(1, "run s.toml --out one --threads 1");
    sandbox.exits(1, "run s.toml --out three --threads 3");
    assert!(sandbox.snapshot("one") == sandbox.snapshot("three"));
    let late = sandbox
        .csv("one/windows.csv")
        .into_iter()
        .filter(|row| row["passed"] == "false");
    assert_eq!(
        sandbox.json("one/summary.json")["strategies"][0]["miss"]["missed"],
        late.count()
    );
    sandbox
        .exits(1, "run s.toml --out again --no-charts --baseline one")
        .says("40");
}

#[test]
fn solve_finds_the_least_limit_that_holds_nine_times_in_ten() {
    let answer = Sandbox::with(FORECAST)
        .succeeds("solve s.toml --json --minimize ingest.limiter.rate --between 5/s 20/s")
        .json();
    assert_eq!(answer["confirmed"], true);
    // It must show nine in ten, so it lies between the 90th percentile and the largest backlog.
    assert_near(&answer["value"], 195.0 / 17.5, 5.0 / 195.0);
}

#[test]
fn a_sweep_gives_the_chance_and_the_cost_at_each_point_from_the_same_draws() {
    let sandbox = Sandbox::with(FORECAST);
    sandbox
        .succeeds("sweep s.toml --vary ingest.limiter.rate=5/s,10/s,12/s")
        .says("acceptance_latency_max_s");
    let rows = sandbox.csv("results/s/sweep.csv");
    assert!(
        rows.iter()
            .all(|row| row["cost"] == "25" && row["records_arrived"] == rows[0]["records_arrived"])
    );
    let run = sandbox.exits(1, "run s.toml --json --no-charts").json();
    let chance = run["strategies"][0]["checks"][0]["risk"]["chance"].to_string();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row["miss_chance"].as_str())),
        ["1", &chance, "0"]
    );
    assert!(sandbox.path("results/s/chance.png").exists());
    assert!(
        sandbox
            .read("results/s/sweep.html")
            .contains("Chart: Chance of a miss")
    );
}

#[test]
fn plan_says_that_it_holds_the_inputs_at_their_medians() {
    let sandbox = Sandbox::with(FORECAST);
    sandbox
        .succeeds("plan s.toml")
        .says("`ingest.backlog` at 1,500");
    assert_eq!(
        sandbox.succeeds("plan s.toml --json").json()["backlog_peak"],
        1500.0
    );
}

#[test]
fn each_format_has_the_answer_the_trade_the_miss_and_the_figures_in_that_order() {
    let strategies = "[strategies.eager]\n[strategies.patient]\npolling.interval = '8s'";
    let sandbox = Sandbox::with(&format!("{POLLERS}{strategies}"));
    let terminal = sandbox.exits(1, "run s.toml --markdown r.md").stdout;
    let page = sandbox.read("results/s/report.html");
    let summary = sandbox.csv("results/s/summary.csv");
    let [eager, patient] = [0, 1].map(|row| &summary[row]["requests"]);
    let trade = format!("requests ({eager} → {patient})");
    for report in [
        terminal,
        sandbox.read("r.md"),
        page.split_once("<body").unwrap().1.into(),
    ] {
        let order = ["eager is the only", &trade, "was missed", "Bytes up"];
        let places = order.map(|words| {
            report
                .find(words)
                .unwrap_or_else(|| panic!("no `{words}` in {report}"))
        });
        assert!(places.is_sorted(), "{places:?}");
    }
    assert!(page.find("<svg").unwrap() < page.find("<h2>Thresholds").unwrap());
}

#[test]
fn a_trigger_that_a_command_cannot_see_is_refused() {
    let change =
        "[changes.up]\nwhen = { metric = 'backlog', above = 5 }\nset.provider.latency = '1ms'";
    Sandbox::with(&format!("duration = '1s'\ningest.backlog = 1\n{change}"))
        .exits(2, "serve s.toml -- true")
        .complains("--set changes.up.enabled=false");
}
