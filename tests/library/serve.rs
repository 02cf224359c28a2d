//! `serve` as real clients meet it, and how it grades them.

use crate::metrics::Metric;
use serde_json::json;

use super::serve_harness::{Provider, batch, eventually};

#[test]
fn a_careless_poller_is_blamed_for_each_fault_and_no_one_else_is() {
    let provider = Provider::serve("provider.jobs = { running = '1h', retry_after = '10m' }");
    let (mut client, name) = (provider.connect(), ["X-Client-Id: hasty"]);
    provider.connect().create_job();
    let job = client
        .post("/jobs", &name, "")
        .header("location")
        .unwrap()
        .to_owned();
    client.get(&job, &name);
    client.get(&job, &name);
    client.send(&format!("DELETE {job}"), &name, "");
    assert_eq!(client.read().unwrap().json()["status"], "cancelled");
    client.get(&job, &[name[0], "If-None-Match: *"]);
    let report = provider.report();
    for (fault, count) in [
        ("early_polls", 2),
        ("polls_unconditional", 1),
        ("polls_after_terminal", 1),
    ] {
        assert_eq!(
            [&report[fault], &report[format!("clients.hasty.{fault}")]],
            [count; 2],
            "{fault}"
        );
        assert_eq!(report[format!("clients.127.0.0.1.{fault}")], 0);
    }
    assert_eq!(report["requests"], 6, "the report is not counted");
}

#[test]
fn limits_and_early_retries_go_by_the_named_client() {
    let provider = Provider::serve("provider.limits.each = { rate = '1/h', scope = 'client' }");
    let mut connection = provider.connect();
    let statuses = ["a", "a", "b", "a"].map(|name| {
        connection
            .get("/account", &[&format!("X-Client-Id: {name}")])
            .status()
    });
    assert_eq!(statuses, [200, 429, 200, 429]);
    let report = provider.report();
    assert_eq!(
        [
            &report["clients.a.early_retries"],
            &report["clients.b.early_retries"]
        ],
        [1, 0]
    );
}

#[test]
fn a_job_that_ended_unseen_has_infinite_lag_until_it_is_seen() {
    let provider = Provider::serve("provider.jobs.running = '1ms'");
    let job = provider.connect().create_job();
    eventually(|| (provider.report()["detection_lag_max_s"] == "inf").then_some(()));
    assert_eq!(
        provider.connect().get(&job, &[]).json()["status"],
        "completed"
    );
    let report = provider.report();
    assert!(report["detection_lag_max_s"].as_f64().unwrap() > 0.0);
    assert_eq!(
        [&report["jobs_completed"], &report["jobs_unfinished"]],
        [1, 0]
    );
}

#[test]
fn record_ids_come_back_as_they_were_sent() {
    let provider = Provider::serve("");
    let mut client = provider.connect();
    let answer = client
        .post("/records", &[], &batch(&["00123", "123", "a\"é\n"]))
        .json();
    assert_eq!(
        answer,
        json!({ "accepted": [{ "id": "00123" }, { "id": "123" }, { "id": "a\"é\n" }], "rejected": [] })
    );
    let stored = client
        .post("/records/lookup", &[], &batch(&["0123", "123", "b"]))
        .json();
    assert_eq!(stored, json!({ "stored": [{ "id": "123" }] }));
}

#[test]
fn resending_a_whole_batch_is_blamed_record_by_record() {
    let provider = Provider::serve("provider.records.reject_permanent = 0.5");
    let ids: Vec<String> = (0..20).map(|id| id.to_string()).collect();
    let body = batch(&ids.iter().map(String::as_str).collect::<Vec<_>>());
    let invalid = provider.connect().post("/records", &[], &body).json()["rejected"]
        .as_array()
        .unwrap()
        .len();
    provider.connect().post("/records", &[], &body);
    assert!((1..20).contains(&invalid));
    let report = provider.report();
    let faults = [
        "records_resent_invalid",
        "records_resent_accepted",
        "records_duplicated",
    ];
    assert_eq!(
        faults.map(|fault| report[fault].clone()),
        [invalid, 20 - invalid, 20 - invalid]
    );
}

