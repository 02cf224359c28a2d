//! From a log of requests to a scenario, and a check of that scenario against the log.
//!
//! The log is read once, into a store of small records in order of time. A pass over those follows
//! each job, and another counts the traffic. Memory stays bounded, since each keeps only samples.

mod arrivals;
mod check;
mod failures;
mod first_wait;
mod job;
mod job_times;
mod jobs;
mod limit;
mod requests;
mod route_counts;
mod routes;
mod sample;
mod scenario_text;
mod segments;
mod store;
mod traffic;
mod waits;
mod writer;

use std::path::PathBuf;

pub(crate) use check::Row;
pub(crate) use routes::{Role, RouteOptions, RouteUse};

use crate::logs::{JsonFields, Kind, Log};
use crate::metrics::figures::counted;
use requests::{Loader, Requests};
use traffic::Traffic;

#[derive(Debug, thiserror::Error)]
pub(crate) enum FitError {
    /// The log is not one that can be fitted. The message says why.
    #[error("{0}")]
    Input(String),
    #[error("cannot use a temporary file: {0}")]
    Storage(#[from] std::io::Error),
    #[error("the fitted scenario cannot be simulated: {0}")]
    Simulation(String),
}

#[derive(Debug, Default)]
pub(crate) struct Options {
    pub routes: RouteOptions,
    pub fields: JsonFields,
}

/// Nothing in it comes from the log but figures and the shapes of routes.
#[derive(Debug)]
pub(crate) struct Fit {
    /// Sentences on how the logs were read.
    pub reading: Vec<String>,
    pub routes: Vec<RouteUse>,
    /// Sentences on what was left out, or could not be told.
    pub cautions: Vec<String>,
    pub scenario: String,
    pub rows: Vec<Row>,
    /// How many runs the simulated figures are the mean of.
    pub runs: u32,
    /// Whether too many lines could not be read for any figure to be trusted.
    pub is_damaged: bool,
}

impl Fit {
    pub(crate) fn is_good(&self) -> bool {
        !self.is_damaged && self.rows.iter().all(|row| row.fits != Some(false))
    }
}

pub(crate) fn fit(logs: &[PathBuf], options: &Options) -> Result<Fit, FitError> {
    let (mut reading, mut cautions) = (Vec::new(), Vec::new());
    let mut loader = Loader::new(&options.routes);
    let mut is_damaged = false;
    for (place, path) in logs.iter().enumerate() {
        let about = |what: String| FitError::Input(format!("{}: {what}", path.display()));
        let cannot_read = |error| about(format!("cannot read it: {error}"));
        let log = Log::open(path).map_err(cannot_read)?;
        let kind = log.kind;
        if let Kind::Other(what) = kind {
            return Err(about(format!(
                "it is {what}; expected an nginx or Apache access log, an AWS load-balancer log, JSON Lines or HAR, plain or gzipped"
            )));
        }
        let tally = log
            .read(&options.fields, |_, entry| loader.add(entry))
            .map_err(cannot_read)?;
        // A load balancer's file name holds an address, so a log goes by its place.
        let log = if logs.len() > 1 {
            format!("Log {}", place + 1)
        } else {
            "The log".into()
        };
        reading.push(format!(
            "{log} is {}, with {}.",
            kind.words(),
            counted(tally.entries as usize, "request")
        ));
        if !tally.unreadable.is_empty() {
            let unreadable = format!(
                "{} that cannot be read: {}",
                counted(tally.unreadable_lines() as usize, "line"),
                tally.describe_unreadable()
            );
            if tally.unreadable_lines() > tally.entries {
                return Err(about(format!("it is {}, with {unreadable}", kind.words())));
            }
            cautions.push(format!("{log} has {unreadable}."));
            is_damaged |= tally.is_too_damaged();
        }
        for note in tally.notes {
            if !reading.iter().any(|said| said == note) {
                reading.push(note.into());
            }
        }
    }
    let (requests, routes) = loader.finish()?;
    let model = Model::of(&requests)?;
    cautions.extend(model.cautions());
    let scenario = scenario_text::write(&model, &routes);
    let (rows, runs) = check::compare(&scenario, &model)?;
    Ok(Fit {
        reading,
        routes,
        cautions,
        scenario,
        rows,
        runs,
        is_damaged,
    })
}

/// All that was measured.
struct Model {
    /// `None` for a log of plain writes.
    polling: Option<jobs::Polling>,
    traffic: Traffic,
    arrivals: arrivals::Arrivals,
    limit: Option<limit::Limit>,
    spells: Vec<failures::Spell>,
}

impl Model {
    fn of(requests: &Requests) -> Result<Self, FitError> {
        let polling = requests
            .has_jobs
            .then(|| jobs::Polling::of(requests))
            .transpose()?;
        let traffic = Traffic::of(requests, polling.as_ref())?;
        if traffic.of_role(Role::Create).successes + traffic.of_role(Role::Write).successes == 0 {
            return Err(FitError::Input("no write or job creation in the log succeeded, once its first moments are left out; a longer log is needed".into()));
        }
        let limit = limit::find(&traffic);
        Ok(Self {
            arrivals: arrivals::Arrivals::of(&traffic, polling.as_ref()),
            spells: failures::spells(&traffic, limit.is_some()),
            polling,
            traffic,
            limit,
        })
    }

    fn cautions(&self) -> Vec<String> {
        let traffic = &self.traffic;
        let mut cautions = Vec::new();
        for (count, what) in [
            (
                traffic.before_the_start,
                "for jobs that may have begun before the log did",
            ),
            (
                traffic.client_errors,
                "that got no answer, or a 4xx other than a refusal",
            ),
        ] {
            if count > 0 {
                cautions.push(format!(
                    "Left out {} {what}.",
                    counted(count as usize, "request")
                ));
            }
        }
        if traffic.refusals() > 0 && self.limit.is_none() {
            cautions.push("The refusals fit no limit on the whole account, so they are written as faults, which do not change with the load.".into());
        }
        match &self.polling {
            Some(polling) => cautions.extend(polling.cautions()),
            None => cautions.push("A log cannot tell a retry from a new write, so each request is an arrival and is not retried.".into()),
        }
        cautions
    }
}
