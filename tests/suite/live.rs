//! What a live run says of itself.

use std::time::Duration;

use simctl::engine::{Control, RunOptions, live};
use simctl::ledger::Decision;
use simctl::metrics::Metric;

use crate::serve_harness::scenario;

const ONE_FAILURE: &str = "faults.f = { kind = 'status', status = 503, first = 1 }\n";

#[test]
fn a_run_that_fell_behind_says_that_the_machine_shaped_it() {
    let scenario = scenario(&format!(
        "duration = '1m'\ningest.backlog = 1\nretry.base = '1ms'\n{ONE_FAILURE}"
    ));
    let control = Control::new();
    let stall = Box::new(|_: &Decision| std::thread::sleep(Duration::from_millis(400)));
    let measurement = live::run(
        &scenario,
        RunOptions {
            decisions: Some(stall),
            ..RunOptions::new(1, &control)
        },
    )
    .unwrap();
    assert!(measurement.measures.get(Metric::SendLatenessMax).unwrap() >= 0.399);
    assert!(measurement.cautions[0].contains("This machine, and not the scenario"));
}

#[test]
fn a_stopped_run_gives_what_it_measured() {
    let scenario = scenario(&format!(
        "duration = '1h'\nprovider.jobs.running = '1h'\npolling.clients = 3\n{ONE_FAILURE}"
    ));
    let control = Control::new();
    let stop = Box::new(|_: &Decision| control.stop());
    let measurement = live::run(
        &scenario,
        RunOptions {
            decisions: Some(stop),
            ..RunOptions::new(1, &control)
        },
    )
    .unwrap();
    assert!(measurement.interrupted);
    assert_eq!(measurement.measures.get(Metric::JobsUnfinished), Some(3.0));
}

#[cfg(unix)]
#[test]
fn it_raises_its_open_file_limit_or_says_what_it_needs() {
    let folder = tempfile::tempdir().unwrap();
    let text = "duration = '1m'\nprovider = { latency = '500ms', jobs.running = '1ms' }\npolling.clients = 100";
    std::fs::write(folder.path().join("s.toml"), text).unwrap();
    let under = |limit: &str| {
        let script = format!("ulimit {limit} && exec \"$0\" run s.toml --live --no-charts");
        let mut shell = assert_cmd::Command::new("sh");
        shell
            .current_dir(&folder)
            .args(["-c", &script, env!("CARGO_BIN_EXE_simctl")])
            .assert()
    };
    under("-Sn 64").success();
    let stderr = under("-n 64").code(3).get_output().stderr.clone();
    assert!(
        String::from_utf8(stderr)
            .unwrap()
            .contains("needs up to 264 open files, and the limit is 64")
    );
}
