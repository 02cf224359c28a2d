//! `--target`: the clients against the user's own service.

mod adapter;
mod announce;
mod clock;
mod diagnosis;
mod jobs;
mod vendor_headers;

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Uri};

pub use announce::announce;

use super::clock::Clock;
use super::connection::HttpClient;
use super::driver::Driver;
use super::origin::Origin;
use super::{Result, meter, system};
use crate::engine::world::{Sides, World};
use crate::engine::{EngineError, RunOptions};
use crate::ledger::Measurement;
use crate::metrics::Metric;
use crate::scenario::{Effect, Scenario};
use adapter::TargetAdapter;

/// The service, and the headers that every request to it gets.
struct Service {
    origin: Arc<Origin>,
    /// The URL's path, with no slash at its end.
    base_path: String,
    headers: HeaderMap,
}

impl Service {
    fn new(url: &Uri, scenario: &Scenario) -> Result<Self, String> {
        let bad_url = |why| format!("--target: {why}; credentials go in `target.headers`");
        let origin = Origin::of(url).map_err(bad_url)?;
        if url.query().is_some() {
            return Err(bad_url("it may not have a query"));
        }
        if scenario.webhooks.is_some() {
            return Err("--target cannot receive webhooks; use --live, or switch them off".into());
        }
        let mut headers = HeaderMap::new();
        for (name, secret) in &scenario.target.headers {
            let invalid = |why: &str| format!("`target.headers.{name}`: {why}");
            let text = secret.reveal().map_err(|why| invalid(&why))?;
            let mut value = HeaderValue::try_from(text.trim())
                .map_err(|_| invalid("its value holds a control character"))?;
            value.set_sensitive(true);
            let name = HeaderName::try_from(name).map_err(|_| invalid("not a header name"))?;
            headers.insert(name, value);
        }
        Ok(Self {
            origin: Arc::new(origin),
            base_path: url.path().trim_end_matches('/').into(),
            headers,
        })
    }
}

/// Checks the settings for `--target`, without sending anything.
pub fn check_target(target: &Uri, scenario: &Scenario) -> Result<(), String> {
    Service::new(target, scenario).map(drop)
}

/// Runs the clients against the user's own service.
pub fn run_against(target: &Uri, scenario: &Scenario, run: RunOptions<'_>) -> Result<Measurement> {
    let service = Service::new(target, scenario).map_err(EngineError::Live)?;
    let control = run.control;
    let runtime = system::runtime()?;
    let clock = Clock::start();
    let calendar = clock.calendar();
    let world = World::new(scenario, run, Sides::Clients, calendar);
    let adapter = TargetAdapter::new(service, scenario, calendar);
    let driver = Driver::new(world, adapter, HttpClient::remote(scenario), clock);
    let bytes = driver.client.bytes.clone();
    let (mut measurement, adapter) = runtime.block_on(driver.run_clients(control))?;

    meter::replace_bytes(bytes.written(), bytes.read(), scenario, &mut measurement);
    if !measurement.interrupted {
        let requests = measurement.measures.get(Metric::Requests).unwrap_or(0.0);
        adapter.diagnosis.check_at_end(requests > 0.0)?;
    }
    let cautions = &mut measurement.cautions;
    adapter.diagnosis.add_cautions(cautions);
    adapter.clock.add_cautions(cautions);
    let mut faults = scenario.faults.values();
    if faults.any(|fault| fault.effect != Effect::WorkerCrash) {
        cautions.push("The scenario's provider faults did not strike the real service.".into());
    }
    Ok(measurement)
}
