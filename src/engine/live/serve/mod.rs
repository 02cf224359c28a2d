//! `serve`: the provider for anyone's client, which is graded.

mod edge;
mod names;
mod ring;

use std::net::SocketAddr;
use std::sync::Arc;

use http::Uri;
use indexmap::IndexMap;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::clock::Clock;
use super::driver::Driver;
use super::listener::{Bounds, Listening};
use super::meter::Traffic;
use super::origin::{Connector, Origin};
use super::pool::Pool;
use super::{carrier, listen, machine};
use crate::engine::world::{Sides, World};
use crate::engine::{Control, EngineError, RunOptions};
use crate::ledger::Measurement;
use crate::ledger::grading::Grade;
use crate::metrics::Metric;
use crate::protocol::wire::Signer;
use crate::scenario::{Scenario, Secret};
use edge::Host;

/// Where the user asked for webhooks to go.
struct Receiver {
    origin: Arc<Origin>,
    target: Uri,
    secret: String,
    signer: Signer,
}

impl Receiver {
    fn new(url: &Secret, secret: Option<&Secret>) -> Result<Self, String> {
        let refuse = |why: &str| format!("`serve.webhook_url`: {why}");
        let url = url.reveal().map_err(|why| refuse(&why))?;
        let url: Uri = url.parse().map_err(|_| refuse("it is not a URL"))?;
        let origin = Arc::new(Origin::of(&url).map_err(refuse)?);
        let query = url
            .query()
            .map(|query| format!("?{query}"))
            .unwrap_or_default();
        let target = format!("{}{query}", url.path())
            .parse()
            .map_err(|_| refuse("it is not a URL"))?;
        let refuse = |why: &str| format!("`serve.webhook_secret`: {why}");
        let given = secret
            .map(Secret::reveal)
            .transpose()
            .map_err(|why| refuse(&why))?;
        let secret = given.unwrap_or_else(machine::new_webhook_secret);
        let signer = Signer::new(&secret).ok_or(refuse("expected \"whsec_\" and then base64"))?;
        Ok(Self {
            origin,
            target,
            secret,
            signer,
        })
    }
}

pub struct Served {
    pub measurement: Measurement,
    /// By name, those with the most faults first.
    pub clients: Vec<(String, Grade)>,
}

/// A provider that is listening. Connections wait until it runs.
pub struct Server {
    scenario: Scenario,
    listener: TcpListener,
    address: SocketAddr,
    receiver: Option<Receiver>,
    runtime: Runtime,
}

impl Server {
    pub fn bind(scenario: &Scenario, address: SocketAddr) -> Result<Self, EngineError> {
        let keys = &scenario.serve;
        let receiver = (keys
            .webhook_url
            .as_ref()
            .map(|url| Receiver::new(url, keys.webhook_secret.as_ref())))
        .transpose()
        .map_err(EngineError::Live)?;
        let mut scenario = Scenario {
            runs: 1,
            polling: None,
            ingest: None,
            background: IndexMap::new(),
            ..scenario.clone()
        };
        scenario.webhooks = receiver
            .as_ref()
            .map(|_| scenario.webhooks.take().unwrap_or_default());
        let runtime = machine::runtime()?;
        let (listener, address) = runtime.block_on(async { listen(address) })?;
        Ok(Self {
            scenario,
            listener,
            address,
            receiver,
            runtime,
        })
    }

    /// What is served: one run, with none of the scenario's own clients.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The base URL, by way of loopback if it listens on every interface.
    pub fn url(&self) -> String {
        match self.address {
            SocketAddr::V4(any) if any.ip().is_unspecified() => {
                format!("http://127.0.0.1:{}", any.port())
            }
            SocketAddr::V6(any) if any.ip().is_unspecified() => {
                format!("http://[::1]:{}", any.port())
            }
            address => format!("http://{address}"),
        }
    }

    /// What signs the webhooks, if any are sent.
    pub fn webhook_secret(&self) -> Option<&str> {
        self.receiver
            .as_ref()
            .map(|receiver| receiver.secret.as_str())
    }

    /// Serves from time zero until `is_over`.
    pub fn run(self, is_over: impl Fn() -> bool) -> Result<Served, EngineError> {
        let (scenario, control) = (&self.scenario, Control::new());
        self.runtime.block_on(async {
            let clock = Clock::start();
            let calendar = clock.calendar();
            let world = World::new(
                scenario,
                RunOptions::new(1, &control),
                Sides::Provider,
                calendar,
            );
            let connector = Connector::trusting(scenario.target.ca_file.clone());
            let (carrier, events) =
                carrier(clock, connector, scenario.target.max_response.0 as usize);
            let traffic = Arc::<Traffic>::default();
            let bounds = Bounds {
                body: scenario.serve.max_body.0 as usize,
                read_timeout: scenario.serve.read_timeout.into(),
            };
            let listening = Listening {
                events: carrier.events.clone(),
                clock,
                traffic: traffic.clone(),
                bounds: Some(bounds),
            };
            tokio::spawn(listening.accept(self.listener));
            let host = Host::new(scenario, calendar, self.address.to_string(), self.receiver);
            let mut driver = Driver::new(world, host, Pool::new(carrier), events);
            let end = driver.run(|_| is_over()).await?;
            let mut served = driver.edge.grade(&mut driver.world, end);
            let measurement = &mut served.measurement;
            if scenario.webhooks.is_some() {
                machine::report_sending(&driver.pool.carrier, measurement);
            }
            machine::report_answering(&driver.answer_lateness, measurement);
            measurement
                .measures
                .set(Metric::SocketBytesUp, traffic.read());
            measurement
                .measures
                .set(Metric::SocketBytesDown, traffic.written());
            Ok(served)
        })
    }
}
