//! The `[dialect.jobs.state_rules]` keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::Names;
use crate::protocol::JobState;
use crate::protocol::json::field;

/// Under `--target`, states that an answer shows in another way than by name. These are tried first, in this order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StateRules {
    pub failed: Option<StateRule>,
    pub cancelled: Option<StateRule>,
    pub partial: Option<StateRule>,
    pub completed: Option<StateRule>,
    pub running: Option<StateRule>,
    pub queued: Option<StateRule>,
}

/// All that is given must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StateRule {
    /// The status of the answer to a poll, or a list of them; any 2xx if left out.
    pub status: Option<Names>,
    /// A field that is there, and is not null, false or empty.
    pub present: Option<String>,
    /// A field that is not.
    pub absent: Option<String>,
}

impl StateRules {
    fn all(&self) -> impl Iterator<Item = (JobState, &StateRule)> {
        let rules = [
            (JobState::Failed, &self.failed),
            (JobState::Cancelled, &self.cancelled),
            (JobState::Partial, &self.partial),
            (JobState::Completed, &self.completed),
            (JobState::Running, &self.running),
            (JobState::Queued, &self.queued),
        ];
        rules
            .into_iter()
            .filter_map(|(state, rule)| Some((state, rule.as_ref()?)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        for (_, rule) in self.all() {
            if *rule == StateRule::default() {
                return Err("a rule needs `status`, `present` or `absent`");
            }
            if rule
                .status
                .as_ref()
                .is_some_and(|names| !names.are_statuses())
            {
                return Err("a rule's `status` is a number from 200 to 599, or a list of them");
            }
        }
        Ok(())
    }

    /// `poll_status` is `None` for a document that is not the answer to a poll of its own.
    pub(in crate::protocol) fn state_of(
        &self,
        poll_status: Option<u16>,
        document: &Value,
    ) -> Option<JobState> {
        let holds = |rule: &StateRule| {
            let fits_status = match (&rule.status, poll_status) {
                (Some(statuses), Some(status)) => statuses.contains(&status.into()),
                (Some(_), None) => false,
                (None, status) => status.is_none_or(|status| (200..300).contains(&status)),
            };
            fits_status
                && rule
                    .present
                    .as_ref()
                    .is_none_or(|name| is_present(document, name))
                && rule
                    .absent
                    .as_ref()
                    .is_none_or(|name| !is_present(document, name))
        };
        Some(self.all().find(|(_, rule)| holds(rule))?.0)
    }
}

/// Many services send a field that has nothing to say as an empty value.
pub(in crate::protocol) fn is_present(document: &Value, name: &str) -> bool {
    match field(document, name) {
        None | Some(Value::Bool(false)) => false,
        Some(Value::String(text)) => !text.is_empty(),
        Some(Value::Array(items)) => !items.is_empty(),
        Some(Value::Object(fields)) => !fields.is_empty(),
        Some(_) => true,
    }
}
