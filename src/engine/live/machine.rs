//! What a live run needs of the machine, and when the machine shaped the result.

use std::io;

use tokio::runtime::{Builder, Runtime};

use super::lane::Carrier;
use crate::engine::EngineError;
use crate::ledger::Measurement;
use crate::metrics::{Histogram, Metric};
use crate::protocol::wire::Signer;

/// Lateness beyond this, in seconds, is more than the timer's rounding and the odd pause.
const LATE: f64 = 0.025;
/// ENFILE and EMFILE, which have no `io::ErrorKind`.
const TOO_MANY_FILES: [i32; 2] = [23, 24];

/// One thread does everything, so that the world needs no lock and sees events in order.
pub(super) fn runtime() -> Result<Runtime, EngineError> {
    open_file_limit();
    let built = Builder::new_current_thread().enable_all().build();
    built.map_err(|error| EngineError::Live(format!("cannot start the network runtime: {error}")))
}

/// Raises the limit as far as it goes.
fn open_file_limit() -> Option<u64> {
    rlimit::increase_nofile_limit(u64::MAX).ok()
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// Goes before the ids that a run makes up, so that a service does not take them for a last run's.
pub(super) fn new_run_prefix() -> String {
    format!("{:08x}-", u32::from_le_bytes(random()))
}

pub(super) fn new_webhook_secret() -> String {
    Signer::secret(&random::<24>())
}

/// Whether the machine, and not the other end, made a connection fail.
pub(super) fn is_exhausted(error: &io::Error) -> bool {
    error
        .raw_os_error()
        .is_some_and(|code| TOO_MANY_FILES.contains(&code))
}

pub(super) fn shortage(error: &io::Error, in_flight: usize) -> EngineError {
    let limit = open_file_limit().map_or("unknown".into(), |limit| limit.to_string());
    EngineError::Live(format!(
        "this machine cannot open enough connections: {error}. {in_flight} requests were in flight, \
         which needs up to {} open files, and the limit is {limit}. Raise it with `ulimit -n`, \
         spread the clients out with `polling.start`, or run in simulated time",
        2 * in_flight + 64
    ))
}

pub(super) fn report_sending(carrier: &Carrier, measurement: &mut Measurement) {
    let lateness = carrier.lateness.lock();
    measurement
        .measures
        .set(Metric::SendLatenessP99, lateness.percentile(99));
    measurement
        .measures
        .set(Metric::SendLatenessMax, lateness.max());
    measurement.cautions.extend(caution("requests", &lateness));
}

pub(super) fn report_answering(lateness: &Histogram, measurement: &mut Measurement) {
    measurement.cautions.extend(caution("answers", lateness));
    let latency = measurement.measures.get(Metric::LatencyMean);
    if let (Some(late), Some(latency)) = (lateness.mean().0, latency)
        && late > 0.2 * latency
    {
        measurement.cautions.push(format!(
            "This machine, and not the scenario, shaped the latencies: its timers ran {:.1} ms late \
             on average, against a mean latency of {:.1} ms.",
            late * 1e3,
            latency * 1e3
        ));
    }
}

fn caution(what: &str, lateness: &Histogram) -> Option<String> {
    let (p99, max) = (lateness.percentile(99).0?, lateness.max().0?);
    (p99 > LATE || max > 10.0 * LATE).then(|| {
        format!(
            "This machine, and not the scenario, shaped the result: it sent {what} up to {:.0} ms \
             late ({:.0} ms at the 99th percentile). Lower the load, or run in simulated time.",
            max * 1e3,
            p99 * 1e3
        )
    })
}
