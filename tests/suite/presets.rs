//! Each preset does what its source says.

use simctl::engine::{Control, RunOptions, simulated};
use simctl::ledger::{Action, Decision};
use simctl::metrics::{Measures, Metric};
use simctl::scenario::presets;

use crate::serve_harness::scenario;

/// The figures, and the wait before each retry.
fn simulate(preset: &str, text: &str) -> (Measures, Vec<f64>) {
    let scenario = scenario(&format!(
        "presets = ['{preset}']\nduration = '30m'\ngrace = '0s'\n{text}"
    ));
    let (control, mut waits) = (Control::new(), Vec::new());
    let log = Box::new(|decision: &Decision| {
        waits.extend((decision.action == Action::Retry).then_some(decision.wait.as_secs_f64()));
    });
    let measurement = simulated::run(
        &scenario,
        RunOptions {
            decisions: Some(log),
            ..RunOptions::new(1, &control)
        },
    );
    (measurement.unwrap().measures, waits)
}

/// One record, against a provider that always fails in this way.
fn waits(preset: &str, fault: &str) -> Vec<f64> {
    simulate(
        preset,
        &format!("ingest.backlog = 1\nfaults.f = {{ kind = 'status', {fault} }}"),
    )
    .1
}

#[test]
fn every_preset_loads_and_gives_its_source_and_date() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/presets")).unwrap();
    assert_eq!(files.count(), presets::ALL.len());
    for preset in presets::ALL {
        assert!(
            preset.text.contains("# Source: ") && preset.text.contains(" 20"),
            "{}",
            preset.name
        );
        assert!(include_str!("../../docs/presets.md").contains(&format!("`{}`", preset.name)));
        let (measures, _) = simulate(preset.name, "ingest.backlog = 1");
        assert_eq!(
            measures.get(Metric::RecordsAccepted),
            Some(1.0),
            "{}",
            preset.name
        );
    }
}

#[test]
fn curl_and_azure_core_wait_as_documented() {
    assert_eq!(waits("curl", "status = 503"), [1.0, 2.0, 4.0]);
    assert_eq!(waits("curl", "status = 429, retry_after = '3s'"), [3.0; 3]);
    assert!(waits("curl", "status = 501").is_empty());
    assert_eq!(waits("azure-core", "status = 503"), [0.0, 1.6, 3.2]);
}

#[test]
fn botocore_and_stripe_ignore_retry_after() {
    let botocore = waits("botocore", "status = 429, retry_after = '1m'");
    assert!(
        matches!(botocore[..], [0.0..=1.0, 0.0..=2.0]),
        "{botocore:?}"
    );
    let stripe = waits("stripe-python", "status = 503, retry_after = '1m'");
    assert!(matches!(stripe[..], [0.5, 0.5..=1.0]), "{stripe:?}");
    assert!(waits("stripe-python", "status = 429").is_empty());
}

#[test]
fn botocore_duplicates_an_unanswered_write_and_stripe_does_not() {
    let text = "provider.idempotency = true\ningest.backlog = 1\nfaults.f = { kind = 'lost-response', first = 1 }";
    let duplicates = |preset| simulate(preset, text).0.get(Metric::RecordsDuplicated);
    assert_eq!(
        ["botocore", "stripe-python"].map(duplicates),
        [Some(1.0), Some(0.0)]
    );
}

#[test]
fn providers_admit_what_they_publish() {
    let flood = "ingest = { backlog = 6000, workers = 5 }\nretry.max_attempts = 1000";
    for (preset, admitted) in [("github", 5_000.0), ("ses-sandbox", 200.0)] {
        assert_eq!(
            simulate(preset, flood).0.get(Metric::RecordsAccepted),
            Some(admitted),
            "{preset}"
        );
    }
    let text = "presets = ['17track']\nduration = '1h'\ningest = { backlog = 9000, workers = 5, batch_size = 40 }";
    crate::model::run(text, &[]).is("capacity_per_s", 120);
}
