//! `--target`: the clients against the user's own service.

mod announce;
mod clock;
mod customs;
mod diagnosis;
mod edge;
mod jobs;

use http::{HeaderMap, HeaderName, HeaderValue, Uri};

pub use announce::announce;

use super::clock::Clock;
use super::driver::Driver;
use super::origin::{Connector, Origin};
use super::pool::Pool;
use super::{carrier, machine, replace_bytes, run_clients};
use crate::engine::world::{Sides, World};
use crate::engine::{EngineError, RunOptions};
use crate::ledger::Measurement;
use crate::metrics::Metric;
use crate::scenario::{Effect, Scenario};
use edge::Remote;

/// The service, and what every request to it carries.
struct Service {
    origin: Origin,
    /// The URL's path, with no slash at its end.
    base_path: String,
    headers: HeaderMap,
}

impl Service {
    fn new(url: &Uri, scenario: &Scenario) -> Result<Self, String> {
        let origin = Origin::of(url)
            .and_then(|origin| {
                url.query()
                    .map_or(Ok(origin), |_| Err("it may not have a query"))
            })
            .map_err(|why| format!("--target: {why}; credentials go in `target.headers`"))?;
        if scenario.webhooks.is_some() {
            return Err("--target cannot receive webhooks; use --live, or switch them off".into());
        }
        let mut headers = HeaderMap::new();
        for (name, secret) in &scenario.target.headers {
            let refuse = |why: &str| format!("`target.headers.{name}`: {why}");
            let text = secret.reveal().map_err(|why| refuse(&why))?;
            let mut value = HeaderValue::try_from(text.trim())
                .map_err(|_| refuse("its value holds a control character"))?;
            value.set_sensitive(true);
            headers.insert(
                HeaderName::try_from(name).map_err(|_| refuse("not a header name"))?,
                value,
            );
        }
        Ok(Self {
            origin,
            base_path: url.path().trim_end_matches('/').into(),
            headers,
        })
    }
}

/// Finds what is wrong with the settings, before any load is sent.
pub fn check_target(target: &Uri, scenario: &Scenario) -> Result<(), String> {
    Service::new(target, scenario).map(drop)
}

/// Runs the clients against the user's own service.
pub fn run_against(
    target: &Uri,
    scenario: &Scenario,
    run: RunOptions<'_>,
) -> Result<Measurement, EngineError> {
    let service = Service::new(target, scenario).map_err(EngineError::Live)?;
    let (control, keys) = (run.control, &scenario.target);
    machine::runtime()?.block_on(async {
        let clock = Clock::start();
        let calendar = clock.calendar();
        let world = World::new(scenario, run, Sides::Clients, calendar);
        let connector = Connector::trusting(keys.ca_file.clone());
        let (carrier, events) = carrier(clock, connector, keys.max_response.0 as usize);
        let traffic = carrier.traffic.clone();
        let driver = Driver::new(
            world,
            Remote::new(service, scenario, calendar),
            Pool::new(carrier),
            events,
        );
        let (mut measurement, remote) = run_clients(driver, control).await?;
        replace_bytes(
            &mut measurement,
            scenario,
            traffic.written(),
            traffic.read(),
        );
        if !measurement.interrupted {
            let requests = measurement
                .measures
                .get(Metric::Requests)
                .unwrap_or_default();
            remote.diagnosis.conclude(requests > 0.0)?;
        }
        measurement.cautions.extend(remote.cautions());
        if scenario
            .faults
            .values()
            .any(|fault| fault.effect != Effect::WorkerCrash)
        {
            measurement
                .cautions
                .push("The scenario's provider faults did not strike the real service.".into());
        }
        Ok(measurement)
    })
}
