//! How a service spells the protocol.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::wire::json::place_of;
use super::{Call, JobState, Verdict};

/// How a service spells its paths and documents, for `--target` and `serve`. It changes byte counts, and no behaviour. A field is a dotted path into a JSON document, such as "data.state".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dialect {
    pub jobs: JobDialect,
    pub records: RecordDialect,
    /// What background traffic GETs.
    #[serde(deserialize_with = "path")]
    pub background_path: String,
}

/// How jobs are created and followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JobDialect {
    /// Where a POST creates a job.
    #[serde(deserialize_with = "path")]
    pub create_path: String,
    /// The JSON to POST. "{reference}" becomes the poller's own name for the job, and "{announce}" whether it wants a webhook.
    #[serde(deserialize_with = "document")]
    pub create_body: String,
    /// The header of the answer that holds the status URL.
    #[serde(deserialize_with = "header_name")]
    pub url_header: String,
    /// The field of the answer that holds the status URL. It is read before the header.
    pub url_field: Option<String>,
    /// Whether `serve` gives the status URL with its scheme and host.
    pub absolute_url: bool,
    /// Where a job's status is, if the answer gives only its id. A DELETE there cancels it.
    #[serde(deserialize_with = "path_with_id")]
    pub status_path: String,
    /// Added to the path of the status URL to fetch the result.
    #[serde(deserialize_with = "path")]
    pub result_suffix: String,
    /// Where a GET finds a job by its "{reference}", or gets 404; "" for nowhere. If left out, `--target` uses "/jobs?reference={reference}" only with the default `create_path`.
    #[serde(deserialize_with = "find_path")]
    pub find_path: Option<String>,
    /// The field that holds the job's id.
    #[serde(deserialize_with = "field")]
    pub id_field: String,
    /// The field that holds its state.
    #[serde(deserialize_with = "field")]
    pub state_field: String,
    /// The field that holds the time of its last change, in RFC 3339 or in epoch seconds or milliseconds. Under `--target` it gives the detection lag.
    #[serde(deserialize_with = "field")]
    pub updated_field: String,
    pub states: States,
}

/// The service's names for each state: one, or a list. Letter case is ignored, and `serve` sends the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct States {
    /// Not yet started.
    pub queued: Names,
    /// Under way.
    pub running: Names,
    /// Ended well.
    pub completed: Names,
    /// Ended with some sources failed.
    pub partial: Names,
    /// Ended badly.
    pub failed: Names,
    /// Ended on request.
    pub cancelled: Names,
}

/// How batches are sent, and where each record's result is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecordDialect {
    /// Where a POST sends a batch.
    #[serde(deserialize_with = "path")]
    pub path: String,
    /// The JSON to POST. "{records}" becomes the list of records.
    #[serde(deserialize_with = "batch_document")]
    pub body: String,
    /// One record, as a JSON object. "{id}" becomes its id and "{data}" its payload, which otherwise goes in a field called "data".
    #[serde(deserialize_with = "record_document")]
    pub record: String,
    /// Where the same body asks which records are stored; "" for nowhere. If left out, `--target` uses "/records/lookup" only with the default `path`.
    #[serde(deserialize_with = "lookup_path")]
    pub lookup_path: Option<String>,
    /// The list of stored records in the answer to a lookup.
    #[serde(deserialize_with = "field")]
    pub stored_field: String,
    /// The list of accepted records in the answer; "" if every record not rejected was accepted.
    pub accepted_field: String,
    /// The list of rejected records; "" if there is none. If it is `accepted_field` too, each entry's code decides.
    pub rejected_field: String,
    /// The record's id, within an entry of those lists. An entry may also be the bare id.
    #[serde(deserialize_with = "field")]
    pub id_field: String,
    /// The code, within an entry.
    #[serde(deserialize_with = "field")]
    pub code_field: String,
    /// The flag, within an entry, that says whether a code not listed in `codes` is worth a retry; "" if there is none.
    pub retryable_field: String,
    pub codes: Codes,
}

/// The service's codes for each result: one, or a list, of strings or numbers. `serve` sends the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Codes {
    /// Stored, where one list holds all results.
    pub accepted: Names,
    /// Already stored.
    pub duplicate: Names,
    /// Refused for good.
    pub invalid: Names,
    /// Turned away this time.
    pub retryable: Names,
    /// Beyond the usage quota.
    pub quota: Names,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(inline, extend("type" = ["string", "integer", "boolean", "array"]))]
pub struct Names(Vec<Value>);

impl Names {
    fn of(name: &str) -> Self {
        Self(vec![name.into()])
    }

    pub(super) fn first(&self) -> &Value {
        &self.0[0]
    }

    pub(super) fn contains(&self, value: &Value) -> bool {
        self.0.iter().any(|name| match (name, value) {
            (Value::String(name), Value::String(text)) => name.eq_ignore_ascii_case(text),
            (Value::String(text), other) | (other, Value::String(text)) => {
                text.parse::<Value>().is_ok_and(|parsed| parsed == *other)
            }
            _ => name == value,
        })
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = match Value::deserialize(deserializer)? {
            Value::Array(names) => names,
            one => vec![one],
        };
        if names.is_empty() || names.iter().any(|name| name.is_array() || name.is_object()) {
            return Err(D::Error::custom("expected a name, or a list of at least one"));
        }
        Ok(Self(names))
    }
}

