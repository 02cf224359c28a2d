use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::signer::Signer;
use super::*;
use crate::protocol::{ResourceList, ResourceView, *};
use crate::time::{Duration, Time};

const HANDLE: Handle = Handle {
    slot: 7,
    serial: 300,
};
const TAG: ETag = ETag {
    job_serial: 300,
    version: 2,
};
const ENV: Environment = Environment::SIMULATED;
const EVENT: Event = Event {
    id: 4,
    shipment: 9,
    sequence: 12,
    status: ShipmentStatus::Exception,
    occurred: Time::at(Duration::from_nanos(1_234_567_891)),
};
const OTHER_DIALECT: &str = r#"
    [jobs]
    create_body = '{"kind": "export"}'
    status_path = "/v1/tasks/{id}?v=2"
    url_field = "links.self"
    state_field = "task.phase"
    states = { partial = ["Mixed", "so-so"] }
    [records]
    body = '"{records}"'
    record = '{"key": {"number": "{id}"}, "mail": "u{id}@example.com", "carrier": 3011}'
    accepted_field = "data.results"
    rejected_field = "data.results"
    code_field = "error.code"
    codes = { accepted = 0, duplicate = -7 }
"#;

fn format(dialect: &str) -> Format {
    let rewrites = [
        ("retry-after", Some("2.0")),
        ("date", None),
        ("x-cache", Some("HIT")),
    ];
    let rewrites = rewrites.map(|(name, value)| Rewrite::new(name, value).unwrap());
    let limits = vec![("slow \"é\"".into(), "0.5/s".parse().unwrap())];
    let dialect = toml::from_str(dialect).unwrap();
    Format::new(dialect, rewrites.into(), limits, 200, 100)
}

fn batch(payload_bytes: u64) -> Box<Batch> {
    Box::new(Batch {
        records: (0..5).map(RecordId).collect(),
        payload_bytes,
    })
}

fn request(call: Call) -> Request {
    let client = ClientId(HANDLE);
    Request { client, call }
}

fn exchanges() -> Vec<(Call, Response)> {
    let job = JobId(HANDLE);
    let reference = ClientId(HANDLE);
    let key = Some(IdempotencyKey(HANDLE));
    let view = JobView {
        id: job,
        state: JobState::Partial,
        completed_sources: 12,
        failed_sources: 2,
        total_sources: 12,
        updated_at: ENV.now,
    };
    let codes = Dialect::default().records.codes;
    let verdicts = (0..).map(RecordId).zip(codes.all().map(|row| row.0));
    let ok = |body| Response::new(200, body);
    let hinted = |status, body| Response {
        date: Some(HttpDate::at(ENV.now)),
        retry_after: Some(RetryAfter::Seconds(120)),
        etag: Some(TAG),
        allowance: Some(Allowance {
            limit: 0,
            remaining: 10,
            reset_seconds: 3,
        }),
        ..Response::new(status, body)
    };
    let create = Call::Create {
        reference,
        announce: true,
        key,
    };
    let poll = |condition| Call::Status {
        job,
        condition,
        hold_seconds: 0,
    };
    let write = |batch| Call::Records { batch, key };
    let resource = ResourceView {
        id: 17,
        version: 3,
        has_ended: true,
    };
    let history = Body::History(vec![EVENT]);
    let throttled = hinted(429, Body::Problem(Problem::RateLimited));
    vec![
        (create, hinted(202, Body::Job(view))),
        (poll(Condition::Tag(TAG)), hinted(304, Body::Empty)),
        (poll(Condition::Any), ok(Body::Job(view))),
        (
            Call::Status {
                job,
                condition: Condition::None,
                hold_seconds: 25,
            },
            ok(Body::Job(view)),
        ),
        (Call::Jobs([job, job].into()), ok(Body::Jobs(vec![view; 2]))),
        (
            Call::Resource {
                id: 17,
                condition: Condition::Tag(TAG),
            },
            ok(Body::Resource(resource)),
        ),
        (
            Call::Resources(Box::new(ResourceList {
                ids: vec![0, 17],
                condition: Condition::None,
            })),
            ok(Body::Resources(vec![resource; 2])),
        ),
        (Call::Result { job }, ok(Body::Result(1_000))),
        (Call::Cancel { job }, Response::error(404)),
        (Call::FindJob { reference }, throttled),
        (write(batch(103)), ok(Body::Verdicts(verdicts.collect()))),
        (Call::Lookup(batch(0)), ok(Body::Stored(vec![RecordId(3)]))),
        (Call::Shipments([1, 9].into()), ok(history)),
        (Call::Background, Response::new(204, Body::Empty)),
    ]
}

