//! Runs a plan's strategies across threads, and turns the measurements into results.

use std::borrow::Cow;

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::shard::Shard;
use super::{Detail, Judge, answer, risk, spread, verdict};
use crate::engine::{Control, EngineError, RunOptions, live, simulated};
use crate::explain::findings;
use crate::ledger::{DecisionLog, Measurement};
use crate::metrics::{Measures, Spool};
use crate::real;
use crate::results::{Engine, Results, StrategyResults};
use crate::scenario::{Plan, Scenario, Strategy};

/// Simulates every strategy of a plan on all cores, and judges its thresholds.
pub fn simulate(plan: &Plan) -> Result<Results, RunError> {
    let (control, scratch) = (Control::new(), std::env::temp_dir());
    let mut runner = Runner::new(Mode::Simulated, &control);
    runner.scratch = Some(&scratch);
    runner.run(plan)
}

/// Up to this many runs keep their time series in memory.
const RUNS_IN_MEMORY: usize = 8;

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
    /// The number of the first run. It is 1, unless one run is replayed.
    pub first_run: u32,
    /// The share of the runs that is made.
    pub shard: Shard,
    /// Where the time series of many runs wait. Without it, every run keeps all that it measured.
    pub scratch: Option<&'a Path>,
    pub judge: Judge<'a>,
}

/// One strategy of a plan, ready to be run.
struct Task<'a> {
    place: usize,
    strategy: &'a Strategy,
    spool: Option<Spool>,
}

/// `None` if the stop came before the run started.
type Run = Option<Measurement>;

impl<'a> Runner<'a> {
    pub(crate) fn new(mode: Mode, control: &'a Control) -> Self {
        Self {
            mode,
            control,
            decisions: None,
            first_run: 1,
            shard: Shard::WHOLE,
            scratch: None,
            judge: Judge::new(control),
        }
    }

    /// After a stop, the results hold only the strategies and runs that had begun.
    pub(crate) fn run(&self, plan: &Plan) -> Result<Results, RunError> {
        let (engine, measurements) = self.measure(plan)?;
        Ok(assemble(plan, engine, measurements))
    }

    /// Each strategy's judged runs, in the plan's order.
    pub(crate) fn measure(&self, plan: &Plan) -> Result<(Engine, Vec<Vec<Measurement>>), RunError> {
        let tasks = self.tasks(plan)?;
        let (engine, outcomes) = match self.mode {
            Mode::Simulated => (Engine::Simulated, self.in_pool(&tasks)?),
            Mode::Live => (Engine::Live, self.on_own_threads(&tasks)?),
            Mode::Target(_) => {
                let runs = tasks.iter().map(|task| self.in_turn(task));
                (Engine::Target, runs.collect::<Result<_, _>>()?)
            }
        };
        let begun = |runs: Vec<Run>| Vec::from_iter(runs.into_iter().map_while(|run| run));
        let mut measurements = Vec::from_iter(outcomes.into_iter().map(begun));
        // Judging takes simulations of its own, which must not disturb the timing of a live run.
        for (task, runs) in tasks
            .iter()
            .zip(&mut measurements)
            .filter(|_| engine != Engine::Simulated)
        {
            for run in runs {
                self.judge.judge(
                    &task.strategy.scenario,
                    &*task.scenario(run.number)?,
                    run,
                    task.detail(),
                );
            }
        }
        Ok((engine, measurements))
    }

