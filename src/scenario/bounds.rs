//! How large a scenario may be, and what its names may hold.

use super::error::{Invalid, ensure};
use crate::time::Duration;

/// The limit on `polling.clients`, and on pollers at work at once.
pub(crate) const MAX_CLIENTS: u32 = 20_000_000;
/// The limit on a backlog, and on the arrivals of any one workload.
pub(crate) const MAX_RECORDS: u32 = 1_000_000_000;
/// The limit on `duration`, and on `grace`.
pub(crate) const LONGEST_RUN: Duration = Duration::from_secs(366 * 86_400);

pub(super) const MAX_GROUPS: usize = 100;

pub(crate) const MAX_WINDOWS: u64 = 20_000;

/// Names reach tables, charts and file formats as they are.
pub(super) fn check_name(name: &str) -> Result<(), Invalid> {
    let is_visible = !name.trim().is_empty() && !name.contains(char::is_control);
    ensure(is_visible, "", "a name must be visible text")
}
