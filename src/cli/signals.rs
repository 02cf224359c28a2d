//! Ctrl-C, and the other signals that ask simctl to stop.

use std::io;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::exit::{Exit, Result, run_failed};
use super::family;
use crate::engine::Control;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(unix), expect(dead_code, reason = "Windows has only Ctrl-C"))]
pub(super) enum Signal {
    Interrupt,
    Terminate,
    HangUp,
}

static FIRST: OnceLock<(Signal, Instant)> = OnceLock::new();

/// The signal that has stopped simctl, if one has.
pub(super) fn received() -> Option<Signal> {
    FIRST.get().map(|(signal, _)| *signal)
}

/// A control that the first signal stops. A later one ends the process at once.
pub(super) fn stop_on_interrupt() -> Result<&'static Control> {
    static CONTROL: Control = Control::new();
    let start = || -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?;
        let mut next_signal = runtime.block_on(async { listen() })?;
        let watch = move || loop {
            let signal = runtime.block_on(next_signal());
            let (_, first) = FIRST.get_or_init(|| (signal, Instant::now()));
            CONTROL.stop();
            // `timeout` signals both the process and its group, and that is still one request.
            if first.elapsed() > Duration::from_secs(1) {
                family::kill_running();
                std::process::exit(Exit::Interrupted as i32);
            }
        };
        std::thread::Builder::new().spawn(watch).map(drop)
    };
    start().map_err(run_failed)?;
    Ok(&CONTROL)
}

#[cfg(unix)]
fn listen() -> io::Result<impl AsyncFnMut() -> Signal + Send> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut terminations = signal(SignalKind::terminate())?;
    let mut hang_ups = signal(SignalKind::hangup())?;
    Ok(async move || {
        tokio::select! {
            _ = interrupts.recv() => Signal::Interrupt,
            _ = terminations.recv() => Signal::Terminate,
            _ = hang_ups.recv() => Signal::HangUp,
        }
    })
}

#[cfg(windows)]
fn listen() -> io::Result<impl AsyncFnMut() -> Signal + Send> {
    let mut interrupts = tokio::signal::windows::ctrl_c()?;
    Ok(async move || {
        interrupts.recv().await;
        Signal::Interrupt
    })
}
