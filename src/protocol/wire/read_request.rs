//! Reads a request, leaving the ids that its sender chose as text.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::ids::{read_etag, read_handle};
use super::{
    ANNOUNCE, Format, HttpRequest, IDEMPOTENCY_KEY, PREFER, REFERENCE, Rejection, SHIPMENTS_PATH,
    header_text,
};
use crate::privacy::hide_url;
use crate::protocol::dialect::RecordDialect;
use crate::protocol::json::{content_bytes, get};
use crate::protocol::{Call, Condition, JobId, MAX_LIST, ResourceList, without_query};

const MAX_ID_BYTES: usize = 255;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ParsedCall {
    Create(ParsedCreate),
    /// Holds the job's reference.
    FindJob(String),
    Records(ParsedBatch),
    Lookup(ParsedBatch),
    /// A call that holds only ids that the provider chose, so it needs no translation.
    Typed(Call),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ParsedCreate {
    pub reference: Option<String>,
    pub announce: bool,
    pub key: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ParsedBatch {
    pub ids: Vec<String>,
    /// A hash of each record apart from its id; `None` for one that is only an id.
    pub contents: Vec<Option<u64>>,
    pub payload_bytes: u64,
    pub key: Option<String>,
}

fn bad_request(detail: impl Into<String>) -> Rejection {
    Rejection::new(StatusCode::BAD_REQUEST, detail)
}

impl Format {
    pub(crate) fn read_request(&self, request: &HttpRequest) -> Result<ParsedCall, Rejection> {
        let (uri, headers) = (request.uri(), request.headers());
        let path_is = |path: &str| uri.path() == without_query(path);
        // An id that the provider never issued becomes one that matches no job, and so gets a 404.
        let job = |id| JobId(read_handle(id).unwrap_or_default());
        if let Some(id) = self.polled_job(request) {
            let job = JobId(read_handle(&id).unwrap_or_default());
            return Ok(ParsedCall::Typed(Call::Status {
                job,
                condition: read_condition(headers, job),
                hold_seconds: read_hold(headers),
            }));
        }
        match *request.method() {
            Method::GET | Method::HEAD => {
                if let Some(reference) = self.jobs.find.capture(uri) {
                    let reference = reference.replace('+', " ");
                    let reference = percent_decode_str(&reference).decode_utf8_lossy();
                    return Ok(ParsedCall::FindJob(reference.into()));
                } else if path_is(&self.dialect.background_path) {
                    return Ok(ParsedCall::Typed(Call::Background));
                } else if let Some(job) = self.jobs.result.capture(uri).map(job) {
                    return Ok(ParsedCall::Typed(Call::Result { job }));
                } else if let Some(call) = self.read_list_or_resource(request)? {
                    return Ok(ParsedCall::Typed(call));
                }
            }
            Method::DELETE => {
                if let Some(job) = self.jobs.status.capture(uri).map(job) {
                    return Ok(ParsedCall::Typed(Call::Cancel { job }));
                }
            }
            Method::POST if path_is(&self.dialect.jobs.create_path) => {
                return self.read_create(request).map(ParsedCall::Create);
            }
            Method::POST if path_is(&self.dialect.records.path) => {
                let mut batch = self.read_batch(request.body())?;
                batch.key = read_key(headers)?;
                return Ok(ParsedCall::Records(batch));
            }
            Method::POST if path_is(&self.records.lookup_path) => {
                return self.read_batch(request.body()).map(ParsedCall::Lookup);
            }
            Method::POST if path_is(SHIPMENTS_PATH) => return read_shipments(request.body()),
            _ => {}
        }
        Err(self.no_such_endpoint(uri))
    }

    /// The id of the job, if the request is a poll.
    fn polled_job<'r>(&self, request: &'r HttpRequest) -> Option<Cow<'r, str>> {
        let (dialect, uri) = (&self.dialect.jobs, request.uri());
        let method = if request.method() == Method::HEAD {
            &Method::GET
        } else {
            request.method()
        };
        if method != dialect.status_method.as_http() {
            return None;
        }
        if dialect.has_id_in_path() {
            // These may lie under the status path, where their last part would pass for an id.
            let others = [&dialect.create_path, &self.dialect.records.path];
            let is_other = match *method {
                Method::POST => others.iter().any(|path| uri.path() == without_query(path)),
                _ => {
                    self.jobs.find.capture(uri).is_some()
                        || self.jobs.result.capture(uri).is_some()
                        || uri.path() == without_query(&self.dialect.background_path)
                }
            };
            return self
                .jobs
                .status
                .capture(uri)
                .filter(|_| !is_other)
                .map(Cow::from);
        }
        if uri.path() != without_query(&dialect.status_path) {
            return None;
        }
        let document = parse(request.body()).ok()?;
        let id = get(&document, self.jobs.poll_id_pointer.as_ref()?)?.as_str()?;
        Some(id.to_owned().into())
    }

    fn read_list_or_resource(&self, request: &HttpRequest) -> Result<Option<Call>, Rejection> {
        let uri = request.uri();
        let condition = read_condition(request.headers(), JobId::default());
        // No resource has this id, so what is not a number finds none.
        let resource = |id: &str| id.parse().unwrap_or(u32::MAX);
        if let Some(ids) = self.jobs.list.capture(uri) {
            let jobs = read_ids(ids, |id| JobId(read_handle(id).unwrap_or_default()))?;
            Ok(Some(Call::Jobs(jobs.into())))
        } else if let Some(ids) = self.resources.list_path.capture(uri) {
            let ids = read_ids(ids, resource)?;
            Ok(Some(Call::Resources(Box::new(ResourceList {
                ids,
                condition,
            }))))
        } else {
            let id = self.resources.path.capture(uri).map(resource);
            Ok(id.map(|id| Call::Resource { id, condition }))
        }
    }

    fn no_such_endpoint(&self, uri: &http::Uri) -> Rejection {
        let (create, records) = (&*self.dialect.jobs.create_path, &*self.dialect.records.path);
        let post_paths = [create, records, &self.records.lookup_path, SHIPMENTS_PATH];
        let path_is = |path: &str| uri.path() == without_query(path);
        let is_result = self.jobs.result.capture(uri).is_some();
        let is_resource = self.resources.path.capture(uri).is_some();
        let allow = if post_paths.into_iter().any(path_is) {
            "POST"
        } else if self.jobs.status.capture(uri).is_some() {
            if self.dialect.jobs.polls_by_post() {
                "POST, DELETE"
            } else {
                "GET, HEAD, DELETE"
            }
        } else if is_result || is_resource || path_is(&self.dialect.background_path) {
            "GET, HEAD"
        } else {
            let (create, records) = (hide_url(create), hide_url(records));
            let detail = format!("no such endpoint; POST to {create} or {records}");
            return Rejection::new(StatusCode::NOT_FOUND, detail);
        };
        Rejection::wrong_method(allow, format!("this endpoint takes {allow}"))
    }

    fn read_create(&self, request: &HttpRequest) -> Result<ParsedCreate, Rejection> {
        let headers = request.headers();
        let mut document = Value::Null;
        if !request.body().is_empty() {
            document = parse(request.body())?;
        }
        let in_body = |pointer: &Option<String>| get(&document, pointer.as_ref()?);
        let reference = match in_body(&self.jobs.reference_pointer) {
            Some(reference) => Some(reference.clone()),
            None => header_text(headers, &REFERENCE).map(Value::from),
        };
        let reference = reference.as_ref().map(read_id).transpose()?;
        let announce = match in_body(&self.jobs.announce_pointer) {
            Some(Value::Bool(announce)) => *announce,
            Some(_) => return Err(bad_request("`announce` must be true or false")),
            None => header_text(headers, &ANNOUNCE) == Some("true"),
        };
        Ok(ParsedCreate {
            reference,
            announce,
            key: read_key(headers)?,
        })
    }

    fn read_batch(&self, body: &[u8]) -> Result<ParsedBatch, Rejection> {
        // The dialect's own documents may hold a credential, and this goes into the report.
        let wrong_shape = || {
            let (own, usual) = (&self.dialect.records, RecordDialect::default());
            bad_request(if own.is_ndjson() {
                "expected lines like `dialect.records.record`"
            } else if (&own.body, &own.record) == (&usual.body, &usual.record) {
                r#"expected {"records":[{"id":"{id}"}]}"#
            } else {
                "expected a document like `dialect.records.body`, with records like `record`"
            })
        };
        let mut records = Vec::new();
        if self.dialect.records.is_ndjson() {
            let has_actions = usize::from(!self.dialect.records.action.is_empty());
            let lines = body
                .split(|byte| *byte == b'\n')
                .filter(|line| !line.trim_ascii().is_empty());
            for line in lines.skip(has_actions).step_by(1 + has_actions) {
                records.push(parse(line)?);
            }
        } else if let Some(Value::Array(list)) =
            parse(body)?.pointer_mut(&self.records.list_pointer)
        {
            records = std::mem::take(list);
        } else {
            return Err(wrong_shape());
        }
        let mut batch = ParsedBatch::default();
        for mut record in records {
            let bytes = content_bytes(&record);
            let id = record
                .pointer_mut(&self.records.id_pointer)
                .map(Value::take);
            let id = read_id(&id.ok_or_else(wrong_shape)?)?;
            let payload = bytes.saturating_sub(id.len() as u64 + self.records.constant_bytes);
            let mut content = DefaultHasher::new();
            record.hash(&mut content);
            batch
                .contents
                .push((bytes > id.len() as u64).then(|| content.finish()));
            batch.payload_bytes += payload;
            batch.ids.push(id);
        }
        Ok(batch)
    }
}

