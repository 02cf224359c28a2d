//! The one description of a response.

use std::ops::Range;

use bytes::Bytes;
use http::{HeaderName, StatusCode, header};
use rustc_hash::FxHashSet;

use super::shapes::{JobHole, Listing};
use super::sink::{Counter, Encoder, Sink};
use super::spelling::{write_etag, write_handle};
use super::{Context, Format, JSON, PROBLEM_CODES, PROBLEM_JSON, RATELIMIT, RATELIMIT_POLICY};
use super::{json, webhook};
use crate::protocol::{
    Body, JobId, JobView, RecordId, Response, RetryAfter, Rewrite, Rewrites, Verdict,
};

impl Format {
    /// Its size in HTTP/1.1, headers included.
    #[inline]
    pub fn response_bytes(&self, response: &Response) -> u64 {
        let mut counter = Counter("HTTP/1.1 200 \r\n\r\n".len() + reason(response.status).len());
        self.write_response(&mut counter, response, &Context::SIMULATED);
        counter.0 as u64
    }

    pub fn encode_response(&self, response: &Response, context: &Context) -> http::Response<Bytes> {
        let mut encoder = Encoder::new();
        let body = self.write_response(&mut encoder, response, context);
        let (bytes, headers) = encoder.finish();
        let mut encoded = http::Response::new(bytes.slice(body));
        *encoded.status_mut() = response
            .status
            .try_into()
            .expect("a status has three digits");
        *encoded.headers_mut() = headers;
        encoded
    }

    #[inline(always)]
    fn write_response<S: Sink>(
        &self,
        sink: &mut S,
        response: &Response,
        context: &Context,
    ) -> Range<usize> {
        let is_untouched = response.rewrites == Rewrites::NONE;
        macro_rules! header {
            ($name:expr, |$sink:ident| $value:expr) => {
                if is_untouched || self.struck(response).all(|rewrite| rewrite.name != $name) {
                    sink.header(&$name, |$sink| $value);
                }
            };
        }
        if let Some(date) = response.date {
            header!(header::DATE, |sink| sink.date(date));
        }
        match response.retry_after {
            Some(RetryAfter::Seconds(wait)) => {
                header!(header::RETRY_AFTER, |sink| sink.number(wait))
            }
            Some(RetryAfter::Date(date)) => header!(header::RETRY_AFTER, |sink| sink.date(date)),
            Some(RetryAfter::Invalid) | None => {}
        }
        if let Some(tag) = response.etag {
            header!(header::ETAG, |sink| write_etag(sink, tag));
        }
        if let Some(allowance) = response.allowance
            && let Some(limit) = self.limits.get(usize::from(allowance.limit))
        {
            header!(RATELIMIT_POLICY, |sink| sink.text(&limit.policy));
            header!(RATELIMIT, |sink| {
                sink.text(&limit.name);
                sink.text(";r=");
                sink.number(allowance.remaining);
                sink.text(";t=");
                sink.number(allowance.reset_seconds);
            });
        }
        match (&response.body, response.status) {
            (Body::Job(_), _) | (_, 304) => {
                header!(header::CACHE_CONTROL, |sink| sink.text("no-cache"))
            }
            // RFC 6585 §4: a 429 must not be stored.
            (Body::Problem(_), _) => header!(header::CACHE_CONTROL, |sink| sink.text("no-store")),
            _ => {}
        }
        if let (Body::Job(job), 202) = (&response.body, response.status) {
            header!(self.jobs.url_header, |sink| self
                .write_url(sink, job.id, context));
        }
        if !is_untouched {
            self.write_rewrites(sink, response);
        }
        // RFC 9110 §6.4.1: these have no content.
        if matches!(response.status, 204 | 304) {
            return 0..0;
        }
        let body = sink.span(|sink| match &response.body {
            Body::Job(job) => self.write_job(sink, job, context),
            _ => self.write_other_body(sink, response, context),
        });
        let media_type = match response.body {
            Body::Problem(_) => PROBLEM_JSON,
            Body::Result(_) => "application/octet-stream",
            _ => JSON,
        };
        if !body.is_empty() {
            header!(header::CONTENT_TYPE, |sink| sink.text(media_type));
        }
        sink.header(&header::CONTENT_LENGTH, |sink| {
            sink.number(body.len() as u64)
        });
        body
    }

    fn struck(&self, response: &Response) -> impl Iterator<Item = &Rewrite> {
        let rewrites = self.rewrites.iter().enumerate();
        rewrites.filter_map(|(position, rewrite)| {
            response.rewrites.contains(position).then_some(rewrite)
        })
    }

    /// Of two faults on one header, the later wins.
    fn write_rewrites(&self, sink: &mut impl Sink, response: &Response) {
        for (index, rewrite) in self.struck(response).enumerate() {
            let is_last = self
                .struck(response)
                .skip(index + 1)
                .all(|later| later.name != rewrite.name);
            if let Some(value) = rewrite.value.as_ref().filter(|_| is_last) {
                sink.header(&rewrite.name, |sink| sink.text(value));
            }
        }
    }

    fn write_url<S: Sink>(&self, sink: &mut S, job: JobId, context: &Context) {
        if self.dialect.jobs.absolute_url {
            sink.text("http://");
            sink.text(context.host);
        }
        self.jobs
            .status
            .write(sink, |sink| write_handle(sink, job.0));
    }

