//! `serve --upstream`: what is admitted passes through as it is.

use std::io::Write;
use std::sync::{Mutex, mpsc};

use super::serve_harness::{
    Message, Mock, Provider, answer, eventually, raw_service, read_through,
};
use crate::metrics::Metric::*;

/// Only so that a fault fails a test and does not hang it.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

#[test]
fn a_request_and_its_answer_pass_unchanged_and_only_to_the_upstream() {
    let headers = [
        "Content-Type: text/csv",
        "Set-Cookie: a=1",
        "Date: Sun, 06 Nov 1994 08:49:37 GMT",
        "Keep-Alive: timeout=5",
    ];
    let service = Mock::new(move |_| answer(207, &headers, "a;é"));
    let elsewhere = Mock::new(|_| answer(200, &[], ""));
    let provider = Provider::in_front_of(&format!("{}/base/", service.url()), "");
    let mut client = provider.connect();
    let sent = ["Authorization: Bearer t", "Connection: X-Hop", "X-Hop: 1"];
    client.send("PATCH /jobs/a%20b?x=1&y=%2F", &sent, "not json");
    let got = client.read().unwrap();
    assert_eq!((got.status(), &*got.body), (207, "a;é"));
    for line in &headers[..3] {
        let (name, value) = line.split_once(": ").unwrap();
        assert_eq!(got.header(&name.to_lowercase()), Some(value));
    }
    assert_eq!(got.header("keep-alive"), None);
    client.get(&format!("{}/x", elsewhere.url()), &[]);
    client.send(&format!("CONNECT 127.0.0.1:{}", elsewhere.port), &[], "");
    assert_eq!(client.read().unwrap().status(), 404);

    let requests = service.requests();
    assert_eq!(
        requests[0].first_line,
        "PATCH /base/jobs/a%20b?x=1&y=%2F HTTP/1.1"
    );
    let host = format!("127.0.0.1:{}", service.port);
    let seen = ["authorization", "host", "x-hop"].map(|name| requests[0].header(name));
    assert_eq!(
        (seen, &*requests[0].body),
        ([Some("Bearer t"), Some(&*host), None], "not json")
    );
    assert_eq!(
        (&*requests[1].first_line, elsewhere.requests().len()),
        ("GET /base/x HTTP/1.1", 0)
    );
    assert_eq!(
        provider.figures([Requests, ClientMistakes, JobsStarted, RecordsDuplicated]),
        [Some(2.0), Some(0.0), None, None]
    );
}

#[test]
fn both_bodies_are_streamed() {
    // Neither side goes on until the other has the first part, so buffering would hang the test.
    let (go_on, may_go_on) = mpsc::channel();
    let (has_start, start_came) = mpsc::channel();
    let may_go_on = Mutex::new(may_go_on);
    let url = raw_service(move |mut stream| {
        read_through(&mut stream, "first");
        has_start.send(()).unwrap();
        read_through(&mut stream, "last\r\n0\r\n\r\n");
        let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
        write!(stream.get_mut(), "{head}7\r\ndata: 1\r\n").unwrap();
        may_go_on.lock().unwrap().recv().unwrap();
        write!(stream.get_mut(), "7\r\ndata: 2\r\n0\r\n\r\n").unwrap();
    });
    let provider = Provider::in_front_of(&url, "");
    let mut client = provider.connect();
    client.write(
        "POST /chat HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n",
    );
    start_came
        .recv_timeout(std::time::Duration::from_secs(60))
        .unwrap();
    client.write("4\r\nlast\r\n0\r\n\r\n");
    assert!(
        client
            .read_through("data: 1")
            .contains("Content-Type: text/event-stream")
    );
    go_on.send(()).unwrap();
    assert!(client.read_through("0\r\n\r\n").contains("data: 2"));
}

