//! `simctl serve`.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::console;
use super::exit::{Exit, Failure};
use super::load::{self, Selection};
use super::output::Output;
use super::progress;
use crate::analysis;
use crate::engine::Control;
use crate::engine::live::{Served, Server};
use crate::metrics::Metric;
use crate::report::grades;
use crate::results::{Engine, Results};
use crate::scenario::Plan;

/// Run a scenario's provider for your own client, and grade that client
#[derive(Debug, Args)]
#[command(after_help = "\
The first line of output is the base URL. GET /_simctl/report gives the figures so far.

Examples:
  simctl serve peak.toml --listen 127.0.0.1:8080
  simctl serve peak.toml -- python client.py")]
pub(super) struct Serve {
    /// The scenario
    file: PathBuf,
    /// The address and port; port 0 is any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    selection: Selection,
    /// The folder for the results [default: results/<file stem>]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
    /// Draw no charts
    #[arg(long)]
    no_charts: bool,
    /// Run this with the base URL in SIMCTL_URL, and grade it when it ends
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// A port alone is on loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text
        .strip_prefix("localhost")
        .unwrap_or(text)
        .trim_start_matches(':')
        .parse::<u16>();
    let on_loopback = port.map(|port| ([127, 0, 0, 1], port).into());
    on_loopback
        .or(text.parse())
        .map_err(|_| "expected a port, or an address like 127.0.0.1:8080")
}

impl Serve {
    pub fn execute(self) -> Result<Exit, Failure> {
        let mut plan = self.plan()?;
        let server =
            Server::bind(&plan.strategies[0].scenario, self.listen).map_err(Failure::bad_input)?;
        plan.strategies[0].scenario = Arc::new(server.scenario().clone());
        let out = self
            .out
            .clone()
            .unwrap_or_else(|| load::default_out(&self.file));
        let mut output = Output::prepare(&out, !self.no_charts, false, &[grades::FILE])?;
        let control = progress::stop_on_interrupt()?;

        console::print(&format!("{}\n", server.url()))?;
        let (served, ended) = match self.command.split_first() {
            Some((program, arguments)) => {
                let (served, ended) =
                    serve_command(server, Command::new(program).args(arguments), control)?;
                (served, Some(ended))
            }
            None => {
                if let (Some(secret), None) = (
                    server.webhook_secret(),
                    &server.scenario().serve.webhook_secret,
                ) {
                    console::say(&format!(
                        "Webhooks are signed with {secret}, made for this run."
                    ));
                }
                console::say("Serving until Ctrl-C.");
                (
                    server
                        .run(|| control.is_stopped())
                        .map_err(Failure::while_running)?,
                    None,
                )
            }
        };

        let Served {
            mut measurement,
            clients,
        } = served;
        // Ctrl-C is how a server ends, but it cuts a command short.
        measurement.interrupted = ended.is_some() && control.is_stopped();
        let was_used =
            !clients.is_empty() || measurement.measures.get(Metric::Deliveries) > Some(0.0);
        let failure = match ended {
            Some(status) if !status.success() => Some(format!("the command failed ({status})")),
            Some(_) if !was_used => Some("the command sent no request to the URL in SIMCTL_URL, so there is nothing to grade".into()),
            _ => None,
        };
        // The command itself is left out, as its arguments may hold a credential.
        let placeholder = if ended.is_some() { " -- COMMAND" } else { "" };
        let results = Results {
            command: self.selection.command("serve", &self.file, &[]) + placeholder,
            failure: failure
                .as_ref()
                .map(|cause| format!("Not graded in full, as {cause}.")),
            ..analysis::assemble(&plan, Engine::Serve, vec![vec![measurement]])
        };

        output.extra.push((
            grades::FILE,
            grades::csv(&clients).map_err(Failure::while_running)?,
        ));
        output.publish(&results)?;
        console::print(&format!("\n{}", grades::render(&clients)))?;
        match failure {
            _ if results.interrupted => Ok(Exit::Interrupted),
            _ if !results.thresholds_held() => Ok(Exit::CheckFailed),
            Some(cause) => Err(Failure::while_running(cause)),
            None => Ok(Exit::Success),
        }
    }

    /// With one strategy.
    fn plan(&self) -> Result<Plan, Failure> {
        let mut plan = self.selection.plan(&self.file)?;
        if let [first, _, ..] = &plan.strategies[..] {
            console::say(&format!(
                "Serving strategy `{}`; --strategy picks another.",
                first.name
            ));
        }
        plan.strategies.truncate(1);
        let scenario = &plan.strategies[0].scenario;
        if scenario.webhooks.is_some() && scenario.serve.webhook_url.is_none() {
            console::warn("no webhooks are sent without `serve.webhook_url`");
        }
        Ok(plan)
    }
}

fn serve_command(
    server: Server,
    command: &mut Command,
    control: &Control,
) -> Result<(Served, ExitStatus), Failure> {
    command.env("SIMCTL_URL", server.url());
    command.envs(
        server
            .webhook_secret()
            .map(|secret| ("SIMCTL_WEBHOOK_SECRET", secret)),
    );
    let child = command.spawn().map_err(|error| {
        Failure::bad_input(format!(
            "cannot run {}: {error}",
            command.get_program().display()
        ))
    })?;
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| wait(child, control));
        let served = server
            .run(|| waiter.is_finished())
            .inspect_err(|_| control.stop());
        let ended = waiter.join().expect("waiting does not panic");
        Ok((
            served.map_err(Failure::while_running)?,
            ended.map_err(Failure::while_running)?,
        ))
    })
}

/// Ends the command if simctl is stopped first.
fn wait(mut child: Child, control: &Control) -> io::Result<ExitStatus> {
    while child.try_wait()?.is_none() && !control.is_stopped() {
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill()?;
    child.wait()
}
