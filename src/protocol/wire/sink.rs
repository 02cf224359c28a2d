//! A message is written to a [`Sink`], which either counts its bytes or stores them.

use std::io::{self, Write};
use std::ops::Range;
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::HttpResponse;
use crate::protocol::HttpDate;
use crate::time::Duration;

/// A range of the bytes in a sink.
pub(super) type Span = Range<usize>;

pub(super) trait Sink: Sized {
    /// Whether only the size is wanted, so that parts may be written in any order.
    const ONLY_COUNTS: bool;

    fn position(&self) -> usize;

    /// Adds `width` bytes. `write` produces them, and is called only if the sink stores bytes.
    fn put(&mut self, width: usize, write: impl FnOnce(&mut Vec<u8>));

    /// Adds a header, and returns the byte range of its value.
    fn header(&mut self, name: &HeaderName, value: impl FnOnce(&mut Self)) -> Span;

    fn text_header(&mut self, name: &HeaderName, value: impl AsRef<[u8]>) {
        self.header(name, |sink| sink.text(value));
    }

    fn content_length(&mut self, bytes: usize) {
        self.header(&CONTENT_LENGTH, |sink| sink.number(bytes as u64));
    }

    /// Returns the byte range of what `write` adds.
    fn span(&mut self, write: impl FnOnce(&mut Self)) -> Span {
        let start = self.position();
        write(self);
        start..self.position()
    }

    fn text(&mut self, text: impl AsRef<[u8]>) {
        let text = text.as_ref();
        self.put(text.len(), |bytes| bytes.extend_from_slice(text));
    }

    fn fill(&mut self, byte: u8, count: usize) {
        self.put(count, |bytes| bytes.resize(bytes.len() + count, byte));
    }

    /// Adds text that is `width` bytes long. A sink that only counts does not format it.
    fn formatted(&mut self, width: usize, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) {
        self.put(width, |bytes| write(bytes).expect("a vector can grow"));
    }

    fn number(&mut self, value: impl Into<u64>) {
        let value = value.into();
        let width = if value < 10 { 1 } else { value.ilog10() + 1 };
        self.formatted(width as usize, |out| write!(out, "{value}"));
    }

    /// Adds a time since the Unix epoch in RFC 3339, with so many decimals of a second.
    fn timestamp(&mut self, time: Duration, decimals: u8) {
        let width = "2000-01-01T00:00:00.Z".len() + usize::from(decimals);
        self.put(width, |out| time.write_as_rfc3339(decimals, out));
    }

    /// Uses the first format of RFC 9110 §5.6.7, the only one that may be sent.
    fn date(&mut self, date: HttpDate) {
        self.formatted(29, |out| {
            let time = UNIX_EPOCH + std::time::Duration::from(date.since_epoch());
            write!(out, "{}", httpdate::HttpDate::from(time))
        });
    }

    fn list<T>(&mut self, items: impl Iterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.text("[");
        for (index, item) in items.enumerate() {
            self.fill(b',', usize::from(index > 0));
            write(self, item);
        }
        self.text("]");
    }
}

pub(super) struct Counter(pub usize);

impl Counter {
    /// Starts with the parts of a request that are not its target, headers or body.
    pub(super) fn for_request(method: &http::Method) -> Self {
        Self(method.as_str().len() + "  HTTP/1.1\r\n\r\n".len())
    }

    /// Starts with the parts of a response that are not its headers or body.
    pub(super) fn for_response(status: u16) -> Self {
        Self("HTTP/1.1 200 \r\n\r\n".len() + reason(status).len())
    }
}

/// The reason phrase that hyper sends with a status.
pub(super) fn reason(status: u16) -> &'static str {
    let status = StatusCode::from_u16(status).ok();
    let phrase = status.and_then(|status| status.canonical_reason());
    phrase.unwrap_or("<none>")
}

impl Sink for Counter {
    const ONLY_COUNTS: bool = true;

    fn position(&self) -> usize {
        self.0
    }

    fn put(&mut self, width: usize, _: impl FnOnce(&mut Vec<u8>)) {
        self.0 += width;
    }

    fn header(&mut self, name: &HeaderName, value: impl FnOnce(&mut Self)) -> Span {
        self.0 += name.as_str().len() + ": \r\n".len();
        self.span(value)
    }
}

/// Writes every part of a message into one buffer, which the parts then share.
pub(super) struct Encoder {
    bytes: Vec<u8>,
    headers: Vec<(HeaderName, Span)>,
}

impl Encoder {
    pub(super) fn new() -> Self {
        Self {
            bytes: Vec::with_capacity(384),
            headers: Vec::with_capacity(8),
        }
    }

    pub(super) fn finish(self) -> (Bytes, HeaderMap) {
        let bytes = Bytes::from(self.bytes);
        let mut headers = HeaderMap::with_capacity(self.headers.len());
        for (name, range) in self.headers {
            let value = HeaderValue::from_maybe_shared(bytes.slice(range));
            headers.append(name, value.expect("header values are checked when read"));
        }
        (bytes, headers)
    }

    pub(super) fn into_response(self, status: StatusCode, body: Span) -> HttpResponse {
        let (bytes, headers) = self.finish();
        let mut response = HttpResponse::new(bytes.slice(body));
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        response
    }
}

impl Sink for Encoder {
    const ONLY_COUNTS: bool = false;

    fn position(&self) -> usize {
        self.bytes.len()
    }

    fn put(&mut self, width: usize, write: impl FnOnce(&mut Vec<u8>)) {
        let written = self.span(|encoder| write(&mut encoder.bytes));
        debug_assert_eq!(written.len(), width, "the count and the bytes must agree");
    }

    fn header(&mut self, name: &HeaderName, value: impl FnOnce(&mut Self)) -> Span {
        let range = self.span(value);
        self.headers.push((name.clone(), range.clone()));
        range
    }
}
