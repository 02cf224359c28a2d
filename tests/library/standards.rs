//! What the standards fix, on real sockets: as simctl's provider sends it, and as its clients read it.

use std::time::{Duration, SystemTime};

use crate::engine::{Control, RunOptions};
use crate::ledger::Decision;
use crate::metrics::Metric;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use super::serve_harness::{Mock, Provider, answer, batch, eventually, scenario};

const LONG_JOBS: &str = "provider.jobs = { running = '1h', retry_after = '1.2s' }\n";

#[test]
fn a_creation_gets_202_with_a_location_and_whole_seconds() {
    let provider = Provider::serve(LONG_JOBS);
    let created = provider.connect().post("/jobs", &[], "");
    assert_eq!(
        (
            created.status(),
            created.header("retry-after"),
            created.header("etag")
        ),
        (202, Some("2"), None)
    );
    let document = created.json();
    assert_eq!(
        created.header("location").unwrap(),
        format!("/jobs/{}", document["id"].as_str().unwrap())
    );
    let fields: Vec<_> = document.as_object().unwrap().keys().collect();
    assert_eq!(
        fields,
        [
            "id",
            "status",
            "completedSources",
            "totalSources",
            "updatedAt"
        ]
    );
}

#[test]
fn a_date_is_sent_in_the_first_spelling_and_agrees_with_date() {
    let provider = Provider::serve(&format!("{LONG_JOBS}provider.retry_after_format = 'date'"));
    let created = provider.connect().post("/jobs", &[], "");
    let date = httpdate::parse_http_date(created.header("date").unwrap()).unwrap();
    assert_eq!(
        created.header("retry-after").unwrap(),
        httpdate::fmt_http_date(date + Duration::from_secs(2))
    );
}

/// The wait that a worker chooses after a 429 with these headers. Its own backoff is 7 ms.
fn wait_after(headers: &'static [&str]) -> f64 {
    let service = Mock::new(|_| answer(429, headers, ""));
    let scenario = scenario(
        "duration = '1m'\ningest.backlog = 1\nretry = { base = '7ms', jitter = 'none', max_age = '300d' }",
    );
    let (control, mut wait) = (Control::new(), None);
    let log = Box::new(|decision: &Decision| {
        wait.get_or_insert(decision.wait);
        control.stop();
    });
    let run = RunOptions {
        decisions: Some(log),
        ..RunOptions::new(1, &control)
    };
    crate::real::run_against(&service.url().parse().unwrap(), &scenario, run).unwrap();
    wait.unwrap().as_secs_f64()
}

#[test]
fn retry_after_is_whole_seconds_with_no_maximum() {
    assert_eq!(wait_after(&["Retry-After: 120"]), 120.0);
    assert_eq!(wait_after(&["Retry-After: 8640000"]), 8_640_000.0);
    assert_eq!(wait_after(&["Retry-After: 0"]), 0.007);
    assert_eq!(wait_after(&["Retry-After: 2.0"]), 0.007);
    assert_eq!(wait_after(&["Retry-After: -1"]), 0.007);
}

#[test]
fn each_spelling_of_a_date_is_measured_against_the_answers_own_date() {
    const DATE: &str = "Date: Sun, 06 Nov 1994 08:49:07 GMT";
    assert_eq!(
        wait_after(&[DATE, "Retry-After: Sun, 06 Nov 1994 08:49:37 GMT"]),
        30.0
    );
    assert_eq!(
        wait_after(&[DATE, "Retry-After: Sunday, 06-Nov-94 08:49:37 GMT"]),
        30.0
    );
    assert_eq!(
        wait_after(&[DATE, "Retry-After: Sun Nov  6 08:49:37 1994"]),
        30.0
    );
}

#[test]
fn retry_after_takes_precedence_over_ratelimit() {
    assert_eq!(
        wait_after(&["Retry-After: 3", "RateLimit: \"a\";r=0;t=900"]),
        3.0
    );
}

