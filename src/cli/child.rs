//! The command that `serve` runs, and how it is stopped together with its own children.

use std::io::{self, IsTerminal};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::signals::{self, Signal};
use crate::engine::Control;

/// How long a command that was asked to stop has for its teardown.
const TEARDOWN: Duration = Duration::from_secs(5);
const BETWEEN_CHECKS: Duration = Duration::from_millis(10);

/// The id of the command's process group, if it has one of its own.
static GROUP: OnceLock<u32> = OnceLock::new();

pub(super) struct Child(std::process::Child);

impl Child {
    /// A group of its own lets one signal reach all that the command has started. But only simctl's
    /// group may read the terminal, so a command that has one stays there.
    pub(super) fn spawn(command: &mut Command) -> io::Result<Self> {
        let has_own_group = cfg!(unix) && !io::stdin().is_terminal();
        #[cfg(unix)]
        if has_own_group {
            std::os::unix::process::CommandExt::process_group(command, 0);
        }
        let child = command.spawn()?;
        if has_own_group {
            GROUP.get_or_init(|| child.id());
        }
        Ok(Self(child))
    }

    /// If simctl is stopped first, it passes the signal on, and kills what is left after [`TEARDOWN`].
    pub(super) fn wait(mut self, control: &Control) -> io::Result<ExitStatus> {
        while !control.is_stopped() {
            if let Some(status) = self.0.try_wait()? {
                return Ok(status);
            }
            std::thread::sleep(BETWEEN_CHECKS);
        }
        let signal = signals::received().unwrap_or(Signal::Terminate);
        // A terminal sends Ctrl-C to simctl's whole group, and a second one would cut the teardown short.
        if GROUP.get().is_some() || signal != Signal::Interrupt {
            system::send(self.0.id(), signal);
        }
        let deadline = Instant::now() + TEARDOWN;
        while (self.0.try_wait()?.is_none() || system::is_group_alive())
            && Instant::now() < deadline
        {
            std::thread::sleep(BETWEEN_CHECKS);
        }
        kill_running();
        self.0.kill()?;
        self.0.wait()
    }
}

pub(super) use system::kill_running;

#[cfg(unix)]
mod system {
    use rustix::process::{self, Pid};

    use super::{GROUP, Signal};

    fn group() -> Option<Pid> {
        Pid::from_raw(*GROUP.get()? as i32)
    }

    /// It goes to the whole group if there is one. An error means that they have all gone.
    pub(super) fn send(id: u32, signal: Signal) {
        let signal = match signal {
            Signal::Interrupt => process::Signal::INT,
            Signal::Terminate => process::Signal::TERM,
            Signal::HangUp => process::Signal::HUP,
        };
        if let Some(group) = group() {
            process::kill_process_group(group, signal).ok();
        } else if let Some(child) = Pid::from_raw(id as i32) {
            process::kill_process(child, signal).ok();
        }
    }

    pub(super) fn is_group_alive() -> bool {
        group().is_some_and(|group| process::test_kill_process_group(group).is_ok())
    }

    /// Kills what is left of the command's group.
    pub(in crate::cli) fn kill_running() {
        if let Some(group) = group() {
            process::kill_process_group(group, process::Signal::KILL).ok();
        }
    }
}

/// Windows sends Ctrl-C to every process of the console, and has no other signal to pass on.
#[cfg(windows)]
mod system {
    pub(super) fn send(_: u32, _: super::Signal) {}

    pub(super) fn is_group_alive() -> bool {
        false
    }

    pub(in crate::cli) fn kill_running() {}
}
