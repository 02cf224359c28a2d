//! Where a message's description goes: to a count of its bytes, or to the bytes themselves.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::protocol::HttpDate;
use crate::time::Duration;

pub(super) trait Sink: Sized {
    /// Whether only the size matters, so that order does not.
    const COUNTS: bool;

    fn position(&self) -> usize;

    /// Takes `width` bytes, which `write` appends only if they are wanted.
    fn put(&mut self, width: usize, write: impl FnOnce(&mut Vec<u8>));

    /// Gives where its value lies.
    fn header(&mut self, name: &HeaderName, value: impl FnOnce(&mut Self)) -> Range<usize>;

    #[inline]
    fn span(&mut self, write: impl FnOnce(&mut Self)) -> Range<usize> {
        let start = self.position();
        write(self);
        start..self.position()
    }

    #[inline]
    fn text(&mut self, text: impl AsRef<[u8]>) {
        let text = text.as_ref();
        self.put(text.len(), |bytes| bytes.extend_from_slice(text));
    }

    #[inline]
    fn fill(&mut self, byte: u8, count: usize) {
        self.put(count, |bytes| bytes.resize(bytes.len() + count, byte));
    }

    #[inline]
    fn digits<const RADIX: u64>(&mut self, mut value: u64, width: usize) {
        self.put(width, |bytes| {
            let start = bytes.len();
            bytes.resize(start + width, 0);
            for digit in bytes[start..].iter_mut().rev() {
                *digit = b"0123456789abcdef"[(value % RADIX) as usize];
                value /= RADIX;
            }
        });
    }

    #[inline]
    fn number(&mut self, value: impl Into<u64>) {
        let value = value.into();
        self.digits::<10>(
            value,
            if value < 10 {
                1
            } else {
                value.ilog10() as usize + 1
            },
        );
    }

    #[inline]
    fn shown<T: Display>(&mut self, width: usize, value: impl FnOnce() -> T) {
        self.put(width, |bytes| {
            write!(bytes, "{}", value()).expect("a vector takes any write")
        });
    }

    /// The first spelling of RFC 9110 §5.6.7, the only one that may be sent.
    #[inline]
    fn date(&mut self, date: HttpDate) {
        self.shown(29, || {
            httpdate::HttpDate::from(system_time(date.since_epoch()))
        });
    }

    #[inline]
    fn timestamp(&mut self, since_epoch: Duration) {
        self.shown(24, || {
            humantime::format_rfc3339_millis(system_time(since_epoch))
        });
    }

    #[inline]
    fn exact_timestamp(&mut self, since_epoch: Duration) {
        self.shown(30, || {
            humantime::format_rfc3339_nanos(system_time(since_epoch))
        });
    }

    #[inline]
    fn list<T>(&mut self, items: impl Iterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.text("[");
        for (index, item) in items.enumerate() {
            self.fill(b',', usize::from(index > 0));
            write(self, item);
        }
        self.text("]");
    }
}

fn system_time(since_epoch: Duration) -> std::time::SystemTime {
    UNIX_EPOCH + std::time::Duration::from(since_epoch)
}

pub(super) struct Counter(pub usize);

impl Sink for Counter {
    const COUNTS: bool = true;

    #[inline]
    fn position(&self) -> usize {
        self.0
    }

    #[inline]
    fn put(&mut self, width: usize, _: impl FnOnce(&mut Vec<u8>)) {
        self.0 += width;
    }

    #[inline]
    fn header(&mut self, name: &HeaderName, value: impl FnOnce(&mut Self)) -> Range<usize> {
        self.0 += name.as_str().len() + ": \r\n".len();
        self.span(value)
    }
}

/// Writes every part of a message into one buffer, which the parts then share.
pub(super) struct Encoder {
    bytes: Vec<u8>,
    headers: Vec<(HeaderName, Range<usize>)>,
}

impl Encoder {
    pub fn new() -> Self {
        Self {
            bytes: Vec::with_capacity(384),
            headers: Vec::with_capacity(8),
        }
    }

    pub fn finish(self) -> (Bytes, HeaderMap) {
        let bytes = Bytes::from(self.bytes);
        let headers = self.headers.into_iter().map(|(name, place)| {
            let value = HeaderValue::from_maybe_shared(bytes.slice(place));
            (
                name,
                value.expect("every part of a header was checked when it was read"),
            )
        });
        let headers = headers.collect();
        (bytes, headers)
    }
}

impl Sink for Encoder {
    const COUNTS: bool = false;

    fn position(&self) -> usize {
        self.bytes.len()
    }

    fn put(&mut self, width: usize, write: impl FnOnce(&mut Vec<u8>)) {
        let written = self.span(|encoder| write(&mut encoder.bytes));
        debug_assert_eq!(written.len(), width, "the count and the bytes must agree");
    }

    fn header(&mut self, name: &HeaderName, value: impl FnOnce(&mut Self)) -> Range<usize> {
        let place = self.span(value);
        self.headers.push((name.clone(), place.clone()));
        place
    }
}
