//! Reads a response, from simctl's provider or from any service that a dialect describes.

use std::collections::VecDeque;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::json::field;
use super::shapes::{COMPLETED_SOURCES, TOTAL_SOURCES};
use super::spelling::{read_etag, read_handle};
use super::{Context, Format, PROBLEM_CODES, RATELIMIT, RATELIMIT_POLICY, header_text, webhook};
use crate::protocol::{
    Allowance, Batch, Body, Call, HttpDate, JobId, JobState, JobView, Problem, RecordId, Response,
    RetryAfter, Verdict,
};
use crate::time::Duration;

/// Why a successful answer does not fit the dialect.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("its body is not JSON")]
    NotJson,
    #[error("it has no usable `{field}`, the field that `dialect.{key}` names")]
    Missing { field: String, key: &'static str },
    #[error("its state, {0}, is none of those in `dialect.jobs.states`")]
    State(String),
    #[error(
        "it leaves some records in doubt, and has no `{field}`, the list that `dialect.{key}` names"
    )]
    Unlisted { field: String, key: &'static str },
    #[error("it has no status URL where `dialect.jobs.url_header`, `url_field` or `id_field` says")]
    NoAddress,
    #[error("it names none of the records sent; see `dialect.records.id_field`")]
    NoRecords,
}

fn missing(field: &str, key: &'static str) -> Unreadable {
    Unreadable::Missing {
        field: field.into(),
        key,
    }
}

fn parse(body: &[u8]) -> Result<Value, Unreadable> {
    serde_json::from_slice(body).map_err(|_| Unreadable::NotJson)
}