    fn tasks<'p>(&self, plan: &'p Plan) -> Result<Vec<Task<'p>>, RunError> {
        let mut tasks = Vec::new();
        for (place, strategy) in plan.strategies.iter().enumerate() {
            let mut task = Task {
                place,
                strategy,
                spool: None,
            };
            if let Some(folder) = self.scratch
                && strategy.scenario.runs as usize > RUNS_IN_MEMORY
            {
                task.spool = Some(
                    Spool::new(folder)
                        .map_err(|error| task.cannot_spool(self.first_run, &error))?,
                );
            }
            tasks.push(task);
        }
        Ok(tasks)
    }

    fn numbers(&self, task: &Task<'_>) -> Vec<u32> {
        let places = self.shard.places(task.strategy.scenario.runs as usize);
        places.map(|place| self.first_run + place as u32).collect()
    }

    fn in_turn(&self, task: &Task<'_>) -> Result<Vec<Run>, RunError> {
        let runs = self
            .numbers(task)
            .into_iter()
            .map(|number| self.once(task, number));
        runs.collect()
    }

    fn on_own_threads(&self, tasks: &[Task<'_>]) -> Result<Vec<Vec<Run>>, RunError> {
        std::thread::scope(|scope| {
            let threads = Vec::from_iter(
                tasks
                    .iter()
                    .map(|task| scope.spawn(move || self.in_turn(task))),
            );
            let joined = threads.into_iter().map(|thread| thread.join());
            joined
                .map(|runs| runs.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    fn in_pool(&self, tasks: &[Task<'_>]) -> Result<Vec<Vec<Run>>, RunError> {
        let numbers = tasks
            .first()
            .map_or_else(Vec::new, |first| self.numbers(first));
        let mut outcomes = vec![vec![None; numbers.len()]; tasks.len()];
        let shared = Mutex::new(&mut outcomes);
        // They are handed out in order, so that a stop leaves each strategy with its first runs.
        let runs = (0..numbers.len()).flat_map(|nth| tasks.iter().map(move |task| (task, nth)));
        runs.par_bridge().try_for_each(|(task, nth)| {
            let run = self.once(task, numbers[nth])?;
            let mut outcomes = shared.lock().unwrap_or_else(PoisonError::into_inner);
            outcomes[task.place][nth] = run;
            Ok(())
        })?;
        Ok(outcomes)
    }

    fn once(&self, task: &Task<'_>, number: u32) -> Result<Run, RunError> {
        // The very first run always starts, so that results are never empty.
        if self.control.is_stopped() && (task.place, number) != (0, self.first_run) {
            return Ok(None);
        }
        let scenario = task.scenario(number)?;
        let mut options = RunOptions::new(number, self.control);
        options.decisions = self.decisions.map(|open| open(task.place, number));
        let measured = match &self.mode {
            Mode::Simulated => simulated::run(&scenario, options),
            Mode::Live => live::run(&scenario, options),
            Mode::Target(target) => real::run_against(target, &scenario, options),
        };
        let mut run = measured.map_err(|cause| task.error(number, cause))?;
        if self.mode == Mode::Simulated {
            self.judge
                .judge(&task.strategy.scenario, &scenario, &mut run, task.detail());
        }
        if let Some(spool) = &task.spool {
            if self.mode == Mode::Simulated {
                run.forget_backlog_histories();
            }
            run.series
                .move_to(spool)
                .map_err(|error| task.cannot_spool(number, &error))?;
        }
        Ok(Some(run))
    }
}

impl Task<'_> {
    fn detail(&self) -> Detail {
        if self.strategy.scenario.inputs.is_empty() {
            Detail::Full
        } else {
            Detail::Quick
        }
    }

    fn scenario(&self, run: u32) -> Result<Cow<'_, Scenario>, RunError> {
        let drawn = self.strategy.scenario.for_run(run);
        drawn.map_err(|why| self.error(run, EngineError(why)))
    }

    fn error(&self, run: u32, cause: EngineError) -> RunError {
        let strategy = self.strategy.name.clone();
        RunError {
            strategy,
            run,
            cause,
        }
    }

    fn cannot_spool(&self, run: u32, error: &std::io::Error) -> RunError {
        self.error(
            run,
            EngineError(format!(
                "cannot keep the time series in a temporary file: {error}"
            )),
        )
    }
}

/// Makes results of each strategy's judged runs, given in the plan's order. The command is left empty.
pub(crate) fn assemble(
    plan: &Plan,
    engine: Engine,
    mut measurements: Vec<Vec<Measurement>>,
) -> Results {
    let all_runs = measurements.iter().flatten();
    let width = all_runs.map(|run| run.series.width()).max();
    for run in measurements.iter_mut().flatten() {
        run.widen_series_to(width.unwrap_or_default());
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
        let mut checks = verdict::judge(thresholds, &runs);
        // A strategy with no threshold is there to be looked at, and may be a bad one on purpose.
        let harm_fails = !thresholds.is_empty();
        checks.retain(|check| check.allowed_by.is_none() || harm_fails);
        let miss = (!thresholds.is_empty()).then(|| verdict::missed_any(&checks, &runs));
        checks.retain(|check| check.allowed_by.is_none() || !check.passed);
        for check in checks.iter_mut().filter(|_| runs.len() > 1) {
            check.risk = Some(risk::of(check, &strategy.scenario, &runs));
        }
        strategies.push(StrategyResults {
            name: strategy.name.clone(),
            scenario: strategy.scenario.clone(),
            metrics: spread::spreads(&measures),
            checks,
            miss,
            runs,
        });
    }
    Results {
        name: shared.name.clone(),
        engine,
        seed: shared.seed,
        runs: shared.runs,
        command: String::new(),
        base_command: String::new(),
        answer: answer::of(&strategies),
        interrupted,
        failure: None,
        loosened: Vec::new(),
        notes: plan.notes.clone(),
        findings: findings::of(&strategies),
        strategies,
    }
}
