//! `decisions.csv`. Each run streams to a file of its own, and these are joined in the plan's
//! order, so that neither memory nor the order of the rows depends on the threads.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use ::csv::Writer;

use crate::ledger::{Decision, DecisionLog};
use crate::report::csv;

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
        let rows = self.keep_error(File::create(self.path((index, run))));
        let mut log = RunLog {
            files: self,
            rows: rows.map(Writer::from_writer),
        };
        Box::new(move |decision| log.write(strategy, run, decision))
    }

    pub(super) fn join(mut self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        let parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        out.write_all(csv::DECISIONS_HEADER.as_bytes())?;
        for part in parts.iter() {
            io::copy(&mut File::open(self.path(*part))?, out)?;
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
    /// `None` if the file could not be created.
    rows: Option<Writer<File>>,
}

impl RunLog<'_> {
    fn write(&mut self, strategy: &str, run: u32, decision: &Decision) {
        if let Some(rows) = &mut self.rows {
            self.files
                .keep_error(csv::decision(rows, strategy, run, decision));
        }
    }
}

impl Drop for RunLog<'_> {
    fn drop(&mut self) {
        if let Some(rows) = &mut self.rows {
            self.files.keep_error(rows.flush());
        }
    }
}
