//! Checks, over a whole run, that the ends of a real service's jobs were understood.

use crate::engine::EngineError;
use crate::engine::live::Result;
use crate::protocol::JobState;
use crate::protocol::wire::Basis;

#[derive(Default)]
pub(super) struct Endings {
    has_pending_202: bool,
    has_known_end: bool,
    has_assumed_end: bool,
    lacked_flag: bool,
    /// The latest state that the dialect does not name.
    unnamed: Option<String>,
}

impl Endings {
    /// Takes in what a poll that was answered with `status` said of one job.
    pub(super) fn observe(&mut self, status: u16, state: JobState, basis: Basis) {
        self.has_pending_202 |= status == 202;
        match basis {
            Basis::Known => self.has_known_end |= state.is_terminal(),
            Basis::NoLongerPending => self.has_assumed_end = true,
            Basis::NoFlag => self.lacked_flag = true,
            Basis::Unnamed(name) => self.unnamed = Some(name),
        }
    }

    /// Jobs that only outlast the run are a result, and not an error.
    pub(super) fn check_at_end(
        &self,
        has_interrupted: bool,
        poll_error: Option<&str>,
    ) -> Result<()> {
        let cause = if self.has_assumed_end && !self.has_pending_202 {
            "polls were answered with no state and never with 202, so a finished job cannot be told \
             from a pending one; set `dialect.jobs.state_field`, or if such an answer does end a job, \
             `dialect.jobs.state_rules.completed = { status = [200, 204] }`".into()
        } else if self.has_known_end || self.has_assumed_end {
            return Ok(());
        } else if let Some(name) = &self.unnamed {
            format!(
                "no job's end was understood. The last state, {name}, is none of those in `dialect.jobs.states`"
            )
        } else if let Some(error) = poll_error.filter(|_| has_interrupted) {
            format!(
                "no job's end was understood: {error}. If that is how a job ends, say so in `dialect.jobs.state_rules`"
            )
        } else if self.lacked_flag && has_interrupted {
            "no job's end was understood: no poll had the flag that `dialect.jobs.state_field` names".into()
        } else {
            return Ok(());
        };
        Err(EngineError(cause))
    }
}
