//! Reads logs of HTTP requests as a stream: nginx and Apache access logs, AWS load-balancer logs,
//! JSON Lines and HAR, plain or gzipped. `fit` and traces both read through it.

mod access;
mod balancer;
mod har;
pub(crate) mod json_lines;
mod kind;
mod route;
mod timestamp;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;
use indexmap::IndexMap;

pub(crate) use json_lines::{Field, JsonFields, LatencyUnit};
pub(crate) use kind::Kind;
pub(crate) use route::{Pattern, Route};
pub(crate) use timestamp::Timestamp;

/// A longer line is no log line, and is not held in memory.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// One request, as far as its log tells of it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Entry<'a> {
    pub time: Timestamp,
    /// Whether that is when the request began. Otherwise it is when it was answered.
    pub is_timed_at_start: bool,
    /// "-" if the request line was not HTTP.
    pub method: &'a str,
    /// Its path and query, or its whole URL.
    pub target: &'a str,
    /// Zero if no answer came.
    pub status: u16,
    /// In seconds.
    pub latency: Option<f64>,
    pub bytes_down: Option<u64>,
    pub bytes_up: Option<u64>,
    /// Whether `bytes_down` counts the headers too.
    pub counts_headers: bool,
    /// In seconds.
    pub retry_after: Option<f64>,
}

/// Why a line gave no entry. It never quotes the line, which may hold a secret.
type Unreadable = &'static str;

/// What reading a log came to.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub entries: u64,
    /// For each reason, how many lines could not be read, and the numbers of the first few.
    pub unreadable: IndexMap<Unreadable, (u64, Vec<u64>)>,
    /// What was assumed about the format.
    pub notes: Vec<&'static str>,
}

impl Tally {
    pub(crate) fn unreadable_lines(&self) -> u64 {
        self.unreadable.values().map(|(count, _)| count).sum()
    }

    /// With so many lines missing, a total would mislead.
    pub(crate) fn is_too_damaged(&self) -> bool {
        self.unreadable_lines() > (self.entries / 20).max(1)
    }

    /// Such as "2 with no status (lines 7, 19)".
    pub(crate) fn describe_unreadable(&self) -> String {
        let describe = |(reason, (count, lines)): (&Unreadable, &(u64, Vec<u64>))| {
            let numbers = Vec::from_iter(lines.iter().map(u64::to_string)).join(", ");
            let more = if *count > lines.len() as u64 {
                ", …"
            } else {
                ""
            };
            let plural = if *count > 1 { "s" } else { "" };
            format!("{count} {reason} (line{plural} {numbers}{more})")
        };
        Vec::from_iter(self.unreadable.iter().map(describe)).join("; ")
    }

    fn count(&mut self, line: u64, read: Result<(), Unreadable>) {
        let Err(reason) = read else {
            self.entries += 1;
            return;
        };
        let (count, lines) = self.unreadable.entry(reason).or_default();
        *count += 1;
        if lines.len() < 5 {
            lines.push(line);
        }
    }

    fn note(&mut self, note: &'static str) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// A file's text, unzipped if it is gzipped.
pub(crate) fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let mut file = BufReader::new(File::open(path)?);
    let bytes: Box<dyn Read> = if file.fill_buf()?.starts_with(b"\x1f\x8b") {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    Ok(Box::new(BufReader::with_capacity(
        1 << 16,
        DecodeReaderBytes::new(bytes),
    )))
}

/// A log that has been opened, and whose kind is known.
pub(crate) struct Log {
    pub kind: Kind,
    text: Box<dyn BufRead>,
}

impl Log {
    /// It reads the file only once, so the file can be a pipe.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let mut rest = open(path)?;
        let mut start = Vec::new();
        (&mut rest).take(1 << 18).read_to_end(&mut start)?;
        Ok(Self {
            kind: Kind::of(&start),
            text: Box::new(io::Cursor::new(start).chain(rest)),
        })
    }

    /// Gives each request to `visit`, with the number of its line or of its entry.
    pub(crate) fn read(
        self,
        fields: &JsonFields,
        mut visit: impl FnMut(u64, &Entry<'_>),
    ) -> io::Result<Tally> {
        let kind = self.kind;
        if kind == Kind::Har {
            return har::read(self.text, visit);
        }
        self.each_line(|number, line, tally| {
            match kind {
                Kind::JsonLines => visit(number, &fields.entry(&json_lines::parse(line)?, tally)?),
                Kind::LoadBalancer => visit(number, &balancer::entry(line)?),
                _ => visit(number, &access::entry(line, tally)?),
            }
            Ok(())
        })
    }

    /// Gives each line that is not blank to `read`, and counts what it makes of them.
    pub(crate) fn each_line(
        mut self,
        mut read: impl FnMut(u64, &str, &mut Tally) -> Result<(), Unreadable>,
    ) -> io::Result<Tally> {
        let (mut tally, mut bytes) = (Tally::default(), Vec::new());
        for number in 1.. {
            bytes.clear();
            let length = (&mut self.text)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut bytes)?;
            if length == 0 {
                break;
            }
            if length as u64 == MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
                self.text.skip_until(b'\n')?;
                tally.count(number, Err("of over 1 MiB"));
                continue;
            }
            // Lines that end in a carriage return alone must not pass for one request.
            for line in String::from_utf8_lossy(&bytes).split('\r').map(str::trim) {
                if !line.is_empty() {
                    let outcome = read(number, line, &mut tally);
                    tally.count(number, outcome);
                }
            }
        }
        Ok(tally)
    }
}

/// Splits a line at spaces. A field in quotes is one field, and comes without them.
fn split_fields(mut rest: &str) -> impl Iterator<Item = (&str, bool)> {
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let Some(quoted) = rest.strip_prefix('"') else {
            let (field, after) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
            rest = after;
            return (!field.is_empty()).then_some((field, false));
        };
        // Apache writes a quote inside a field with a backslash before it.
        let mut is_escaped = false;
        let end = quoted.bytes().position(|byte| {
            let is_end = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_end
        })?;
        rest = &quoted[end + 1..];
        Some((&quoted[..end], true))
    })
}

/// The method and the target of "GET /jobs/1 HTTP/1.1".
fn split_request(line: &str) -> (&str, &str) {
    let mut parts = line.split(' ');
    match (parts.next(), parts.next()) {
        (Some(method), Some(target)) if method.bytes().all(|byte| byte.is_ascii_uppercase()) => {
            (method, target)
        }
        _ => ("-", ""),
    }
}