fn size(first_line: String, headers: &HeaderMap, body: &Bytes) -> u64 {
    let mut head = first_line;
    for (name, value) in headers {
        head += &format!("\r\n{name}: {}", value.to_str().unwrap());
    }
    (head.len() + "\r\n\r\n".len() + body.len()) as u64
}

#[test]
fn the_count_is_the_size_of_what_is_encoded() {
    for format in ["", OTHER_DIALECT].map(format) {
        for (call, mut response) in exchanges() {
            let request = request(call);
            let sent = format.encode_request(&request, &ENV);
            let line = format!("{} {} HTTP/1.1", sent.method(), sent.uri());
            let expected = size(line, sent.headers(), sent.body());
            assert_eq!(format.request_bytes(&request), expected);
            assert_eq!(request_size(&sent), expected);
            for rewrite in 0..4 {
                let sent = format.encode_response(&response, &ENV);
                let line = format!("HTTP/1.1 {}", sent.status());
                let expected = size(line, sent.headers(), sent.body()) + Padding::of(&sent);
                assert_eq!(format.response_bytes(&response), expected);
                assert_eq!(response_size(&sent), expected);
                response.rewrites.insert(rewrite);
            }
        }
    }
}

#[test]
fn an_answer_reads_back_as_it_was_written() {
    for format in ["", OTHER_DIALECT].map(format) {
        for (call, response) in exchanges() {
            let sent = format.encode_response(&response, &ENV);
            let mut read = read_head(&sent);
            if read.is_success() {
                read.body = format.read_body(&call, &sent, &ENV).unwrap();
            }
            assert_eq!(read, response);
        }
    }
}

#[test]
fn a_request_reads_back_as_it_was_written() {
    let handle = "0000012c00000007";
    let parsed_batch = |payload_bytes, key| ParsedBatch {
        ids: (0..5).map(|id| format!("{id:010}")).collect(),
        contents: Vec::new(),
        payload_bytes,
        key,
    };
    let key = |kind| Some(format!("{kind}{handle}"));
    for format in ["", OTHER_DIALECT].map(format) {
        for (call, _) in exchanges() {
            let expected = match &call {
                Call::Create { .. } => ParsedCall::Create(ParsedCreate {
                    reference: Some(handle.into()),
                    announce: true,
                    key: key("j"),
                }),
                Call::FindJob { .. } => ParsedCall::FindJob(handle.into()),
                Call::Records { .. } => ParsedCall::Records(parsed_batch(103, key("b"))),
                Call::Lookup(_) => ParsedCall::Lookup(parsed_batch(0, None)),
                other => ParsedCall::Typed(other.clone()),
            };
            let sent = format.encode_request(&request(call), &ENV);
            let mut read = format.read_request(&sent).unwrap();
            if let ParsedCall::Records(batch) | ParsedCall::Lookup(batch) = &mut read {
                assert_eq!(std::mem::take(&mut batch.contents).len(), 5);
            }
            assert_eq!(read, expected);
        }
    }
}

#[test]
fn a_key_may_hold_the_characters_that_a_json_pointer_escapes() {
    let document = serde_json::json!({"a/b": [{"~1": "{id}"}]});
    let pointer = json::pointer_to(&document, "{id}").unwrap();
    assert_eq!(json::get(&document, &pointer).unwrap(), "{id}");
    assert_eq!(json::field(&document, "a/b.0.~1").unwrap(), "{id}");
}