fn parse(body: &[u8]) -> Result<Value, Rejection> {
    serde_json::from_slice(body)
        .map_err(|error| bad_request(format!("the body is not JSON: {error}")))
}

fn read_id(value: &Value) -> Result<String, Rejection> {
    match value.as_str() {
        Some(id) if (1..=MAX_ID_BYTES).contains(&id.len()) => Ok(id.into()),
        _ => Err(bad_request(format!(
            "an id is a string of 1 to {MAX_ID_BYTES} bytes"
        ))),
    }
}

/// Many clients escape the commas between ids.
fn read_ids<T>(text: &str, read: impl Fn(&str) -> T) -> Result<Vec<T>, Rejection> {
    let ids = Vec::from_iter(
        percent_decode_str(text)
            .decode_utf8_lossy()
            .split(',')
            .map(read),
    );
    if ids.len() > MAX_LIST as usize {
        return Err(bad_request(format!("a list has at most {MAX_LIST} ids")));
    }
    Ok(ids)
}

/// The `wait` preference of RFC 7240. Only the first counts, and one that is malformed is ignored.
fn read_hold(headers: &HeaderMap) -> u16 {
    let lines = headers
        .get_all(&PREFER)
        .into_iter()
        .filter_map(|line| line.to_str().ok());
    for preference in lines.flat_map(|line| line.split(',')) {
        let without_parameters = preference.split(';').next().unwrap_or_default();
        if let Some((name, value)) = without_parameters.split_once('=')
            && name.trim().eq_ignore_ascii_case("wait")
        {
            let seconds = value.trim().trim_matches('"').parse::<u64>();
            return seconds.map_or(0, |seconds| seconds.try_into().unwrap_or(u16::MAX));
        }
    }
    0
}