#[test]
fn a_refused_request_never_gets_there_and_a_lost_one_does() {
    let service = Mock::new(|request| answer(200, &["X-Old: 1"], &request.body.len().to_string()));
    let provider = Provider::in_front_of(
        &service.url(),
        "serve.max_body = 100
         provider.limits.uploads = { rate = '1/h', route = 'PUT /files/{name}' }
         faults.cut = { kind = 'reset', route = 'POST /pay' }
         faults.strip = { kind = 'header', name = 'x-old', remove = true }",
    );
    let mut client = provider.connect();
    let large = "x".repeat(3_000_000);
    let mut upload = || {
        client.send("PUT /files/a", &[], &large);
        client.read().unwrap()
    };
    let first = upload();
    assert_eq!((&*first.body, first.header("x-old")), ("3000000", None));
    assert_eq!(upload().status(), 429);
    let mut payer = provider.connect();
    payer.send("POST /pay", &[], "5");
    assert!(payer.is_closed());
    assert_eq!(
        Vec::from_iter(service.requests().iter().map(|request| request.body.len())),
        [3_000_000, 1]
    );
}

#[test]
fn the_upstreams_own_answers_are_graded_as_far_as_they_can_be() {
    let grade = |status, header: &'static str, body: &'static str, metric| {
        let service = Mock::new(move |_| answer(status, &[header], body));
        let provider = Provider::in_front_of(&service.url(), "");
        let mut client = provider.connect();
        (0..3).for_each(|_| drop(client.get("/v1/things/1", &[])));
        provider.figures([metric])[0]
    };
    assert_eq!(grade(429, "Retry-After: 60", "", EarlyRetries), Some(2.0));
    assert_eq!(grade(202, "Retry-After: 60", "", EarlyPolls), Some(2.0));
    assert_eq!(
        grade(400, "A: b", "no such field", HopelessRetries),
        Some(1.0)
    );
    assert_eq!(grade(400, "A: b", "Rate exceeded", HopelessRetries), None);
    assert_eq!(grade(404, "A: b", "", HopelessRetries), None);
}

#[test]
fn an_upstream_that_is_down_gives_502_and_is_reported() {
    // Bound, so that the port stays ours, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let provider = Provider::in_front_of(&format!("http://{}", socket.local_addr().unwrap()), "");
    assert_eq!(provider.connect().get("/", &[]).status(), 502);
    assert!(
        provider
            .stop()
            .measurement
            .cautions
            .join(" ")
            .contains("upstream did not answer")
    );
}

#[test]
fn an_answer_that_the_upstream_loses_or_cuts_does_not_clear_a_resend() {
    for (start, resends) in [
        ("", Some(1.0)),
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut", None),
    ] {
        let url = raw_service(move |mut stream| {
            read_through(&mut stream, "amount=5");
            stream.get_mut().write_all(start.as_bytes()).unwrap();
        });
        let provider = Provider::in_front_of(&url, "");
        for _ in 0..2 {
            let mut client = provider.connect();
            client.send("POST /v1/charges", &[], "amount=5");
            assert!(client.read().is_none_or(|cut| cut.body.len() < 9));
        }
        provider.report();
        assert_eq!(provider.figures([UnsafeResends]), [resends], "{start}");
    }
}

#[test]
fn a_chunked_body_passes_with_its_trailer_whatever_the_method() {
    let url = raw_service(|mut stream| {
        let request = read_through(&mut stream, "sum: 3\r\n\r\n");
        stream
            .get_mut()
            .write_all(answer(200, &[], &request).as_bytes())
            .unwrap();
    });
    let provider = Provider::in_front_of(&url, "");
    let mut client = provider.connect();
    client.write("GET /search HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nTrailer: sum\r\n\r\n3\r\nabc\r\n0\r\nsum: 3\r\n\r\n");
    assert!(
        client
            .read()
            .unwrap()
            .body
            .ends_with("3\r\nabc\r\n0\r\nsum: 3\r\n\r\n")
    );
}

