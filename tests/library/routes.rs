//! Routes with fixed answers, and limits and faults that name a route.

use serde_json::json;

use super::serve_harness::{Provider, eventually, journal_text, scenario};
use crate::analysis::require_workload;
use crate::engine::{Control, RunOptions, simulated};
use crate::metrics::Metric::*;
use crate::real::Server;
use crate::scenario::Source;

const ROUTES: &str = r#"
    [serve.routes]
    charge = { route = "POST /v1/charges", status = 201, body = '{"id":"ch_1"}', headers.request-id = "r1" }
    read = { route = "GET /v1/charges/{id}", body = "plain" }
    files = { route = "* /files/*", status = 204 }
"#;

#[test]
fn a_listed_route_has_its_answer_and_any_other_is_named() {
    let provider = Provider::serve(ROUTES);
    let mut client = provider.connect();
    let made = client.post("/v1/charges?expand=1", &[], "not json");
    assert_eq!(
        (made.status(), made.json(), made.header("request-id")),
        (201, json!({ "id": "ch_1" }), Some("r1"))
    );
    assert_eq!(made.header("content-type"), Some("application/json"));
    assert_eq!(client.get("/v1/charges/ch_9", &[]).body, "plain");
    assert_eq!(client.post("/files/a/b", &[], "").status(), 204);
    assert_eq!(client.post("/jobs", &[], "").status(), 202);
    for id in ["cus_1", "cus_2"] {
        assert_eq!(
            client
                .get(&format!("/v1/customers/{id}?key=hunter2"), &[])
                .status(),
            404
        );
    }
    let cautions = provider.stop().measurement.cautions.join(" ");
    assert!(
        cautions.contains("GET /v1/customers/{id} (2)"),
        "{cautions}"
    );
}

#[test]
fn head_gives_the_headers_of_a_get_and_tells_of_no_job() {
    let provider = Provider::serve(&format!(
        "provider.jobs = {{ running = '1ms', retry_after = '0s' }}\n{ROUTES}"
    ));
    let mut client = provider.connect();
    let job = client.create_job();
    for path in ["/v1/charges/ch_9", &job] {
        client.send(&format!("HEAD {path}"), &[], "");
        let head = client.read_through("\r\n\r\n");
        let length = client.get(path, &[]).body.len();
        assert!(
            head.starts_with("HTTP/1.1 200")
                && head.contains(&format!("content-length: {length}\r\n")),
            "{head}"
        );
    }
    assert_eq!(
        provider.figures([Requests, ClientMistakes]),
        [Some(5.0), Some(0.0)]
    );
}

#[test]
fn a_limit_and_a_fault_strike_only_their_route_and_in_the_providers_words() {
    let provider = Provider::serve(&format!(
        r#"
        faults.gone = {{ kind = "status", status = 529, route = "DELETE /files/*", body = '{{"type":"overloaded"}}' }}
        [provider.limits.charges]
        rate = "1/h"
        route = "POST /v1/charges"
        status = 403
        send_retry_after = false
        body = '{{"wait":{{retry_after}}}}'
        headers = {{ x-ratelimit-remaining = "0", x-ratelimit-reset = "{{reset}}" }}
        {ROUTES}"#
    ));
    let mut client = provider.connect();
    assert_eq!(client.post("/v1/charges", &[], "a").status(), 201);
    let refusal = client.post("/v1/charges", &[], "b");
    assert_eq!(
        (refusal.status(), refusal.header("retry-after")),
        (403, None)
    );
    let wait = refusal.json()["wait"].as_i64().unwrap();
    let reset: i64 = refusal
        .header("x-ratelimit-reset")
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        (3_500..=3_600).contains(&wait)
            && (reset - jiff::Timestamp::now().as_second() - wait).abs() < 100
    );
    assert_eq!(client.get("/v1/charges/1", &[]).status(), 200);
    assert_eq!(client.get("/files/1", &[]).status(), 204);
    client.send("DELETE /files/1", &[], "");
    assert_eq!(
        client.read().unwrap().json(),
        json!({ "type": "overloaded" })
    );
    // The reset is the only hint that it was given.
    client.post("/v1/charges", &[], "b");
    assert_eq!(
        provider.figures([EarlyRetries, ClientMistakes]),
        [Some(1.0); 2]
    );
}

