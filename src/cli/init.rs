//! `simctl init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::PossibleValuesParser;
use include_dir::{Dir, include_dir};

use super::console;
use super::exit::{Exit, Failure};
use crate::report::text::table;
use crate::scenario::presets;

static SCENARIOS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// Write a commented scenario to start from
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  simctl init
  simctl init peak --out carrier.toml
  simctl init --list")]
pub(super) struct Init {
    /// The scenario to write
    #[arg(default_value = "starter")]
    #[arg(value_parser = PossibleValuesParser::new(templates().map(|(name, _)| name)))]
    template: String,
    /// The file to write, which must not exist [default: TEMPLATE.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// List the templates, and the presets that a scenario can name
    #[arg(long, conflicts_with_all = ["template", "out"])]
    list: bool,
}

impl Init {
    pub fn execute(self) -> Result<Exit, Failure> {
        if self.list {
            let presets = presets::ALL.iter().map(|preset| (preset.name, preset.text));
            console::print(&[list("Template", templates()), list("Preset", presets)].join("\n"))?;
            return Ok(Exit::Success);
        }
        let text = templates()
            .find(|(name, _)| *name == self.template)
            .map(|(_, text)| text);
        let file = self
            .out
            .unwrap_or_else(|| format!("{}.toml", self.template).into());
        write_new(&file, text.unwrap_or_default())?;
        let name = file.to_string_lossy();
        let quoted = shlex::try_quote(&name).map_err(Failure::bad_input)?;
        console::print(&format!("Wrote {name}. Run it with: simctl run {quoted}\n"))?;
        Ok(Exit::Success)
    }
}

/// Each one's name and text.
fn templates() -> impl Iterator<Item = (&'static str, &'static str)> {
    SCENARIOS.files().filter_map(|file| {
        Some((
            file.path().to_str()?.strip_suffix(".toml")?,
            file.contents_utf8()?,
        ))
    })
}

/// Describes each by its opening comment.
fn list(kind: &str, entries: impl Iterator<Item = (&'static str, &'static str)>) -> String {
    let row = |(name, text): (&str, &str)| {
        let comment = text.lines().map_while(|line| line.strip_prefix("# "));
        let comment = Vec::from_iter(comment).join(" ");
        let sentence = comment.split_inclusive(". ").next().unwrap_or_default();
        vec![name.into(), sentence.trim_end().into()]
    };
    table(
        vec![kind.into(), "About".into()],
        entries.map(row).collect(),
    )
}

fn write_new(file: &Path, text: &str) -> Result<(), Failure> {
    let name = file.display();
    let mut created = File::create_new(file).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Failure::bad_input(format!(
            "{name} already exists; choose another name with --out"
        )),
        _ => Failure::bad_input(format!("cannot write {name}: {error}")),
    })?;
    created.write_all(text.as_bytes()).map_err(|error| {
        // Half a scenario may still be valid, and would then give wrong figures.
        std::fs::remove_file(file).ok();
        Failure::while_running(format!("cannot write {name}: {error}"))
    })
}
