//! Merged settings, kept so that a scenario can be made again with a run's draws or with the
//! changes that are in force.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use toml::Table;

use super::error::Invalid;
use super::place::Place;
use super::{Scenario, changes, dates, merge, thresholds, validate};
use crate::traces::{self, Layout, Trace};

/// What every scenario that comes from one file shares.
#[derive(Debug, Default)]
pub(super) struct Surroundings {
    /// That of the scenario file.
    pub path: PathBuf,
    pub provider_is_real: bool,
    /// Each trace is read once, however many strategies, sweep points and runs use it.
    traces: Mutex<HashMap<(PathBuf, Layout), Arc<Trace>>>,
}

impl Surroundings {
    pub(super) fn new(path: &Path, provider_is_real: bool) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            provider_is_real,
            traces: Mutex::default(),
        })
    }

    /// The path of each trace that has been read.
    pub(super) fn trace_paths(&self) -> Vec<PathBuf> {
        let traces = self.traces.lock().unwrap_or_else(PoisonError::into_inner);
        traces.keys().map(|(path, _)| path.clone()).collect()
    }

    fn trace(&self, path: &Path, layout: Layout) -> Result<Arc<Trace>, String> {
        // The URL is not repeated, as it may hold a secret.
        if path.to_string_lossy().contains("://") {
            return Err("expected a file and not a URL; download it first".into());
        }
        let path = self.path.parent().unwrap_or(Path::new("")).join(path);
        let key = (path.clone(), layout.clone());
        let mut traces = self.traces.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(trace) = traces.get(&key) {
            return Ok(trace.clone());
        }
        let name_file = |error| format!("{}: {error}", path.display());
        let trace = Arc::new(traces::read(&path, &layout).map_err(name_file)?);
        traces.insert(key, trace.clone());
        Ok(trace)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Recipe {
    table: Arc<Table>,
    surroundings: Arc<Surroundings>,
}

impl Recipe {
    pub(super) fn new(mut table: Table, surroundings: Arc<Surroundings>) -> Result<Self, Invalid> {
        dates::resolve_dates(&mut table)?;
        Ok(Self {
            table: Arc::new(table),
            surroundings,
        })
    }

    /// Whether the file, a preset or an override gives this dotted key.
    pub(crate) fn states(&self, key: &str) -> bool {
        let (first, rest) = key.split_once('.').unwrap_or((key, ""));
        let mut value = self.table.get(first);
        for name in rest.split_terminator('.') {
            value = value.and_then(|table| table.get(name));
        }
        value.is_some()
    }

    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    /// The same, with these settings laid on top in turn.
    pub(super) fn with<'t>(
        &self,
        uppers: impl IntoIterator<Item = &'t Table>,
    ) -> Result<Self, Invalid> {
        let mut recipe = self.clone();
        for upper in uppers {
            merge::merge(Arc::make_mut(&mut recipe.table), upper, Place::top())?;
        }
        Ok(recipe)
    }

    /// The scenario at time zero, with each of its changes checked.
    pub(super) fn build(&self) -> Result<Scenario, Invalid> {
        let mut scenario = self.settings()?;
        changes::complete(&mut scenario)?;
        Ok(scenario)
    }

    /// The validated settings, apart from what the changes would make of them.
    pub(super) fn settings(&self) -> Result<Scenario, Invalid> {
        let mut table = Table::clone(&self.table);
        merge::inherit_in_groups(&mut table)?;
        thresholds::resolve_units(&mut table)?;
        let read = |keep_disabled| {
            let mut table = table.clone();
            merge::apply_switches(&mut table, Place::top(), keep_disabled)?;
            serde_path_to_error::deserialize::<_, Scenario>(table).map_err(Invalid::from_serde)
        };
        // A switched-off table may be incomplete, but a misspelt key in it is still a mistake.
        if let Some(typo) = read(true).err().filter(Invalid::is_unknown_key) {
            return Err(typo);
        }

        let mut scenario = read(false)?;
        let surroundings = &self.surroundings;
        if scenario.name.is_empty() {
            let stem = surroundings.path.file_stem().unwrap_or_default();
            scenario.name = stem.to_string_lossy().into_owned();
        }
        let read_trace = |path: &Path, layout| surroundings.trace(path, layout);
        validate::complete(
            &mut scenario,
            &table,
            surroundings.provider_is_real,
            read_trace,
        )?;
        scenario.recipe = self.clone();
        Ok(scenario)
    }
}