impl States {
    /// Where two states share a name, it is read as the earlier.
    pub(super) fn all(&self) -> [(JobState, &Names); 6] {
        [
            (JobState::Queued, &self.queued),
            (JobState::Running, &self.running),
            (JobState::Completed, &self.completed),
            (JobState::Failed, &self.failed),
            (JobState::Partial, &self.partial),
            (JobState::Cancelled, &self.cancelled),
        ]
    }
}

impl Codes {
    pub(super) fn all(&self) -> [(Verdict, &Names); 5] {
        [
            (Verdict::Accepted, &self.accepted),
            (Verdict::Duplicate, &self.duplicate),
            (Verdict::Invalid, &self.invalid),
            (Verdict::Retryable, &self.retryable),
            (Verdict::QuotaExhausted, &self.quota),
        ]
    }
}

const CREATE_PATH: &str = "/jobs";
const RECORDS_PATH: &str = "/records";

impl Dialect {
    /// Whether the user's own service can be asked this. To guess a lookup's path would be unsafe:
    /// its 404 would pass for "not there", and the write would be sent again.
    pub fn offers(&self, call: &Call) -> bool {
        let offered = |path: &Option<String>, is_default| {
            path.as_ref().map_or(is_default, |path| !path.is_empty())
        };
        match call {
            Call::FindJob { .. } => {
                offered(&self.jobs.find_path, self.jobs.create_path == CREATE_PATH)
            }
            Call::Lookup(_) => {
                offered(&self.records.lookup_path, self.records.path == RECORDS_PATH)
            }
            _ => true,
        }
    }
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            jobs: JobDialect::default(),
            records: RecordDialect::default(),
            background_path: "/account".into(),
        }
    }
}

impl Default for JobDialect {
    fn default() -> Self {
        Self {
            create_path: CREATE_PATH.into(),
            create_body: r#"{"reference":"{reference}","announce":"{announce}"}"#.into(),
            url_header: "location".into(),
            url_field: None,
            absolute_url: false,
            status_path: "/jobs/{id}".into(),
            result_suffix: "/result".into(),
            find_path: None,
            id_field: "id".into(),
            state_field: "status".into(),
            updated_field: "updatedAt".into(),
            states: States::default(),
        }
    }
}

impl Default for States {
    fn default() -> Self {
        Self {
            queued: Names::of("queued"),
            running: Names::of("running"),
            completed: Names::of("completed"),
            partial: Names::of("partial"),
            failed: Names::of("failed"),
            cancelled: Names::of("cancelled"),
        }
    }
}

impl Default for RecordDialect {
    fn default() -> Self {
        Self {
            path: RECORDS_PATH.into(),
            body: r#"{"records":"{records}"}"#.into(),
            record: r#"{"id":"{id}"}"#.into(),
            lookup_path: None,
            stored_field: "stored".into(),
            accepted_field: "accepted".into(),
            rejected_field: "rejected".into(),
            id_field: "id".into(),
            code_field: "code".into(),
            retryable_field: "retryable".into(),
            codes: Codes::default(),
        }
    }
}

impl Default for Codes {
    fn default() -> Self {
        Self {
            accepted: Names::of("accepted"),
            duplicate: Names::of("duplicate"),
            invalid: Names::of("invalid"),
            retryable: Names::of("try-again"),
            quota: Names::of("quota-exhausted"),
        }
    }
}

/// Defines a deserializer of a string that must pass a test.
macro_rules! checked {
    ($($name:ident $test:expr, $expected:literal;)*) => {$(
        fn $name<'de, D: Deserializer<'de>, T: From<String>>(source: D) -> Result<T, D::Error> {
            let (text, test): (_, fn(&str) -> bool) = (String::deserialize(source)?, $test);
            if test(&text) { Ok(text.into()) } else { Err(D::Error::custom($expected)) }
        }
    )*};
}

checked! {
    path |text| is_path(text, None), "expected a path like \"/v1/jobs\"";
    path_with_id |text| is_path(text, Some("{id}")), "expected a path like \"/v1/jobs/{id}\"";
    find_path |text| text.is_empty() || is_path(text, Some("{reference}")),
        "expected a path like \"/v1/jobs?reference={reference}\", or \"\"";
    lookup_path |text| text.is_empty() || is_path(text, None),
        "expected a path like \"/v1/records/lookup\", or \"\"";
    field |text| !text.is_empty(), "expected a field like \"data.state\"";
    header_name |text| http::HeaderName::try_from(text).is_ok(), "expected a header name";
    document |text| text.is_empty() || text.parse::<Value>().is_ok(),
        "expected JSON, with each placeholder inside quotes, or \"\" for no body";
    batch_document |text| holds(text, "{records}"),
        "expected JSON with the string \"{records}\" in place of the list";
    record_document |text| text.trim_start().starts_with('{') && holds(text, "{id}"),
        "expected a JSON object with \"{id}\" as the whole of one value";
}

fn is_path(text: &str, placeholder: Option<&str>) -> bool {
    let filled = placeholder.map_or(text.into(), |name| text.replacen(name, "0", 1));
    text.starts_with('/')
        && placeholder.is_none_or(|name| text.contains(name))
        && filled.is_ascii()
        && !filled.contains(['{', '}', '#', '"', '\\'])
        && http::uri::PathAndQuery::try_from(filled).is_ok()
}

fn holds(text: &str, placeholder: &str) -> bool {
    text.parse().is_ok_and(|document| place_of(&document, placeholder).is_some())
}
