//! Results go to stdout, and everything else to stderr.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use super::exit::Failure;
use crate::report::text::printable;

/// A reader that has left, as `head` does, is no failure.
pub(super) fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = anstream::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::while_running(
            format!("cannot write to standard output: {error}"),
        )),
        _ => Ok(()),
    }
}

/// Prints a report whether or not its folder could be written, and says where that is.
pub(super) fn deliver(folder: Result<PathBuf, impl Display>, report: &str) -> Result<(), Failure> {
    let printed = print(report);
    say(&format!(
        "Results are in {}",
        folder.map_err(Failure::while_running)?.display()
    ));
    printed
}

/// Text for stderr that is already safe to show. If that is closed, there is no one left to tell.
pub(super) fn tell(text: &str) {
    writeln!(anstream::stderr(), "{text}").ok();
}

/// One line for stderr, which may hold users' text.
pub(super) fn say(line: &str) {
    tell(&printable(line));
}

pub(super) fn warn(warning: &str) {
    say(&format!("warning: {warning}"));
}