#[test]
fn a_worker_obeys_ratelimit_and_ignores_a_malformed_one() {
    let accepted = |header: &'static str, grace: &str| {
        let service = Mock::new(move |_| answer(200, &[header], ""));
        let scenario = scenario(&format!(
            "duration = '1s'\ngrace = '{grace}'\ningest = {{ backlog = 3, pacing = 'headers' }}\n\
             dialect.records = {{ accepted_field = '', rejected_field = '' }}"
        ));
        let run = crate::real::run_against(
            &service.url().parse().unwrap(),
            &scenario,
            RunOptions::new(1, &Control::new()),
        );
        run.unwrap().measures.get(Metric::RecordsAccepted)
    };
    assert_eq!(accepted("RateLimit: \"a\";r=0;t=900", "1s"), Some(1.0));
    assert_eq!(accepted("RateLimit: \"a\";r=0;t=900;", "1m"), Some(3.0));
}

#[test]
fn if_none_match_is_compared_weakly_and_takes_lists_and_a_star() {
    let provider = Provider::serve(LONG_JOBS);
    let mut client = provider.connect();
    let (job, other) = (client.create_job(), client.create_job());
    let [tag, others] =
        [&job, &other].map(|path| client.get(path, &[]).header("etag").unwrap().to_owned());
    let mut status = |value: &str| {
        client
            .get(&job, &[&format!("If-None-Match: {value}")])
            .status()
    };
    for matching in [
        tag.clone(),
        format!("W/{tag}"),
        format!("\"a,b\", {tag} ,{others}"),
        "*".into(),
    ] {
        assert_eq!(status(&matching), 304, "{matching}");
    }
    for differing in [&others, "\"*\"", tag.trim_matches('"')] {
        assert_eq!(status(differing), 200, "{differing}");
    }
}

#[test]
fn a_304_has_no_body_and_repeats_the_headers() {
    let provider = Provider::serve(LONG_JOBS);
    let mut client = provider.connect();
    let job = client.create_job();
    let (full, unchanged) = (
        client.get(&job, &[]),
        client.get(&job, &["If-None-Match: *"]),
    );
    for name in ["etag", "cache-control", "retry-after"] {
        assert_eq!(
            unchanged.header(name),
            Some(full.header(name).unwrap()),
            "{name}"
        );
    }
    assert!(unchanged.header("date").is_some());
    assert_eq!(unchanged.header("content-length"), None);
    assert_eq!(
        client.get(&job, &[]).status(),
        200,
        "a stray body would be read as this answer"
    );
}

#[test]
fn an_error_wins_over_a_304_and_is_a_problem_document() {
    for status in [429, 503] {
        let fault =
            format!("faults.f = {{ kind = 'status', status = {status}, endpoint = 'status' }}");
        let provider = Provider::serve(&format!("{LONG_JOBS}{fault}"));
        let job = provider.connect().create_job();
        let refusal = provider.connect().get(&job, &["If-None-Match: *"]);
        assert_eq!(
            (refusal.status(), &refusal.json()["status"]),
            (status, &json!(status))
        );
        assert_eq!(
            refusal.header("content-type"),
            Some("application/problem+json")
        );
    }
    let provider = Provider::serve(LONG_JOBS);
    assert_eq!(
        provider
            .connect()
            .get("/jobs/nonsense", &["If-None-Match: *"])
            .status(),
        404
    );
}

#[test]
fn ratelimit_counts_down_to_a_429_that_may_not_be_cached() {
    let provider = Provider::serve(
        "provider = { rate_limit_headers = true, limits.burst = { rate = '2/h', algorithm = 'sliding-window' } }",
    );
    let answers = [(); 3].map(|()| provider.connect().get("/account", &[]));
    for (answer, (status, remaining)) in answers.iter().zip([(200, 1), (200, 0), (429, 0)]) {
        assert_eq!(answer.status(), status);
        assert_eq!(
            answer.header("ratelimit-policy"),
            Some("\"burst\";q=2;w=3600")
        );
        assert!(
            answer
                .header("ratelimit")
                .unwrap()
                .starts_with(&format!("\"burst\";r={remaining};t=3"))
        );
    }
    assert_eq!(answers[2].header("cache-control"), Some("no-store"));
}

