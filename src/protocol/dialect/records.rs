//! The `[dialect.records]` keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::values::{self, Names};
use crate::protocol::Verdict;

pub(super) const RECORDS_PATH: &str = "/records";

/// How batches are sent, and where each record's result is.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RecordDialect {
    /// Where a POST sends a batch.
    #[serde(deserialize_with = "values::path")]
    #[default(RECORDS_PATH.into())]
    pub path: String,
    /// "ndjson" sends each record on a line of its own, and has no use for `body`.
    pub format: BatchFormat,
    /// For "ndjson": a line to send before each record, as Elasticsearch's bulk API wants. "{id}" becomes the record's id.
    #[serde(deserialize_with = "values::document")]
    pub action: String,
    /// The JSON to POST. "{records}" becomes the list of records.
    #[serde(deserialize_with = "values::batch_document")]
    #[default(r#"{"records":"{records}"}"#)]
    pub body: String,
    /// One record, as a JSON object. "{id}" becomes its id and "{data}" its payload, which otherwise goes in a field called "data".
    #[serde(deserialize_with = "values::record_document")]
    #[default(r#"{"id":"{id}"}"#)]
    pub record: String,
    /// Where the same body asks which records are stored; "" for nowhere. If left out, `--target` uses "/records/lookup" only with the default `path`.
    #[serde(deserialize_with = "values::lookup_path")]
    pub lookup_path: Option<String>,
    /// The list of stored records in the answer to a lookup.
    #[serde(deserialize_with = "values::field")]
    #[default("stored")]
    pub stored_field: String,
    /// The list of accepted records in the answer; "" if every record not rejected was accepted.
    #[default("accepted")]
    pub accepted_field: String,
    /// The list of rejected records; "" if there is none. If it is `accepted_field` too, each entry's code decides.
    #[default("rejected")]
    pub rejected_field: String,
    /// The record's id, within an entry of those lists. An entry may also be the bare id.
    #[serde(deserialize_with = "values::field")]
    #[default("id")]
    pub id_field: String,
    /// The code, within an entry.
    #[serde(deserialize_with = "values::field")]
    #[default("code")]
    pub code_field: String,
    /// The flag, within an entry, that says whether a code not listed in `codes` is worth a retry; "" if there is none.
    #[default("retryable")]
    pub retryable_field: String,
    pub codes: Codes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum BatchFormat {
    #[default]
    Json,
    Ndjson,
}

impl RecordDialect {
    pub(crate) fn is_ndjson(&self) -> bool {
        self.format == BatchFormat::Ndjson
    }
}

/// The service's codes for each result: one, or a list, of strings or numbers. `serve` sends the first.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Codes {
    /// Stored, where one list holds all results.
    #[default(Names::of("accepted"))]
    pub accepted: Names,
    /// Already stored.
    #[default(Names::of("duplicate"))]
    pub duplicate: Names,
    /// Refused for good.
    #[default(Names::of("invalid"))]
    pub invalid: Names,
    /// Turned away this time.
    #[default(Names::of("try-again"))]
    pub retryable: Names,
    /// Beyond the usage quota.
    #[default(Names::of("quota-exhausted"))]
    pub quota: Names,
}

impl Codes {
    pub(in crate::protocol) fn all(&self) -> [(Verdict, &Names); 5] {
        [
            (Verdict::Accepted, &self.accepted),
            (Verdict::Duplicate, &self.duplicate),
            (Verdict::Invalid, &self.invalid),
            (Verdict::Retryable, &self.retryable),
            (Verdict::QuotaExhausted, &self.quota),
        ]
    }
}
