//! `--target`: simctl's clients against services that are not its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::engine::{Control, RunOptions};
use crate::ledger::Measurement;
use crate::metrics::Metric;
use serde_json::{Value, json};

use super::serve_harness::{Mock, Provider, answer, quick_jobs, scenario};

const TIME: &str = "duration = '1s'\ngrace = '1m'\n";
pub const POLLER: &str = "provider.jobs.running = '200ms'\npolling = { clients = 1, wait = 'fixed', interval = '10ms', etag = true }\n";

pub fn run(url: &str, text: &str) -> Result<Measurement, String> {
    let scenario = scenario(&format!("{TIME}{text}"));
    crate::real::run_against(
        &url.parse().unwrap(),
        &scenario,
        RunOptions::new(1, &Control::new()),
    )
    .map_err(|error| error.to_string())
}

pub fn figures<const N: usize>(
    measurement: &Measurement,
    metrics: [Metric; N],
) -> [Option<f64>; N] {
    metrics.map(|metric| measurement.measures.get(metric))
}

#[test]
fn both_ends_count_the_same_in_any_dialect() {
    let other = r#"
        [dialect.jobs]
        create_path = "/v1/exports?async=1"
        status_path = "/v1/tasks/{id}"
        url_field = "links.self"
        absolute_url = true
        state_field = "task.phase"
        states = { running = "BUSY", completed = "DONE" }
        [dialect.records]
        path = "/v1/register"
        body = '"{records}"'
        record = '{"number": "{id}", "carrier": 3011}'
        accepted_field = "data.ok"
        rejected_field = "data.bad"
        code_field = "error.code"
        retryable_field = ""
        codes = { invalid = -1, retryable = -2 }
    "#;
    let bulk = r#"
        dialect.jobs = { status_path = "/describe", status_method = "POST", status_body = '{"job": "{id}"}' }
        dialect.records = { format = "ndjson", action = '{"index": {"_id": "{id}"}}' }
    "#;
    for dialect in ["", other, bulk] {
        let poller = POLLER.replace("etag = true", &format!("etag = {}", dialect != bulk));
        let text = format!(
            "{poller}provider.records = {{ reject_permanent = 0.2, reject_retryable = 0.2 }}\n\
             ingest = {{ backlog = 100, batch_size = 20, flush_after = '10ms' }}\n\
             retry = {{ base = '1ms', max_attempts = 50 }}\n{dialect}"
        );
        let provider = Provider::serve(&format!("{TIME}{text}"));
        let client = run(&provider.url, &text).unwrap();
        let served = provider.stop().measurement;
        use Metric::*;
        let shared = [
            Requests,
            Polls,
            Status304,
            BytesUp,
            BytesDown,
            JobsCompleted,
            RecordsAccepted,
            RecordsRejected,
            RecordsSent,
        ];
        assert_eq!(figures(&client, shared), figures(&served, shared));
        assert_eq!(
            figures(
                &served,
                [
                    JobsCompleted,
                    RecordsPending,
                    PollsUnconditional,
                    RecordsResentInvalid
                ]
            ),
            [1.0, 0.0, 0.0, 0.0].map(Some)
        );
        assert!(
            client
                .measures
                .get(DetectionLagMax)
                .is_some_and(f64::is_finite)
        );
        assert_eq!(
            figures(
                &client,
                [
                    PeakConcurrency,
                    RecordsDuplicated,
                    RecordsLost,
                    JobsDuplicated
                ]
            ),
            [None; 4]
        );
    }
}

#[test]
fn a_connection_is_kept_for_the_next_request() {
    let connections = Arc::new(AtomicU32::new(0));
    let counted = connections.clone();
    let count = move |stream| {
        counted.fetch_add(1, Ordering::Relaxed);
        Box::new(stream) as _
    };
    let service = Mock::over(count, |request| {
        answer(
            200,
            &[],
            &json!({ "accepted": request.json()["records"] }).to_string(),
        )
    });
    run(&service.url(), "ingest.backlog = 50").unwrap();
    assert_eq!(
        (
            service.requests().len(),
            connections.load(Ordering::Relaxed)
        ),
        (50, 1)
    );
}

