//! The `[dialect.watch]` keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::values;

/// Where watched resources are. Under `--target` any answer will do, and one with a new ETag, or else a new body, counts as a change.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WatchDialect {
    /// Where a GET gives one.
    #[serde(deserialize_with = "values::path_with_id")]
    #[default("/resources/{id}")]
    pub path: String,
    /// Where a GET gives several. "{ids}" becomes their ids, joined by commas.
    #[serde(deserialize_with = "values::path_with_ids")]
    #[default("/resources?ids={ids}")]
    pub list_path: String,
}
