//! μ for records, found by simulating the clients with a backlog that always stands.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::OtherTraffic;
use super::probe::{MAX_BACKLOG, Probe};
use crate::capacity::{Backlog, Shortfall};
use crate::ledger::Measurement;
use crate::scenario::Scenario;

/// What the clients can keep up, faults and the quota aside.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sustained {
    /// μ.
    pub per_second: f64,
    /// `None` if they reach the lowest ceiling.
    pub shortfall: Option<Shortfall>,
    /// Whether a large backlog brings them below that, as when it makes requests time out.
    pub collapses: bool,
}

/// Simulates each mix of other traffic once.
pub(crate) struct ServiceRate {
    pub scenario: Scenario,
    known: Mutex<FxHashMap<Vec<u64>, Arc<OnceLock<Sustained>>>>,
    creations: OnceLock<Option<Shortfall>>,
    without_penalties: OnceLock<Arc<ServiceRate>>,
}

impl ServiceRate {
    pub(crate) fn new(scenario: Scenario) -> Self {
        Self {
            scenario,
            known: Mutex::default(),
            creations: OnceLock::new(),
            without_penalties: OnceLock::new(),
        }
    }

    /// A run that never breached a limit is not held to what its penalty would leave.
    pub(super) fn for_run<'s>(self: &'s Arc<Self>, run: &Measurement) -> &'s Arc<Self> {
        let mut limits = self.scenario.provider.limits.values();
        if limits.all(|limit| limit.penalty.is_none())
            || run.limits.iter().any(|limit| limit.penalties > 0)
        {
            return self;
        }
        self.without_penalties.get_or_init(|| {
            let mut scenario = self.scenario.clone();
            for limit in scenario.provider.limits.values_mut() {
                limit.penalty = None;
            }
            Arc::new(Self::new(scenario))
        })
    }

    /// What keeps job creations under their ceilings, where open jobs are limited.
    pub(crate) fn of_creations(&self) -> Option<Shortfall> {
        self.creations
            .get_or_init(|| super::open_jobs::shortfall(&self.scenario))
            .clone()
    }

    pub(crate) fn beside(&self, others: &OtherTraffic) -> Sustained {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = known.entry(others.key()).or_default().clone();
        drop(known);
        let simulate = || sustained(&self.scenario, others).unwrap_or_default();
        answer.get_or_init(simulate).clone()
    }

    /// Whether μ depends on what else is going on, or on how large the backlog is.
    pub(crate) fn varies(&self) -> bool {
        OtherTraffic::over_the_run(&self.scenario).is_any()
            || self.beside(&OtherTraffic::default()).collapses
    }
}

/// `None` if no records can be sent at all.
fn sustained(scenario: &Scenario, others: &OtherTraffic) -> Option<Sustained> {
    let workers = f64::from(scenario.ingest.as_ref()?.workers);
    let ceilings = Backlog::Records.ceilings(scenario)?;
    let allowed = ceilings.allowed_per_second();
    if allowed == 0.0 {
        return None;
    }
    let batch = Backlog::Records.batch(scenario);
    let probe = Probe::new(scenario, others, &ceilings, batch);
    // Traffic so much heavier than the records either shares no limit with them, or overloads that
    // limit by itself, which `overloaded_limits` finds.
    if others.is_any() && !probe.is_affordable() {
        return sustained(scenario, &OtherTraffic::default());
    }
    let with_backlog = |backlog: f64, collapses: bool| {
        let shortfall = probe.run(backlog);
        Sustained {
            per_second: shortfall.as_ref().map_or(allowed, |seen| seen.per_second),
            shortfall,
            collapses,
        }
    };
    // This many keep every worker busy while some records wait out their backoff.
    let backing_off = allowed * (1.0 - ceilings.success) / ceilings.success * 10.0;
    let large = ((4.0 * workers + 100.0) * batch + backing_off).min(MAX_BACKLOG);
    let mut best = with_backlog(large, false);

    // Clients that collapse under a large backlog may still keep up with a small one.
    let in_flight = allowed * Backlog::Records.usual_wait(scenario).as_secs_f64();
    let mut small = (in_flight / batch + 1.0).ceil() * batch;
    let mut previous = -1.0;
    while small < large && best.per_second < 0.9 * allowed {
        let tried = with_backlog(small, true);
        let rate = tried.per_second;
        if rate > 1.1 * best.per_second {
            best = tried;
        }
        if rate <= 1.05 * previous {
            break;
        }
        previous = rate;
        small *= 3.0;
    }
    Some(best)
}