#[test]
fn a_second_run_is_not_taken_for_a_repeat_of_the_first() {
    let provider = Provider::serve("provider.idempotency = true");
    for _ in 0..2 {
        run(
            &provider.url,
            "ingest.backlog = 3\nretry.on_ambiguous = 'idempotency-key'",
        )
        .unwrap();
    }
    assert_eq!(provider.report()["records_accepted"], 6);
}

#[test]
fn a_relative_status_url_and_a_foreign_etag_go_back_as_given() {
    let polls = AtomicU32::new(0);
    let service = Mock::new(
        move |request| match request.first_line.starts_with("POST") {
            true => answer(
                201,
                &["Location: tasks/a%20b?sig=x", "Connection: close"],
                "made",
            ),
            false => match polls.fetch_add(1, Ordering::Relaxed) {
                0 => answer(200, &["ETag: W/\"v,1\""], r#"{"status":"RUNNING"}"#),
                1 => answer(304, &[], ""),
                _ => answer(200, &[], r#"{"status":"completed"}"#),
            },
        },
    );
    let client = run(&format!("{}/api/", service.url()), POLLER).unwrap();
    let requests = service.requests();
    assert_eq!(requests[0].first_line, "POST /api/jobs HTTP/1.1");
    assert_eq!(
        requests[3].first_line,
        "GET /api/tasks/a%20b?sig=x HTTP/1.1"
    );
    let tags: Vec<_> = requests[1..]
        .iter()
        .map(|poll| poll.header("if-none-match"))
        .collect();
    assert_eq!(tags, [None, Some("W/\"v,1\""), Some("W/\"v,1\"")]);
    assert_eq!(
        figures(&client, [Metric::JobsCompleted, Metric::DetectionLagMax]),
        [Some(1.0), None]
    );
}

#[test]
#[expect(deprecated, reason = "ring is the one provider that is built")]
fn https_needs_a_certificate_that_is_trusted() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::ring::default_provider(),
    ));
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = Arc::new(
        config
            .with_single_cert(vec![made.cert.der().clone()], key)
            .unwrap(),
    );
    let service = Mock::over(
        move |stream| {
            Box::new(rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                stream,
            ))
        },
        quick_jobs,
    );
    let trusting = |certificate: String| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, certificate).unwrap();
        run(
            &format!("https://127.0.0.1:{}", service.port),
            &format!("{POLLER}target.ca_file = {:?}", file.path()),
        )
    };
    assert_eq!(
        trusting(made.cert.pem())
            .unwrap()
            .measures
            .get(Metric::JobsCompleted),
        Some(1.0)
    );
    let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    assert!(
        trusting(stranger.cert.pem())
            .unwrap_err()
            .contains("invalid peer certificate")
    );
}

#[test]
fn a_refused_connection_is_an_error_that_says_so() {
    // Bound, so that the port stays ours, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let error = run(&format!("http://{}", socket.local_addr().unwrap()), POLLER).unwrap_err();
    assert!(
        error.contains("cannot reach") && error.contains("refused"),
        "{error}"
    );
}

