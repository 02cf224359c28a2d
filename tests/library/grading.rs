//! Small clients with and without bugs, and how `serve` grades each.

use serde_json::json;

use super::serve_harness::{Connection, Provider, batch, eventually, journal};
use crate::metrics::Metric::*;

const CHARGES: &str = "serve.routes.charge = { route = 'POST /v1/charges', body = '{}' }\n";
const TWO_RESETS: &str = "faults.cut = { kind = 'reset', first = 2 }\n";
const NONE: Option<f64> = Some(0.0);

/// Sends one write until it is answered, with the key that `key` gives for each attempt.
fn post_until_answered(provider: &Provider, path: &str, body: &str, key: fn(u32) -> Option<u32>) {
    for attempt in 0.. {
        let header = key(attempt).map(|key| format!("Idempotency-Key: {key}"));
        let mut connection = provider.connect();
        connection.send(&format!("POST {path}"), header.as_deref().as_slice(), body);
        if connection.read().is_some() {
            return;
        }
    }
}

#[test]
fn a_write_that_is_resent_with_no_key_or_a_new_one_is_a_mistake() {
    type KeyOfAttempt = fn(u32) -> Option<u32>;
    let keys: [(KeyOfAttempt, f64); 3] = [(|_| None, 2.0), (Some, 2.0), (|_| Some(7), 0.0)];
    for (key, mistakes) in keys {
        for (path, body, metric) in [
            ("/jobs", "", JobsDuplicated),
            ("/v1/charges", "amount=5", UnsafeResends),
        ] {
            let provider =
                Provider::serve(&format!("{CHARGES}{TWO_RESETS}provider.idempotency = true"));
            post_until_answered(&provider, path, body, key);
            assert_eq!(
                provider.figures([metric, ClientMistakes]),
                [Some(mistakes); 2],
                "{path}"
            );
        }
    }
}

#[test]
fn a_resend_after_the_client_timed_out_is_one_too() {
    let provider = Provider::serve(&format!(
        "{CHARGES}faults.lost = {{ kind = 'lost-response', first = 1 }}"
    ));
    let mut first = provider.connect();
    first.send("POST /v1/charges", &[], "amount=5");
    eventually(|| (provider.report()["requests"] == 1).then_some(()));
    drop(first);
    // The answer to this shows that the server has had time to see the other connection close.
    provider.report();
    provider.connect().post("/v1/charges", &[], "amount=5");
    let lines = journal(provider.stop());
    assert_eq!(
        [&lines[0]["status"], &lines[0]["fault"]],
        [&json!(0), &json!("faults.lost")]
    );
    let mistake = &lines[1]["mistakes"][0];
    assert_eq!(
        [&mistake["metric"], &mistake["after"]["number"]],
        [&json!("unsafe_resends"), &json!(1)]
    );
}

