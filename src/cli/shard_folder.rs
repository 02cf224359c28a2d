//! The folder that one shard of a sweep or of a run goes to.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::exit::{Result, bad_input};
use super::scenario_args::default_out;
use crate::analysis::shard::{Part, Shard};
use crate::results::{Contents, Folder, stored};

pub(super) fn default(file: &Path, shard: Option<Shard>) -> PathBuf {
    let mut folder = default_out(file);
    folder.extend(shard.map(|Shard { number, of }| format!("shard-{number}-of-{of}")));
    folder
}

/// Refuses a folder that another shard of the same work is in, or may be on its way to.
pub(super) fn refuse_if_taken<P: Part + DeserializeOwned>(
    folder: &Folder,
    out: &Path,
    contents: Contents,
    part: &P,
) -> Result<()> {
    if part.shard() == Shard::WHOLE {
        return Ok(());
    }
    // In this order, a shard that finishes just now is seen by one check or the other.
    let cause = if folder.is_shared() {
        "another simctl is writing to".into()
    } else if let Ok(earlier) = stored::read::<P>(out, contents)
        && earlier.belongs_with(part)
        && earlier.shard().of == part.shard().of
        && earlier.shard() != part.shard()
    {
        format!("shard {} would be overwritten in", earlier.shard())
    } else {
        return Ok(());
    };
    let own = out.join(part.shard().number.to_string());
    Err(bad_input(format!(
        "{cause} {}; give each shard a folder of its own, such as --out {}",
        out.display(),
        own.display()
    )))
}
