//! Runs scenarios through the library, for the tests of the model.

use crate::analysis::{Detail, Judge};
use crate::engine::{Control, RunOptions, simulated};
use crate::ledger::{Decision, Measurement};
use crate::metrics::Column;
use crate::results::Results;
use crate::scenario::{Override, Plan, ScenarioError, Source};

pub fn try_plan(text: &str, sets: &[&str]) -> Result<Plan, ScenarioError> {
    let overrides: Vec<Override> = sets.iter().map(|set| set.parse().unwrap()).collect();
    Source::parse("test.toml", text)?.plan(&[], &overrides)
}

pub fn plan(text: &str, sets: &[&str]) -> Plan {
    try_plan(text, sets).unwrap_or_else(|error| panic!("{error}\n{text}\n{sets:?}"))
}

/// The message with which a scenario is refused.
#[track_caller]
pub fn refusal(text: &str, sets: &[&str]) -> String {
    let refused = try_plan(text, sets).expect_err("the scenario should be refused");
    refused.to_string()
}

/// Every strategy and run, with findings.
pub fn results(text: &str, sets: &[&str]) -> Results {
    crate::analysis::simulate(&plan(text, sets)).unwrap()
}

/// One run of the first strategy.
pub fn run(text: &str, sets: &[&str]) -> Measured {
    run_to(Detail::Full, text, sets)
}

/// The same without its long run and its drains, which can take far longer than it does.
pub fn run_alone(text: &str, sets: &[&str]) -> Measured {
    run_to(Detail::AsRun, text, sets)
}

fn run_to(detail: Detail, text: &str, sets: &[&str]) -> Measured {
    let scenario = &plan(text, sets).strategies[0].scenario;
    let (control, mut decisions) = (Control::new(), Vec::new());
    let log = Box::new(|decision: &Decision| decisions.push(*decision));
    let mut all = simulated::run(
        scenario,
        RunOptions {
            decisions: Some(log),
            ..RunOptions::new(1, &control)
        },
    )
    .unwrap();
    Judge::new(&control).judge(scenario, scenario, &mut all, detail);
    Measured { all, decisions }
}

pub struct Measured {
    pub all: Measurement,
    pub decisions: Vec<Decision>,
}

impl Measured {
    /// `None` if unknown. A metric that the run does not have is a mistake in the test.
    #[track_caller]
    pub fn value(&self, metric: &str) -> Option<f64> {
        self.all
            .measures
            .0
            .get(metric)
            .unwrap_or_else(|| panic!("no metric {metric}"))
            .0
    }

    #[track_caller]
    pub fn get(&self, metric: &str) -> f64 {
        self.value(metric)
            .unwrap_or_else(|| panic!("{metric} is unknown"))
    }

    #[track_caller]
    pub fn is(&self, metric: &str, expected: impl Into<f64>) -> &Self {
        self.is_within(metric, expected, 1e-9)
    }

    /// `tolerance` is a fraction of `expected`.
    #[track_caller]
    pub fn is_within(&self, metric: &str, expected: impl Into<f64>, tolerance: f64) -> &Self {
        let (found, expected) = (self.get(metric), expected.into());
        let holds = found == expected
            || (expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs());
        assert!(holds, "{metric} is {found}, expected {expected}");
        self
    }

    pub fn series(&self, column: Column) -> Vec<f64> {
        self.all.series.values(column).unwrap()
    }
}

/// The chance that all `servers` are busy in a loss system offered `load` erlangs.
pub fn erlang_b(servers: u32, load: f64) -> f64 {
    (1..=servers).fold(1.0, |blocked, server| {
        load * blocked / (f64::from(server) + load * blocked)
    })
}

/// The mean wait in an M/M/c queue, by Erlang C.
pub fn erlang_c_wait(servers: u32, arrival_rate: f64, service: f64) -> f64 {
    let (load, slots) = (arrival_rate * service, f64::from(servers));
    let blocked = erlang_b(servers, load);
    let waits = slots * blocked / (slots - load * (1.0 - blocked));
    waits * service / (slots - load)
}