/// The IETF draft quotes the key, and Stripe's SDK does not. Both forms mean the same key.
fn read_key(headers: &HeaderMap) -> Result<Option<String>, Rejection> {
    let Some(value) = headers.get(&IDEMPOTENCY_KEY) else {
        return Ok(None);
    };
    let item = sfv::Parser::new(value.as_bytes()).parse::<sfv::Item>().ok();
    let quoted = item.as_ref().and_then(|item| item.bare_item.as_string());
    match quoted.map(|key| key.as_str()).or(value.to_str().ok()) {
        Some(key) if (1..=MAX_ID_BYTES).contains(&key.len()) => Ok(Some(key.into())),
        _ => Err(bad_request(format!(
            "an Idempotency-Key is 1 to {MAX_ID_BYTES} ASCII characters"
        ))),
    }
}

/// RFC 9110 §13.1.2. Versions only rise, so only the job's latest tag in a list can match.
fn read_condition(headers: &HeaderMap, job: JobId) -> Condition {
    let lines = headers.get_all(header::IF_NONE_MATCH);
    if lines.iter().any(|line| line == "*") {
        return Condition::Any;
    }
    let lines = lines.iter().map(HeaderValue::as_bytes);
    let tags = lines.flat_map(|line| line.split(|byte| *byte == b','));
    let tags = tags.map(|tag| read_etag(str::from_utf8(tag).unwrap_or_default()));
    tags.max_by_key(|tag| (tag.job_serial == job.0.serial, tag.version))
        .map_or(Condition::None, Condition::Tag)
}

fn read_shipments(body: &[u8]) -> Result<ParsedCall, Rejection> {
    let document = parse(body)?;
    let ids = document["shipments"].as_array();
    let read = ids.and_then(|ids| ids.iter().map(|id| id.as_str()?.parse().ok()).collect());
    let shipments = read.ok_or_else(|| bad_request(r#"expected {"shipments":["0000000001"]}"#))?;
    Ok(ParsedCall::Typed(Call::Shipments(shipments)))
}
