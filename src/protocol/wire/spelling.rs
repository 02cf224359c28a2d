//! How ids are spelled, and what else a message takes from the run that it is part of.

use super::Signer;
use super::json::escape;
use super::sink::Sink;
use crate::protocol::{ClientId, ETag, Handle, RecordId};
use crate::time::{Calendar, Duration};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The Host of a request, or of the request being answered.
    pub host: &'a str,
    /// Goes before each id that the sender makes up, so that a service can tell runs apart.
    pub run: &'a str,
    pub calendar: Calendar,
    /// Since the Unix epoch.
    pub now: Duration,
    /// Signs webhooks.
    pub signer: Option<&'a Signer>,
    /// A real client's own ids for the records of the request being answered, in its order.
    pub records: &'a [(RecordId, String)],
    /// A real client's own name for the job being announced.
    pub reference: Option<&'a str>,
}

impl Context<'_> {
    /// As wide as that of any run on loopback.
    pub const SIMULATED: Context<'static> = Context {
        host: "127.0.0.1:50000",
        run: "",
        calendar: Calendar::FIXED,
        now: Calendar::FIXED.start,
        signer: None,
        records: &[],
        reference: None,
    };

    #[inline]
    pub(super) fn write_handle(&self, sink: &mut impl Sink, handle: Handle) {
        sink.text(self.run);
        write_handle(sink, handle);
    }

    pub(super) fn write_reference(&self, sink: &mut impl Sink, reference: ClientId) {
        match self.reference {
            Some(name) => sink.text(escape(name)),
            None => self.write_handle(sink, reference.0),
        }
    }

    /// `position` is the record's place in the request.
    #[inline]
    pub(super) fn write_record(&self, sink: &mut impl Sink, record: RecordId, position: usize) {
        match self.records.get(position) {
            Some((_, name)) => sink.text(escape(name)),
            None => {
                sink.text(self.run);
                write_serial(sink, record.0);
            }
        }
    }

    pub fn read_record(&self, text: &str) -> Option<RecordId> {
        text.strip_prefix(self.run)?.parse().ok().map(RecordId)
    }
}

#[inline]
pub(super) fn write_serial(sink: &mut impl Sink, number: u32) {
    sink.digits::<10>(number.into(), 10);
}

#[inline]
pub(super) fn write_handle(sink: &mut impl Sink, handle: Handle) {
    sink.digits::<16>(handle.to_bits(), 16);
}

fn read_hex(text: &str, width: usize) -> Option<u64> {
    let is_ours =
        text.len() == width && text.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
    u64::from_str_radix(text, 16).ok().filter(|_| is_ours)
}

pub fn read_handle(text: &str) -> Option<Handle> {
    read_hex(text, 16).map(Handle::from_bits)
}

#[inline]
pub(super) fn write_etag(sink: &mut impl Sink, tag: ETag) {
    sink.text("\"");
    sink.digits::<16>(u64::from(tag.job_serial) << 16 | u64::from(tag.version), 12);
    sink.text("\"");
}

/// By the weak comparison of RFC 9110 §8.8.3.2, which ignores `W/`.
pub(super) fn read_etag(text: &str) -> ETag {
    let text = text.trim();
    let quoted = text.strip_prefix("W/").unwrap_or(text);
    let bits = quoted
        .strip_prefix('"')
        .and_then(|rest| read_hex(rest.strip_suffix('"')?, 12));
    bits.map_or(ETag::FOREIGN, |bits| ETag {
        job_serial: (bits >> 16) as u32,
        version: bits as u16,
    })
}
