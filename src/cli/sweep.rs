//! `simctl sweep`.

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use super::console;
use super::exit::{Exit, Failure};
use super::load::{self, Selection};
use super::progress::{self, Threads};
use crate::analysis::sweep::{self, Grid, Question, Shard};
use crate::report::{self, charts, json};
use crate::results::{Contents, Folder};

const TABLE: &str = "sweep.csv";
/// A setting with no effect is named once for each of its values.
const MAX_WARNINGS: usize = 5;

/// Try every combination of some keys' values, and recommend the best that passes
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  simctl sweep polling.toml --vary polling.jitter=0,0.25,0.5 --minimize polls
  simctl sweep peak.toml --vary ingest.workers=1..8 --vary ingest.batch_size=10..40:10
  simctl sweep peak.toml --vary ingest.workers=1..64 --shard 1/4 --out shards/1")]
pub(super) struct Sweep {
    /// The scenario
    file: PathBuf,
    /// A key and its values: a list, LOW..HIGH or LOW..HIGH:STEP; may be repeated
    #[arg(long, value_name = "KEY=A,B,C", required = true, num_args = 1..)]
    vary: Vec<String>,
    /// Recommend the passing point that is lowest in this metric or varied key
    #[arg(long, value_name = "METRIC")]
    minimize: Option<String>,
    /// Fresh runs to confirm the answer on. Fewer are quicker, and give a weaker bound [default: enough for 95%]
    #[arg(long, value_name = "N", requires = "minimize", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    confirm_runs: Option<u32>,
    /// The two metrics to draw the front of [default: load and lag]
    #[arg(long, num_args = 2, value_names = ["ACROSS", "UP"], action = clap::ArgAction::Set)]
    front: Option<Vec<String>>,
    /// Run only the Ith of N shares of the points, for `simctl merge` to join
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    threads: Threads,
    /// The folder for the results [default: results/<file stem>, and a subfolder for a shard]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
    #[command(flatten)]
    forms: Forms,
}

impl Sweep {
    pub fn execute(self) -> Result<Exit, Failure> {
        let axis = |text: &String| {
            // Only the key is repeated, as a value may be a secret.
            let key = text.split(['=', ' ', ':']).next().unwrap_or_default();
            text.parse()
                .map_err(|why| Failure::bad_input(format!("--vary {key}: {why}")))
        };
        let question = Question {
            axes: self.vary.iter().map(axis).collect::<Result<_, _>>()?,
            minimize: self.minimize.clone(),
            front: self
                .front
                .clone()
                .and_then(|metrics| metrics.try_into().ok()),
            confirm_runs: self.confirm_runs,
        };
        let subject = self.selection.subject(&self.file)?;
        self.threads.start()?;
        let grid = Grid::new(&subject, question, self.shard.unwrap_or(Shard::WHOLE))?;
        grid.notes.iter().for_each(|note| console::say(note));
        grid.warnings
            .iter()
            .take(MAX_WARNINGS)
            .for_each(|warning| console::warn(warning));
        if let more @ 1.. = grid.warnings.len().saturating_sub(MAX_WARNINGS) {
            console::warn(&format!("and {more} more, at other points"));
        }
        let folder = open(&self.out())?;

        let control = progress::stop_on_interrupt()?;
        let swept = progress::watch(control, Some(grid.runs), || grid.run(control))?;
        self.forms.publish(
            folder,
            &sweep::Sweep {
                command: self.command(),
                ..swept
            },
        )
    }

    fn out(&self) -> PathBuf {
        match (&self.out, self.shard, load::default_out(&self.file)) {
            (Some(out), ..) => out.clone(),
            (_, Some(Shard { number, of }), out) => out.join(format!("shard-{number}-of-{of}")),
            (.., out) => out,
        }
    }

    fn command(&self) -> String {
        let mut own = Vec::from_iter(
            self.vary
                .iter()
                .flat_map(|axis| ["--vary".into(), axis.clone()]),
        );
        own.extend(
            self.minimize
                .iter()
                .flat_map(|goal| ["--minimize".into(), goal.clone()]),
        );
        own.extend(
            self.front
                .iter()
                .flat_map(|metrics| [&["--front".into()], &metrics[..]].concat()),
        );
        if let Some(runs) = self.confirm_runs {
            own.extend(["--confirm-runs".into(), runs.to_string()]);
        }
        self.selection.command("sweep", &self.file, &own)
    }
}

pub(super) fn open(out: &Path) -> Result<Folder, Failure> {
    Folder::open(
        out,
        Contents::Sweep,
        &[TABLE, charts::FRONT_FILE, Contents::Sweep.index()],
    )
    .map_err(Failure::bad_input)
}

/// The forms that a sweep's results take, which `merge` shares.
#[derive(Debug, Args)]
pub(super) struct Forms {
    /// Print sweep.json in place of the table
    #[arg(long)]
    json: bool,
    /// Draw no chart
    #[arg(long)]
    no_charts: bool,
}

impl Forms {
    pub fn publish(&self, folder: Folder, sweep: &sweep::Sweep) -> Result<Exit, Failure> {
        let written = self.write(folder, sweep);
        console::deliver(
            written,
            &if self.json {
                json::text(sweep)
            } else {
                report::sweep::render(sweep)
            },
        )?;
        let was_asked = sweep.question.minimize.is_some() && sweep.is_whole();
        Ok(match sweep.interrupted {
            true => Exit::Interrupted,
            false => Exit::of_gate(!was_asked || sweep.recommended().is_some()),
        })
    }

    fn write(&self, folder: Folder, sweep: &sweep::Sweep) -> Result<PathBuf, Box<dyn Error>> {
        let mut folder = if sweep.interrupted {
            folder.partial()?
        } else {
            folder
        };
        folder.write(TABLE, |out| report::sweep::csv(sweep, out))?;
        if sweep.is_whole() && !self.no_charts {
            let chart = charts::front(&report::sweep::front(sweep))?;
            folder.write(charts::FRONT_FILE, |out| out.write_all(&chart.png))?;
        }
        folder.write(Contents::Sweep.index(), |out| {
            out.write_all(json::text(sweep).as_bytes())
        })?;
        Ok(folder.commit()?)
    }
}
