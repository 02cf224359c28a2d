//! Writes and reads ids and ETags. Each has a fixed width, so its value never changes a size.

use std::io::Write;

use super::signer::Signer;
use super::sink::Sink;
use crate::protocol::json::escape;
use crate::protocol::{ETag, Handle, RecordId};
use crate::time::{Calendar, Duration};

/// What a message takes from the run that it is part of.
#[derive(Clone, Copy)]
pub(crate) struct Environment<'a> {
    /// The Host of a request, or of the request being answered.
    pub host: &'a str,
    /// A prefix for each id that the sender generates, so that a service can tell runs apart.
    pub run_prefix: &'a str,
    pub calendar: Calendar,
    /// The time since the Unix epoch.
    pub now: Duration,
    /// Signs webhooks.
    pub signer: Option<&'a Signer>,
    /// A real client's own ids for the records of the request being answered, in its order.
    pub records: &'a [(RecordId, String)],
    /// A real client's own name for the job being announced.
    pub reference: Option<&'a str>,
}

impl Environment<'_> {
    /// Its host is as long as that of a run on loopback, so both engines count the same bytes.
    pub(crate) const SIMULATED: Environment<'static> = Environment {
        host: "127.0.0.1:50000",
        run_prefix: "",
        calendar: Calendar::FIXED,
        now: Calendar::FIXED.start,
        signer: None,
        records: &[],
        reference: None,
    };

    pub(super) fn write_handle(&self, sink: &mut impl Sink, handle: Handle) {
        sink.text(self.run_prefix);
        write_handle(sink, handle);
    }

    /// `position` is the record's position in the request.
    pub(super) fn write_record(&self, sink: &mut impl Sink, record: RecordId, position: usize) {
        match self.records.get(position) {
            Some((_, name)) => sink.text(escape(name)),
            None => {
                sink.text(self.run_prefix);
                write_serial(sink, record.0);
            }
        }
    }

    pub(crate) fn read_record(&self, text: &str) -> Option<RecordId> {
        let number = text.strip_prefix(self.run_prefix)?;
        number.parse().ok().map(RecordId)
    }
}

pub(super) fn write_serial(sink: &mut impl Sink, number: u32) {
    sink.formatted(10, |out| write!(out, "{number:010}"));
}

pub(super) fn write_handle(sink: &mut impl Sink, handle: Handle) {
    sink.formatted(16, |out| write!(out, "{:016x}", handle.to_bits()));
}

fn read_hex(text: &str, width: usize) -> Option<u64> {
    if text.len() != width || !text.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f')) {
        return None;
    }
    u64::from_str_radix(text, 16).ok()
}

pub(crate) fn read_handle(text: &str) -> Option<Handle> {
    read_hex(text, 16).map(Handle::from_bits)
}

pub(super) fn write_etag(sink: &mut impl Sink, tag: ETag) {
    let bits = u64::from(tag.job_serial) << 16 | u64::from(tag.version);
    sink.formatted(14, |out| write!(out, "\"{bits:012x}\""));
}

/// Follows the weak comparison of RFC 9110 §8.8.3.2, which ignores `W/`.
pub(super) fn read_etag(text: &str) -> ETag {
    let text = text.trim();
    let quoted = text.strip_prefix("W/").unwrap_or(text);
    let read_bits = || read_hex(quoted.strip_prefix('"')?.strip_suffix('"')?, 12);
    read_bits().map_or(ETag::FOREIGN, |bits| ETag {
        job_serial: (bits >> 16) as u32,
        version: bits as u16,
    })
}
