//! The engine of real sockets and wall time.

mod clock;
mod driver;
mod edge;
mod lane;
mod listener;
mod loopback;
mod machine;
mod meter;
mod origin;
mod pool;
mod serve;
mod target;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

pub use serve::{Served, Server};
pub use target::{announce, check_target, run_against};

use super::world::{Sides, World};
use super::{Control, EngineError, RunOptions};
use crate::ledger::Measurement;
use crate::metrics::{Metric, Part, Value};
use crate::scenario::Scenario;
use crate::time::Calendar;
use clock::Clock;
use driver::{Driver, Event};
use edge::Edge;
use lane::Carrier;
use listener::Listening;
use loopback::Loopback;
use origin::{Connector, Origin};
use pool::Pool;

/// Under the shortest listening queue in common use.
const CONNECTING_AT_ONCE: usize = 100;

/// Starts the provider on a free loopback port and runs the clients against it.
pub fn run(scenario: &Scenario, run: RunOptions<'_>) -> Result<Measurement, EngineError> {
    let control = run.control;
    machine::runtime()?.block_on(async {
        let (listener, address) = listen((Ipv4Addr::LOCALHOST, 0).into())?;
        let url = format!("http://{address}")
            .parse()
            .expect("an address makes a URL");
        let edge = Loopback::new(
            scenario.format(),
            Origin::of(&url).expect("it is plain HTTP"),
        );
        let world = World::new(scenario, run, Sides::Both, Calendar::FIXED);
        let (mut carrier, events) = carrier(Clock::start(), Connector::default(), usize::MAX);
        carrier.own_listener = Some(Semaphore::new(CONNECTING_AT_ONCE));
        let listening = Listening {
            events: carrier.events.clone(),
            clock: carrier.clock,
            traffic: Arc::default(),
            bounds: None,
        };
        tokio::spawn(listening.accept(listener));
        let driver = Driver::new(world, edge, Pool::new(carrier), events);
        Ok(run_clients(driver, control).await?.0)
    })
}

fn listen(address: SocketAddr) -> Result<(tokio::net::TcpListener, SocketAddr), EngineError> {
    listener::bind(address)
        .and_then(|listener| listener.local_addr().map(|bound| (listener, bound)))
        .map_err(|error| EngineError::Live(format!("cannot listen on {address}: {error}")))
}

fn carrier(
    clock: Clock,
    connector: Connector,
    longest_answer: usize,
) -> (Carrier, UnboundedReceiver<Event>) {
    let (events, received) = unbounded_channel();
    let carrier = Carrier {
        events,
        clock,
        connector,
        longest_answer,
        traffic: Arc::default(),
        lateness: meter::Lateness::default(),
        own_listener: None,
    };
    (carrier, received)
}

async fn run_clients<E: Edge>(
    mut driver: Driver<'_, E>,
    control: &Control,
) -> Result<(Measurement, E), EngineError> {
    let is_over = |world: &World| world.is_finished() || control.is_stopped();
    let end = driver.run(is_over).await?;
    let (mut measurement, carrier) = (driver.world.finish(end), &driver.pool.carrier);
    machine::report_sending(carrier, &mut measurement);
    machine::report_answering(&driver.answer_lateness, &mut measurement);
    measurement
        .measures
        .set(Metric::SocketBytesUp, carrier.traffic.written());
    measurement
        .measures
        .set(Metric::SocketBytesDown, carrier.traffic.read());
    Ok((measurement, driver.edge))
}

/// Where the other end is not simctl, the model's sizes of messages are not the real ones.
fn replace_bytes(measurement: &mut Measurement, scenario: &Scenario, up: u64, down: u64) {
    let measures = &mut measurement.measures;
    let modelled: f64 = [Metric::BytesUp, Metric::BytesDown]
        .iter()
        .filter_map(|metric| measures.get(*metric))
        .sum();
    if let (Some(cost), Some(prices)) = (measures.get(Metric::Cost), &scenario.prices) {
        measures.set(
            Metric::Cost,
            cost + ((up + down) as f64 - modelled) / 1e9 * prices.gigabyte,
        );
    }
    // A connection serves many groups, so their shares are unknown.
    for (name, value) in &mut measures.0 {
        if let Some((_, Metric::BytesUp | Metric::BytesDown)) = Part::parse(name) {
            *value = Value::UNKNOWN;
        }
    }
    measures.set(Metric::BytesUp, up);
    measures.set(Metric::BytesDown, down);
}
