//! The paths and JSON documents that a particular service uses.

mod errors;
mod jobs;
mod records;
mod state_rules;
mod values;
mod watch;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

pub(super) use jobs::JobDialect;
pub(super) use records::RecordDialect;
pub(super) use state_rules::is_present;
pub(super) use values::Names;

use super::Endpoint;
use super::target::{with_suffix, without_query};
use jobs::CREATE_PATH;
use records::RECORDS_PATH;

pub(super) const LOOKUP_PATH: &str = "/records/lookup";
pub(super) const SHIPMENTS_PATH: &str = "/shipments/events";

/// How a service spells its paths and documents, for `--target` and `serve`. It changes byte counts, and no behaviour. A field is a dotted path into a JSON document, such as "data.state".
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dialect {
    pub jobs: JobDialect,
    pub records: RecordDialect,
    pub watch: watch::WatchDialect,
    pub errors: errors::ErrorDialect,
    /// What background traffic GETs.
    #[serde(deserialize_with = "values::path")]
    #[default("/account")]
    pub background_path: String,
}

impl Dialect {
    /// Each endpoint's method and path, such as "GET /jobs/{id}". The list calls and the search for
    /// a job are left out, since only a query tells them apart.
    pub(crate) fn routes(&self) -> Vec<(Endpoint, String)> {
        let (jobs, records) = (&self.jobs, &self.records);
        let result_path = with_suffix(&jobs.status_path, &jobs.result_suffix);
        let lookup_path = records
            .lookup_path
            .as_deref()
            .filter(|path| !path.is_empty());
        let all = [
            (Endpoint::Create, "POST", &*jobs.create_path),
            (
                Endpoint::Status,
                jobs.status_method.as_http().as_str(),
                &jobs.status_path,
            ),
            (Endpoint::Status, "GET", &self.watch.path),
            (Endpoint::Result, "GET", &result_path),
            (Endpoint::Cancel, "DELETE", &jobs.status_path),
            (Endpoint::Records, "POST", &records.path),
            (Endpoint::Lookup, "POST", lookup_path.unwrap_or(LOOKUP_PATH)),
            (Endpoint::Shipments, "POST", SHIPMENTS_PATH),
            (Endpoint::Background, "GET", &self.background_path),
        ];
        let route =
            |(endpoint, method, path)| (endpoint, format!("{method} {}", without_query(path)));
        all.map(route).into()
    }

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
