//! Writes a request. The same code gives its bytes and its size.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST, IF_NONE_MATCH, USER_AGENT};
use http::{Method, Uri};

use super::compiled::{CreateField, RecordField};
use super::ids::{write_etag, write_handle, write_serial};
use super::sink::{Counter, Encoder, Sink, Span};
use super::{
    ANNOUNCE, CLIENT_ID, Environment, Format, HttpRequest, IDEMPOTENCY_KEY, JSON, NDJSON, PREFER,
    REFERENCE, SHIPMENTS_PATH, WEBHOOK_PATH, webhook,
};
use crate::protocol::{Batch, Call, Condition, IdempotencyKey, Request, json};

impl Format {
    /// The size of the request in HTTP/1.1, headers included.
    pub(crate) fn request_bytes(&self, request: &Request) -> u64 {
        let mut counter = Counter::for_request(self.method(&request.call));
        self.write_target(&mut counter, &request.call, &Environment::SIMULATED);
        self.write_request(&mut counter, request, &Environment::SIMULATED);
        counter.0 as u64
    }

    pub(crate) fn encode_request(&self, request: &Request, env: &Environment) -> HttpRequest {
        let mut encoder = Encoder::new();
        let target = encoder.span(|sink| self.write_target(sink, &request.call, env));
        let body = self.write_request(&mut encoder, request, env);
        let (bytes, headers) = encoder.finish();
        let uri = Uri::from_maybe_shared(bytes.slice(target));
        let mut encoded = HttpRequest::new(bytes.slice(body));
        *encoded.method_mut() = self.method(&request.call).clone();
        *encoded.uri_mut() = uri.expect("a dialect's paths are checked at load");
        *encoded.headers_mut() = headers;
        encoded
    }

    /// The body of a poll by POST, with a real service's own id for the job.
    pub(crate) fn encode_poll_body(&self, id: &str) -> Bytes {
        let mut encoder = Encoder::new();
        self.jobs
            .poll
            .write(&mut encoder, |sink, ()| sink.text(json::escape(id)));
        encoder.finish().0
    }

