//! Counts the bytes on sockets, and reports how late messages were sent.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::ledger::Measurement;
use crate::metrics::{Histogram, Measures, Metric, Part, Value};
use crate::scenario::Scenario;

/// Timer rounding and occasional pauses explain lateness up to this.
const MAX_LATENESS_SECONDS: f64 = 0.025;

#[derive(Debug, Default)]
pub(crate) struct ByteCounts {
    read: AtomicU64,
    written: AtomicU64,
}

impl ByteCounts {
    pub(crate) fn read(&self) -> u64 {
        self.read.load(Relaxed)
    }

    pub(crate) fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }
}

/// Adds a stream's bytes to each of `counts`. It wraps TLS, so it counts the bytes of HTTP.
pub(crate) struct Metered<S> {
    pub stream: S,
    pub counts: Vec<Arc<ByteCounts>>,
}

impl<S: AsyncRead + Unpin> AsyncRead for Metered<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        let bytes = buffer.filled().len() - before;
        for counts in &self.counts {
            counts.read.fetch_add(bytes as u64, Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Metered<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(Pin::new(&mut self.stream).poll_write(cx, bytes))?;
        for counts in &self.counts {
            counts.written.fetch_add(count as u64, Relaxed);
        }
        Poll::Ready(Ok(count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

pub(crate) fn report_socket_bytes(up: u64, down: u64, measurement: &mut Measurement) {
    measurement.measures.set(Metric::SocketBytesUp, up);
    measurement.measures.set(Metric::SocketBytesDown, down);
}

/// Replaces the modelled sizes of messages with real ones, for when the other end is not simctl.
pub(crate) fn replace_bytes(up: u64, down: u64, scenario: &Scenario, measures: &mut Measures) {
    if let (Some(cost), Some(prices)) = (measures.get(Metric::Cost), &scenario.prices) {
        let modelled = |metric| measures.get(metric).unwrap_or(0.0);
        let extra = (up + down) as f64 - (modelled(Metric::BytesUp) + modelled(Metric::BytesDown));
        measures.set(Metric::Cost, cost + extra / 1e9 * prices.gigabyte);
    }
    // A connection serves many groups, so their shares are unknown.
    for (name, value) in &mut measures.0 {
        if let Some((_, Metric::BytesUp | Metric::BytesDown)) = Part::parse(name) {
            *value = Value::UNKNOWN;
        }
    }
    measures.set(Metric::BytesUp, up);
    measures.set(Metric::BytesDown, down);
}

pub(crate) fn report_send_lateness(lateness: &Histogram, measurement: &mut Measurement) {
    let measures = &mut measurement.measures;
    measures.set(Metric::SendLatenessP99, lateness.percentile(99));
    measures.set(Metric::SendLatenessMax, lateness.max());
    warn_if_late("requests", lateness, measurement);
}

pub(crate) fn report_answer_lateness(lateness: &Histogram, measurement: &mut Measurement) {
    warn_if_late("answers", lateness, measurement);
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

fn warn_if_late(what: &str, lateness: &Histogram, measurement: &mut Measurement) {
    if let (Some(p99), Some(max)) = (lateness.percentile(99).0, lateness.max().0)
        && (p99 > MAX_LATENESS_SECONDS || max > 10.0 * MAX_LATENESS_SECONDS)
    {
        measurement.cautions.push(format!(
            "This machine, and not the scenario, shaped the result: it sent {what} up to {:.0} ms \
             late ({:.0} ms at the 99th percentile). Lower the load, or run in simulated time.",
            max * 1e3,
            p99 * 1e3
        ));
    }
}
