//! The `[dialect.errors]` keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smart_default::SmartDefault;

use super::values::{self, Names};
use crate::protocol::Problem;
use crate::protocol::json::field;

/// Under `--target`, the codes that class an error whatever its status, even a 200. Each is one code or a list.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ErrorDialect {
    /// The field that holds the code. What comes before a "#" in it is ignored, as AWS asks.
    #[serde(deserialize_with = "values::field")]
    #[default("code")]
    pub code_field: String,
    /// A rate limit's refusal.
    pub throttled: Option<Names>,
    /// Worth a retry.
    pub transient: Option<Names>,
    /// Refused for good.
    pub permanent: Option<Names>,
    /// The credentials are wrong.
    pub authentication: Option<Names>,
    /// The usage quota is spent.
    pub quota: Option<Names>,
}

impl ErrorDialect {
    pub(crate) fn problem_in(&self, body: &[u8]) -> Option<Problem> {
        let table = [
            (Problem::RateLimited, &self.throttled),
            (Problem::Transient, &self.transient),
            (Problem::Permanent, &self.permanent),
            (Problem::Authentication, &self.authentication),
            (Problem::QuotaExhausted, &self.quota),
        ];
        if table.iter().all(|(_, names)| names.is_none()) {
            return None;
        }
        let document: Value = serde_json::from_slice(body).ok()?;
        let code = field(&document, &self.code_field)?;
        let bare = code.as_str().and_then(|code| code.rsplit_once('#'));
        let bare = bare.map(|(_, name)| Value::from(name));
        for (problem, names) in table {
            if let Some(names) = names
                && (names.contains(code) || bare.as_ref().is_some_and(|bare| names.contains(bare)))
            {
                return Some(problem);
            }
        }
        None
    }
}
