//! What a result folder holds, and what becomes of it when things go wrong.

use std::fs;
use std::process::{Child, Stdio};

use crate::sandbox::{BACKLOG, POLLERS, Printed, Sandbox};

const FLAKY: &str = r#"--set 'faults.flaky={kind="status",status=503,probability=0.1}'"#;

#[test]
fn results_are_the_same_bytes_on_any_number_of_threads_and_in_any_folder() {
    let sandbox = Sandbox::with(&format!(
        "{POLLERS}[strategies.a]\n[strategies.b]\npolling.jitter = 1\n"
    ));
    for threads in [1, 5] {
        let options =
            format!("--runs 4 --decisions --no-charts --threads {threads} --out {threads}");
        sandbox.succeeds(&format!(
            "run s.toml {FLAKY} --set thresholds.detection_lag_max_s.max=99 {options}"
        ));
    }
    assert!(sandbox.snapshot("1") == sandbox.snapshot("5"));
    let decisions = sandbox.csv("1/decisions.csv");
    let mut order = Vec::from_iter(
        decisions
            .iter()
            .map(|row| format!("{}{}", row["strategy"], row["run"])),
    );
    order.dedup();
    assert_eq!(order, ["a1", "a2", "a3", "a4", "b1", "b2", "b3", "b4"]);
    let refusals: usize = sandbox
        .csv("1/runs.csv")
        .iter()
        .map(|run| run["status_503"].parse::<usize>().unwrap())
        .sum();
    assert_eq!(decisions.len(), refusals);
}

#[test]
fn strategies_of_different_lengths_share_one_bin_width() {
    let sandbox = Sandbox::with(
        "ingest.arrivals.rate = \"1/min\"\nstrategies.short.duration = \"1m\"\nstrategies.long.duration = \"90m\"",
    );
    sandbox.succeeds("run s.toml --no-charts");
    assert!(
        sandbox
            .csv("results/s/timeseries.csv")
            .iter()
            .all(|bin| bin["bin_s"] == "2")
    );
}

#[test]
fn a_later_run_removes_the_stale_files_of_an_earlier_one_and_no_others() {
    let sandbox = Sandbox::with(BACKLOG);
    let own = ["out/notes.txt", "out/mine.png", "out/deeper/summary.csv"];
    own.iter().for_each(|name| sandbox.write(name, "mine"));
    sandbox.succeeds("run s.toml --decisions --out out");
    assert!(
        sandbox
            .snapshot("out")
            .keys()
            .filter(|name| name.ends_with(".png"))
            .count()
            > 2
    );
    sandbox.succeeds("run s.toml --no-charts --out out");
    let expected = "deeper mine.png notes.txt report.html runs.csv simctl-run.manifest summary.csv summary.json timeseries.csv";
    assert_eq!(
        Vec::from_iter(sandbox.snapshot("out").into_keys()).join(" "),
        expected
    );
    own.iter()
        .for_each(|name| assert_eq!(sandbox.read(name), "mine"));
}

#[test]
fn a_file_of_the_users_with_one_of_our_names_is_not_replaced() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.write("out/report.html", "mine");
    sandbox
        .exits(2, "run s.toml --out out")
        .complains("did not write");
    assert_eq!(
        Vec::from_iter(sandbox.snapshot("out")),
        [("report.html".into(), b"mine".into())]
    );
}

#[test]
fn a_manifest_cannot_name_a_file_outside_its_folder() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.write("out/simctl-run.manifest", "../s.toml\n");
    sandbox.succeeds("run s.toml --no-charts --out out");
    assert_eq!(sandbox.read("s.toml"), POLLERS);
}

#[test]
fn bad_input_or_a_runaway_leaves_earlier_results_untouched() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.succeeds("run s.toml --no-charts");
    let before = sandbox.snapshot("results/s");
    sandbox.exits(2, "run s.toml --set polling.interval=5");
    sandbox
        .exits(
            3,
            "run s.toml --set max_events=1000 --set polling.clients=100000",
        )
        .complains("max_events");
    assert!(sandbox.snapshot("results/s") == before);
}

