//! The `[dialect.jobs]` keys.

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::state_rules::StateRules;
use super::values::{self, Names};
use crate::protocol::JobState;

pub(super) const CREATE_PATH: &str = "/jobs";

/// How jobs are created and followed.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct JobDialect {
    /// Where a POST creates a job.
    #[serde(deserialize_with = "values::path")]
    #[default(CREATE_PATH.into())]
    pub create_path: String,
    /// The JSON to POST. "{reference}" becomes the poller's own name for the job, and "{announce}" whether it wants a webhook.
    #[serde(deserialize_with = "values::document")]
    #[default(r#"{"reference":"{reference}","announce":"{announce}"}"#)]
    pub create_body: String,
    /// The header of the answer that holds the status URL.
    #[serde(deserialize_with = "values::header_name")]
    #[default("location")]
    pub url_header: String,
    /// The field of the answer that holds the status URL. It is read before the header.
    pub url_field: Option<String>,
    /// Whether `serve` gives the status URL with its scheme and host.
    pub absolute_url: bool,
    /// Where a job's status is, if the answer gives only its id. A DELETE there cancels it.
    #[serde(deserialize_with = "values::status_path")]
    #[default("/jobs/{id}")]
    pub status_path: String,
    /// The method of a poll.
    pub status_method: PollMethod,
    /// The JSON of a poll by POST. With "{id}" as a value in it, `status_path` needs none.
    #[serde(deserialize_with = "values::document")]
    pub status_body: String,
    /// Added to the path of the status URL to fetch the result.
    #[serde(deserialize_with = "values::path")]
    #[default("/result")]
    pub result_suffix: String,
    /// Where a GET finds a job by its "{reference}", or gets 404; "" for nowhere. If left out, `--target` uses "/jobs?reference={reference}" only with the default `create_path`.
    #[serde(deserialize_with = "values::find_path")]
    pub find_path: Option<String>,
    /// Where a GET gives the status of several jobs, for `polling.batch_size`. "{ids}" becomes their ids, joined by commas.
    #[serde(deserialize_with = "values::path_with_ids")]
    #[default("/jobs?ids={ids}")]
    pub list_path: String,
    /// The list of status documents in its answer; "." if the answer is the list.
    #[serde(deserialize_with = "values::field")]
    #[default("jobs")]
    pub list_field: String,
    /// The field that holds the job's id.
    #[serde(deserialize_with = "values::field")]
    #[default("id")]
    pub id_field: String,
    /// The field that holds its state.
    #[serde(deserialize_with = "values::field")]
    #[default("status")]
    pub state_field: String,
    /// The field that holds the time of its last change, in RFC 3339 or in epoch seconds or milliseconds. Under `--target` it gives the detection lag.
    #[serde(deserialize_with = "values::field")]
    #[default("updatedAt")]
    pub updated_field: String,
    pub states: States,
    pub state_rules: StateRules,
}

impl JobDialect {
    pub(crate) fn polls_by_post(&self) -> bool {
        self.status_method == PollMethod::Post
    }

    pub(crate) fn has_id_in_path(&self) -> bool {
        self.status_path.contains("{id}")
    }

    pub(crate) fn has_id_in_body(&self) -> bool {
        self.status_body.contains("\"{id}\"")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum PollMethod {
    #[default]
    Get,
    Post,
}

impl PollMethod {
    pub(crate) fn as_http(self) -> &'static Method {
        match self {
            Self::Get => &Method::GET,
            Self::Post => &Method::POST,
        }
    }
}

/// The service's names for each state: one, or a list. Letter case is ignored, and `serve` sends the first.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct States {
    /// Not yet started.
    #[default(Names::of("queued"))]
    pub queued: Names,
    /// Under way.
    #[default(Names::of("running"))]
    pub running: Names,
    /// Ended well.
    #[default(Names::of("completed"))]
    pub completed: Names,
    /// Ended with some sources failed.
    #[default(Names::of("partial"))]
    pub partial: Names,
    /// Ended badly.
    #[default(Names::of("failed"))]
    pub failed: Names,
    /// Ended on request.
    #[default(Names::of("cancelled"))]
    pub cancelled: Names,
    /// Whether a state that is none of these means running. If not, it is an error.
    pub other_is_running: bool,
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
