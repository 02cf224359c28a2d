//! The `[dialect.jobs]` keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{self, Names, hide, hide_optional};
use crate::protocol::JobState;

pub(super) const CREATE_PATH: &str = "/jobs";

/// How jobs are created and followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct JobDialect {
    /// Where a POST creates a job.
    #[serde(deserialize_with = "values::path", serialize_with = "hide")]
    pub create_path: String,
    /// The JSON to POST. "{reference}" becomes the poller's own name for the job, and "{announce}" whether it wants a webhook.
    #[serde(deserialize_with = "values::document")]
    pub create_body: String,
    /// The header of the answer that holds the status URL.
    #[serde(deserialize_with = "values::header_name")]
    pub url_header: String,
    /// The field of the answer that holds the status URL. It is read before the header.
    pub url_field: Option<String>,
    /// Whether `serve` gives the status URL with its scheme and host.
    pub absolute_url: bool,
    /// Where a job's status is, if the answer gives only its id. A DELETE there cancels it.
    #[serde(deserialize_with = "values::path_with_id", serialize_with = "hide")]
    pub status_path: String,
    /// Added to the path of the status URL to fetch the result.
    #[serde(deserialize_with = "values::path", serialize_with = "hide")]
    pub result_suffix: String,
    /// Where a GET finds a job by its "{reference}", or gets 404; "" for nowhere. If left out, `--target` uses "/jobs?reference={reference}" only with the default `create_path`.
    #[serde(deserialize_with = "values::find_path")]
    #[serde(serialize_with = "hide_optional")]
    pub find_path: Option<String>,
    /// The field that holds the job's id.
    #[serde(deserialize_with = "values::field")]
    pub id_field: String,
    /// The field that holds its state.
    #[serde(deserialize_with = "values::field")]
    pub state_field: String,
    /// The field that holds the time of its last change, in RFC 3339 or in epoch seconds or milliseconds. Under `--target` it gives the detection lag.
    #[serde(deserialize_with = "values::field")]
    pub updated_field: String,
    pub states: States,
}

/// The service's names for each state: one, or a list. Letter case is ignored, and `serve` sends the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct States {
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

impl States {
    /// Where two states share a name, it is read as the earlier.
    pub(in crate::protocol) fn all(&self) -> [(JobState, &Names); 6] {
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
