//! The command that `serve` runs, and how it is stopped together with all that it has started.
//!
//! It stays in simctl's process group, so that it can use the terminal and dies with that group.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::family::{self, kill_running, survey};
use super::signals::{self, Signal};
use crate::engine::Control;

/// How long a command that was asked to stop has for its teardown.
const TEARDOWN: Duration = Duration::from_secs(5);
const BETWEEN_CHECKS: Duration = Duration::from_millis(10);
/// An orphan no longer shows whose it was, so the command's children are noted this often.
const BETWEEN_SURVEYS: Duration = Duration::from_millis(500);

pub(super) struct Child {
    command: std::process::Child,
    /// An idle process of the same group. If a signal ends it, the whole group has had that signal.
    witness: Option<std::process::Child>,
}

impl Child {
    pub(super) fn spawn(command: &mut Command) -> io::Result<Self> {
        let command = command.spawn()?;
        family::adopt(command.id());
        // It ends by itself when its input closes.
        let witness = Command::new("cat")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok();
        Ok(Self { command, witness })
    }

    /// If simctl is stopped first, it passes the signal on, and kills what is left after [`TEARDOWN`].
    pub(super) fn wait(mut self, control: &Control) -> io::Result<ExitStatus> {
        let mut surveyed = Instant::now();
        while self.command.try_wait()?.is_none() && !control.is_stopped() {
            sleep(BETWEEN_CHECKS);
            if surveyed.elapsed() > BETWEEN_SURVEYS {
                survey(|_| {});
                surveyed = Instant::now();
            }
        }
        // A signal for the whole group may reach the command, simctl and the witness in any order.
        sleep(BETWEEN_CHECKS * if control.is_stopped() { 10 } else { 1 });
        if control.is_stopped() {
            self.stop();
        }
        self.command.wait()
    }

    fn stop(&mut self) {
        let signal = match signals::received() {
            Some(Signal::Interrupt) => sysinfo::Signal::Interrupt,
            Some(Signal::HangUp) => sysinfo::Signal::Hangup,
            Some(Signal::Terminate) | None => sysinfo::Signal::Term,
        };
        // Ctrl-C and `timeout` signal the whole group, and a second signal would cut a teardown short.
        let witness = self.witness.as_mut();
        if !witness.is_some_and(|witness| matches!(witness.try_wait(), Ok(Some(_)))) {
            survey(|process| _ = process.kill_with(signal));
        }
        let deadline = Instant::now() + TEARDOWN;
        while survey(|_| {}) > 0 && Instant::now() < deadline {
            sleep(BETWEEN_CHECKS * 5);
        }
        kill_running();
        self.command.kill().ok();
    }
}
