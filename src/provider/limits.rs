//! Enforces the provider's rate limits.

use crate::ledger::LimitUse;
use crate::limiter::{Limiter, Policy};
use crate::protocol::{
    Allowance, Body, ClientId, Endpoint, Handle, Problem, Request, Response, RetryAfter, Slots,
};
use crate::scenario::{Counts, LimitScope, Provider, ProviderLimit, Scenario};
use crate::time::{Duration, Rate, Time};

struct Limit {
    name: String,
    /// False once a change has switched it off.
    is_in_force: bool,
    /// The place of its name and rate among those that the rate-limit headers can give.
    header: u16,
    config: ProviderLimit,
    policy: Policy,
    /// One for each account, client or endpoint in its scope, made when first needed.
    limiters: Slots<Option<Limiter>>,
    refused: u64,
    demand: Demand,
}

/// A token bucket that can go into debt, and pays for every request, admitted or not. Its deepest
/// debt is the burst that would have admitted them all.
#[derive(Default)]
struct Demand {
    owed: f64,
    max_owed: f64,
    as_of: Time,
}

impl Demand {
    fn add(&mut self, now: Time, cost: u64, per_second: f64) {
        let repaid = (now - self.as_of).as_secs_f64() * per_second;
        self.owed = (self.owed - repaid).max(0.0) + cost as f64;
        self.max_owed = self.max_owed.max(self.owed);
        self.as_of = now;
    }
}

impl Limit {
    fn applies_to(&self, endpoint: Endpoint) -> bool {
        self.is_in_force && self.config.applies_to(endpoint)
    }

    /// `None` if the limit does not apply, or if the client is one that has since gone.
    fn limiter(&mut self, endpoint: Endpoint, client: ClientId) -> Option<(&mut Limiter, &Policy)> {
        if !self.applies_to(endpoint) {
            return None;
        }
        let holder = match self.config.scope {
            LimitScope::Account => Handle::default(),
            LimitScope::Client => client.0,
            LimitScope::Endpoint => Handle {
                slot: endpoint as u32,
                serial: 0,
            },
        };
        let limiter = self.limiters.claim(holder, drop)?;
        let limiter = limiter.get_or_insert_with(|| Limiter::new(&self.policy));
        Some((limiter, &self.policy))
    }

    /// The request's cost, in the unit that this limit counts.
    fn units(&self, request: &Request) -> u64 {
        self.config.counts.units(request.call.cost())
    }

    fn ready_at(&mut self, now: Time, endpoint: Endpoint, request: &Request) -> Time {
        let units = self.units(request);
        match self.limiter(endpoint, request.client) {
            Some((limiter, policy)) => limiter.ready_at(policy, now, units),
            None => now,
        }
    }

    fn take(&mut self, now: Time, endpoint: Endpoint, request: &Request) {
        let units = self.units(request);
        if let Some((limiter, policy)) = self.limiter(endpoint, request.client)
            && units > 0
        {
            limiter.take(policy, now, units);
        }
    }
}

pub(super) struct Limits {
    /// Those of the scenario, and then any that a change has added.
    limits: Vec<Limit>,
    advertised: bool,
    headers: Vec<(String, Rate)>,
}

