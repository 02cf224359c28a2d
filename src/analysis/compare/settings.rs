//! The settings that differ between two results.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::results::stored::{Stored, StoredStrategy};

/// A setting that differs. `None` is not set.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Setting {
    pub key: String,
    pub before: Option<String>,
    pub after: Option<String>,
    /// Those that it differs in; empty if all.
    pub strategies: Vec<String>,
}

/// The engine and the contents of the traces come first, and then the keys of each pair of strategies.
pub(super) fn differences(
    before: &Stored,
    after: &Stored,
    pairs: &[(&StoredStrategy, &StoredStrategy)],
) -> Vec<Setting> {
    let engine = |side: &Stored| Some(format!("{:?}", side.engine).to_lowercase());
    let traces = |side: &Stored| (!side.notes.is_empty()).then(|| side.notes.join(" "));
    let mut strategies_with: IndexMap<_, Vec<String>> = IndexMap::new();
    strategies_with.insert(("engine".into(), engine(before), engine(after)), Vec::new());
    strategies_with.insert(("traces".into(), traces(before), traces(after)), Vec::new());
    for (old, new) in pairs {
        let (before, after) = (old.scenario.flat(), new.scenario.flat());
        for key in before.keys().chain(after.keys()).collect::<IndexSet<_>>() {
            let (was, is) = (before.get(key).cloned(), after.get(key).cloned());
            let names = strategies_with.entry((key.clone(), was, is)).or_default();
            names.push(new.name.clone());
        }
    }
    let mut settings = Vec::new();
    for ((key, before, after), mut strategies) in strategies_with {
        if strategies.len() == pairs.len() {
            strategies.clear();
        }
        // A switch that one side does not have, as a baseline from an earlier release, is off there.
        if before.as_deref().unwrap_or("false") != after.as_deref().unwrap_or("false") {
            settings.push(Setting {
                key,
                before,
                after,
                strategies,
            });
        }
    }
    settings
}
