//! The requests that other workloads are expected to send while the records drain.

use std::ops::Range;

use crate::protocol::Endpoint;
use crate::random::{Purpose, Seed};
use crate::scenario::{Polling, Scenario};
use crate::time::{Duration, Time};

pub(super) struct Flow {
    pub endpoint: Endpoint,
    pub per_second: f64,
    /// Shipments in each request.
    pub items: f64,
    pub passes_limiter: bool,
    /// Whether it uses one of the ingest workers' API keys.
    pub shares_key: bool,
}

pub(super) struct Demand {
    pub flows: Vec<Flow>,
}

impl Demand {
    pub fn over(scenario: &Scenario, window: &Range<Time>) -> Self {
        let mut flows = Vec::new();
        for traffic in scenario.background.values() {
            let per_second = traffic.arrivals.profile.mean_rate(window.start, window.end);
            let passes_limiter = !traffic.bypass_limiter;
            flows.push(Flow {
                endpoint: Endpoint::Background,
                per_second,
                items: 0.0,
                passes_limiter,
                shares_key: true,
            });
        }
        flows.extend(reconciliation(scenario, window));
        // Pollers come and go, so an instant says little of them.
        let end = window.end.min(scenario.arrivals_end()).max(Time::at(Duration::SECOND));
        let window = window.start.min(Time::at(end.since_start() - Duration::from_secs(60)))..end;
        flows.extend(
            scenario.fleets().into_iter().flat_map(|fleet| pollers(scenario, fleet, &window)),
        );
        Self { flows }
    }

    pub fn rate(&self, counts: impl Fn(&Flow) -> bool) -> f64 {
        self.flows.iter().filter(|flow| counts(flow)).map(|flow| flow.per_second).sum()
    }
}

fn reconciliation(scenario: &Scenario, window: &Range<Time>) -> Option<Flow> {
    let (webhooks, arrivals) = scenario.shipment_events()?;
    let (reconcile, shipments) = (webhooks.reconcile.as_ref()?, f64::from(webhooks.shipments?));
    let interval = reconcile.interval.as_secs_f64();
    let events =
        arrivals.profile.mean_rate(window.start, window.end) * f64::from(webhooks.burst) * interval
            / shipments;
    // A shipment's events are Poisson. It is passed over if some came and none was dropped.
    let passed_over = libm::exp(-events * webhooks.drop.get()) - libm::exp(-events);
    let items = f64::from(reconcile.batch_size);
    let per_second = (shipments * (1.0 - passed_over) / items).ceil() / interval;
    Some(Flow {
        endpoint: Endpoint::Shipments,
        per_second,
        items,
        passes_limiter: true,
        shares_key: true,
    })
}

/// Follows a fixed sample of pollers through their waits, with no failures and no wait for a job worker.
fn pollers(scenario: &Scenario, fleet: &Polling, window: &Range<Time>) -> Vec<Flow> {
    const SAMPLE: u32 = 400;
    const MOST_STEPS: f64 = 100.0;
    let Some(polling) = &scenario.polling else { return Vec::new() };
    let jobs = &scenario.provider.jobs;
    let round_trip = scenario.provider.cost(Endpoint::Status).0.mean()
        + scenario.network.delay.mean() * 2
        + Duration::MICROSECOND;
    let mut stream = Seed::new(0, 0).stream(Purpose::Estimate, 2);
    let (mut creates, mut polls, mut results) = (0.0, 0.0, 0.0);
    for _ in 0..SAMPLE {
        let start = Time::at(fleet.start.draw(&mut stream));
        let of_age = |age: Duration| match &polling.arrivals {
            Some(arrivals) => {
                let back = |at: Time| Time::at(at.since_start() - age);
                arrivals.profile.expected(back(window.start), back(window.end))
            }
            None if window.contains(&(start + age)) => polling.clients.unwrap_or(0).into(),
            None => 0.0,
        };
        let queued = jobs.queued.draw(&mut stream);
        let life = (queued + jobs.draw_running(&mut stream)).min(fleet.give_up_after);
        creates += of_age(Duration::ZERO);
        let (mut age, mut sent) = (Duration::ZERO, 0.0);
        while age < life || sent == 0.0 {
            let hint = Duration::from_secs(
                jobs.hint_for(age >= queued, age, || life - age, 0).ceil_secs(),
            );
            let wait = fleet.pending_wait(Some(hint), sent as u32);
            let period = wait + fleet.jitter_span(wait).mul_f64(0.5) + round_trip;
            // Many short waits are taken in one stride.
            let stride = (life.as_secs_f64() / MOST_STEPS / period.as_secs_f64()).floor().max(1.0);
            (age, sent) = (age + period.mul_f64(stride), sent + stride);
            polls += stride * of_age(age);
        }
        results += if fleet.fetch_result { of_age(age) } else { 0.0 };
    }
    let scale = fleet.fraction() / f64::from(SAMPLE) / (window.end - window.start).as_secs_f64();
    let flow = |(endpoint, count): (Endpoint, f64)| Flow {
        endpoint,
        per_second: count * scale,
        items: 0.0,
        passes_limiter: false,
        shares_key: false,
    };
    [(Endpoint::Create, creates), (Endpoint::Status, polls), (Endpoint::Result, results)]
        .map(flow)
        .into()
}