/// The status and headers, and the kind of error if it is one.
pub fn read_head(answer: &http::Response<Bytes>) -> Response {
    let (headers, status) = (answer.headers(), answer.status());
    let raw = |name: &HeaderName| {
        headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let body = if status.is_success() || status == 304 {
        Body::Empty
    } else {
        let document = parse(answer.body()).unwrap_or_default();
        let known = PROBLEM_CODES
            .iter()
            .find(|(_, code)| document["code"] == *code);
        Body::Problem(known.map_or(Problem::Plain, |(problem, _)| *problem))
    };
    Response {
        date: raw(&header::DATE).and_then(HttpDate::parse),
        retry_after: raw(&header::RETRY_AFTER).map(RetryAfter::parse),
        etag: raw(&header::ETAG).map(read_etag),
        allowance: read_allowance(headers),
        ..Response::new(status.into(), body)
    }
}

/// A list may be split over several lines (RFC 9110 §5.3).
fn read_allowance(headers: &HeaderMap) -> Option<Allowance> {
    headers.get(&RATELIMIT)?;
    let lines: Option<Vec<_>> = headers
        .get_all(&RATELIMIT)
        .iter()
        .map(|line| line.to_str().ok())
        .collect();
    Allowance::parse(&lines?.join(","))
}

impl Format {
    /// Finds the header faults and the limit that one of its own answers shows, so that the answer
    /// is counted at the size it had.
    pub fn recognise(&self, headers: &HeaderMap, response: &mut Response) {
        for (position, rewrite) in self.rewrites.iter().enumerate() {
            if headers.get(&rewrite.name) == rewrite.value.as_ref() {
                response.rewrites.insert(position);
            }
        }
        if let Some(allowance) = &mut response.allowance {
            let policy = header_text(headers, &RATELIMIT_POLICY);
            let limit = self
                .limits
                .iter()
                .position(|limit| Some(&*limit.policy) == policy);
            allowance.limit = limit.unwrap_or(0) as u16;
        }
    }

    /// The body of a 2xx answer to `call`. A job id that simctl did not give names no job.
    pub fn read_body(
        &self,
        call: &Call,
        answer: &http::Response<Bytes>,
        context: &Context,
    ) -> Result<Body, Unreadable> {
        let body = answer.body();
        // What the answer means when it names no state.
        let job = |implied: Option<JobState>| {
            let document =
                parse(body).or_else(|error| implied.map(|_| Value::Null).ok_or(error))?;
            self.read_job(&document, implied).map(Body::Job)
        };
        match call {
            Call::Create { .. } => job(Some(JobState::Queued)),
            Call::Status { .. } => job((answer.status() == 202).then_some(JobState::Running)),
            Call::Cancel { .. } => job(Some(JobState::Cancelled)),
            Call::FindJob { .. } => job(None),
            Call::Result { .. } => Ok(Body::Result(body.len() as u64)),
            Call::Records { batch, .. } => self.read_verdicts(batch, body, context),
            Call::Lookup(_) => {
                let (document, name) = (parse(body)?, &self.dialect.records.stored_field);
                let stored = field(&document, name)
                    .and_then(Value::as_array)
                    .and_then(|entries| {
                        entries
                            .iter()
                            .map(|entry| self.record_in(entry, context))
                            .collect()
                    });
                stored
                    .map(Body::Stored)
                    .ok_or_else(|| missing(name, "records.stored_field"))
            }
            Call::Shipments(_) => (parse(body)?["events"].as_array())
                .and_then(|events| {
                    events
                        .iter()
                        .map(|event| webhook::read_event(event, context.calendar))
                        .collect()
                })
                .map(Body::History)
                .ok_or(Unreadable::NotJson),
            Call::Background | Call::Webhook { .. } => Ok(Body::Empty),
        }
    }

    /// The status URL in the answer to a create or a find, as the service wrote it. A path made
    /// from the job's id starts with `base_path`.
    pub fn read_status_url(
        &self,
        answer: &http::Response<Bytes>,
        base_path: &str,
    ) -> Result<String, Unreadable> {
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
            .remove(b'-')
            .remove(b'_')
            .remove(b'.')
            .remove(b'~')
            .remove(b'/');
        let (document, dialect) = (parse(answer.body()).unwrap_or_default(), &self.dialect.jobs);
        let in_field = dialect
            .url_field
            .as_ref()
            .and_then(|name| field(&document, name)?.as_str());
        if let Some(url) = in_field.or(header_text(answer.headers(), &self.jobs.url_header)) {
            return Ok(url.into());
        }
        let id = match field(&document, &dialect.id_field) {
            Some(Value::String(id)) => utf8_percent_encode(id, RESERVED).to_string(),
            Some(Value::Number(id)) => id.to_string(),
            _ => return Err(Unreadable::NoAddress),
        };
        Ok(format!(
            "{base_path}{}",
            dialect.status_path.replacen("{id}", &id, 1)
        ))
    }

    fn read_job(&self, document: &Value, implied: Option<JobState>) -> Result<JobView, Unreadable> {
        let dialect = &self.dialect.jobs;
        let state = match field(document, &dialect.state_field) {
            Some(name) => (dialect.states.all().iter())
                .find_map(|(state, names)| names.contains(name).then_some(*state))
                .ok_or_else(|| Unreadable::State(excerpt(name)))?,
            None => implied.ok_or_else(|| missing(&dialect.state_field, "jobs.state_field"))?,
        };
        let count = |name| {
            document[name]
                .as_u64()
                .map(|count| count.min(u8::MAX.into()) as u8)
        };
        let total_sources = count(TOTAL_SOURCES).unwrap_or(1);
        let sources = document["sources"].as_array().into_iter().flatten();
        let failed = sources
            .take(u8::MAX.into())
            .filter(|source| source["status"] == "failed");
        let id = field(document, &dialect.id_field).and_then(|id| read_handle(id.as_str()?));
        Ok(JobView {
            id: JobId(id.unwrap_or_default()),
            state,
            completed_sources: count(COMPLETED_SOURCES).unwrap_or(0),
            failed_sources: if state == JobState::Failed {
                total_sources
            } else {
                failed.count() as u8
            },
            total_sources,
            updated_at: field(document, &dialect.updated_field)
                .and_then(read_time)
                .unwrap_or_default(),
        })
    }

    fn record_in(&self, entry: &Value, context: &Context) -> Option<RecordId> {
        let id = if entry.is_object() {
            field(entry, &self.dialect.records.id_field)?
        } else {
            entry
        };
        context.read_record(id.as_str()?)
    }

    fn read_verdicts(
        &self,
        batch: &Batch,
        body: &[u8],
        context: &Context,
    ) -> Result<Body, Unreadable> {
        let dialect = &self.dialect.records;
        let (accepted, rejected) = (&dialect.accepted_field, &dialect.rejected_field);
        let lists_nothing = accepted.is_empty() && rejected.is_empty();
        let document = if lists_nothing {
            Value::Null
        } else {
            parse(body)?
        };
        let list = |name: &str| {
            field(&document, name)
                .filter(|_| !name.is_empty())?
                .as_array()
        };
        let lists = [
            list(accepted).filter(|_| accepted != rejected),
            list(rejected),
        ];
        // A service may leave out a list that is empty, but not every list.
        if !accepted.is_empty() && lists == [None, None] {
            return Err(missing(accepted, "records.accepted_field"));
        }
        let [good, other] = lists.map(|list| list.map_or(&[][..], Vec::as_slice));
        let is_by_position = accepted == rejected && other.len() == batch.records.len();
        let mut found: FxHashMap<RecordId, VecDeque<Verdict>> = FxHashMap::default();
        for (index, entry) in good.iter().chain(other).enumerate() {
            let verdict = if index < good.len() {
                Verdict::Accepted
            } else {
                self.verdict_of(entry)
            };
            let record = self.record_in(entry, context);
            let record = record.or_else(|| is_by_position.then(|| batch.records[index]));
            found
                .entry(record.ok_or(Unreadable::NoRecords)?)
                .or_default()
                .push_back(verdict);
        }
        let unlisted = if accepted.is_empty() {
            Verdict::Accepted
        } else {
            Verdict::Unknown
        };
        let verdicts = batch.records.iter().map(|record| {
            (
                *record,
                found
                    .get_mut(record)
                    .and_then(VecDeque::pop_front)
                    .unwrap_or(unlisted),
            )
        });
        let verdicts: Vec<_> = verdicts.collect();
        // Silence passes for acceptance only in an answer that does not speak of the records elsewhere.
        let is_in_doubt = || match accepted.is_empty() {
            true => !context.run.is_empty() && String::from_utf8_lossy(body).contains(context.run),
            false => verdicts
                .iter()
                .any(|(_, verdict)| *verdict == Verdict::Unknown),
        };
        let named = [
            (accepted, "records.accepted_field"),
            (rejected, "records.rejected_field"),
        ];
        match named
            .into_iter()
            .find(|(name, _)| !name.is_empty() && list(name).is_none())
        {
            Some((name, key)) if is_in_doubt() => Err(Unreadable::Unlisted {
                field: name.clone(),
                key,
            }),
            _ => Ok(Body::Verdicts(verdicts)),
        }
    }

    fn verdict_of(&self, entry: &Value) -> Verdict {
        let dialect = &self.dialect.records;
        let listed = field(entry, &dialect.code_field).and_then(|code| {
            dialect
                .codes
                .all()
                .iter()
                .find_map(|(verdict, codes)| codes.contains(code).then_some(*verdict))
        });
        let is_retryable = field(entry, &dialect.retryable_field) == Some(&Value::Bool(true));
        listed.unwrap_or(if is_retryable {
            Verdict::Retryable
        } else {
            Verdict::Invalid
        })
    }
}

/// A service's own text, short and safe for a terminal.
fn excerpt(value: &Value) -> String {
    value
        .to_string()
        .chars()
        .take(60)
        .map(|c| if c.is_control() { '?' } else { c })
        .collect()
}

/// A time with no zone is taken as UTC.
fn read_time(value: &Value) -> Option<Duration> {
    /// In seconds this is the year 5138, and in milliseconds 1973.
    const MILLISECONDS_FROM: f64 = 1e11;
    if let Some(number) = value.as_f64() {
        return Some(Duration::from_secs_f64(if number < MILLISECONDS_FROM {
            number
        } else {
            number / 1e3
        }));
    }
    let text = value.as_str()?;
    let zoneless = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    let time = text.parse::<jiff::Timestamp>().ok().or_else(zoneless)?;
    time.as_nanosecond()
        .try_into()
        .ok()
        .map(Duration::from_nanos)
}
