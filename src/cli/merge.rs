//! `simctl merge`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::exit::{Exit, Result, bad_input};
use super::sweep::{self, SweepOutputArgs};
use crate::analysis::sweep::merge;
use crate::results::{Contents, stored};

/// Join the shards of a sweep into what the whole sweep would have given
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  simctl merge shards/* --out results/peak")]
pub(super) struct MergeArgs {
    /// Every shard's folder, in any order
    #[arg(value_name = "DIR", required = true, value_hint = ValueHint::DirPath)]
    shards: Vec<PathBuf>,
    /// The folder for the results
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: PathBuf,
    #[command(flatten)]
    output: SweepOutputArgs,
}

impl MergeArgs {
    pub(super) fn execute(self) -> Result<Exit> {
        let mut shards = Vec::new();
        for folder in &self.shards {
            let shard = stored::read(folder, Contents::Sweep)?;
            shards.push((folder.display().to_string(), shard));
        }
        let whole = merge(shards).map_err(bad_input)?;
        self.output.publish(sweep::open(&self.out)?, &whole)
    }
}
