//! Works out a job's state from a real service's answer, which need not name it.

use serde_json::Value;

use super::read_response::{Result, excerpt, meaning_of, missing, parse};
use super::{DialectError, Format, HttpResponse};
use crate::protocol::dialect::is_present;
use crate::protocol::json::field;
use crate::protocol::{JobState, JobView};

/// An answer with one of these fields probably has a state, though not where the dialect says.
const USUAL_STATE_FIELDS: [&str; 4] = ["status", "state", "phase", "done"];

fn seems_to_hold_state(document: &Value) -> bool {
    let mut fields = document.as_object().into_iter().flatten();
    fields.any(|(name, value)| {
        USUAL_STATE_FIELDS.contains(&name.as_str()) || seems_to_hold_state(value)
    })
}

/// Why a job is taken to be in a state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// A name or a rule of the dialect, or a status that leaves no doubt.
    Known,
    /// It has this state, which the dialect does not name, and is taken to be running.
    Unnamed(String),
    /// Its flag is left out, as some services do while it is false.
    NoFlag,
    /// A 200 or a 204 with no state. That is an end only where a pending job gets 202.
    NoLongerPending,
}

impl Format {
    /// `None` if the answer says nothing of the job, as an error does not.
    pub(crate) fn read_service_poll(
        &self,
        answer: &HttpResponse,
    ) -> Result<Option<(JobView, Basis)>> {
        let dialect = &self.dialect.jobs;
        let status = answer.status().as_u16();
        let document = parse(answer.body()).unwrap_or_default();
        let (state, basis) =
            if let Some(state) = dialect.state_rules.state_of(Some(status), &document) {
                (state, Basis::Known)
            } else if !answer.status().is_success() && status != 303 {
                return Ok(None);
            } else if let Some(named) = self.named_state(&document, status == 202)? {
                named
            } else if status == 202 {
                (JobState::Running, Basis::Known)
            } else if status == 303 {
                (JobState::Completed, Basis::Known)
            } else if seems_to_hold_state(&document) {
                return Err(missing(&dialect.state_field, "jobs.state_field"));
            } else if is_present(&document, "error") {
                (JobState::Failed, Basis::NoLongerPending)
            } else {
                (JobState::Completed, Basis::NoLongerPending)
            };
        Ok(Some((self.view_of(&document, state), basis)))
    }

    /// The job in a successful answer to its creation, or to a search for it.
    pub(crate) fn read_service_job(
        &self,
        answer: &HttpResponse,
        is_creation: bool,
    ) -> Result<JobView> {
        let document = match parse(answer.body()) {
            Err(_) if is_creation => Value::Null,
            parsed => parsed?,
        };
        let if_none = is_creation.then_some(JobState::Queued);
        Ok(self
            .service_job_in(&document, answer.status() == 202, if_none)?
            .0)
    }

    /// Each job in the answer to a list call, with the service's own id for it.
    pub(crate) fn read_service_list(&self, body: &[u8]) -> Result<Vec<(String, (JobView, Basis))>> {
        self.read_job_list(body, |job| self.service_job_in(job, false, None))
    }

    fn service_job_in(
        &self,
        document: &Value,
        is_accepted: bool,
        if_none: Option<JobState>,
    ) -> Result<(JobView, Basis)> {
        let dialect = &self.dialect.jobs;
        let mut by_rule = dialect.state_rules.state_of(None, document);
        // The answer to a creation is often another kind of document, which a rule would misread.
        if if_none.is_some() && field(document, &dialect.state_field).is_none() {
            by_rule = None;
        }
        let (state, basis) = match by_rule {
            Some(state) => (state, Basis::Known),
            None => match (self.named_state(document, is_accepted)?, if_none) {
                (Some(named), _) => named,
                (None, Some(state)) => (state, Basis::Known),
                (None, None) => return Err(missing(&dialect.state_field, "jobs.state_field")),
            },
        };
        Ok((self.view_of(document, state), basis))
    }

    /// `is_accepted` is for a 202, which says by itself that the job is not over.
    fn named_state(
        &self,
        document: &Value,
        is_accepted: bool,
    ) -> Result<Option<(JobState, Basis)>> {
        let dialect = &self.dialect.jobs;
        // Google's operations have a flag that is left out while it is false. Once it is true, an
        // `error` beside it tells a failure from a success.
        let is_flag = dialect.states.completed.contains(&Value::Bool(true));
        let name = match field(document, &dialect.state_field) {
            None if is_flag && document.is_object() => {
                return Ok(Some((JobState::Running, Basis::NoFlag)));
            }
            Some(Value::Bool(false)) if is_flag => {
                return Ok(Some((JobState::Running, Basis::Known)));
            }
            None => return Ok(None),
            Some(name) => name,
        };
        let error_field = match dialect.state_field.rsplit_once('.') {
            Some((parent, _)) => &format!("{parent}.error"),
            None => "error",
        };
        match meaning_of(name, dialect.states.all()) {
            Some(JobState::Completed) if is_flag && is_present(document, error_field) => {
                Ok(Some((JobState::Failed, Basis::Known)))
            }
            Some(state) => Ok(Some((state, Basis::Known))),
            None if is_accepted || dialect.states.other_is_running => {
                Ok(Some((JobState::Running, Basis::Unnamed(excerpt(name)))))
            }
            None => Err(DialectError::State(excerpt(name))),
        }
    }
}
