//! `decisions.csv`. Each run streams to a file of its own, and these are joined in the plan's
//! order, so that neither memory nor the order of the rows depends on the threads.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::ledger::{Decision, DecisionLog};
use crate::report::csv::Decisions;

pub(super) const FILE: &str = "decisions.csv";

pub(super) struct DecisionFiles {
    scratch: PathBuf,
    /// The strategy index and run number of each file.
    parts: Mutex<BTreeSet<(usize, u32)>>,
    failure: OnceLock<io::Error>,
}

impl DecisionFiles {
    pub(super) fn new(scratch: &Path) -> Self {
        Self {
            scratch: scratch.into(),
            parts: Mutex::default(),
            failure: OnceLock::new(),
        }
    }

    pub(super) fn open<'a>(&'a self, index: usize, strategy: &'a str, run: u32) -> DecisionLog<'a> {
        let mut parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        parts.insert((index, run));
        let file = File::create(self.path((index, run)));
        let rows = self.keep_error(file.and_then(Decisions::new));
        let mut part = RunLog { files: self, rows };
        Box::new(move |decision| part.write(strategy, run, decision))
    }

    pub(super) fn join(mut self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        let parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        for (index, part) in parts.iter().enumerate() {
            let mut rows = BufReader::new(File::open(self.path(*part))?);
            // Only the first file's header is kept.
            if index > 0 {
                rows.skip_until(b'\n')?;
            }
            io::copy(&mut rows, out)?;
            fs::remove_file(self.path(*part))?;
        }
        Ok(())
    }

    fn path(&self, (index, run): (usize, u32)) -> PathBuf {
        self.scratch.join(format!("decisions-{index}-{run}"))
    }

    /// An engine cannot act on a failed write, so the first one is kept for the end.
    fn keep_error<T>(&self, outcome: io::Result<T>) -> Option<T> {
        outcome.map_err(|error| self.failure.set(error)).ok()
    }
}

struct RunLog<'a> {
    files: &'a DecisionFiles,
    /// `None` once a write has failed.
    rows: Option<Decisions<File>>,
}

impl RunLog<'_> {
    fn write(&mut self, strategy: &str, run: u32, decision: &Decision) {
        let Some(rows) = &mut self.rows else { return };
        let written = rows.write(strategy, run, decision);
        if self.files.keep_error(written).is_none() {
            self.rows = None;
        }
    }
}

impl Drop for RunLog<'_> {
    fn drop(&mut self) {
        if let Some(rows) = self.rows.take() {
            self.files.keep_error(rows.finish());
        }
    }
}
