//! HTTP Archive (HAR) 1.2. It is one JSON document, read one entry at a time and without its bodies.

use std::fmt;
use std::io::{self, BufRead};

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::error::Category;

use super::{Entry, Tally, Timestamp, Unreadable};

pub(super) fn read(
    text: impl BufRead,
    mut visit: impl FnMut(u64, &Entry<'_>),
) -> io::Result<Tally> {
    let (mut tally, mut number) = (Tally::default(), 0);
    let mut each = |value: HarEntry| {
        number += 1;
        tally.count(number, entry(&value).map(|entry| visit(number, &entry)));
    };
    let entries = ListAt {
        path: &["log", "entries"],
        each: &mut each,
    };
    let read = entries.deserialize(&mut serde_json::Deserializer::from_reader(text));
    read.map_err(|error| match error.classify() {
        // serde would quote the value that it did not expect.
        Category::Data => io::Error::other(format!(
            "line {}, column {} is not as in a HAR document, which has a list of requests at log.entries",
            error.line(),
            error.column()
        )),
        _ => error.into(),
    })?;
    Ok(tally)
}

/// Only what is listed here is kept. The values are untyped, so that a bad one spoils only its entry.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HarEntry {
    started_date_time: Value,
    time: Value,
    request: Option<Message>,
    response: Option<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    method: Value,
    url: Value,
    status: Value,
    headers: Value,
    body_size: Value,
    content: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    size: Value,
}

fn entry(value: &HarEntry) -> Result<Entry<'_>, Unreadable> {
    let started = value.started_date_time.as_str().and_then(Timestamp::parse);
    let time = started.ok_or("with no `startedDateTime`")?;
    let request = value.request.as_ref().ok_or("with no method")?;
    let response = value.response.as_ref().ok_or("with no status")?;
    let headers = response.headers.as_array().into_iter().flatten();
    let mut hints = headers.filter(|header| {
        header["name"]
            .as_str()
            .is_some_and(|name| name.eq_ignore_ascii_case("retry-after"))
    });
    let content_size = response
        .content
        .as_ref()
        .and_then(|content| content.size.as_u64());
    Ok(Entry {
        time,
        is_timed_at_start: true,
        method: request.method.as_str().ok_or("with no method")?,
        target: request.url.as_str().ok_or("with no URL")?,
        status: u16::deserialize(&response.status).map_err(|_| "with no status")?,
        latency: value
            .time
            .as_f64()
            .filter(|millis| *millis >= 0.0)
            .map(|millis| millis / 1e3),
        // A size that is not known is -1.
        bytes_down: response.body_size.as_u64().or(content_size),
        bytes_up: request.body_size.as_u64(),
        counts_headers: false,
        retry_after: hints
            .next()
            .and_then(|hint| hint["value"].as_str()?.parse().ok()),
    })
}

/// Follows a path of keys, and hands over each item of the list at its end.
struct ListAt<'a> {
    path: &'a [&'a str],
    each: &'a mut dyn FnMut(HarEntry),
}

impl<'de> DeserializeSeed<'de> for ListAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ListAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a HAR document, with a list at log.entries")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match self.path {
                [first, path @ ..] if *first == key => map.next_value_seed(ListAt {
                    path,
                    each: &mut *self.each,
                })?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            (self.each)(item);
        }
        Ok(())
    }
}