#[test]
fn a_fractional_rate_is_a_whole_policy() {
    let sent = format("").encode_response(&exchanges()[0].1, &ENV);
    let policy = &sent.headers()["ratelimit-policy"];
    assert_eq!(policy, r#""slow \"_\"";q=1;w=2"#);
}

#[test]
fn a_delivery_is_authentic_only_if_unchanged_fresh_and_signed_with_the_secret() {
    let signers =
        ["whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "b3RoZXI="].map(|key| Signer::new(key).unwrap());
    let [ours, theirs] = signers.each_ref().map(|signer| Environment {
        signer: Some(signer),
        ..ENV
    });
    let call = |authentic| Call::Webhook {
        notice: Box::new(Notice::Shipment(EVENT)),
        authentic,
    };
    let sent = format("").encode_request(&request(call(true)), &ours);
    assert_eq!(read_delivery(&sent, &ours), Some(call(true)));
    assert_eq!(read_delivery(&sent, &theirs), Some(call(false)));
    let later = Environment {
        now: ours.now + Duration::from_secs(301),
        ..ours
    };
    assert_eq!(read_delivery(&sent, &later), Some(call(false)));
    let changed = sent.map(|body| [&body[..], b" "].concat().into());
    assert_eq!(read_delivery(&changed, &ours), Some(call(false)));
}

fn header_value() -> impl Strategy<Value = HeaderValue> {
    let text = prop_oneof![
        "[ -~\u{80}-\u{ff}]{0,40}",
        "[-+]?[0-9]{1,30}(\\.[0-9])?",
        "(Sun|Fri), [0-9]{2} (Feb|Nov) [0-9]{4} [0-9]{2}:[0-9]{2}:[0-9]{2} GMT",
        "(\"[a-z]\";r=-?[0-9]{1,17};t=[0-9]{1,17},? ?){1,3}",
        "((W/)?\"[0-9a-f+é]{11,13}\",? ?){1,3}",
    ];
    text.prop_map(|text| HeaderValue::from_bytes(text.trim().as_bytes()).unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_header_fault_means_the_same_on_the_wire_as_in_simulation(
        name in prop::sample::select(&["retry-after", "date", "ratelimit"][..]),
        value in header_value(),
    ) {
        let Ok(rewrite) = Rewrite::new(name, Some(str::from_utf8(value.as_bytes()).unwrap())) else {
            return Ok(());
        };
        let mut response = exchanges().remove(1).1;
        rewrite.apply(&mut response);
        response.rewrites.insert(0);
        let limits = vec![("a".into(), "1/s".parse().unwrap())];
        let sent = Format::new(Dialect::default(), vec![rewrite], limits, 0, 0).encode_response(&response, &ENV);
        prop_assert_eq!(&sent.headers()[name], &value);
        let read = read_head(&sent);
        prop_assert_eq!(read.hint(ENV.calendar, Time::ZERO), response.hint(ENV.calendar, Time::ZERO));
        prop_assert_eq!((read.date, read.allowance), (response.date, response.allowance));
    }

    #[test]
    fn the_current_tag_matches_whatever_else_is_listed(before in header_value(), after in header_value()) {
        let request = http::Request::get("/jobs/0000012c00000007")
            .header("if-none-match", before)
            .header("if-none-match", "\"x\", W/\"0000012c0002\" ,\"0000012c0001\"")
            .header("if-none-match", after);
        let read = format("").read_request(&request.body(Bytes::new()).unwrap());
        let matches = matches!(read, Ok(ParsedCall::Typed(Call::Status { condition, .. })) if condition.matches(TAG));
        prop_assert!(matches);
    }

    #[test]
    fn any_key_and_body_is_read_or_gets_a_400(key in header_value(), body in "[\\[\\]{}:,\"a-z0-9]{0,20}|\\{\\}") {
        for path in ["/jobs", "/records", "/records/lookup", "/shipments/events"] {
            let request = http::Request::post(path).header("idempotency-key", &key);
            let read = format("").read_request(&request.body(body.clone().into()).unwrap());
            prop_assert!(read.err().is_none_or(|rejection| rejection.status == 400));
        }
    }
}
