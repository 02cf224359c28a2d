//! The options of a CI gate, which `run` and `compare` share.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use clap::Args;

use super::exit::Failure;
use crate::analysis::compare::{Comparison, compare};
use crate::analysis::known_metric;
use crate::report::{junit, markdown};
use crate::results::Results;
use crate::results::stored::Stored;
use crate::scenario::Tolerance;

#[derive(Debug, Args)]
pub(super) struct Gate {
    /// How much worse than the baseline a metric may be: a share like 25%, or an amount in its unit
    #[arg(long = "tolerance", value_name = "METRIC=AMOUNT", value_parser = tolerance)]
    pub tolerances: Vec<(String, Tolerance)>,
    /// Also write the verdict as Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Gate {
    /// Finds a file that cannot be written before any work is done, and leaves it as it was.
    pub fn prepare(&self) -> Result<(), Failure> {
        let probe = |file: &Path| match file.exists() {
            true => File::options().append(true).open(file).map(drop),
            false => create_parent(file).and_then(tempfile::tempfile_in).map(drop),
        };
        let mut files = self.markdown.iter().chain(&self.junit);
        files
            .try_for_each(|file| probe(file).map_err(|cause| Failure::bad_input(why(file, &cause))))
    }

    pub fn compare(&self, before: &Stored, after: &Stored) -> Comparison {
        compare(before, after, &self.tolerances.iter().cloned().collect())
    }

    pub fn write(
        &self,
        results: Option<&Results>,
        comparison: Option<&Comparison>,
    ) -> Result<(), Failure> {
        let markdown =
            self.markdown.iter().map(|file| (file, markdown::render(results, comparison)));
        let junit = self.junit.iter().map(|file| (file, junit::render(results, comparison)));
        markdown.chain(junit).try_for_each(|(file, text)| {
            let written = create_parent(file).and_then(|_| fs::write(file, text));
            written.map_err(|cause| Failure::while_running(why(file, &cause)))
        })
    }
}

fn create_parent(file: &Path) -> io::Result<PathBuf> {
    let parent = std::path::absolute(file)?.parent().unwrap_or(file).to_owned();
    fs::create_dir_all(&parent).map(|()| parent)
}

fn why(file: &Path, cause: &io::Error) -> String {
    format!("cannot write {}: {cause}", file.display())
}

fn tolerance(text: &str) -> Result<(String, Tolerance), String> {
    const FORM: &str = "expected METRIC=AMOUNT, like polls=25% or detection_lag_p99_s=0.5";
    let (metric, amount) = text.rsplit_once('=').ok_or(FORM)?;
    let figure = |text: &str| {
        let figure = text.trim().parse::<f64>().ok();
        figure.filter(|figure| figure.is_finite() && *figure >= 0.0).ok_or(FORM)
    };
    let tolerance = match amount.strip_suffix('%') {
        Some(percent) => Tolerance { relative: Some(figure(percent)? / 100.0), absolute: None },
        None => Tolerance { relative: None, absolute: Some(figure(amount)?) },
    };
    known_metric(metric)?;
    Ok((metric.into(), tolerance))
}
