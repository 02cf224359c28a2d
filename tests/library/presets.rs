//! Each preset does what its source says.

use crate::engine::{Control, RunOptions, simulated};
use crate::ledger::{Action, Decision};
use crate::metrics::{Measures, Metric};
use crate::scenario::presets;

use super::serve_harness::scenario;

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

/// Each record has 100 tokens in and 20 out, with `max_tokens` at 400.
fn language_model(preset: &str) -> String {
    let tokens = match preset {
        "anthropic-api" => "itpm.rate = '60000/min', otpm.rate = '6000/min'",
        _ => "tpm.rate = '60000/min'",
    };
    format!(
        "provider.limits = {{ rpm.rate = '60000/min', {tokens} }}
        ingest.units = {{ input = 100, output = 20 }}
        ingest.estimates.output = 400\n"
    )
}

#[test]
fn each_language_model_charges_as_its_provider_does() {
    // 60,000 ÷ (100 + 400) a minute where `max_tokens` is charged, and 6,000 ÷ 20 where it is not.
    // A bucket starts full, which is worth one minute more than a fixed window gives.
    for (preset, expected) in [
        ("openai-api", 120.0 * 31.0),
        ("azure-openai-api", 120.0 * 30.0),
        ("anthropic-api", 300.0 * 31.0),
    ] {
        let text = format!("ingest.backlog = 100000\n{}", language_model(preset));
        let accepted = simulate(preset, &text)
            .0
            .get(Metric::RecordsAccepted)
            .unwrap();
        assert!(
            (accepted / expected - 1.0).abs() < 0.005,
            "{preset}: {accepted}"
        );
    }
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
        let mut text = "ingest.backlog = 1\n".to_owned();
        if preset.name.ends_with("-api") {
            text += &language_model(preset.name);
        }
        let (measures, _) = simulate(preset.name, &text);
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
    for (preset, admitted) in [("github", 500.0), ("ses-sandbox", 200.0)] {
        assert_eq!(
            simulate(preset, flood).0.get(Metric::RecordsAccepted),
            Some(admitted),
            "{preset}"
        );
    }
    let text = "presets = ['17track']\nduration = '1h'\ningest = { backlog = 9000, workers = 5, batch_size = 40 }";
    super::model::run(text, &[]).is("capacity_per_s", 120);
}

#[test]
fn github_allows_500_creations_an_hour_between_jobs_and_batches() {
    // Nine hours pass before the last 500 may start, and at 80 a minute those take six minutes more.
    let text = "presets = ['github']\nduration = '12h'\ningest = { backlog = 5000, workers = 10 }";
    let measured = super::model::run(text, &["retry.max_age=1d"]);
    measured.is("records_accepted", 5000).is_within(
        "acceptance_latency_max_s",
        9 * 3600 + 6 * 60,
        0.005,
    );
    let (measures, _) = simulate(
        "github",
        "ingest.backlog = 400\npolling.clients = 400\nprovider.jobs.running = '1s'",
    );
    let creations =
        [Metric::RecordsAccepted, Metric::Status202].map(|metric| measures.get(metric).unwrap());
    assert_eq!(creations[0] + creations[1], 500.0);
}

#[test]
fn botocore_pays_for_a_retry_by_its_class_and_by_the_request() {
    // 500 tokens buy 35 retries at 14, or 100 at 5, however many records a request has.
    for (status, retries) in [(503, 35.0), (429, 100.0)] {
        let text = format!(
            "ingest = {{ backlog = 2000, batch_size = 10, workers = 8 }}\nfaults.f = {{ kind = 'status', status = {status} }}"
        );
        assert_eq!(
            simulate("botocore", &text).0.get(Metric::Requests),
            Some(200.0 + retries)
        );
    }
    let transient = waits("botocore", "status = 503");
    assert!(
        matches!(transient[..], [0.0..=0.05, 0.0..=0.1]),
        "{transient:?}"
    );
}

#[test]
fn a_retry_that_succeeds_gives_botocore_its_tokens_back() {
    // One request in ten fails. Without refunds, each would cost 14 and the nine others earn 9.
    let text =
        "ingest.backlog = 5000\nfaults.f = { kind = 'status', status = 503, probability = 0.1 }";
    let given_up = simulate("botocore", text)
        .0
        .get(Metric::RecordsDeadLettered)
        .unwrap();
    // So only three failures in a row give a record up: 5,000 × 0.1³.
    assert!((1.0..=12.0).contains(&given_up), "{given_up}");
}

#[test]
fn a_thread_that_waits_to_retry_sends_nothing_else() {
    // Two threads each take five records, and wait 1 + 2 + 4 s for each.
    let text =
        "ingest = { backlog = 10, workers = 2 }\nfaults.f = { kind = 'status', status = 503 }";
    let run_time = simulate("curl", text).0.get(Metric::RunTime).unwrap();
    assert!((35.0..35.5).contains(&run_time), "{run_time}");
}

#[test]
fn azure_core_retries_a_post_on_fewer_statuses_unless_it_is_told_when() {
    assert!(waits("azure-core", "status = 429").is_empty());
    assert_eq!(
        waits("azure-core", "status = 429, retry_after = '2s'"),
        [2.0; 3]
    );
    assert_eq!(
        waits("azure-core", "status = 404, retry_after = '2s'"),
        [2.0; 3]
    );
}
