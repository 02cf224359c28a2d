//! The requests that other workloads are expected to send while the records drain.

use std::ops::Range;

use super::Backlog;
use crate::protocol::Endpoint;
use crate::random::{Purpose, Seed};
use crate::scenario::{LimitScope, Polling, ProviderLimit, Scenario};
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
        // While records keep arriving, `duration` only cuts the story short, as it does for λ.
        let end = scenario.arrivals_end();
        let is_cut_short = Backlog::Records.arrival_rate(scenario, &(end..end)) > Some(0.0);
        let until = window
            .end
            .min(if is_cut_short { end } else { scenario.horizon() })
            .max(Time::at(Duration::SECOND));
        // Others come and go, so an instant says little of them.
        let window =
            window.start.min(Time::at(until.since_start() - Duration::from_secs(60)))..until;
        let background = scenario.background.values().map(|traffic| Flow {
            endpoint: Endpoint::Background,
            per_second: traffic.arrivals.profile.expected(window.start, window.end)
                / (window.end - window.start).as_secs_f64(),
            items: 0.0,
            passes_limiter: !traffic.bypass_limiter,
            shares_key: true,
        });
        let polls =
            scenario.fleets().into_iter().flat_map(|fleet| pollers(scenario, fleet, &window));
        let mut demand = Self {
            flows: background.chain(reconciliation(scenario, &window)).chain(polls).collect(),
        };
        demand.cap_by_their_own_limits(scenario);
        demand
    }

    /// What one endpoint's limit refuses takes nothing from the records.
    fn cap_by_their_own_limits(&mut self, scenario: &Scenario) {
        let limits = || scenario.provider.limits.values();
        if limits().any(|limit| limit.count_refused && limit.applies_to(Endpoint::Records)) {
            return;
        }
        for endpoint in Endpoint::ALL {
            let is_own = |limit: &&ProviderLimit| match limit.scope {
                LimitScope::Account => limit.endpoint.is_some(),
                LimitScope::Endpoint => true,
                LimitScope::Client => false,
            };
            let own = limits().filter(is_own).filter(|limit| limit.applies_to(endpoint));
            let allowed = own.map(|limit| limit.rate.per_second()).fold(f64::INFINITY, f64::min);
            let share = (allowed / self.rate(|flow| flow.endpoint == endpoint)).min(1.0);
            self.flows
                .iter_mut()
                .filter(|flow| flow.endpoint == endpoint)
                .for_each(|flow| flow.per_second *= share);
        }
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
        let cancel = fleet.cancel.as_ref().filter(|cancel| stream.happens(cancel.share));
        let patience = cancel
            .map_or(Duration::MAX, |cancel| cancel.after.draw(&mut stream))
            .min(fleet.give_up_after);
        let life = (queued + jobs.draw_running(&mut stream)).min(patience);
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
