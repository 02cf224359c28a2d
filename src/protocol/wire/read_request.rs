//! Reads a request, leaving the ids that its sender chose as text.

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::json::{at, content_bytes};
use super::spelling::{read_etag, read_handle};
use super::template::without_query;
use super::{ANNOUNCE, Format, IDEMPOTENCY_KEY, REFERENCE, Rejection, SHIPMENTS_PATH, header_text};
use crate::protocol::{Call, Condition, JobId};

const LONGEST_ID: usize = 255;

#[derive(Clone, Debug, PartialEq)]
pub enum Asked {
    Create {
        reference: Option<String>,
        announce: bool,
        key: Option<String>,
    },
    FindJob {
        reference: String,
    },
    Records {
        ids: Vec<String>,
        payload_bytes: u64,
        key: Option<String>,
    },
    Lookup {
        ids: Vec<String>,
        payload_bytes: u64,
    },
    /// A call that names only what the provider named.
    Typed(Call),
}

fn bad(detail: impl Into<String>) -> Rejection {
    Rejection::new(StatusCode::BAD_REQUEST, detail)
}

impl Format {
    pub fn read_request(&self, request: &http::Request<Bytes>) -> Result<Asked, Rejection> {
        let (uri, headers) = (request.uri(), request.headers());
        let is = |path: &str| uri.path() == without_query(path);
        // An id that the provider never gave becomes one that names no job, and gets its 404.
        let job = |id| JobId(read_handle(id).unwrap_or_default());
        match *request.method() {
            Method::GET => {
                if let Some(reference) = self.jobs.find.capture(uri) {
                    let reference = reference.replace('+', " ");
                    let reference = percent_decode_str(&reference).decode_utf8_lossy().into();
                    return Ok(Asked::FindJob { reference });
                } else if is(&self.dialect.background_path) {
                    return Ok(Asked::Typed(Call::Background));
                } else if let Some(id) = self.jobs.result.capture(uri) {
                    return Ok(Asked::Typed(Call::Result { job: job(id) }));
                } else if let Some(job) = self.jobs.status.capture(uri).map(job) {
                    let condition = read_condition(headers, job);
                    return Ok(Asked::Typed(Call::Status { job, condition }));
                }
            }
            Method::DELETE => {
                if let Some(id) = self.jobs.status.capture(uri) {
                    return Ok(Asked::Typed(Call::Cancel { job: job(id) }));
                }
            }
            Method::POST if is(&self.dialect.jobs.create_path) => return self.read_create(request),
            Method::POST if is(&self.dialect.records.path) => {
                let (ids, payload_bytes) = self.read_batch(request.body())?;
                return Ok(Asked::Records {
                    ids,
                    payload_bytes,
                    key: read_key(headers)?,
                });
            }
            Method::POST if is(&self.records.lookup_path) => {
                let (ids, payload_bytes) = self.read_batch(request.body())?;
                return Ok(Asked::Lookup { ids, payload_bytes });
            }
            Method::POST if is(SHIPMENTS_PATH) => return read_shipments(request.body()),
            _ => {}
        }
        Err(self.no_such_endpoint(uri))
    }

    fn no_such_endpoint(&self, uri: &http::Uri) -> Rejection {
        let (create, records) = (&*self.dialect.jobs.create_path, &*self.dialect.records.path);
        let is = |path: &str| uri.path() == without_query(path);
        let allow = if [create, records, &self.records.lookup_path, SHIPMENTS_PATH]
            .into_iter()
            .any(is)
        {
            "POST"
        } else if self.jobs.status.capture(uri).is_some() {
            "GET, DELETE"
        } else if is(&self.dialect.background_path) || self.jobs.result.capture(uri).is_some() {
            "GET"
        } else {
            let detail = format!("no such endpoint; POST to {create} or {records}");
            return Rejection::new(StatusCode::NOT_FOUND, detail);
        };
        let detail = format!("this endpoint takes {allow}");
        Rejection {
            allow: Some(allow),
            ..Rejection::new(StatusCode::METHOD_NOT_ALLOWED, detail)
        }
    }

