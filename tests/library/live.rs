//! What a live run says of itself.

use std::time::Duration;

use crate::engine::{Control, RunOptions, live};
use crate::ledger::Decision;
use crate::metrics::Metric;

use super::serve_harness::scenario;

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