#[test]
fn a_wrong_dialect_is_an_error_that_names_its_key() {
    let provider = Provider::serve("");
    for (text, cause) in [
        (
            format!("{POLLER}dialect.jobs.create_path = '/tasks'"),
            "404 Not Found; check `dialect.jobs.create_path`",
        ),
        (
            format!("{POLLER}dialect.jobs.state_field = 'phase'"),
            "`dialect.jobs.state_field`",
        ),
        (
            format!("{POLLER}dialect.jobs.states.completed = 'done'"),
            "\"completed\", is none of those in `dialect.jobs.states`",
        ),
        (
            format!("{POLLER}dialect.jobs = {{ url_header = 'link', id_field = 'key' }}"),
            "no status URL",
        ),
        (
            "ingest.backlog = 1\ndialect.records.id_field = 'key'".into(),
            "`dialect.records.id_field`",
        ),
        (
            "ingest.backlog = 1\ndialect.records = { accepted_field = 'a', rejected_field = 'b' }"
                .into(),
            "`dialect.records.accepted_field`",
        ),
        (
            "ingest.backlog = 1\ndialect.records.accepted_field = 'ok'".into(),
            "`dialect.records.accepted_field`",
        ),
    ] {
        let error = run(&provider.url, &text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn githubs_headers_stand_in_for_the_standard_ones() {
    let headers = [
        "Date: Sun, 09 Sep 2001 01:46:40 GMT",
        "X-RateLimit-Remaining: 0",
        "X-RateLimit-Reset: 1000000900",
    ];
    let service = Mock::new(move |request| {
        answer(
            200,
            &headers,
            &json!({ "accepted": request.json()["records"] }).to_string(),
        )
    });
    let scenario = scenario("duration = '1s'\ningest = { backlog = 3, pacing = 'headers' }");
    let client = crate::real::run_against(
        &service.url().parse().unwrap(),
        &scenario,
        RunOptions::new(1, &Control::new()),
    );
    assert_eq!(
        client.unwrap().measures.get(Metric::RecordsPending),
        Some(2.0)
    );
}

#[test]
fn a_dialect_that_could_not_be_spoken_is_refused_at_its_key() {
    for (key, value) in [
        ("dialect.jobs.create_path", "'jobs'"),
        ("dialect.jobs.create_path", "'/a b'"),
        ("dialect.jobs.status_path", "'/jobs'"),
        ("dialect.jobs.url_header", "'a: b'"),
        ("dialect.jobs.create_body", "'{\"a\": {reference}}'"),
        ("dialect.jobs.states.failed", "[]"),
        ("dialect.records.body", "'{}'"),
        ("dialect.records.record", "'{\"id\": \"x{id}\"}'"),
        ("target.headers", "{ Content-Length = '1' }"),
    ] {
        let source = crate::scenario::Source::parse("s.toml", &format!("{key} = {value}")).unwrap();
        let error = source.plan(&[], &[]).unwrap_err().to_string();
        assert!(error.starts_with(&format!("s.toml:1: {key}: ")), "{error}");
    }
}

#[test]
fn an_endless_answer_is_cut_off() {
    let service = Mock::new(|_| answer(200, &[], &" ".repeat(5_000)));
    let error = run(
        &service.url(),
        "ingest.backlog = 1\nretry.on_ambiguous = 'review'\ntarget.max_response = '1kB'",
    );
    assert!(error.unwrap_err().contains("`target.max_response`"));
}

#[test]
fn a_write_is_not_resent_on_the_word_of_a_guessed_lookup() {
    let sends = AtomicU32::new(0);
    let service = Mock::new(move |request| match sends.fetch_add(1, Ordering::Relaxed) {
        0 => "Connection: close".into(),
        _ => answer(
            200,
            &[],
            &json!({ "accepted": request.json()["records"] }).to_string(),
        ),
    });
    let client = run(
        &service.url(),
        "ingest.backlog = 2\nretry.base = '1ms'\ndialect.records.path = '/items'",
    )
    .unwrap();
    assert_eq!(
        figures(
            &client,
            [Metric::RecordsAccepted, Metric::RecordsDeadLettered]
        ),
        [Some(1.0); 2]
    );
    assert_eq!(
        (
            service.requests().len(),
            client.measures.get(Metric::Requests)
        ),
        (2, Some(2.0))
    );
}

#[test]
fn a_misspelt_list_of_rejections_is_an_error() {
    let provider = Provider::serve("provider.records.reject_permanent = 0.5");
    for accepted in ["accepted", ""] {
        let dialect = format!(
            "dialect.records = {{ accepted_field = '{accepted}', rejected_field = 'errors' }}"
        );
        let error = run(
            &provider.url,
            &format!("ingest = {{ backlog = 20, batch_size = 20 }}\n{dialect}"),
        )
        .unwrap_err();
        assert!(
            error.contains("`dialect.records.rejected_field`"),
            "{error}"
        );
    }
}

#[test]
fn a_simulated_network_is_not_added_to_a_real_one() {
    let provider = Provider::serve("");
    // Twice this delay would outlast the timeout.
    let client = run(&provider.url, "ingest.backlog = 1\nnetwork.delay = '20s'").unwrap();
    assert_eq!(
        figures(&client, [Metric::Timeouts, Metric::RecordsAccepted]),
        [Some(0.0), Some(1.0)]
    );
    assert!(
        client
            .cautions
            .iter()
            .any(|caution| caution.contains("`network.delay` was not added"))
    );
}

#[test]
fn lag_is_corrected_for_a_skewed_clock_and_unknown_for_an_impossible_time() {
    let lag = |date: &'static str, updated: Value| {
        let service = Mock::new(
            move |request| match request.first_line.starts_with("POST") {
                true => answer(202, &[date, "Location: /jobs/1"], ""),
                false => answer(
                    200,
                    &[date],
                    &json!({ "status": "completed", "updatedAt": updated }).to_string(),
                ),
            },
        );
        run(&service.url(), POLLER)
            .unwrap()
            .measures
            .get(Metric::DetectionLagMax)
    };
    let date = "Date: Sun, 06 Nov 1994 08:49:37 GMT";
    for updated in [
        json!("1994-11-06T09:49:07+01:00"),
        json!("1994-11-06 08:49:07"),
        json!(784_111_747),
        json!(784_111_747_000u64),
    ] {
        let lag = lag(date, updated).unwrap();
        assert!((29.9..45.0).contains(&lag), "{lag}");
    }
    assert_eq!(lag(date, json!("1994-11-06T03:49:07")), None);
}

#[test]
fn a_watcher_uses_the_services_own_ids_and_etags_and_knows_no_lag() {
    let service = Mock::new(|request| match request.header("if-none-match") {
        Some("W/\"v1\"") => answer(304, &[], ""),
        _ => answer(200, &["ETag: W/\"v1\""], "anything"),
    });
    let text = "watch = { resources = 2, changes.rate = '1/s', interval = '1s', spread = false, etag = true }\n\
        target.resource_ids = ['a b', 'owner/repo']\ndialect.watch.path = '/repos/{id}'\n";
    let measured = run(&service.url(), text).unwrap();
    use Metric::*;
    let expected = [Some(2.0), Some(2.0), None, None];
    assert_eq!(
        figures(&measured, [Status200, Status304, StaleRatio, ChangeLagMean]),
        expected
    );
    let requests = service.requests();
    assert_eq!(requests[0].first_line, "GET /repos/a%20b HTTP/1.1");
    assert_eq!(requests[1].first_line, "GET /repos/owner/repo HTTP/1.1");
    assert_eq!(requests[0].header("if-none-match"), None);
}

#[test]
fn lists_long_polls_and_watching_work_against_serve() {
    let text = r#"
        provider.jobs.running = "300ms"
        watch = { resources = 6, changes.stages = [{ rate = "50/s", for = "200ms" }], interval = "500ms", batch_size = 3 }
        [polling]
        clients = 6
        groups.long = { share = 0.5, wait = "long-poll" }
        groups.listed = { share = 0.5, wait = "fixed", interval = "100ms", batch_size = 3 }
    "#;
    let provider = Provider::serve(&format!("{TIME}{text}"));
    let client = run(&provider.url, text).unwrap();
    let served = provider.stop().measurement;
    use Metric::*;
    assert_eq!(figures(&client, [JobsCompleted]), [Some(6.0)]);
    let shared = [Requests, Polls, BytesDown, JobsCompleted];
    assert_eq!(figures(&client, shared), figures(&served, shared));
    assert!(client.measures.named("groups.long.polls") <= Some(6.0));
    assert!(
        served.measures.get(Changes) > Some(0.0) && served.measures.get(StaleRatio) > Some(0.0)
    );
    assert_eq!(
        figures(&served, [ChangesUnseen, PollsAfterTerminal]),
        [Some(0.0); 2]
    );
}
