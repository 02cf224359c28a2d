//! Tells from its start what kind of file a log is.

use super::{Tally, access, balancer, json_lines};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Access,
    LoadBalancer,
    JsonLines,
    Har,
    /// No log that can be read, and what it is instead.
    Other(&'static str),
}

const SIGNATURES: [(&[u8], &str); 11] = [
    (b"PK\x03\x04", "a ZIP archive or a spreadsheet"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"BZh", "compressed with bzip2"),
    (b"\xfd7zXZ", "compressed with xz"),
    (b"\x89PNG", "an image"),
    (b"%PDF", "a PDF document"),
    (b"PAR1", "a Parquet file"),
    (b"\xd4\xc3\xb2\xa1", "a packet capture"),
    (b"\x0a\x0d\x0d\x0a", "a packet capture"),
    (b"#Version:", "a W3C extended log, as from CloudFront"),
    (b"#Software:", "a W3C extended log, as from IIS"),
];

impl Kind {
    pub(super) fn of(start: &[u8]) -> Self {
        if let Some((_, what)) = SIGNATURES
            .iter()
            .find(|(signature, _)| start.starts_with(signature))
        {
            return Self::Other(what);
        }
        let text = String::from_utf8_lossy(start);
        let opening = String::from_iter(text.chars().filter(|c| !c.is_whitespace()).take(8));
        if opening == r#"{"log":{"# && text.contains(r#""entries""#) {
            return Self::Har;
        }
        let lines = Vec::from_iter(
            text.lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .take(200),
        );
        let count = |reads: &dyn Fn(&str) -> bool| lines.iter().filter(|line| reads(line)).count();
        let counts = [
            (
                count(&|line| access::entry(line, &mut Tally::default()).is_ok()),
                Self::Access,
            ),
            (
                count(&|line| balancer::entry(line).is_ok()),
                Self::LoadBalancer,
            ),
            (
                count(&|line| json_lines::parse(line).is_ok()),
                Self::JsonLines,
            ),
        ];
        match counts.into_iter().max_by_key(|(count, _)| *count) {
            Some((count, kind)) if count * 4 > lines.len() => kind,
            _ => Self::Other(describe_other(&text, &lines)),
        }
    }

    /// Completes "it is …".
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Access => "an nginx or Apache access log",
            Self::LoadBalancer => "an AWS load-balancer log",
            Self::JsonLines => "JSON Lines",
            Self::Har => "a HAR file",
            Self::Other(what) => what,
        }
    }
}

fn describe_other(text: &str, lines: &[&str]) -> &'static str {
    let mostly = |test: &dyn Fn(&str) -> bool| {
        2 * lines.iter().filter(|line| test(line)).count() > lines.len()
    };
    let is_table = |separator: char| {
        let cells = lines[0].split(separator).count();
        cells > 1 && mostly(&|line| line.split(separator).count() == cells)
    };
    if lines.is_empty() {
        "empty"
    } else if text.get(257..262) == Some("ustar") {
        "a tar archive"
    } else if text.contains('\0') {
        "a binary file"
    } else if mostly(&|line| {
        ["[error]", "[warn]", "[notice]", ":error]", ":notice]"]
            .iter()
            .any(|level| line.contains(level))
    }) {
        "a server's error log"
    } else if text.parse::<toml::Table>().is_ok() {
        "a TOML file, such as a scenario"
    } else if lines[0].starts_with(['{', '[']) && text.contains("\":") {
        "one JSON document, which is neither HAR nor JSON Lines"
    } else if lines[0].starts_with('<') {
        "HTML or XML"
    } else if [',', ';', '\t'].into_iter().any(is_table) {
        "a table, such as CSV"
    } else {
        "text in some other format"
    }
}
