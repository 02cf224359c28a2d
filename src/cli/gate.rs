//! The options of a CI gate, which `run` and `compare` share.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use clap::Args;

use super::exit::Failure;
use super::output;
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
    /// Finds a file that cannot or must not be written before any work is done, and leaves it as it
    /// was. `inputs` are the files that the command reads, and `folders` hold results.
    pub fn prepare(&self, inputs: &[PathBuf], folders: &[&Path]) -> Result<(), Failure> {
        for (option, file) in [("--markdown", &self.markdown), ("--junit", &self.junit)] {
            let Some(file) = file else { continue };
            let probe = if file.exists() {
                File::options().append(true).open(file).map(drop)
            } else {
                create_parent(file)
                    .and_then(tempfile::tempfile_in)
                    .map(drop)
            };
            probe.map_err(|cause| Failure::bad_input(why(file, &cause)))?;
            if let Some(what) = what_it_would_overwrite(file, inputs, folders) {
                return Err(Failure::bad_input(format!(
                    "{option} {} would overwrite {what}; give it a file of its own",
                    file.display()
                )));
            }
        }
        match (&self.markdown, &self.junit) {
            (Some(markdown), Some(junit)) if is_same_file(markdown, junit) => {
                Err(Failure::bad_input(
                    "--markdown and --junit would overwrite each other; give each a file of its own",
                ))
            }
            _ => Ok(()),
        }
    }

    pub fn compare(&self, before: &Stored, after: &Stored) -> Result<Comparison, Failure> {
        let tolerances = self.tolerances.iter().cloned().collect();
        compare(before, after, &tolerances).map_err(Failure::bad_input)
    }

    pub fn write(
        &self,
        results: Option<&Results>,
        comparison: Option<&Comparison>,
    ) -> Result<(), Failure> {
        let markdown = self
            .markdown
            .iter()
            .map(|file| (file, markdown::render(results, comparison)));
        let junit = self
            .junit
            .iter()
            .map(|file| (file, junit::render(results, comparison)));
        markdown.chain(junit).try_for_each(|(file, text)| {
            let written = create_parent(file).and_then(|_| fs::write(file, text));
            written.map_err(|cause| Failure::while_running(why(file, &cause)))
        })
    }
}

fn what_it_would_overwrite(
    file: &Path,
    inputs: &[PathBuf],
    folders: &[&Path],
) -> Option<&'static str> {
    // `compare` is not told of the scenario, and `run` reads only its chosen strategies' traces.
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let looks_like_input =
        file.is_file() && ["toml", "csv", "tsv"].iter().any(|end| extension == *end);
    let names = output::all_file_names();
    let mut results = folders
        .iter()
        .flat_map(|folder| names.iter().map(|name| folder.join(name)));
    if results.any(|result| is_same_file(file, &result)) {
        Some("a file of the results")
    } else if looks_like_input || inputs.iter().any(|input| is_same_file(file, input)) {
        Some("a scenario or a trace")
    } else {
        None
    }
}

/// It sees through links, and neither file need exist yet. A device such as /dev/stdout is no file
/// that can be overwritten.
fn is_same_file(one: &Path, other: &Path) -> bool {
    if one.exists() || other.exists() {
        return one.is_file()
            && other.is_file()
            && same_file::is_same_file(one, other).unwrap_or(false);
    }
    let folder = |file: &Path| {
        std::path::absolute(file)
            .ok()?
            .parent()?
            .canonicalize()
            .ok()
    };
    one.file_name() == other.file_name() && folder(one).is_some() && folder(one) == folder(other)
}

fn create_parent(file: &Path) -> io::Result<PathBuf> {
    let parent = std::path::absolute(file)?
        .parent()
        .unwrap_or(file)
        .to_owned();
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
        figure
            .filter(|figure| figure.is_finite() && *figure >= 0.0)
            .ok_or(FORM)
    };
    let tolerance = match amount.strip_suffix('%') {
        Some(percent) => Tolerance {
            relative: Some(figure(percent)? / 100.0),
            absolute: None,
        },
        None => Tolerance {
            relative: None,
            absolute: Some(figure(amount)?),
        },
    };
    known_metric(metric)?;
    Ok((metric.into(), tolerance))
}