#[test]
fn a_finished_original_is_replayed_whether_its_key_is_quoted_or_bare() {
    let provider = Provider::serve(&format!(
        "{LONG_JOBS}provider.idempotency = true\nprovider.records.reject_permanent = 0.5"
    ));
    let mut client = provider.connect();
    for (path, body) in [
        ("/jobs", String::new()),
        ("/records", batch(&["a", "b", "c", "d", "e", "f"])),
    ] {
        let first = client.post(path, &["Idempotency-Key: \"k-1\""], &body);
        let again = client.post(path, &["Idempotency-Key: k-1"], &body);
        assert_eq!((again.status(), again.body), (first.status(), first.body));
    }
    let report = provider.report();
    assert_eq!(
        [
            &report["jobs_started"],
            &report["jobs_duplicated"],
            &report["records_duplicated"]
        ],
        [1, 0, 0]
    );
}

#[test]
fn a_key_with_any_other_payload_gets_422() {
    let provider = Provider::serve(&format!("{LONG_JOBS}provider.idempotency = true"));
    let bodies = [
        ("/jobs", r#"{"reference":"r","size":1}"#, 202),
        ("/jobs", r#"{"size":1}"#, 202),
        ("/records", r#"{"records":[{"id":"a","size":1}]}"#, 200),
    ];
    for (number, (path, body, success)) in bodies.into_iter().enumerate() {
        let status = |body: &str| {
            provider
                .connect()
                .post(path, &[&format!("Idempotency-Key: k{number}")], body)
                .status()
        };
        assert_eq!(
            [status(body), status(&body.replace('1', "2")), status(body)],
            [success, 422, success]
        );
    }
}

#[test]
fn a_key_whose_original_is_still_running_gets_409() {
    let provider = Provider::serve("provider = { idempotency = true, latency = '1h' }");
    let mut original = provider.connect();
    original.send("POST /records", &["Idempotency-Key: k"], &batch(&["a"]));
    eventually(|| (provider.report()["requests"] == 1).then_some(()));
    assert_eq!(
        provider
            .connect()
            .post("/records", &["Idempotency-Key: k"], &batch(&["a"]))
            .status(),
        409
    );
}

/// Announces one job to a receiver that answers with `status`, until the delivery is over.
fn deliveries(status: u16) -> (Mock, Provider) {
    let receiver = Mock::new(move |_| answer(status, &[], ""));
    let provider = Provider::serve(&format!(
        "webhooks.redelivery = ['10ms', '10ms']\nserve = {{ webhook_url = '{}/hook?a=1', webhook_secret = 'whsec_c2VjcmV0' }}",
        receiver.url()
    ));
    provider.connect().post(
        "/jobs",
        &[],
        r#"{"reference":"order \"7\"","announce":true}"#,
    );
    eventually(|| receiver.requests().pop());
    (receiver, provider)
}

#[test]
fn a_delivery_is_signed_over_its_id_timestamp_and_body() {
    let (receiver, _provider) = deliveries(204);
    let delivery = receiver.requests().remove(0);
    assert_eq!(delivery.first_line, "POST /hook?a=1 HTTP/1.1");
    assert_eq!(delivery.json()["data"]["reference"], "order \"7\"");
    let [id, timestamp] =
        ["webhook-id", "webhook-timestamp"].map(|name| delivery.header(name).unwrap());
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"secret").unwrap();
    let tag = mac
        .chain_update(format!("{id}.{timestamp}.{}", delivery.body))
        .finalize()
        .into_bytes();
    assert_eq!(
        delivery.header("webhook-signature").unwrap(),
        format!("v1,{}", STANDARD.encode(tag))
    );
    let today = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert!(timestamp.parse::<u64>().unwrap().abs_diff(today) < 300);
}

#[test]
fn only_2xx_is_success_and_410_ends_delivery() {
    for (status, sends) in [(302, 3), (500, 3), (410, 1)] {
        let (receiver, provider) = deliveries(status);
        eventually(|| (provider.report()["deliveries_abandoned"] == 1).then_some(()));
        let ids: Vec<_> = receiver
            .requests()
            .iter()
            .map(|sent| sent.header("webhook-id").unwrap().to_owned())
            .collect();
        assert_eq!(ids, vec![ids[0].clone(); sends], "{status}");
    }
}
