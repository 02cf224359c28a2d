//! `simctl merge`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::exit::{Exit, Failure};
use super::sweep::{self, Forms};
use crate::analysis::sweep::merge;
use crate::results::{Contents, stored};

/// Join the shards of a sweep into what the whole sweep would have given
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  simctl merge shards/* --out results/peak")]
pub(super) struct Merge {
    /// Every shard's folder, in any order
    #[arg(value_name = "DIR", required = true, value_hint = ValueHint::DirPath)]
    shards: Vec<PathBuf>,
    /// The folder for the results
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: PathBuf,
    #[command(flatten)]
    forms: Forms,
}

impl Merge {
    pub fn execute(self) -> Result<Exit, Failure> {
        let read = |folder: &PathBuf| {
            stored::read(folder, Contents::Sweep).map(|shard| (folder.display().to_string(), shard))
        };
        let shards = self.shards.iter().map(read).collect::<Result<_, _>>()?;
        let whole = merge(shards).map_err(Failure::bad_input)?;
        self.forms.publish(sweep::open(&self.out)?, &whole)
    }
}