    fn read_create(&self, request: &http::Request<Bytes>) -> Result<Asked, Rejection> {
        let (body, headers) = (request.body(), request.headers());
        let document = if body.is_empty() {
            Value::Null
        } else {
            parse(body)?
        };
        let reference = match self
            .jobs
            .reference
            .as_ref()
            .and_then(|place| at(&document, place))
        {
            Some(reference) => Some(read_id(reference)?),
            None => header_text(headers, &REFERENCE)
                .map(|text| read_id(&text.into()))
                .transpose()?,
        };
        let announce = match self
            .jobs
            .announce
            .as_ref()
            .and_then(|place| at(&document, place))
        {
            Some(flag) => flag
                .as_bool()
                .ok_or_else(|| bad("`announce` must be true or false"))?,
            None => header_text(headers, &ANNOUNCE) == Some("true"),
        };
        Ok(Asked::Create {
            reference,
            announce,
            key: read_key(headers)?,
        })
    }

    fn read_batch(&self, body: &[u8]) -> Result<(Vec<String>, u64), Rejection> {
        let (document, shapes) = (parse(body)?, &self.records);
        let misshapen = || {
            let dialect = &self.dialect.records;
            bad(format!(
                "expected {}",
                dialect
                    .body
                    .replace("\"{records}\"", &format!("[{}]", dialect.record))
            ))
        };
        let records = at(&document, &shapes.list)
            .and_then(Value::as_array)
            .ok_or_else(misshapen)?;
        let (mut ids, mut payload_bytes) = (Vec::with_capacity(records.len()), 0);
        for record in records {
            let id = read_id(at(record, &shapes.id).ok_or_else(misshapen)?)?;
            payload_bytes +=
                content_bytes(record).saturating_sub(id.len() as u64 + shapes.constant_bytes);
            ids.push(id);
        }
        Ok((ids, payload_bytes))
    }
}

fn parse(body: &[u8]) -> Result<Value, Rejection> {
    serde_json::from_slice(body).map_err(|error| bad(format!("the body is not JSON: {error}")))
}

fn read_id(value: &Value) -> Result<String, Rejection> {
    let id = value
        .as_str()
        .filter(|id| (1..=LONGEST_ID).contains(&id.len()));
    id.map(Into::into)
        .ok_or_else(|| bad(format!("an id is a string of 1 to {LONGEST_ID} bytes")))
}

/// The draft has the key quoted, and Stripe's SDK sends it bare. Both name the same key.
fn read_key(headers: &HeaderMap) -> Result<Option<String>, Rejection> {
    let Some(value) = headers.get(&IDEMPOTENCY_KEY) else {
        return Ok(None);
    };
    let quoted = sfv::Parser::new(value.as_bytes()).parse::<sfv::Item>().ok();
    let quoted = quoted
        .as_ref()
        .and_then(|item| Some(item.bare_item.as_string()?.as_str()));
    match quoted.or(value.to_str().ok()) {
        Some(key) if (1..=LONGEST_ID).contains(&key.len()) => Ok(Some(key.into())),
        _ => Err(bad(format!(
            "an Idempotency-Key is 1 to {LONGEST_ID} ASCII characters"
        ))),
    }
}

/// RFC 9110 §13.1.2. Versions only rise, so of a list only the job's latest can still match.
fn read_condition(headers: &HeaderMap, job: JobId) -> Condition {
    let lines = || {
        headers
            .get_all(header::IF_NONE_MATCH)
            .iter()
            .map(|line| line.as_bytes())
    };
    if lines().any(|line| line == b"*") {
        return Condition::Any;
    }
    let tags = lines().flat_map(|line| line.split(|byte| *byte == b','));
    let tags = tags.map(|tag| read_etag(str::from_utf8(tag).unwrap_or_default()));
    tags.max_by_key(|tag| (tag.job_serial == job.0.serial, tag.version))
        .map_or(Condition::None, Condition::Tag)
}

fn read_shipments(body: &[u8]) -> Result<Asked, Rejection> {
    let document = parse(body)?;
    let shipments = (document["shipments"].as_array())
        .and_then(|ids| ids.iter().map(|id| id.as_str()?.parse().ok()).collect());
    let shipments = shipments.ok_or_else(|| bad(r#"expected {"shipments":["0000000001"]}"#))?;
    Ok(Asked::Typed(Call::Shipments(shipments)))
}
