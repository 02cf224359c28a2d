//! The command that `serve` runs and all its descendants, which are signalled by their ids.

use std::sync::{Mutex, PoisonError};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// The command and its descendants, each with its start time, since ids are used again.
static FAMILY: Mutex<Vec<(Pid, Option<u64>)>> = Mutex::new(Vec::new());

pub(super) fn adopt(id: u32) {
    let mut family = FAMILY.lock().unwrap_or_else(PoisonError::into_inner);
    family.push((Pid::from_u32(id), None));
}

pub(super) fn kill_running() {
    survey(|process| _ = process.kill());
}

/// Brings the family up to date, visits each member that still runs, and returns their number.
pub(super) fn survey(visit: impl Fn(&Process)) -> usize {
    let mut family = FAMILY.lock().unwrap_or_else(PoisonError::into_inner);
    let Ok(mut system) = System::new() else {
        return family.len();
    };
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let is_same = |&(id, started): &(Pid, Option<u64>)| {
        system
            .process(id)
            .filter(|process| started.is_none_or(|time| time == process.start_time()))
    };
    let mut members = Vec::from_iter(family.iter().filter_map(is_same));
    let mut next = 0;
    while let Some(parent) = members.get(next).map(|member| member.pid()) {
        for process in system.processes().values() {
            if process.parent() == Some(parent)
                && members.iter().all(|member| member.pid() != process.pid())
            {
                members.push(process);
            }
        }
        next += 1;
    }
    members.retain(|member| member.status() != ProcessStatus::Zombie);
    *family = members
        .iter()
        .map(|member| (member.pid(), Some(member.start_time())))
        .collect();
    members.iter().copied().for_each(visit);
    members.len()
}
