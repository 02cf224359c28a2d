//! A run's result folder.

use std::error::Error;
use std::path::{Path, PathBuf};

use super::console;
use super::decisions::{self, DecisionFiles};
use super::exit::Failure;
use crate::report::{charts, csv, grades, html, json, terminal};
use crate::results::{Contents, Folder, Results};

const SUMMARY: &str = "summary.csv";
const RUNS: &str = "runs.csv";
const TIMESERIES: &str = "timeseries.csv";
const REPORT: &str = "report.html";

/// Every name that simctl may write in a result folder.
pub(super) fn all_file_names() -> Vec<&'static str> {
    let mut names = vec![
        SUMMARY,
        RUNS,
        TIMESERIES,
        REPORT,
        decisions::FILE,
        grades::FILE,
    ];
    names.extend(charts::FILE_NAMES);
    for contents in [Contents::Run, Contents::Sweep] {
        names.extend([contents.index(), contents.manifest()]);
    }
    names
}

/// Opened before the run, so that a folder that cannot be written costs no waiting.
pub(super) struct Output {
    folder: Folder,
    pub decisions: Option<DecisionFiles>,
    charts: bool,
    /// Whether stdout gets `summary.json` in place of the report.
    pub json: bool,
    /// A command's own files, by name.
    pub extra: Vec<(&'static str, Vec<u8>)>,
}

impl Output {
    /// `extra` names the command's own files.
    pub fn prepare(
        out: &Path,
        charts: bool,
        log_decisions: bool,
        extra: &[&str],
    ) -> Result<Self, Failure> {
        let mut names = vec![SUMMARY, RUNS, TIMESERIES, REPORT, Contents::Run.index()];
        names.extend(log_decisions.then_some(decisions::FILE));
        names.extend(charts::FILE_NAMES.iter().filter(|_| charts).chain(extra));
        let folder = Folder::open(out, Contents::Run, &names).map_err(Failure::bad_input)?;
        let decisions = log_decisions.then(|| DecisionFiles::new(folder.scratch()));
        Ok(Self {
            folder,
            decisions,
            charts,
            json: false,
            extra: Vec::new(),
        })
    }

    /// Writes the folder and prints the report. Either is still done if the other fails.
    pub fn publish(self, results: &Results) -> Result<(), Failure> {
        let report = if self.json {
            json::summary(results)
        } else {
            terminal::render(results)
        };
        console::deliver(self.write(results), &report)
    }

    fn write(self, results: &Results) -> Result<PathBuf, Box<dyn Error>> {
        let charts = if self.charts {
            charts::draw(results)?
        } else {
            Vec::new()
        };
        let page = html::render(results, &charts)?;
        // The decisions so far are in the first folder's scratch space, which must outlive them.
        let (mut folder, _unused) = match results.interrupted {
            true => (self.folder.partial()?, Some(self.folder)),
            false => (self.folder, None),
        };
        folder.write(SUMMARY, |out| csv::summary(results, out))?;
        folder.write(RUNS, |out| csv::runs(results, out))?;
        folder.write(TIMESERIES, |out| csv::timeseries(results, out))?;
        if let Some(log) = self.decisions {
            folder.write(decisions::FILE, |out| log.join(out))?;
        }
        for chart in &charts {
            folder.write(&chart.file_name, |out| out.write_all(&chart.png))?;
        }
        for (name, bytes) in &self.extra {
            folder.write(name, |out| out.write_all(bytes))?;
        }
        folder.write(REPORT, |out| out.write_all(page.as_bytes()))?;
        folder.write(Contents::Run.index(), |out| {
            out.write_all(json::summary(results).as_bytes())
        })?;
        Ok(folder.commit()?)
    }
}