#[test]
fn a_route_limits_simulated_clients_as_its_endpoint_does_or_is_refused() {
    let text = |scope: &str| {
        format!(
            "duration = '10s'\ningest.backlog = 50\ndialect.records.path = '/v1/events'\nprovider.limits.a = {{ rate = '5/s', {scope} }}"
        )
    };
    let run = |scope| {
        simulated::run(&scenario(&text(scope)), RunOptions::new(1, &Control::new()))
            .unwrap()
            .measures
    };
    let by_route = run("route = 'post /v1/*'");
    assert!(by_route.get(Status429) > Some(0.0));
    assert_eq!(by_route.0, run("endpoint = 'records'").0);
    let plan = Source::parse("s.toml", &text("route = 'POST /v1/event'"))
        .unwrap()
        .plan(&[], &[])
        .unwrap();
    assert!(
        require_workload(&plan)
            .unwrap_err()
            .to_string()
            .contains("never call")
    );
}

#[test]
fn what_could_not_work_is_refused_at_its_key() {
    for (key, value) in [
        ("serve.routes.a.route", "'/v1/charges'"),
        ("serve.routes.a.route", "'GET /v1/:id'"),
        ("serve.routes.a.route", "'GET /v1?key=1'"),
        ("faults.a.headers", "{ Retry-After = '1' }"),
        ("faults.a.headers", "{ a = \"b\\r\\nc: d\" }"),
        ("dialect.jobs.status_body", "'{}'"),
    ] {
        let error = Source::parse("s.toml", &format!("{key} = {value}"))
            .unwrap()
            .plan(&[], &[])
            .unwrap_err()
            .to_string();
        assert!(error.starts_with(&format!("s.toml:1: {key}: ")), "{error}");
    }
    let counts_records = scenario("provider.limits.a = { rate = '5/s', counts = 'records' }");
    let bound = Server::bind(
        &counts_records,
        ([127, 0, 0, 1], 0).into(),
        Some(&"http://127.0.0.1:9".parse().unwrap()),
    );
    assert!(bound.err().unwrap().to_string().contains("does not read"));
}

#[test]
fn the_journal_holds_no_secret() {
    let provider = Provider::serve(&format!("serve.client_header = 'authorization'\n{ROUTES}"));
    let mut client = provider.connect();
    let token = ["Authorization: Bearer hunter2"];
    client.post("/v1/charges?key=hunter2", &token, "hunter2");
    client.get("/v1/charges/hunter2", &token);
    client.get("/bot1:hunter2/send?id=hunter2", &token);
    let text = journal_text(provider.stop());
    assert!(
        text.lines().count() == 3 && !text.contains("hunter"),
        "{text}"
    );
    assert!(text.contains(r#""route":"GET /v1/charges/{id}""#), "{text}");
}

#[test]
fn a_forgotten_job_is_freed_though_it_is_unfinished() {
    for workers in ["", ", workers = 1"] {
        let provider = Provider::serve(&format!(
            "serve.remember = 2\nprovider = {{ latency = '0s', jobs = {{ running = '1h'{workers} }} }}"
        ));
        let mut client = provider.connect();
        // So many that their timers are swept out twice.
        let jobs = Vec::from_iter((0..2_500).map(|_| client.create_job()));
        let statuses = [0, 2_497, 2_498, 2_499].map(|job| client.get(&jobs[job], &[]).status());
        assert_eq!(statuses, [404, 404, 200, 200]);
    }
}

#[test]
fn requests_whose_clients_have_gone_are_held_only_up_to_a_bound() {
    let provider = Provider::serve(&format!("faults.stuck.kind = 'stall'\n{ROUTES}"));
    let body = "x".repeat(1 << 20);
    // 64 MiB are held.
    for sent in 1..=64 {
        let mut client = provider.connect();
        client.send("POST /v1/charges", &[], &body);
        eventually(|| (provider.report()["requests"] == sent).then_some(()));
    }
    provider.report();
    assert_eq!(
        provider.connect().post("/v1/charges", &[], "").status(),
        503
    );
    assert!(
        provider
            .stop()
            .measurement
            .cautions
            .join(" ")
            .contains("to bound memory")
    );
}