#[test]
fn a_write_whose_answer_was_cut_off_still_counts_as_a_duplicate() {
    let provider = Provider::serve("faults.cut = { kind = 'reset', first = 2 }");
    let writes = [
        ("/records", batch(&["a", "b"])),
        ("/jobs", r#"{"reference":"r"}"#.into()),
    ];
    for (path, body) in &writes {
        let mut client = provider.connect();
        client.send(&format!("POST {path}"), &[], body);
        assert!(client.is_closed());
    }
    assert_eq!(
        provider.connect().get("/jobs?reference=r", &[]).status(),
        200
    );
    assert_eq!(
        provider.connect().get("/jobs?reference=s", &[]).status(),
        404
    );
    writes
        .iter()
        .for_each(|(path, body)| drop(provider.connect().post(path, &[], body)));
    let report = provider.report();
    let faults = [
        "records_duplicated",
        "jobs_duplicated",
        "records_resent_accepted",
    ];
    assert_eq!(
        faults.map(|fault| report[format!("clients.127.0.0.1.{fault}")].clone()),
        [2, 1, 0]
    );
}

#[test]
fn a_request_takes_effect_after_its_client_hangs_up() {
    let provider = Provider::serve("provider.endpoints.records.latency = '300ms'");
    let mut client = provider.connect();
    client.send("POST /records", &[], &batch(&["a"]));
    eventually(|| (provider.report()["requests"] == 1).then_some(()));
    drop(client);
    eventually(|| {
        provider
            .connect()
            .post("/records/lookup", &[], &batch(&["a"]))
            .json()["stored"]
            .get(0)
            .cloned()
    });
}

#[test]
fn bad_requests_get_a_4xx_and_disturb_no_one() {
    let provider = Provider::serve("serve.max_body = 100");
    let status = |text: &str| {
        let mut client = provider.connect();
        client.write(text);
        client.read().unwrap().status()
    };
    assert_eq!(status("nonsense\r\n\r\n"), 400);
    assert_eq!(
        status("POST /records HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n"),
        413
    );
    let chunked = format!(
        "POST /records HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n65\r\n{}\r\n",
        "x".repeat(101)
    );
    assert_eq!(status(&chunked), 413);
    assert_eq!(
        status(&format!(
            "GET /account HTTP/1.1\r\n{}\r\n",
            "A: b\r\n".repeat(200)
        )),
        431
    );
    assert_eq!(status("PUT /jobs HTTP/1.1\r\n\r\n"), 405);
    assert_eq!(status("GET /elsewhere HTTP/1.1\r\n\r\n"), 404);
    for body in [
        "{",
        "[]",
        r#"{"records":[{"id":5}]}"#,
        r#"{"records":[{}]}"#,
    ] {
        assert_eq!(
            provider.connect().post("/records", &[], body).status(),
            400,
            "{body}"
        );
    }
    assert_eq!(
        provider
            .connect()
            .post("/records", &[], &batch(&["a"]))
            .status(),
        200
    );
    assert_eq!(provider.report()["requests"], 1);
}

#[test]
fn a_stalled_request_is_dropped_and_a_resting_connection_is_not() {
    let provider = Provider::serve("serve.read_timeout = '1s'");
    let [mut resting, mut in_head, mut in_body] = [(); 3].map(|()| provider.connect());
    resting.get("/account", &[]);
    in_head.get("/account", &[]);
    in_head.write("GET /acc");
    in_body.write("POST /records HTTP/1.1\r\nContent-Length: 9\r\n\r\n{");
    assert_eq!(in_body.read().unwrap().status(), 408);
    assert!(in_head.is_closed());
    assert_eq!(resting.get("/account", &[]).status(), 200);
}

#[test]
fn what_is_forgotten_is_freed_and_reported() {
    let provider = Provider::serve("serve.remember = 2\nprovider.jobs.running = '1ms'");
    let mut client = provider.connect();
    let jobs = [(); 5].map(|()| client.create_job());
    assert_eq!(
        jobs.map(|job| client.get(&job, &[]).status()),
        [404, 404, 404, 200, 200]
    );
    for id in 0..25 {
        client.post("/records", &[], &batch(&[&id.to_string()]));
    }
    let measurement = provider.stop().measurement;
    assert_eq!(measurement.measures.get(Metric::Evictions), Some(3.0 + 5.0));
    assert_eq!(
        measurement.measures.get(Metric::RecordsDuplicated),
        Some(0.0)
    );
    assert!(
        measurement
            .cautions
            .iter()
            .any(|caution| caution.contains("serve.remember"))
    );
}

#[test]
fn a_credential_tells_clients_apart_without_being_shown() {
    let provider = Provider::serve("serve.client_header = 'Authorization'");
    for token in ["hunter2", "hunter3", "hunter2"] {
        provider
            .connect()
            .get("/account", &[&format!("Authorization: Bearer {token}")]);
    }
    let report = provider.report();
    assert_eq!(
        [
            &report["clients.client-1.requests"],
            &report["clients.client-2.requests"]
        ],
        [2, 1]
    );
    assert!(!report.to_string().contains("hunter"));
}

#[test]
fn a_real_watcher_is_told_how_stale_it_is() {
    let provider = Provider::serve(
        "duration = '1h'\nwatch = { resources = 1, interval = '1ms', changes = { stages = [{ rate = '300/s', for = '10ms' }], process = 'even' } }",
    );
    // Time starts with the first request.
    provider.connect().get("/account", &[]);
    eventually(|| (provider.report()["changes"] == 3).then_some(()));
    eventually(|| (provider.report()["changes_unseen"] == 3).then_some(()));
    assert_eq!(provider.report()["change_lag_max_s"], "inf");
    let mut client = provider.connect();
    let answer = client.get("/resources/0", &[]);
    assert_eq!(
        answer.json(),
        json!({ "id": 0, "version": 3, "ended": false })
    );
    let condition = format!("If-None-Match: {}", answer.header("etag").unwrap());
    assert_eq!(client.get("/resources/0", &[&condition]).status(), 304);
    assert_eq!(client.get("/resources/1", &[]).status(), 404);
    assert_eq!(
        client.get("/resources?ids=0%2Cx%2C7", &[]).json()["resources"],
        json!([answer.json()])
    );
    let report = provider.report();
    assert_eq!(
        [&report["changes_unseen"], &report["states_never_seen"]],
        [0, 2]
    );
}

#[test]
fn a_real_long_poll_is_held_and_is_never_early() {
    let provider = Provider::serve("provider.jobs = { running = '1s', retry_after = '10m' }");
    let mut client = provider.connect();
    let job = client.create_job();
    let answer = client.get(&job, &["Prefer: respond-async, Wait = 30; x=1"]);
    assert_eq!(answer.json()["status"], "completed");
    assert_eq!(provider.report()["early_polls"], 0);
}

#[test]
fn a_real_client_spends_units_and_gets_a_hint_in_milliseconds() {
    let provider = Provider::serve(
        "duration = '1h'\ningest.units.input = 600\nprovider = { retry_after_format = 'milliseconds', limits.a = { rate = '1000/h', counts = 'input' } }",
    );
    let mut client = provider.connect();
    let mut send = |id: &str| {
        client.post(
            "/records",
            &[],
            &json!({ "records": [{ "id": id }] }).to_string(),
        )
    };
    assert_eq!(send("a").status(), 200);
    let refused = send("b");
    let number = |name| refused.header(name).unwrap().parse::<u32>().unwrap();
    assert_eq!(
        number("retry-after"),
        number("retry-after-ms").div_ceil(1_000)
    );
    assert!((600..=720).contains(&number("retry-after")));
    let report = provider.report();
    assert_eq!(
        [
            &report["units.input.sent"],
            &report["units.input.accepted"],
            &report["units.input.wasted"]
        ],
        [1_200, 600, 600]
    );
}
