//! Threads, the progress bar and Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::exit::{Exit, Failure};
use crate::engine::Control;

/// A control that Ctrl-C or SIGTERM stops. A later signal ends the process at once.
pub(super) fn stop_on_interrupt() -> Result<&'static Control, Failure> {
    static CONTROL: Control = Control::new();
    let mut first = None;
    let handler = move || {
        CONTROL.stop();
        // `timeout` signals both the process and its group, and that is still one request.
        if first.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1) {
            std::process::exit(Exit::Interrupted as i32);
        }
    };
    ctrlc::set_handler(handler).map_err(Failure::while_running)?;
    Ok(&CONTROL)
}

#[derive(Debug, Args)]
pub(super) struct Threads {
    /// Threads to simulate on, which never changes a result [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    pub fn start(&self) -> Result<(), Failure> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into());
        pool.build_global().map_err(Failure::while_running)
    }
}

/// Shows how far `work` is through its runs, if it takes a while and stderr is a terminal.
pub(super) fn watch<T>(control: &Control, runs: Option<u64>, work: impl FnOnce() -> T) -> T {
    let (working, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (bar, template) = match runs {
                Some(runs) => (
                    ProgressBar::new(runs * Control::STEPS_PER_RUN),
                    "{bar:40} {percent}%, {elapsed} so far, {eta} left",
                ),
                None => (
                    ProgressBar::no_length(),
                    "{spinner} {msg} runs, {elapsed} so far",
                ),
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
            let tick = Duration::from_millis(250);
            while finished.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(control.progress());
                bar.set_message((control.progress() / Control::STEPS_PER_RUN).to_string());
            }
        });
        let _until_done = working;
        work()
    })
}
