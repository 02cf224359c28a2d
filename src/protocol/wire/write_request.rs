//! The one description of a request.

use std::ops::Range;

use bytes::Bytes;
use http::{HeaderName, Method, header};

use super::shapes::{CreateHole, RecordHole};
use super::sink::{Counter, Encoder, Sink};
use super::spelling::{write_etag, write_handle, write_serial};
use super::{ANNOUNCE, CLIENT_ID, Context, Format, IDEMPOTENCY_KEY, JSON, REFERENCE};
use super::{SHIPMENTS_PATH, WEBHOOK_PATH, webhook};
use crate::protocol::{Batch, Call, Condition, Request};

struct Written {
    method: &'static Method,
    target: Range<usize>,
    body: Range<usize>,
}

impl Format {
    /// Its size in HTTP/1.1, headers included.
    #[inline]
    pub fn request_bytes(&self, request: &Request) -> u64 {
        let mut counter = Counter("  HTTP/1.1\r\n\r\n".len());
        let written = self.write_request(&mut counter, request, &Context::SIMULATED);
        (counter.0 + written.method.as_str().len()) as u64
    }

    pub fn encode_request(&self, request: &Request, context: &Context<'_>) -> http::Request<Bytes> {
        let mut encoder = Encoder::new();
        let written = self.write_request(&mut encoder, request, context);
        let (bytes, headers) = encoder.finish();
        let mut encoded = http::Request::new(bytes.slice(written.body));
        *encoded.method_mut() = written.method.clone();
        *encoded.uri_mut() = http::Uri::from_maybe_shared(bytes.slice(written.target))
            .expect("a dialect's paths are checked at load");
        *encoded.headers_mut() = headers;
        encoded
    }

    #[inline(always)]
    fn write_request<S: Sink>(
        &self,
        sink: &mut S,
        request: &Request,
        context: &Context,
    ) -> Written {
        let call = &request.call;
        let target = sink.span(|sink| self.write_target(sink, call, context));
        sink.header(&header::HOST, |sink| sink.text(context.host));
        sink.header(&header::USER_AGENT, |sink| sink.text("simctl"));
        if !matches!(call, Call::Webhook { .. }) {
            sink.header(&CLIENT_ID, |sink| {
                context.write_handle(sink, request.client.0)
            });
        }
        let (method, body) = match call {
            Call::Status { condition, .. } => {
                write_condition(sink, *condition);
                (&Method::GET, 0..0)
            }
            Call::Result { .. } | Call::FindJob { .. } | Call::Background => (&Method::GET, 0..0),
            Call::Cancel { .. } => (&Method::DELETE, 0..0),
            _ => (&Method::POST, self.write_post(sink, call, context)),
        };
        Written {
            method,
            target,
            body,
        }
    }

    #[inline(always)]
    fn write_target<S: Sink>(&self, sink: &mut S, call: &Call, context: &Context) {
        match call {
            Call::Create { .. } => sink.text(&self.dialect.jobs.create_path),
            Call::Status { job, .. } | Call::Cancel { job } => {
                self.jobs
                    .status
                    .write(sink, |sink| write_handle(sink, job.0));
            }
            Call::Result { job } => self
                .jobs
                .result
                .write(sink, |sink| write_handle(sink, job.0)),
            Call::FindJob { reference } => {
                self.jobs
                    .find
                    .write(sink, |sink| context.write_handle(sink, reference.0));
            }
            Call::Records { .. } => sink.text(&self.dialect.records.path),
            Call::Lookup(_) => sink.text(&self.records.lookup_path),
            Call::Shipments(_) => sink.text(SHIPMENTS_PATH),
            Call::Background => sink.text(&self.dialect.background_path),
            Call::Webhook { .. } => sink.text(WEBHOOK_PATH),
        }
    }

    fn write_post<S: Sink>(&self, sink: &mut S, call: &Call, context: &Context) -> Range<usize> {
        if let Call::Create { key: Some(key), .. } | Call::Records { key: Some(key), .. } = call {
            sink.header(&IDEMPOTENCY_KEY, |sink| {
                sink.text(if matches!(call, Call::Create { .. }) {
                    "\"j"
                } else {
                    "\"b"
                });
                context.write_handle(sink, key.0);
                sink.text("\"");
            });
        }
        let body = match call {
            Call::Create {
                reference,
                announce,
                ..
            } => {
                let mut fill = |sink: &mut S, hole| match hole {
                    CreateHole::Reference => context.write_handle(sink, reference.0),
                    CreateHole::Announce => sink.text(if *announce { "true" } else { "false" }),
                };
                // What the dialect's body has no place for travels in a header.
                let mut in_header = |name: &HeaderName, hole| {
                    sink.header(name, |sink| fill(sink, hole));
                };
                if self.jobs.reference.is_none() {
                    in_header(&REFERENCE, CreateHole::Reference);
                }
                if self.jobs.announce.is_none() && *announce {
                    in_header(&ANNOUNCE, CreateHole::Announce);
                }
                sink.span(|sink| self.jobs.create.write(sink, &mut fill))
            }
            Call::Records { batch, .. } | Call::Lookup(batch) => {
                sink.span(|sink| self.write_batch(sink, batch, context))
            }
            Call::Shipments(shipments) => sink.span(|sink| {
                sink.text(r#"{"shipments":"#);
                sink.list(shipments.iter(), |sink, shipment| {
                    sink.text("\"");
                    write_serial(sink, *shipment);
                    sink.text("\"");
                });
                sink.text("}");
            }),
            Call::Webhook { notice, .. } => webhook::write_delivery(sink, notice, context),
            _ => 0..0,
        };
        if !body.is_empty() {
            sink.header(&header::CONTENT_TYPE, |sink| sink.text(JSON));
        }
        sink.header(&header::CONTENT_LENGTH, |sink| {
            sink.number(body.len() as u64)
        });
        body
    }

    fn write_batch<S: Sink>(&self, sink: &mut S, batch: &Batch, context: &Context) {
        let (payload, count) = (batch.payload_bytes as usize, batch.records.len().max(1));
        let (each, spare) = (payload / count, payload % count);
        let shapes = &self.records;
        let template = if payload == 0 {
            &shapes.record
        } else {
            &shapes.record_with_payload
        };
        shapes.batch.write(sink, |sink, ()| {
            sink.list(
                batch.records.iter().enumerate(),
                |sink, (position, record)| {
                    template.write(sink, |sink, hole| match hole {
                        RecordHole::Id => context.write_record(sink, *record, position),
                        RecordHole::Data => sink.fill(b'x', each + usize::from(position < spare)),
                    });
                },
            );
        });
    }
}

#[inline]
fn write_condition(sink: &mut impl Sink, condition: Condition) {
    match condition {
        Condition::None => return,
        Condition::Tag(tag) => sink.header(&header::IF_NONE_MATCH, |sink| write_etag(sink, tag)),
        Condition::Any => sink.header(&header::IF_NONE_MATCH, |sink| sink.text("*")),
    };
}