#[test]
fn a_resend_is_cleared_where_it_is_safe_and_unknown_where_it_may_be() {
    let resends = |routes: &str, body| {
        let provider = Provider::serve(&format!("{routes}{TWO_RESETS}"));
        post_until_answered(&provider, "/v1/charges", body, |_| None);
        provider.figures([UnsafeResends, ClientMistakes])
    };
    assert_eq!(
        resends(
            &CHARGES.replace("body", "safe_to_repeat = true, body"),
            "amount=5"
        ),
        [NONE; 2]
    );
    assert_eq!(resends(CHARGES, r#"{"ClientToken":"a1"}"#), [None, NONE]);

    let provider = Provider::serve(&format!(
        "{CHARGES}serve.routes.all.route = 'GET /v1/charges'\nfaults.cut = {{ kind = 'reset', first = 1 }}"
    ));
    let mut first = provider.connect();
    first.send("POST /v1/charges", &[], "amount=5");
    assert!(first.is_closed());
    let mut second = provider.connect();
    second.get("/v1/charges", &[]);
    second.post("/v1/charges", &[], "amount=5");
    assert_eq!(
        provider.figures([UnsafeResends, ClientMistakes]),
        [None, NONE],
        "it looked first"
    );
}

#[test]
fn retrying_500s_at_once_is_a_mistake() {
    let provider = Provider::serve("faults.down = { kind = 'status', status = 500, first = 300 }");
    let mut client = provider.connect();
    while client.get("/account", &[]).status() == 500 {}
    let [hasty, total] = provider.figures([HastyRetries, ClientMistakes]);
    assert!(
        hasty > Some(0.0) && hasty == total,
        "{hasty:?} of {total:?}"
    );
}

#[test]
fn a_permanent_error_may_be_retried_once_or_after_a_change() {
    let retries = |fault: &str, attempts: &[(&str, &str)]| {
        let provider = Provider::serve(&format!("{CHARGES}{fault}"));
        let mut client = provider.connect();
        for (token, body) in attempts {
            client.post("/v1/charges", &[&format!("Authorization: {token}")], body);
        }
        provider.figures([HopelessRetries])[0]
    };
    let status = |status: u16| format!("faults.bad = {{ kind = 'status', status = {status} }}");
    let same = [("a", "x"); 4];
    assert_eq!(retries(&status(422), &same), Some(2.0));
    assert_eq!(retries(&status(401), &same), Some(2.0));
    assert_eq!(retries(&status(422), &same[..2]), NONE);
    assert_eq!(
        retries(&status(422), &[("a", "x"), ("a", "y"), ("a", "z")]),
        NONE
    );
    assert_eq!(
        retries(&status(401), &[("a", "x"), ("b", "x"), ("c", "x")]),
        NONE
    );
    assert_eq!(retries(&status(409), &same), NONE);
    let limit = "provider.limits.aws = { rate = '1/h', status = 400, send_retry_after = false, body = 'no' }";
    assert_eq!(retries(limit, &same), NONE);
    assert_eq!(
        retries(
            &status(400).replace(" }", ", body = 'ThrottlingException' }"),
            &same
        ),
        None
    );
}

const TURNS_AWAY: &str = "faults.busy = { kind = 'reject-records', share = 1, first = 1 }";

#[test]
fn ignoring_rejections_inside_a_200_is_a_mistake_once_the_client_is_done() {
    let ignored = |later: &[&str]| {
        let provider = Provider::serve(TURNS_AWAY);
        let mut client = provider.connect();
        client.post("/records", &[], &batch(&["a", "b"]));
        assert_eq!(
            provider.report()["rejections_ignored"],
            json!(null),
            "it may yet resend them"
        );
        client.post("/records", &[], &batch(later));
        provider.figures([RejectionsIgnored, ClientMistakes])
    };
    assert_eq!(ignored(&["c"]), [Some(2.0); 2]);
    assert_eq!(ignored(&["b", "a"]), [NONE; 2]);
    assert_eq!(ignored(&["a"]), [None, NONE]);
}

/// The ids count from 0 in each batch.
fn messages(client: &mut Connection, texts: &[&str]) {
    let records = texts
        .iter()
        .enumerate()
        .map(|(id, text)| json!({ "id": id.to_string(), "text": text }));
    client.post(
        "/records",
        &[],
        &json!({ "records": Vec::from_iter(records) }).to_string(),
    );
}

#[test]
fn ids_that_are_local_to_a_batch_name_different_records() {
    let figures = |scenario, batches: &[&[&str]]| {
        let provider = Provider::serve(scenario);
        let mut client = provider.connect();
        batches
            .iter()
            .for_each(|texts| messages(&mut client, texts));
        provider.figures([RecordsAccepted, RecordsDuplicated, RejectionsIgnored])
    };
    assert_eq!(
        figures("", &[&["a", "b"], &["c", "d"], &["e", "f"]]),
        [Some(6.0), NONE, NONE]
    );
    assert_eq!(
        figures("", &[&["a", "b"], &["c", "d"], &["a", "b"]]),
        [Some(4.0), Some(2.0), NONE]
    );
    assert_eq!(
        figures(TURNS_AWAY, &[&["a", "b"], &["b"], &["a"]]),
        [Some(2.0), NONE, NONE]
    );
}

#[test]
fn eight_threads_that_each_obey_their_own_hints_are_not_accused() {
    let works: [fn(&mut Connection, u32) -> u16; 2] = [
        |client, _| client.post("/jobs", &[], "").status(),
        |client, thread| {
            client
                .post("/records", &[], &batch(&[&thread.to_string()]))
                .status()
        },
    ];
    for work in works {
        let provider = Provider::serve(
            "faults.busy = { kind = 'status', status = 429, retry_after = '1s', first = 12 }",
        );
        let mut connections = Vec::from_iter((0..8).map(|_| provider.connect()));
        std::thread::scope(|scope| {
            for (thread, client) in (0..).zip(&mut connections) {
                scope.spawn(move || {
                    std::thread::sleep(std::time::Duration::from_millis(60) * thread);
                    while work(client, thread) == 429 {
                        std::thread::sleep(std::time::Duration::from_secs(1));
                    }
                });
            }
        });
        assert_eq!(
            provider.figures([Status429, EarlyRetries, ClientMistakes]),
            [Some(12.0), NONE, NONE]
        );
    }
}

#[test]
fn blame_follows_the_scope_of_the_limit() {
    for (scope, early) in [
        ("endpoint = 'create'", 0.0),
        ("route = 'POST /jobs'", 0.0),
        ("scope = 'account'", 3.0),
    ] {
        let provider = Provider::serve(&format!(
            "provider.limits.one = {{ rate = '1/h', {scope} }}\nprovider.jobs.retry_after = '0s'"
        ));
        let mut client = provider.connect();
        let job = client.create_job();
        assert_eq!(client.post("/jobs", &[], "").status(), 429);
        for _ in 0..3 {
            client.get(&job, &["If-None-Match: *"]);
        }
        assert_eq!(
            provider.figures([EarlyRetries, ClientMistakes]),
            [Some(early); 2],
            "{scope}"
        );
    }
}

#[test]
fn the_journal_drops_a_suspicion_that_did_not_stand() {
    let marked = |has_second_worker| {
        let provider = Provider::serve(
            "faults.busy = { kind = 'status', status = 429, retry_after = '1h', first = 1 }",
        );
        let mut client = provider.connect();
        client.post("/records", &[], &batch(&["a"]));
        client.post("/records", &[], &batch(&["b"]));
        if has_second_worker {
            provider.connect().get("/account", &[]);
        }
        journal(provider.stop())[1]["mistakes"][0].clone()
    };
    assert_eq!(marked(true), json!(null));
    let mistake = marked(false);
    assert_eq!(
        [
            &mistake["metric"],
            &mistake["after"]["status"],
            &mistake["suspicion"]
        ],
        [&json!("early_retries"), &json!(429), &json!(null)]
    );
}

#[test]
fn threads_that_share_one_connection_are_not_accused_of_each_others_waits() {
    let refusal = "faults.busy = { kind = 'status', status = 429, retry_after = '1s', first = 1 }";
    let provider = Provider::serve(&format!("{CHARGES}{refusal}"));
    let mut pooled = provider.connect();
    pooled.post("/v1/charges", &[], "order=1");
    pooled.post("/v1/charges", &[], "order=2");
    std::thread::sleep(std::time::Duration::from_secs(1));
    pooled.post("/v1/charges", &[], "order=1");
    assert_eq!(provider.figures([ClientMistakes]), [NONE]);
}

#[test]
fn what_makes_two_writes_the_same() {
    let multipart = |nth| {
        (
            format!("Content-Type: multipart/form-data; boundary=b{nth}"),
            format!("--b{nth}\r\n\r\nfile\r\n--b{nth}--\r\n"),
        )
    };
    let signed = |nth| {
        (
            format!("Authorization: AWS4 Credential=a, Signature={nth}"),
            "a".to_owned(),
        )
    };
    let tenants = |nth| (format!("Authorization: Bearer {nth}"), "a".to_owned());
    let conditional = |_| ("If-Match: \"1\"".to_owned(), "a".to_owned());
    type Attempt = fn(u32) -> (String, String);
    let cases: [(Attempt, _); 4] = [
        (multipart, Some(2.0)),
        (signed, Some(2.0)),
        (tenants, None),
        (conditional, NONE),
    ];
    for (attempt, resends) in cases {
        let provider = Provider::serve(&format!("{CHARGES}{TWO_RESETS}"));
        for (header, body) in (0..3).map(attempt) {
            let mut connection = provider.connect();
            connection.send("POST /v1/charges", &[&header], &body);
            connection.read();
        }
        assert_eq!(
            provider.figures([UnsafeResends]),
            [resends],
            "{:?}",
            attempt(0)
        );
    }
}

#[test]
fn one_worker_that_waits_once_makes_no_burst_and_local_ids_may_repeat_their_content() {
    let provider = Provider::serve(&format!(
        "{CHARGES}provider.latency = '0s'\nfaults.down = {{ kind = 'status', status = 503, first = 12 }}"
    ));
    let mut client = provider.connect();
    for _ in 0..2 {
        for order in 0..12 {
            client.post("/v1/charges", &[], &format!("order={order}"));
        }
        std::thread::sleep(std::time::Duration::from_millis(600));
    }
    for text in ["a", "b"] {
        let records =
            json!({ "records": [{ "id": "0", "body": "ping" }, { "id": "1", "body": text }] });
        client.post("/records", &[], &records.to_string());
    }
    assert_eq!(
        provider.figures([RecordsDuplicated, ClientMistakes]),
        [None, NONE]
    );
}