#[test]
fn a_client_that_hangs_up_frees_its_place_and_its_connection_to_the_upstream() {
    let (events, seen) = mpsc::channel();
    let url = raw_service(move |mut stream| {
        let request = Message::read(&mut stream).unwrap();
        if request.first_line.contains("/slow") {
            events.send("came").unwrap();
            assert!(Message::read(&mut stream).is_none());
            events.send("closed").unwrap();
        } else {
            write!(stream.get_mut(), "{}", answer(200, &[], "")).unwrap();
        }
    });
    // The first goes before its latency is over, and must still take effect.
    for (latency, waits_for_it) in [("200ms", false), ("0s", true)] {
        let text = format!("provider = {{ concurrency = 1, latency = '{latency}' }}");
        let provider = Provider::in_front_of(&url, &text);
        let mut leaver = Some(provider.connect());
        leaver.as_mut().unwrap().send("POST /slow", &[], "");
        eventually(|| (provider.report()["requests"] == 1).then_some(()));
        leaver = leaver.filter(|_| waits_for_it);
        assert_eq!(seen.recv_timeout(PATIENCE), Ok("came"));
        drop(leaver);
        assert_eq!(seen.recv_timeout(PATIENCE), Ok("closed"));
        assert_eq!(provider.connect().get("/quick", &[]).status(), 200);
        let cautions = provider.stop().measurement.cautions;
        assert!(!cautions.join(" ").contains("502"), "{cautions:?}");
    }
}

#[test]
fn an_early_413_reaches_a_client_that_sends_its_whole_upload_first() {
    let url = raw_service(|mut stream| {
        read_through(&mut stream, "\r\n\r\n");
        write!(
            stream.get_mut(),
            "{}",
            answer(413, &["Connection: close"], "big")
        )
        .unwrap();
    });
    let upload = "x".repeat(16 << 20);
    for provider in [Provider::in_front_of(&url, ""), Provider::serve("")] {
        for _ in 0..10 {
            assert_eq!(
                provider.connect().post("/records", &[], &upload).status(),
                413
            );
        }
    }
}

#[test]
fn via_is_added_and_a_signed_host_is_kept() {
    let service = Mock::new(|_| answer(200, &["Via: 1.1 cache"], ""));
    let provider = Provider::in_front_of(&service.url(), "");
    let mut client = provider.connect();
    let signed =
        "Authorization: AWS4-HMAC-SHA256 Credential=k, SignedHeaders=host;x-amz-date, Signature=0";
    client.send("GET /", &[signed], "");
    let head = client.read_through("\r\n\r\n").to_lowercase();
    assert!(
        head.contains("via: 1.1 cache\r\nvia: 1.1 simctl\r\n"),
        "{head}"
    );
    client.write("GET / HTTP/1.0\r\n\r\n");
    client.read().unwrap();
    let requests = service.requests();
    assert_eq!(requests[0].header("host"), Some("test"));
    let vias = [0, 1].map(|place| requests[place].header("via"));
    assert_eq!(vias, [Some("1.1 simctl"), Some("1.0 simctl")]);
}

#[test]
fn interim_answers_a_304s_length_and_an_errors_trailers_are_passed_on() {
    let service = Mock::new(|request| {
        match &request.first_line[..10] {
        "GET /hints" => format!("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n{}", answer(200, &[], "ok")),
        "GET /cache" => "HTTP/1.1 304 Not Modified\r\nContent-Length: 1234\r\n\r\n".into(),
        _ => "HTTP/1.1 400 X\r\nTransfer-Encoding: chunked\r\nTrailer: x-why\r\n\r\n2\r\nno\r\n0\r\nx-why: 7\r\n\r\n".into(),
    }
    });
    let provider = Provider::in_front_of(&service.url(), "");
    let mut client = provider.connect();
    let interim = client.get("/hints", &[]);
    assert_eq!(
        (interim.status(), interim.header("link")),
        (103, Some("</a>"))
    );
    assert_eq!(client.read().unwrap().body, "ok");

    client.send("GET /cache", &[], "");
    let head = client.read_through("\r\n\r\n").to_lowercase();
    assert!(
        head.contains(" 304 ") && head.contains("content-length: 1234"),
        "{head}"
    );

    client.send("GET /error", &["TE: trailers", "Connection: TE"], "");
    assert!(client.read_through("\r\n\r\n").starts_with("HTTP/1.1 400"));
    assert_eq!(
        client.read_through("\r\n\r\n").to_lowercase(),
        "2\r\nno\r\n0\r\nx-why: 7\r\n\r\n"
    );
    assert_eq!(service.requests()[2].header("te"), Some("trailers"));

    // RFC 9110 §15.2: an HTTP/1.0 client gets no interim answer.
    client.write("GET /hints HTTP/1.0\r\n\r\n");
    assert_eq!(client.read().unwrap().status(), 200);
}
