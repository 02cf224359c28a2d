//! Runs a plan's strategies across threads, and turns the measurements into results.

use rayon::prelude::*;

use super::{BacklogJudge, findings, spread, verdict};
use crate::engine::{Control, EngineError, RunOptions, live, simulated};
use crate::ledger::{DecisionLog, Measurement};
use crate::metrics::Measures;
use crate::results::{Engine, Results, StrategyResults};
use crate::scenario::Plan;

/// Simulates every strategy of a plan on all cores, and judges its thresholds.
pub fn simulate(plan: &Plan) -> Result<Results, RunError> {
    simulate_until_stopped(plan, &Control::new())
}

pub(super) fn simulate_until_stopped(plan: &Plan, control: &Control) -> Result<Results, RunError> {
    let runner = Runner {
        mode: Mode::Simulated,
        control,
        decisions: None,
    };
    runner.run(plan)
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Mode {
    /// Strategies and runs share the current rayon pool.
    Simulated,
    /// Strategies run at the same time, each on its own thread and port.
    Live,
    /// Strategies take turns, as they would otherwise compete for the one service.
    Target(http::Uri),
}

/// A run that could not be finished, such as one that outgrew its memory.
#[derive(Debug, thiserror::Error)]
#[error("strategy `{strategy}`, run {run}: {cause}")]
pub struct RunError {
    pub(crate) strategy: String,
    pub(crate) run: u32,
    pub(crate) cause: EngineError,
}

/// Opens the log of one run, given its strategy's place in the plan and its number.
type OpenLog<'a> = dyn Fn(usize, u32) -> DecisionLog<'a> + Sync + 'a;

/// [`simulate`], with a choice of engine, a way to stop, and a decision log.
pub(crate) struct Runner<'a> {
    pub mode: Mode,
    pub control: &'a Control,
    pub decisions: Option<&'a OpenLog<'a>>,
}

/// `None` if the stop came before the run started.
type Run = Option<Measurement>;

impl Runner<'_> {
    /// After a stop, the results hold only the strategies and runs that had begun.
    pub(crate) fn run(&self, plan: &Plan) -> Result<Results, RunError> {
        let (engine, outcomes) = match self.mode {
            Mode::Simulated => (Engine::Simulated, self.in_pool(plan)?),
            Mode::Live => (Engine::Live, self.on_own_threads(plan)?),
            Mode::Target(_) => {
                let runs = (0..plan.strategies.len()).map(|place| self.in_turn(plan, place));
                (Engine::Target, runs.collect::<Result<_, _>>()?)
            }
        };
        let begun = |runs: Vec<Run>| runs.into_iter().map_while(|run| run).collect();
        let measurements = outcomes.into_iter().map(begun).collect();
        Ok(assemble(plan, engine, measurements))
    }

    fn in_turn(&self, plan: &Plan, place: usize) -> Result<Vec<Run>, RunError> {
        let run = |number| self.once(plan, place, number);
        (1..=plan.strategies[place].scenario.runs)
            .map(run)
            .collect()
    }

    fn on_own_threads(&self, plan: &Plan) -> Result<Vec<Vec<Run>>, RunError> {
        std::thread::scope(|scope| {
            let spawn = |place| scope.spawn(move || self.in_turn(plan, place));
            let threads = Vec::from_iter((0..plan.strategies.len()).map(spawn));
            let joined = threads.into_iter().map(|thread| thread.join());
            joined
                .map(|runs| runs.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    fn in_pool(&self, plan: &Plan) -> Result<Vec<Vec<Run>>, RunError> {
        let strategies = &plan.strategies;
        let runs = strategies.first().map_or(0, |first| first.scenario.runs);
        // They are handed out in order, so that a stop leaves each strategy with its first runs.
        let tasks =
            (1..=runs).flat_map(|number| (0..strategies.len()).map(move |place| (place, number)));
        let measure = |(place, number)| Ok((place, number, self.once(plan, place, number)?));
        let measured: Result<Vec<_>, RunError> = tasks.par_bridge().map(measure).collect();
        let mut outcomes = vec![vec![None; runs as usize]; strategies.len()];
        for (place, number, run) in measured? {
            outcomes[place][number as usize - 1] = run;
        }
        Ok(outcomes)
    }

    fn once(&self, plan: &Plan, place: usize, number: u32) -> Result<Run, RunError> {
        let strategy = &plan.strategies[place];
        // The very first run always starts, so that results are never empty.
        if self.control.is_stopped() && (place, number) != (0, 1) {
            return Ok(None);
        }
        let mut run = RunOptions::new(number, self.control);
        run.decisions = self.decisions.map(|open| open(place, number));
        let measured = match &self.mode {
            Mode::Simulated => simulated::run(&strategy.scenario, run),
            Mode::Live => live::run(&strategy.scenario, run),
            Mode::Target(target) => live::run_against(target, &strategy.scenario, run),
        };
        measured.map(Some).map_err(|cause| RunError {
            strategy: strategy.name.clone(),
            run: number,
            cause,
        })
    }
}

/// Makes results of each strategy's runs, given in the plan's order. The command is left empty.
pub(crate) fn assemble(
    plan: &Plan,
    engine: Engine,
    mut measurements: Vec<Vec<Measurement>>,
) -> Results {
    let runs_by_strategy = plan.strategies.par_iter().zip(&mut measurements);
    runs_by_strategy.for_each(|(strategy, runs)| {
        let judge = BacklogJudge::new(&strategy.scenario);
        runs.par_iter_mut().for_each(|run| judge.judge(run));
    });
    let all_runs = measurements.iter().flatten();
    let width = all_runs.map(|run| run.series.width()).max();
    for run in measurements.iter_mut().flatten() {
        run.series.widen_to(width.unwrap_or_default());
        run.measures.sort();
    }
    let first = plan.strategies.first();
    let shared = first.map(|each| each.scenario.clone()).unwrap_or_default();
    let mut interrupted = false;
    let mut strategies = Vec::new();
    for (strategy, runs) in plan.strategies.iter().zip(measurements) {
        interrupted |= runs.len() < shared.runs as usize || runs.iter().any(|run| run.interrupted);
        if runs.is_empty() {
            continue;
        }
        let measures: Vec<&Measures> = runs.iter().map(|run| &run.measures).collect();
        let thresholds = &strategy.scenario.thresholds;
        let mut checks = verdict::judge(thresholds, &measures);
        // A strategy with no threshold is there to be looked at, and may be a bad one on purpose.
        // A server stops when it is told to, so the work that it leaves unfinished is no harm.
        let harm_fails = !thresholds.is_empty() && engine != Engine::Serve;
        checks.retain(|check| check.allowed_by.is_none() || (harm_fails && !check.passed));
        strategies.push(StrategyResults {
            name: strategy.name.clone(),
            scenario: strategy.scenario.clone(),
            metrics: spread::spreads(&measures),
            checks,
            runs,
        });
    }
    Results {
        name: shared.name.clone(),
        engine,
        seed: shared.seed,
        runs: shared.runs,
        command: String::new(),
        interrupted,
        failure: None,
        loosened: Vec::new(),
        notes: plan.notes.clone(),
        findings: findings::of(&strategies),
        strategies,
    }
}