    fn method(&self, call: &Call) -> &'static Method {
        match call {
            Call::Status { .. } => self.dialect.jobs.status_method.as_http(),
            Call::Jobs(_) | Call::Resource { .. } | Call::Resources(_) => &Method::GET,
            Call::Result { .. } | Call::FindJob { .. } | Call::Background => &Method::GET,
            Call::Cancel { .. } => &Method::DELETE,
            _ => &Method::POST,
        }
    }

    fn write_target(&self, sink: &mut impl Sink, call: &Call, env: &Environment) {
        let jobs = &self.jobs;
        match call {
            Call::Create { .. } => sink.text(&self.dialect.jobs.create_path),
            Call::Status { job, .. } | Call::Cancel { job } => jobs.status.write(sink, "", job.0),
            Call::Jobs(listed) => jobs
                .list
                .write_list(sink, listed, |sink, job| write_handle(sink, job.0)),
            Call::Resource { id, .. } => {
                self.resources
                    .path
                    .write_list(sink, &[*id], |sink, id| sink.number(*id))
            }
            Call::Resources(list) => {
                self.resources
                    .list_path
                    .write_list(sink, &list.ids, |sink, id| sink.number(*id))
            }
            Call::Result { job } => jobs.result.write(sink, "", job.0),
            Call::FindJob { reference } => jobs.find.write(sink, env.run_prefix, reference.0),
            Call::Records { .. } => sink.text(&self.dialect.records.path),
            Call::Lookup(_) => sink.text(&self.records.lookup_path),
            Call::Shipments(_) => sink.text(SHIPMENTS_PATH),
            Call::Background => sink.text(&self.dialect.background_path),
            Call::Other(other) => sink.text(&other.path),
            Call::Webhook { .. } => sink.text(WEBHOOK_PATH),
        }
    }

    /// Writes the headers and the body, and returns the byte range of the body.
    fn write_request(&self, sink: &mut impl Sink, request: &Request, env: &Environment) -> Span {
        let call = &request.call;
        sink.text_header(&HOST, env.host);
        sink.text_header(&USER_AGENT, "simctl");
        if !matches!(call, Call::Webhook { .. }) {
            sink.header(&CLIENT_ID, |sink| env.write_handle(sink, request.client.0));
        }
        match call {
            Call::Status {
                condition,
                hold_seconds,
                ..
            } => {
                write_condition(sink, *condition);
                if *hold_seconds > 0 {
                    sink.header(&PREFER, |sink| {
                        sink.text("wait=");
                        sink.number(*hold_seconds);
                    });
                }
                if self.dialect.jobs.polls_by_post() {
                    return self.write_post(sink, call, env);
                }
            }
            _ if self.method(call) == Method::POST => return self.write_post(sink, call, env),
            _ => write_condition(sink, call.condition()),
        }
        0..0
    }

    fn write_post<S: Sink>(&self, sink: &mut S, call: &Call, env: &Environment) -> Span {
        let body = match call {
            Call::Create {
                reference,
                announce,
                key,
            } => {
                write_key(sink, "j", *key, env);
                // A value that the dialect's body has no place for is sent in a header.
                if self.jobs.reference_pointer.is_none() {
                    sink.header(&REFERENCE, |sink| env.write_handle(sink, reference.0));
                }
                if self.jobs.announce_pointer.is_none() && *announce {
                    sink.text_header(&ANNOUNCE, "true");
                }
                let fill = |sink: &mut S, field| match field {
                    CreateField::Reference => env.write_handle(sink, reference.0),
                    CreateField::Announce => sink.text(if *announce { "true" } else { "false" }),
                };
                sink.span(|sink| self.jobs.create.write(sink, fill))
            }
            Call::Records { batch, key } => {
                write_key(sink, "b", *key, env);
                sink.span(|sink| self.write_batch(sink, batch, env))
            }
            Call::Status { job, .. } => sink.span(|sink| {
                self.jobs
                    .poll
                    .write(sink, |sink, ()| write_handle(sink, job.0))
            }),
            Call::Lookup(batch) => sink.span(|sink| self.write_batch(sink, batch, env)),
            Call::Shipments(shipments) => sink.span(|sink| {
                sink.text(r#"{"shipments":"#);
                sink.list(shipments.iter(), |sink, shipment| {
                    sink.text("\"");
                    write_serial(sink, *shipment);
                    sink.text("\"");
                });
                sink.text("}");
            }),
            Call::Webhook { notice, .. } => webhook::write_delivery(sink, notice, env),
            _ => 0..0,
        };
        if !body.is_empty() {
            let is_batch = matches!(call, Call::Records { .. } | Call::Lookup(_));
            let is_ndjson = is_batch && self.dialect.records.is_ndjson();
            sink.text_header(&CONTENT_TYPE, if is_ndjson { NDJSON } else { JSON });
        }
        sink.content_length(body.len());
        body
    }

    fn write_batch<S: Sink>(&self, sink: &mut S, batch: &Batch, env: &Environment) {
        let payload = batch.payload_bytes as usize;
        let count = batch.records.len().max(1);
        let (each, remainder) = (payload / count, payload % count);
        let template = match payload {
            0 => &self.records.record,
            _ => &self.records.record_with_payload,
        };
        let write_record = |sink: &mut S, position: usize| {
            template.write(sink, |sink, field| match field {
                RecordField::Id => env.write_record(sink, batch.records[position], position),
                RecordField::Data => sink.fill(b'x', each + usize::from(position < remainder)),
            });
        };
        let is_ndjson = self.dialect.records.is_ndjson();
        let write_all = |sink: &mut S| {
            if S::ONLY_COUNTS && env.records.is_empty() && remainder == 0 && count > 1 {
                // Our ids have a fixed width, so the records are all of one size.
                let width = sink.span(|sink| write_record(sink, 0)).len();
                return sink.fill(b',', (width + usize::from(!is_ndjson)) * (count - 1));
            }
            for position in 0..batch.records.len() {
                sink.fill(b',', usize::from(position > 0 && !is_ndjson));
                write_record(sink, position);
            }
        };
        if is_ndjson {
            return write_all(sink);
        }
        self.records.batch.write(sink, |sink, ()| {
            sink.text("[");
            write_all(sink);
            sink.text("]");
        });
    }
}

/// `kind` keeps the keys of jobs apart from those of batches, which may have the same handle.
fn write_key(sink: &mut impl Sink, kind: &str, key: Option<IdempotencyKey>, env: &Environment) {
    let Some(key) = key else { return };
    sink.header(&IDEMPOTENCY_KEY, |sink| {
        sink.text("\"");
        sink.text(kind);
        env.write_handle(sink, key.0);
        sink.text("\"");
    });
}

fn write_condition(sink: &mut impl Sink, condition: Condition) {
    match condition {
        Condition::None => {}
        Condition::Tag(tag) => _ = sink.header(&IF_NONE_MATCH, |sink| write_etag(sink, tag)),
        Condition::Any => sink.text_header(&IF_NONE_MATCH, "*"),
    }
}
