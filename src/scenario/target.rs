//! The `[target]` keys.

use std::fmt;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smart_default::SmartDefault;

use super::values::Size;
use crate::privacy::HIDDEN;
use crate::protocol::not_a_header_name;

/// How `--target` calls your own service.
#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Target {
    /// Headers for every request to the target's origin, and to no other. `${NAME}` in a value is read from the environment. Values never reach results or messages.
    #[serde(deserialize_with = "headers")]
    pub headers: IndexMap<String, Secret>,
    /// The service's ids for the resources of `[watch]`, taken in turn; the numbers from 0 if left out.
    pub resource_ids: Vec<String>,
    /// A PEM file of certificates to trust in place of the system's, from the working directory.
    pub ca_file: Option<PathBuf>,
    /// A larger answer is cut off, and counts as a broken connection.
    #[default(Size(10_000_000))]
    pub max_response: Size,
    /// Whether every client waits for room once an answer says that a rate limit has nothing left.
    #[default(true)]
    pub wait_for_reset: bool,
}

fn headers<'de, D: Deserializer<'de>>(source: D) -> Result<IndexMap<String, Secret>, D::Error> {
    let headers = IndexMap::<String, Secret>::deserialize(source)?;
    for name in headers.keys() {
        let Ok(parsed) = http::HeaderName::try_from(name) else {
            return Err(de::Error::custom(not_a_header_name(name)));
        };
        if matches!(parsed.as_str(), "content-length" | "transfer-encoding") {
            let message = format!("{name} frames the message, so simctl sets it");
            return Err(de::Error::custom(message));
        }
    }
    Ok(headers)
}

/// Text that may be a credential, and so is never shown.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub(crate) struct Secret(String);

impl Secret {
    /// The text, with each `${NAME}` taken from the environment.
    pub(crate) fn reveal(&self) -> Result<String, String> {
        let mut revealed = String::new();
        let mut rest = self.0.as_str();
        while let Some((before, opened)) = rest.split_once("${") {
            let (name, after) = opened.split_once('}').ok_or("a `${` has no closing `}`")?;
            let value = std::env::var(name).unwrap_or_default();
            if value.is_empty() {
                return Err(format!("the environment variable {name:?} is not set"));
            }
            revealed.extend([before, &value]);
            rest = after;
        }
        Ok(revealed + rest)
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(HIDDEN)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}