impl Limits {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let mut limits = Self {
            limits: Vec::new(),
            advertised: scenario.provider.rate_limit_headers,
            headers: scenario.limit_rates.clone(),
        };
        limits.reconfigure(&scenario.provider, Time::ZERO);
        limits
    }

    pub(super) fn reconfigure(&mut self, provider: &Provider, now: Time) {
        for limit in &mut self.limits {
            limit.is_in_force = provider.limits.contains_key(&limit.name);
        }
        for (name, config) in &provider.limits {
            let header = self
                .headers
                .iter()
                .position(|(own, rate)| own == name && *rate == config.rate);
            let mut new = Limit {
                name: name.clone(),
                is_in_force: true,
                header: header.unwrap_or(0) as u16,
                config: config.clone(),
                policy: config.policy(),
                limiters: Slots::default(),
                refused: 0,
                demand: Demand::default(),
            };
            let Some(old) = self.limits.iter_mut().find(|limit| limit.name == *name) else {
                self.limits.push(new);
                continue;
            };
            if (old.config.scope, old.config.counts) == (config.scope, config.counts) {
                new.limiters = std::mem::take(&mut old.limiters);
                for limiter in new.limiters.values_mut().flatten() {
                    limiter.change_policy(&old.policy, &new.policy, now);
                }
            }
            new.refused = old.refused;
            new.demand = std::mem::take(&mut old.demand);
            *old = new;
        }
    }

    /// Spends every limit or, if one is short, only those that count refusals.
    pub(super) fn try_reject(
        &mut self,
        now: Time,
        endpoint: Endpoint,
        request: &Request,
    ) -> Option<Response> {
        let mut is_refused = false;
        for limit in &mut self.limits {
            if !limit.applies_to(endpoint) {
                continue;
            }
            let units = limit.units(request);
            limit.demand.add(now, units, limit.config.rate.per_second());
            if limit.ready_at(now, endpoint, request) > now {
                limit.refused += 1;
                is_refused = true;
            }
        }
        for limit in &mut self.limits {
            if !is_refused || limit.config.count_refused {
                limit.take(now, endpoint, request);
            }
        }
        if is_refused {
            self.refusal(now, endpoint, request)
        } else {
            None
        }
    }

    /// The answer of the limit that asks for the longest wait.
    fn refusal(&mut self, now: Time, endpoint: Endpoint, request: &Request) -> Option<Response> {
        let limits = self.limits.iter_mut();
        let waits = limits.map(|limit| (limit.ready_at(now, endpoint, request), &limit.config));
        let (ready, config) = waits.max_by_key(|(ready, _)| *ready)?;
        // A batch that can never fit has no true wait, so it is told the limit's period.
        let wait = if ready == Time::NEVER {
            config.rate.period()
        } else {
            (ready - now).max(Duration::MICROSECOND)
        };
        let mut response = Response::new(config.status as u16, Body::Problem(Problem::RateLimited));
        response.retry_after = config.send_retry_after.then(|| RetryAfter::seconds(wait));
        Some(response)
    }

    pub(super) fn uses(&self) -> Vec<LimitUse> {
        let use_of = |limit: &Limit| LimitUse {
            refused: limit.refused,
            burst_needed: (limit.config.scope == LimitScope::Account)
                .then_some(limit.demand.max_owed),
        };
        self.limits.iter().map(use_of).collect()
    }

    pub(super) fn refund_not_modified(&mut self, now: Time, taken: Time, client: ClientId) {
        for limit in &mut self.limits {
            if !limit.config.count_not_modified
                && let Some((limiter, policy)) = limit.limiter(Endpoint::Status, client)
            {
                limiter.refund(policy, now, taken);
            }
        }
    }

    /// What the rate-limit headers say: the state of the tightest limit on requests.
    pub(super) fn allowance(
        &mut self,
        now: Time,
        endpoint: Endpoint,
        client: ClientId,
    ) -> Option<Allowance> {
        if !self.advertised {
            return None;
        }
        let limits = self.limits.iter_mut();
        let of_requests = limits.filter(|limit| limit.config.counts == Counts::Requests);
        let allowances = of_requests.filter_map(|limit| {
            let header = limit.header;
            let (limiter, policy) = limit.limiter(endpoint, client)?;
            let (remaining, reset) = limiter.remaining(policy, now);
            let narrow = |wide: u64| wide.try_into().unwrap_or(u32::MAX);
            Some(Allowance {
                limit: header,
                remaining: narrow(remaining),
                reset_seconds: narrow(reset.ceil_secs()),
            })
        });
        allowances.min_by_key(Allowance::tightness)
    }
}