#[test]
fn a_folder_that_cannot_be_written_is_found_before_the_run() {
    let sandbox = Sandbox::with(POLLERS);
    // The run itself would end with 3.
    let runaway = "run s.toml --set max_events=1000 --set polling.clients=100000";
    sandbox
        .exits(2, &format!("{runaway} --out s.toml/out"))
        .complains("s.toml/out");
    sandbox
        .exits(2, &format!("{runaway} --junit s.toml/gate.xml"))
        .complains("gate.xml");
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_or_is_killed_half_way_leaves_earlier_results_whole() {
    let sandbox = Sandbox::with(BACKLOG);
    sandbox.succeeds("run s.toml --no-charts --out out");
    let before = sandbox.snapshot("out");
    // A limit on file size stands in for a full disk, and kills the writer unless it is ignored.
    let limited =
        "ulimit -c 0; ulimit -f 32; exec simctl run s.toml --seed 2 --no-charts --out out";
    for options in ["", &format!("--decisions {FLAKY}")] {
        let output = sandbox.shell(&format!("trap '' XFSZ; {limited} {options}"));
        Printed::expecting(3, output).complains("cannot write results to out");
        assert!(sandbox.snapshot("out") == before);
    }
    assert_eq!(sandbox.shell(limited).status.code(), None);
    let mut after = sandbox.snapshot("out");
    after.retain(|name, _| !name.starts_with(".simctl-staging"));
    assert!(after == before);
    sandbox.succeeds("run s.toml --no-charts --out out");
    assert!(
        sandbox.snapshot("out") == before,
        "the abandoned staging folder is cleared"
    );
}

#[test]
fn a_commit_that_a_kill_cut_short_is_completed_by_the_next_command() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.succeeds("run s.toml --no-charts --decisions --out out");
    sandbox.succeeds("run s.toml --no-charts --seed 2 --out new");
    let expected = sandbox.snapshot("new");
    fs::rename(
        sandbox.path("new"),
        sandbox.path("out/.committed-simctl-run.manifest"),
    )
    .unwrap();
    fs::remove_file(sandbox.path("out/summary.json")).unwrap();
    sandbox.succeeds("compare out out");
    assert!(sandbox.snapshot("out") == expected);
}

#[test]
fn runs_that_share_a_folder_leave_the_whole_of_one() {
    let sandbox = Sandbox::with(POLLERS);
    let start = |seed| {
        let mut command =
            sandbox.command(&format!("run s.toml --no-charts --seed {seed} --out out"));
        command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for child in Vec::<Child>::from_iter((1..=6).map(start)) {
        Printed::expecting(0, child.wait_with_output().unwrap());
    }
    let seed = &sandbox.json("out/summary.json")["seed"];
    sandbox.succeeds(&format!("run s.toml --no-charts --seed {seed} --out alone"));
    assert!(sandbox.snapshot("out") == sandbox.snapshot("alone"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_writes_what_was_measured_beside_the_earlier_results_and_it_is_no_baseline() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.succeeds("run s.toml --no-charts --out out");
    let before = sandbox.snapshot("out");
    let long = r#"--set duration=300d --set 'polling.arrivals.rate=20/s' --runs 3 --decisions --no-charts"#;
    let mut command = sandbox.command(&format!("run s.toml {long} --out out/"));
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A decision log appears once a run has begun.
    let has_begun = || {
        let mut staging = fs::read_dir(sandbox.path("out"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        staging.any(|folder| fs::read_dir(folder).is_ok_and(|mut files| files.next().is_some()))
    };
    while !has_begun() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    sandbox.shell(&format!("kill -INT {0}; kill -INT {0}", child.id()));
    Printed::expecting(130, child.wait_with_output().unwrap()).says("INTERRUPTED");
    assert!(sandbox.snapshot("out") == before);
    assert_eq!(
        sandbox.json("out.partial/summary.json")["interrupted"],
        true
    );
    assert!(
        sandbox
            .read("out.partial/decisions.csv")
            .starts_with("strategy,run,")
    );
    sandbox
        .exits(2, "compare out.partial out")
        .complains("interrupted");
}

#[test]
fn a_file_with_a_charts_name_is_found_before_the_run() {
    let sandbox = Sandbox::with(POLLERS);
    fs::create_dir(sandbox.path("out")).unwrap();
    sandbox.write("out/load.png", "mine");
    // Exit 2 means that nothing was run.
    sandbox
        .exits(2, "run s.toml --out out")
        .complains("load.png");
    sandbox.succeeds("run s.toml --no-charts --out out");
    assert_eq!(sandbox.read("out/load.png"), "mine");
}
