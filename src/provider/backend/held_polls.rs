//! Long polls that wait for their job to change.

use rustc_hash::FxHashMap;

use crate::protocol::{Arena, Handle, JobId};
use crate::provider::service::Work;
use crate::provider::{Port, Timer};
use crate::time::Time;

#[derive(Default)]
pub(super) struct HeldPolls {
    all: Arena<(JobId, Work)>,
    by_job: FxHashMap<JobId, Vec<Handle>>,
}

impl HeldPolls {
    /// Keeps a poll until then, or until [`Self::wake`] is called for its job.
    pub(super) fn hold(&mut self, job: JobId, work: Work, until: Time, port: &mut impl Port) {
        let poll = self.all.insert((job, work));
        self.by_job.entry(job).or_default().push(poll);
        port.set_timer(until, Timer::HoldOver(poll));
    }

    pub(super) fn wake(&self, job: JobId, port: &mut impl Port) {
        for poll in self.by_job.get(&job).into_iter().flatten() {
            port.set_timer(port.now(), Timer::HoldOver(*poll));
        }
    }

    /// `None` if it has been answered already.
    pub(super) fn take(&mut self, poll: Handle) -> Option<(JobId, Work)> {
        let (job, work) = self.all.remove(poll)?;
        let others = self.by_job.get_mut(&job)?;
        others.retain(|other| *other != poll);
        if others.is_empty() {
            self.by_job.remove(&job);
        }
        Some((job, work))
    }
}
