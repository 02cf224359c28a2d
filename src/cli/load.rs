//! The options that choose and change a scenario, which several commands share.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::TypedValueParser;
use clap::error::ErrorKind;

use super::console;
use super::exit::Failure;
use crate::analysis::Subject;
use crate::scenario::{Override, Plan, Source};

#[derive(Debug, Args)]
pub(super) struct Selection {
    /// Change a key in every strategy. VALUE is TOML, or else a bare string
    #[arg(long, value_name = "KEY=VALUE", value_parser = OverrideParser)]
    set: Vec<Override>,
    /// Use only this strategy; may be repeated
    #[arg(long = "strategy", value_name = "NAME")]
    strategies: Vec<String>,
    /// Decides every random draw, in place of the file's `seed`
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    seed: Option<i64>,
    /// Independent repeats, in place of the file's `runs`
    #[arg(long, value_name = "N")]
    pub runs: Option<u32>,
}

/// clap's own parsers repeat a bad argument whole, and this one may hold a secret.
#[derive(Clone)]
struct OverrideParser;

impl TypedValueParser for OverrideParser {
    type Value = Override;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        text: &OsStr,
    ) -> Result<Override, clap::Error> {
        let parsed = text.to_string_lossy().parse();
        parsed.map_err(|why| {
            command
                .clone()
                .error(ErrorKind::ValueValidation, format!("--set: {why}"))
        })
    }
}

impl Selection {
    fn overrides(&self) -> Vec<Override> {
        let numbers = [("seed", self.seed), ("runs", self.runs.map(i64::from))].into_iter();
        let numbers = numbers.filter_map(|(key, number)| {
            Some(Override {
                path: vec![key.into()],
                value: number?.into(),
            })
        });
        self.set.iter().cloned().chain(numbers).collect()
    }

    pub fn subject(&self, file: &Path) -> Result<Subject, Failure> {
        let (strategies, overrides) = (self.strategies.clone(), self.overrides());
        Ok(Subject {
            source: Source::read(file)?,
            strategies,
            overrides,
        })
    }

    /// Resolves the strategies, and prints the warnings.
    pub fn plan(&self, file: &Path) -> Result<Plan, Failure> {
        self.plan_of(&Source::read(file)?)
    }

    pub fn plan_of(&self, source: &Source) -> Result<Plan, Failure> {
        let plan = source.plan(&self.strategies, &self.overrides())?;
        plan.warnings
            .iter()
            .for_each(|warning| console::warn(warning));
        Ok(plan)
    }

    /// The shell command that gives the same figures, with the command's `own` arguments.
    pub fn command(&self, name: &str, file: &Path, own: &[String]) -> String {
        let mut words = vec![
            "simctl".into(),
            name.into(),
            file.to_string_lossy().into_owned(),
        ];
        words.extend_from_slice(own);
        let mut add = |flag: &str, value: String| match value.starts_with('-') {
            true => words.push(format!("{flag}={value}")),
            false => words.extend([flag.into(), value]),
        };
        self.set.iter().for_each(|set| add("--set", as_typed(set)));
        self.strategies
            .iter()
            .for_each(|name| add("--strategy", name.clone()));
        self.seed
            .iter()
            .for_each(|seed| add("--seed", seed.to_string()));
        self.runs
            .iter()
            .for_each(|runs| add("--runs", runs.to_string()));
        let quoter = shlex::Quoter::new().allow_nul(true);
        quoter
            .join(words.iter().map(String::as_str))
            .expect("only a NUL is ever refused")
    }
}

/// `KEY=VALUE`, with a string bare if it reads back the same.
fn as_typed(set: &Override) -> String {
    if set.is_secret() {
        return format!("{}=(hidden)", set.key());
    }
    let reads_back = |text: &&str| Override::new(&set.key(), text).as_ref() == Ok(set);
    match set.value.as_str().filter(reads_back) {
        Some(bare) => format!("{}={bare}", set.key()),
        None => format!("{}={}", set.key(), set.value),
    }
}

/// `results/<file stem>`.
pub(super) fn default_out(file: &Path) -> PathBuf {
    // The stem of `...toml` is `..`, which is no name for a folder.
    let stem = file
        .file_stem()
        .and_then(|stem| Path::new(stem).file_name());
    Path::new("results").join(stem.or(file.file_name()).unwrap_or_default())
}
