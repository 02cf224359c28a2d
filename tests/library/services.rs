//! `--target` against the styles that real services have.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::serve_harness::{Message, Mock, answer, quick_jobs, raw_service};
use super::target::{POLLER, figures, run};
use crate::metrics::Metric::*;
use crate::protocol::wire::{read_head, read_vendor_limits, unread_limit_header};
use crate::time::Duration;

/// Gives these answers in turn, and the last one for ever.
fn scripted(answers: &[String]) -> Mock {
    let (answers, next) = (answers.to_vec(), AtomicUsize::new(0));
    Mock::new(move |_| answers[next.fetch_add(1, Relaxed).min(answers.len() - 1)].clone())
}

fn accepted() -> String {
    answer(202, &["Location: /tasks/1"], "")
}

fn accept_all(request: &Message) -> String {
    answer(
        200,
        &[],
        &json!({ "accepted": request.json()["records"] }).to_string(),
    )
}

#[test]
fn a_job_may_end_with_200_204_or_303_after_202s() {
    let pending = answer(202, &[], r#"{"status":"processing"}"#);
    for (end, failed) in [
        (answer(200, &[], "a,b"), 0.0),
        (answer(200, &[], r#"{"rows":5}"#), 0.0),
        (answer(200, &[], r#"{"error":{"code":3}}"#), 1.0),
        (answer(204, &[], ""), 0.0),
        (answer(303, &["Location: /files/1"], ""), 0.0),
    ] {
        let service = scripted(&[accepted(), pending.clone(), accepted(), end.clone()]);
        let client = run(&service.url(), POLLER).unwrap();
        assert_eq!(
            figures(&client, [Polls, JobsCompleted, JobsFailed]),
            [3.0, 1.0 - failed, failed].map(Some),
            "{end}"
        );
    }
    let service = scripted(&[
        accepted(),
        answer(303, &["Location: ../files/1"], ""),
        answer(200, &[], ""),
    ]);
    run(&service.url(), &POLLER.replace("etag", "fetch_result")).unwrap();
    assert_eq!(service.requests()[2].first_line, "GET /files/1 HTTP/1.1");
}

#[test]
fn a_run_that_understood_no_end_is_an_error() {
    let brief = POLLER.replace("etag = true", "give_up_after = '2s'");
    for (polls, cause) in [
        (
            vec![answer(200, &[], r#"{"progress":10}"#)],
            "cannot be told from a pending one",
        ),
        (
            vec![accepted(), answer(200, &[], r#"{"state":"failed"}"#)],
            "state_field",
        ),
        (
            vec![accepted(), answer(410, &[], "")],
            "no job's end was understood",
        ),
        (vec![answer(202, &[], r#"{"status":"done"}"#)], "\"done\""),
    ] {
        let service = scripted(&[vec![accepted()], polls].concat());
        let error = run(&service.url(), &brief).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_google_operation_that_is_done_with_an_error_has_failed() {
    let google = "[dialect.jobs]\nid_field = 'name'\nstatus_path = '/v1/{id}'\nstate_field = 'done'\nstates.completed = true";
    let operation = |rest: &str| answer(200, &[], &format!(r#"{{"name":"operations/7"{rest}}}"#));
    for (end, failed) in [
        (r#","done":true,"response":{}"#, 0.0),
        (r#","done":true,"error":{"code":13}"#, 1.0),
    ] {
        let service = scripted(&[
            operation(""),
            operation(""),
            operation(r#","done":false"#),
            operation(end),
        ]);
        let client = run(&service.url(), &format!("{POLLER}{google}")).unwrap();
        assert_eq!(
            figures(&client, [Polls, JobsCompleted, JobsFailed]),
            [3.0, 1.0 - failed, failed].map(Some)
        );
        assert_eq!(
            service.requests()[1].first_line,
            "GET /v1/operations/7 HTTP/1.1"
        );
    }
}

#[test]
fn a_state_can_go_by_the_status_or_by_a_field_being_there() {
    let rules = "[dialect.jobs.state_rules]\nfailed.status = 410\ncompleted.present = 'file.url'\nrunning.status = [200, 404]";
    let pending = [
        accepted(),
        answer(404, &[], ""),
        answer(200, &[], r#"{"file":{"url":""}}"#),
    ];
    for (end, failed) in [
        (answer(200, &[], r#"{"file":{"url":"x"}}"#), 0.0),
        (answer(410, &[], ""), 1.0),
    ] {
        let service = scripted(&[&pending[..], &[end]].concat());
        let client = run(&service.url(), &format!("{POLLER}{rules}")).unwrap();
        assert_eq!(
            figures(&client, [Polls, JobsCompleted, JobsFailed]),
            [3.0, 1.0 - failed, failed].map(Some)
        );
    }
}

#[test]
fn a_poll_can_be_a_post_and_a_batch_ndjson() {
    let service = scripted(&[
        answer(200, &[], r#"{"id":"a\"1"}"#),
        answer(200, &[], r#"{"status":"completed"}"#),
    ]);
    let dialect = r#"dialect.jobs = { status_path = "/get", status_method = "POST", status_body = '{"JobId":"{id}"}' }"#;
    run(
        &service.url(),
        &format!("{}{dialect}", POLLER.replace("true", "false")),
    )
    .unwrap();
    let poll = &service.requests()[1];
    assert_eq!(
        (&*poll.first_line, poll.json()),
        ("POST /get HTTP/1.1", json!({ "JobId": "a\"1" }))
    );

    let service = scripted(&[answer(
        200,
        &[],
        r#"{"items":[{"index":{"status":201}},{"index":{"status":400}}]}"#,
    )]);
    let bulk = r#"
        ingest = { backlog = 2, batch_size = 2 }
        [dialect.records]
        format = "ndjson"
        action = '{"index": {}}'
        accepted_field = "items"
        rejected_field = "items"
        code_field = "index.status"
        codes.accepted = 201
    "#;
    let client = run(&service.url(), bulk).unwrap();
    assert_eq!(
        figures(&client, [RecordsAccepted, RecordsRejected]),
        [Some(1.0); 2]
    );
    let sent = &service.requests()[0];
    assert_eq!(sent.header("content-type"), Some("application/x-ndjson"));
    let lines = Vec::from_iter(
        sent.body
            .split('\n')
            .map(|line| line.chars().take(6).collect::<String>()),
    );
    assert_eq!(
        lines,
        [r#"{"inde"#, r#"{"id":"#, r#"{"inde"#, r#"{"id":"#, ""]
    );
}

#[test]
fn a_code_in_the_body_classes_an_error_whatever_its_status() {
    // The second record shows that the endpoint works.
    let text = "ingest.backlog = 2\nretry.base = '1ms'\n[dialect.errors]\ncode_field = '__type'\nthrottled = 'Slow'\ntransient = 'Busy'\npermanent = 'Bad'";
    for (status, code, requests) in [
        (400, "com.amazon#Slow", 2.0),
        (200, "Slow", 2.0),
        (400, "Busy", 2.0),
        (500, "Bad", 1.0),
        (400, "Other", 1.0),
    ] {
        let sent = AtomicUsize::new(0);
        let service = Mock::new(move |request| match sent.fetch_add(1, Relaxed) {
            0 => answer(status, &[], &json!({ "__type": code }).to_string()),
            _ => accept_all(request),
        });
        let client = run(&service.url(), text).unwrap();
        assert_eq!(
            figures(&client, [Requests, RecordsAccepted]),
            [requests + 1.0, requests].map(Some),
            "{status} {code}"
        );
    }
}

#[test]
fn each_providers_rate_limit_headers_are_read() {
    let read = |lines: &str| {
        let mut answer = http::Response::builder().header("date", "Sun, 09 Sep 2001 01:46:40 GMT");
        for (name, value) in lines.split('|').filter_map(|line| line.split_once(": ")) {
            answer = answer.header(name, value);
        }
        let answer = answer.body(bytes::Bytes::new()).unwrap();
        let mut response = read_head(&answer);
        read_vendor_limits(Duration::ZERO, &answer, &mut response);
        assert_eq!(
            unread_limit_header(answer.headers(), &response).is_some(),
            response.allowance.is_none()
        );
        response
            .allowance
            .map(|left| (left.remaining, left.reset_seconds))
    };
    let openai = "x-ratelimit-remaining-requests: 59|x-ratelimit-reset-requests: 20ms|x-ratelimit-reset-tokens: 6m0s";
    for (lines, expected) in [
        (r#"ratelimit: "a";r=5;t=30"#, (5, 30)),
        (r#"ratelimit: "a";a=5;w=30"#, (5, 30)),
        ("ratelimit-remaining: 5|ratelimit-reset: 30", (5, 30)),
        (
            "x-ratelimit-remaining: 5|x-ratelimit-reset: 1000000030",
            (5, 30),
        ),
        (
            "x-ratelimit-remaining: 5|x-ratelimit-reset: 1000000030000",
            (5, 30),
        ),
        (
            "x-ratelimit-remaining: 0|x-ratelimit-reset: 1000000099.5|x-ratelimit-reset-after: 1.25",
            (0, 2),
        ),
        (
            &format!("{openai}|x-ratelimit-remaining-tokens: 9"),
            (59, 1),
        ),
        // These resets say when the limit is full. One of 90 tokens comes back every 360 ÷ 90 s.
        (
            &format!("{openai}|x-ratelimit-remaining-tokens: 0|x-ratelimit-limit-tokens: 90"),
            (0, 4),
        ),
        (&format!("{openai}|x-ratelimit-remaining-tokens: 0"), (0, 1)),
        (
            "ratelimit: limit=100, remaining=5, reset=30|ratelimit-policy: 100;w=60",
            (5, 30),
        ),
        (
            "anthropic-ratelimit-requests-remaining: 5|anthropic-ratelimit-requests-reset: 2001-09-09T01:47:10Z|anthropic-ratelimit-requests-limit: 15",
            (5, 3),
        ),
    ] {
        assert_eq!(read(lines), Some(expected), "{lines}");
    }
    assert_eq!(
        read("x-ratelimit-remaining: 5|x-ratelimit-reset: soon"),
        None
    );
}

#[test]
fn clients_wait_for_room_in_a_bucket_and_not_until_it_is_full() {
    // Waiting for the reset would outlast the run. Room for one more comes in 3,600 ÷ 36,000 s.
    let spent = "\r\nx-ratelimit-limit-requests: 36000\r\nx-ratelimit-remaining-requests: 0\r\nx-ratelimit-reset-requests: 1h\r\n";
    let service = Mock::new(move |request| accept_all(request).replacen("\r\n", spent, 1));
    let client = run(&service.url(), "ingest.backlog = 5").unwrap();
    assert_eq!(figures(&client, [RecordsAccepted]), [Some(5.0)]);
    assert!(client.ended.as_secs_f64() >= 0.4);
    assert!(
        client.cautions.join(" ").contains("0.5 s in all"),
        "{:?}",
        client.cautions
    );
}

#[test]
fn githubs_secondary_limit_is_a_throttle_of_a_minute_and_another_403_is_not() {
    let read = |message: &str| {
        let answer = http::Response::builder()
            .status(403)
            .header("x-ratelimit-remaining", "4990")
            .header("x-ratelimit-reset", "3000");
        let answer = answer
            .body(format!(r#"{{"message":"{message}"}}"#).into())
            .unwrap();
        let mut response = read_head(&answer);
        let hold = read_vendor_limits(Duration::ZERO, &answer, &mut response);
        let hint = response
            .retry_after
            .and_then(|hint| hint.wait(Duration::ZERO));
        (response.is_throttled(), hold, hint)
    };
    let minute = Some(Duration::from_secs(60));
    assert_eq!(
        read("You have exceeded a secondary rate limit."),
        (true, minute, minute)
    );
    assert_eq!(
        read("Resource not accessible by integration"),
        (false, None, None)
    );
}

#[test]
fn with_nothing_remaining_every_client_waits_for_the_reset() {
    let workloads =
        "provider.jobs.running = '1s'\npolling = { clients = 1, wait = 'fixed', interval = '1ms' }";
    for status in [202, 403] {
        let times = Arc::new(Mutex::new(Vec::new()));
        let seen = times.clone();
        let service = Mock::new(move |request| {
            let mut seen = seen.lock().unwrap();
            seen.push(std::time::Instant::now());
            match seen.len() {
                1 => answer(
                    status,
                    &[
                        "Location: /jobs/1",
                        "X-RateLimit-Remaining: 0",
                        "X-RateLimit-Reset: 2",
                    ],
                    "",
                ),
                _ => quick_jobs(request),
            }
        });
        let client = run(&service.url(), workloads).unwrap();
        let times = times.lock().unwrap();
        assert!(
            times[1] - times[0] >= std::time::Duration::from_secs(2),
            "{status}"
        );
        assert_eq!(figures(&client, [JobsCompleted]), [Some(1.0)]);
    }
    let service = Mock::new(|request| {
        accept_all(request).replacen("\r\n", "\r\nX-Shop-Api-Call-Limit: 1/40\r\n", 1)
    });
    let cautions = run(&service.url(), "ingest.backlog = 1")
        .unwrap()
        .cautions
        .join(" ");
    assert!(cautions.contains("x-shop-api-call-limit"), "{cautions}");
}

#[test]
fn a_server_that_closes_idle_connections_costs_no_record_and_doubles_none() {
    let text = "ingest.backlog = 20\nretry.on_ambiguous = 'review'";
    // It closes without a word, so that the next batch is often on its way by then.
    let stored = Arc::new(AtomicUsize::new(0));
    let counted = stored.clone();
    let url = raw_service(move |mut stream| {
        if let Some(request) = Message::read(&mut stream) {
            counted.fetch_add(1, Relaxed);
            stream
                .get_mut()
                .write_all(accept_all(&request).as_bytes())
                .unwrap();
            stream.get_mut().shutdown(std::net::Shutdown::Write).ok();
        }
    });
    let client = run(&url, text).unwrap();
    assert_eq!(
        (figures(&client, [RecordsAccepted]), stored.load(Relaxed)),
        ([Some(20.0)], 20)
    );

    // This one reads the second batch of each connection before it closes, which leaves that in doubt.
    let url = raw_service(|mut stream| {
        if let Some(request) = Message::read(&mut stream) {
            stream
                .get_mut()
                .write_all(accept_all(&request).as_bytes())
                .unwrap();
            Message::read(&mut stream);
        }
    });
    let [dead, sent] = figures(
        &run(&url, &text.replace("20", "6")).unwrap(),
        [RecordsDeadLettered, Requests],
    );
    assert!(
        dead > Some(0.0) && sent == Some(6.0),
        "{dead:?} of {sent:?}"
    );
}

#[test]
fn a_gzipped_answer_is_read() {
    let url = raw_service(|mut stream| {
        while let Some(request) = Message::read(&mut stream) {
            let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            write!(
                zipped,
                "{}",
                json!({ "accepted": request.json()["records"] })
            )
            .unwrap();
            let body = zipped.finish().unwrap();
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            stream
                .get_mut()
                .write_all(&[head.as_bytes(), &body].concat())
                .unwrap();
        }
    });
    assert_eq!(
        figures(&run(&url, "ingest.backlog = 3").unwrap(), [RecordsAccepted]),
        [Some(3.0)]
    );
}

#[test]
fn a_state_that_is_not_where_the_dialect_says_is_never_taken_for_an_end() {
    let nested = answer(200, &[], r#"{"job":{"status":"failed"}}"#);
    let service = scripted(&[accepted(), accepted(), nested]);
    let error = run(&service.url(), POLLER).unwrap_err().to_string();
    assert!(error.contains("state_field"), "{error}");
}
