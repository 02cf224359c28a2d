//! What a live run needs from the operating system: a runtime, open files and randomness.

use std::io;

use tokio::runtime::{Builder, Runtime};

use super::Result;
use crate::engine::EngineError;
use crate::protocol::wire::Signer;

/// The errors for too many open files, which have no `io::ErrorKind`.
const ENFILE: i32 = 23;
const EMFILE: i32 = 24;

/// One thread does everything, so that the world needs no lock and sees events in order.
pub(crate) fn runtime() -> Result<Runtime> {
    raise_file_limit();
    let built = Builder::new_current_thread().enable_all().build();
    built.map_err(|error| EngineError(format!("cannot start the network runtime: {error}")))
}

/// Raises the limit on open files as far as allowed, and returns the new limit.
fn raise_file_limit() -> Option<u64> {
    rlimit::increase_nofile_limit(u64::MAX).ok()
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// A prefix for the ids that a run generates, so that they differ from those of earlier runs.
pub(crate) fn new_run_prefix() -> String {
    format!("{:08x}-", u32::from_le_bytes(random()))
}

pub(crate) fn new_webhook_secret() -> String {
    Signer::secret(&random::<24>())
}

pub(crate) fn is_out_of_files(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(ENFILE | EMFILE))
}

pub(crate) fn out_of_files(error: &io::Error, in_flight: usize) -> EngineError {
    let limit = raise_file_limit().map_or("unknown".into(), |limit| limit.to_string());
    EngineError(format!(
        "this machine cannot open enough connections: {error}. {in_flight} requests were in flight, \
         which needs up to {} open files, and the limit is {limit}. Raise it with `ulimit -n`, \
         spread the clients out with `polling.start`, or run in simulated time",
        2 * in_flight + 64
    ))
}