    #[inline(always)]
    fn write_job<S: Sink>(&self, sink: &mut S, job: &JobView, context: &Context) {
        let start = sink.position();
        self.jobs.documents[job.state as usize].write(sink, |sink, hole| match hole {
            JobHole::Id => write_handle(sink, job.id.0),
            JobHole::Url => self.write_url(sink, job.id, context),
            JobHole::Completed => sink.number(job.completed_sources),
            JobHole::Total => sink.number(job.total_sources),
            JobHole::Updated => sink.timestamp(job.updated_at),
            JobHole::Sources => write_sources(sink, job),
        });
        sink.fill(
            b' ',
            self.status_bytes.saturating_sub(sink.position() - start),
        );
    }

    fn write_other_body<S: Sink>(&self, sink: &mut S, response: &Response, context: &Context) {
        match &response.body {
            Body::Empty | Body::Job(_) => {}
            Body::Problem(problem) => {
                let code = PROBLEM_CODES.iter().find(|(kind, _)| kind == problem);
                write_problem(sink, response.status, code.map(|(_, code)| ("code", *code)));
            }
            Body::Result(bytes) => sink.fill(b'x', *bytes as usize),
            Body::Verdicts(verdicts) => self.write_verdicts(sink, verdicts, context),
            Body::Stored(stored) => self.records.stored.write(sink, |sink, ()| {
                let entry = |sink: &mut S, (position, record): (usize, &RecordId)| {
                    let id = |sink: &mut S, ()| context.write_record(sink, *record, position);
                    self.records.stored_entry.write(sink, id);
                };
                if context.records.is_empty() {
                    return sink.list(stored.iter().enumerate(), entry);
                }
                let stored: FxHashSet<_> = stored.iter().collect();
                let asked = context.records.iter().map(|(record, _)| record).enumerate();
                sink.list(asked.filter(|(_, record)| stored.contains(record)), entry);
            }),
            Body::History(events) => {
                sink.text(r#"{"events":"#);
                sink.list(events.iter(), |sink, event| {
                    webhook::write_event(sink, event, context.calendar)
                });
                sink.text("}");
            }
        }
    }

    fn write_verdicts<S: Sink>(
        &self,
        sink: &mut S,
        verdicts: &[(RecordId, Verdict)],
        context: &Context,
    ) {
        self.records.answer.write(sink, |sink, listing| {
            let is_listed = |verdict: Verdict| match listing {
                _ if verdict == Verdict::Unknown => false,
                Listing::Accepted => verdict == Verdict::Accepted,
                Listing::Rejected => verdict != Verdict::Accepted,
                Listing::All => true,
            };
            let entry =
                |sink: &mut S, (position, (record, verdict)): (usize, &(RecordId, Verdict))| {
                    let id = |sink: &mut S, ()| context.write_record(sink, *record, position);
                    self.records.entries[*verdict as usize].write(sink, id);
                };
            if !S::COUNTS || !context.records.is_empty() {
                return sink.list(
                    verdicts
                        .iter()
                        .enumerate()
                        .filter(|(_, judged)| is_listed(judged.1)),
                    entry,
                );
            }
            // Our ids have one width, so a run of like verdicts is measured by its first.
            let runs = verdicts
                .chunk_by(|a, b| a.1 == b.1)
                .filter(|run| is_listed(run[0].1));
            sink.list(runs, |sink, run| {
                let width = sink.span(|sink| entry(sink, (0, &run[0]))).len();
                sink.fill(b',', (width + 1) * (run.len() - 1));
            });
        });
    }
}

/// The model counts failed sources and does not name them, so they are listed last.
fn write_sources(sink: &mut impl Sink, job: &JobView) {
    sink.list(1..=job.total_sources, |sink, source| {
        sink.text(r#"{"source":"#);
        sink.number(source);
        let has_failed = job.total_sources - source < job.failed_sources;
        sink.text(if has_failed {
            r#","status":"failed"}"#
        } else {
            r#","status":"completed"}"#
        });
    });
}

/// RFC 9457, with one further member, already escaped.
fn write_problem(sink: &mut impl Sink, status: u16, member: Option<(&str, &str)>) {
    sink.text(r#"{"type":"about:blank","title":""#);
    sink.text(reason(status));
    sink.text(r#"","status":"#);
    sink.number(status);
    if let Some((name, value)) = member {
        [",\"", name, "\":\"", value, "\""]
            .iter()
            .for_each(|part| sink.text(part));
    }
    sink.text("}");
}

/// The phrase that hyper sends.
#[inline]
pub fn reason(status: u16) -> &'static str {
    StatusCode::from_u16(status)
        .ok()
        .and_then(|status| status.canonical_reason())
        .unwrap_or("<none>")
}

/// Why a request never reached the provider. The detail never quotes the request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub status: StatusCode,
    pub detail: String,
    /// The methods that the path does take.
    pub allow: Option<&'static str>,
}

impl Rejection {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            status,
            detail: detail.into(),
            allow: None,
        }
    }

    pub fn encode(&self) -> http::Response<Bytes> {
        let mut encoder = Encoder::new();
        let detail = json::escape(&self.detail);
        let body =
            encoder.span(|sink| write_problem(sink, self.status.into(), Some(("detail", &detail))));
        let headers: [(HeaderName, _); 2] = [
            (header::CONTENT_TYPE, Some(PROBLEM_JSON)),
            (header::ALLOW, self.allow),
        ];
        for (name, value) in headers {
            value.map(|value| encoder.header(&name, |sink| sink.text(value)));
        }
        let (bytes, headers) = encoder.finish();
        let mut encoded = http::Response::new(bytes.slice(body));
        (*encoded.status_mut(), *encoded.headers_mut()) = (self.status, headers);
        encoded
    }
}
