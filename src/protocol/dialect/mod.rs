//! The paths and JSON documents that a particular service uses.

mod jobs;
mod records;
mod values;
mod watch;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

pub(super) use jobs::JobDialect;
pub(super) use records::RecordDialect;
pub(super) use values::Names;

use super::Endpoint;
use jobs::CREATE_PATH;
use records::RECORDS_PATH;

/// How a service spells its paths and documents, for `--target` and `serve`. It changes byte counts, and no behaviour. A field is a dotted path into a JSON document, such as "data.state".
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dialect {
    pub jobs: JobDialect,
    pub records: RecordDialect,
    pub watch: watch::WatchDialect,
    /// What background traffic GETs.
    #[serde(deserialize_with = "values::path", serialize_with = "values::hide")]
    #[default("/account")]
    pub background_path: String,
}

impl Dialect {
    /// Whether the user's service can say if a write to this endpoint took effect. Guessing the path
    /// would be unsafe: a 404 would be read as "not stored", and the write would be sent again.
    pub(crate) fn can_look_up(&self, written: Endpoint) -> bool {
        let offered = |path: &Option<String>, is_default| {
            path.as_ref().map_or(is_default, |path| !path.is_empty())
        };
        match written {
            Endpoint::Create => offered(&self.jobs.find_path, self.jobs.create_path == CREATE_PATH),
            _ => offered(&self.records.lookup_path, self.records.path == RECORDS_PATH),
        }
    }
}
