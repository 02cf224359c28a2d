//! JSON Lines, with one request on each line. Its fields are known by their usual names.

use clap::ValueEnum;
use serde_json::Value;

use super::{Entry, Tally, Timestamp, Unreadable, split_request};

/// Each value repeats the names of all that enclose it, so a field with a longer name is not read.
const MAX_NAME_BYTES: usize = 256;

/// One line's plain values, each under its dotted name.
pub(crate) type Line = Vec<(String, Value)>;

pub(crate) fn parse(line: &str) -> Result<Line, Unreadable> {
    let Ok(Value::Object(object)) = serde_json::from_str(line) else {
        return Err("that are not a JSON object");
    };
    let mut flat = Vec::new();
    for (name, value) in object {
        flatten(name, value, &mut flat);
    }
    Ok(flat)
}

fn flatten(name: String, value: Value, flat: &mut Line) {
    match value {
        _ if name.len() > MAX_NAME_BYTES => {}
        Value::Object(inner) => {
            for (key, value) in inner {
                flatten(format!("{name}.{key}"), value, flat);
            }
        }
        // Headers are often lists of one value.
        Value::Array(mut items) if items.len() == 1 && items[0].is_string() => {
            flat.push((name, items.remove(0)))
        }
        Value::Array(_) | Value::Null => {}
        plain => flat.push((name, plain)),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Field {
    Time,
    Method,
    Path,
    Status,
    Latency,
    BytesDown,
    BytesUp,
    RetryAfter,
}

impl Field {
    /// In order of preference. Case, punctuation and any enclosing objects are ignored.
    fn usual_names(self) -> &'static [&'static str] {
        match self {
            Self::Time => &[
                "msec",
                "starttime",
                "startedat",
                "timestamp",
                "time",
                "ts",
                "timeiso8601",
                "timelocal",
                "datetime",
                "requesttimeepoch",
            ],
            Self::Method => &["method", "requestmethod", "httpmethod", "verb"],
            Self::Path => &[
                "requesturi",
                "uri",
                "url",
                "requesturl",
                "path",
                "requestpath",
                "target",
                "request",
            ],
            Self::Status => &[
                "statuscode",
                "status",
                "responsecode",
                "responsestatus",
                "httpstatus",
            ],
            Self::Latency => &[
                "requesttime",
                "durationms",
                "latencyms",
                "responsetimems",
                "elapsedms",
                "durationus",
                "durationns",
                "durations",
                "latencys",
                "durationseconds",
                "latencyseconds",
                "duration",
                "latency",
                "responsetime",
                "responselatency",
                "elapsed",
            ],
            Self::BytesDown => &[
                "bodybytessent",
                "bytessent",
                "responsesize",
                "responsebytes",
                "responselength",
                "bytesdown",
                "bytes",
                "size",
            ],
            Self::BytesUp => &[
                "requestlength",
                "bytesreceived",
                "requestsize",
                "requestbytes",
                "bytesread",
                "bytesup",
            ],
            Self::RetryAfter => &["retryafter", "senthttpretryafter"],
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum LatencyUnit {
    S,
    Ms,
    Us,
    Ns,
}

/// What the user says of a log's fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct JsonFields {
    pub names: Vec<(Field, String)>,
    pub latency_unit: Option<LatencyUnit>,
}

/// The letters and digits of a name's last part, in lower case.
fn letters(name: &str) -> impl Iterator<Item = u8> {
    let last = name.rsplit('.').next().unwrap_or(name).bytes();
    last.filter(u8::is_ascii_alphanumeric)
        .map(|byte| byte.to_ascii_lowercase())
}

fn number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    (number.is_finite() && number >= 0.0).then_some(number)
}

impl JsonFields {
    /// The field's name in this line, and its value as `read` gives it.
    fn find<'a, T>(
        &self,
        line: &'a Line,
        field: Field,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Option<(&'a str, T)> {
        let read = |(name, value): &'a (String, Value)| Some((name.as_str(), read(value)?));
        if let Some((_, stated)) = self.names.iter().find(|(own, _)| *own == field) {
            return line.iter().find(|(name, _)| name == stated).and_then(read);
        }
        let named = |usual: &&str| {
            line.iter()
                .filter(|(name, _)| letters(name).eq(usual.bytes()))
                .find_map(read)
        };
        field.usual_names().iter().find_map(named)
    }

    pub(super) fn entry<'a>(
        &self,
        line: &'a Line,
        tally: &mut Tally,
    ) -> Result<Entry<'a>, Unreadable> {
        let read_time = |value: &Value| match value {
            Value::String(text) => Timestamp::parse(text),
            _ => Timestamp::of_number(value.as_f64()?),
        };
        let (time_name, time) = self
            .find(line, Field::Time, read_time)
            .ok_or("with no field for the time; name it with --field time=NAME")?;
        let (_, path) = self
            .find(line, Field::Path, Value::as_str)
            .ok_or("with no field for the path; name it with --field path=NAME")?;
        let (method, target) = match (
            self.find(line, Field::Method, Value::as_str),
            split_request(path),
        ) {
            (None, ("-", _)) => {
                return Err("with no field for the method; name it with --field method=NAME");
            }
            (Some((_, method)), ("-", _)) => (method, path),
            (_, request) => request,
        };
        let read_status = |value| number(value).filter(|status| *status < 600.0);
        let (_, status) = self
            .find(line, Field::Status, read_status)
            .ok_or("with no field for the status; name it with --field status=NAME")?;
        let amount = |field| Some(self.find(line, field, number)?.1);
        Ok(Entry {
            time,
            is_timed_at_start: time_name.to_lowercase().contains("start"),
            method,
            target,
            status: status as u16,
            latency: self.latency(line, tally),
            bytes_down: amount(Field::BytesDown).map(|bytes| bytes as u64),
            bytes_up: amount(Field::BytesUp).map(|bytes| bytes as u64),
            counts_headers: false,
            retry_after: amount(Field::RetryAfter),
        })
    }

    /// A bare number whose name gives no unit is not read, since a guess could be off a thousandfold.
    fn latency(&self, line: &Line, tally: &mut Tally) -> Option<f64> {
        let (name, value) = self.find(line, Field::Latency, Some)?;
        let Some(amount) = number(value) else {
            return Some(
                value
                    .as_str()?
                    .parse::<jiff::SignedDuration>()
                    .ok()?
                    .as_secs_f64()
                    .max(0.0),
            );
        };
        let name = Vec::from_iter(letters(name));
        let endings = [
            ("ms", LatencyUnit::Ms),
            ("us", LatencyUnit::Us),
            ("durationns", LatencyUnit::Ns),
            ("s", LatencyUnit::S),
            ("requesttime", LatencyUnit::S),
        ];
        let by_name = endings
            .into_iter()
            .find(|(ending, _)| name.ends_with(ending.as_bytes()));
        let Some(unit) = self.latency_unit.or(by_name.map(|(_, unit)| unit)) else {
            tally.note("The name of the latency field gives no unit, so it was not read; pass --latency-unit.");
            return None;
        };
        Some(amount / libm::pow(1e3, unit as u8 as f64))
    }
}
