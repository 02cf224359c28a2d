//! Enforces the provider's rate limits.

use super::Received;
use crate::ledger::LimitUse;
use crate::limiter::{Limiter, Policy};
use crate::protocol::{
    Allowance, Body, ClientId, Endpoint, Handle, Problem, Request, Response, RetryAfter, Slots,
};
use crate::random::Seed;
use crate::scenario::{Charge, Cost, Counts, LimitScope, Provider, ProviderLimit, Scenario, Units};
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
    /// Until when each of them is under its penalty.
    banned_until: Slots<Time>,
    /// It has charged no request from before then.
    since: Time,
    used: LimitUse,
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

    /// Whose allowance a request draws on.
    fn holder(&self, endpoint: Endpoint, client: ClientId) -> Handle {
        match self.config.scope {
            LimitScope::Account => Handle::default(),
            LimitScope::Client => client.0,
            LimitScope::Endpoint => Handle {
                slot: endpoint as u32,
                serial: 0,
            },
        }
    }

    /// `None` if the limit does not apply, or if the client is one that has since gone.
    fn limiter(&mut self, endpoint: Endpoint, client: ClientId) -> Option<(&mut Limiter, &Policy)> {
        if !self.applies_to(endpoint) {
            return None;
        }
        let limiter = self.limiters.claim(self.holder(endpoint, client), drop)?;
        let limiter = limiter.get_or_insert_with(|| Limiter::new(&self.policy));
        Some((limiter, &self.policy))
    }

    /// What a request must find room for, in the unit that this limit counts.
    fn amount(&self, cost: &Cost) -> u64 {
        self.config.counts.first(cost, self.config.charge)
    }

    fn banned_until(&self, endpoint: Endpoint, client: ClientId) -> Time {
        let ban = self.banned_until.get(self.holder(endpoint, client));
        ban.copied().unwrap_or(Time::ZERO)
    }

    fn ready_at(&mut self, now: Time, cost: &Cost, client: ClientId) -> Time {
        let amount = self.amount(cost);
        match self.limiter(cost.endpoint, client) {
            Some((limiter, policy)) => limiter
                .ready_at(policy, now, amount)
                .max(self.banned_until(cost.endpoint, client)),
            None => now,
        }
    }

    fn take(&mut self, now: Time, cost: &Cost, client: ClientId) {
        let amount = self.amount(cost);
        if let Some((limiter, policy)) = self.limiter(cost.endpoint, client)
            && amount > 0
        {
            limiter.take(policy, now, amount);
        }
    }

    fn refuse(&mut self, now: Time, endpoint: Endpoint, client: ClientId) {
        self.used.refused += 1;
        if let Some(penalty) = self.config.penalty
            && self.banned_until(endpoint, client) <= now
            && let Some(until) = self.banned_until.claim(self.holder(endpoint, client), drop)
        {
            *until = now + penalty;
            self.used.penalties += 1;
            self.used.first_penalty.get_or_insert(now);
        }
    }
}

pub(super) struct Limits {
    /// Those of the scenario, and then any that a change has added.
    limits: Vec<Limit>,
    advertised: bool,
    headers: Vec<(String, Rate)>,
    units: Units,
    seed: Seed,
}

impl Limits {
    pub(super) fn new(scenario: &Scenario, seed: Seed) -> Self {
        let mut limits = Self {
            limits: Vec::new(),
            advertised: scenario.provider.rate_limit_headers,
            headers: scenario.limit_rates.clone(),
            units: scenario.units.clone(),
            seed,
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
                banned_until: Slots::default(),
                since: now,
                used: LimitUse::default(),
                demand: Demand::default(),
            };
            let Some(old) = self.limits.iter_mut().find(|limit| limit.name == *name) else {
                self.limits.push(new);
                continue;
            };
            if old.config.scope == config.scope && old.config.counts == config.counts {
                new.banned_until = std::mem::take(&mut old.banned_until);
                new.since = old.since;
                new.limiters = std::mem::take(&mut old.limiters);
                for limiter in new.limiters.values_mut().flatten() {
                    limiter.change_policy(&old.policy, &new.policy, now);
                }
            }
            new.used = old.used;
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
        if self.limits.is_empty() {
            return None;
        }
        let (cost, client) = (
            &self.units.of_call(self.seed, endpoint, &request.call),
            request.client,
        );
        for limit in &mut self.limits {
            if limit.applies_to(endpoint) && limit.amount(cost) > limit.policy.capacity() {
                limit.used.never_fit += 1;
                return Some(Response::new(413, Body::Problem(Problem::NeverFits)));
            }
        }
        let mut is_refused = false;
        for limit in &mut self.limits {
            if !limit.applies_to(endpoint) {
                continue;
            }
            limit
                .demand
                .add(now, limit.amount(cost), limit.config.rate.per_second());
            if limit.ready_at(now, cost, client) > now {
                limit.refuse(now, endpoint, client);
                is_refused = true;
            }
        }
        for limit in &mut self.limits {
            if !is_refused || limit.config.count_refused {
                limit.take(now, cost, client);
            }
        }
        if is_refused {
            self.refusal(now, cost, client)
        } else {
            None
        }
    }

    /// The answer of the limit that asks for the longest wait.
    fn refusal(&mut self, now: Time, cost: &Cost, client: ClientId) -> Option<Response> {
        let limits = self.limits.iter_mut();
        let waits = limits.map(|limit| (limit.ready_at(now, cost, client), &limit.config));
        let (ready, config) = waits.max_by_key(|(ready, _)| *ready)?;
        let wait = (ready - now).max(Duration::MICROSECOND);
        let mut response = Response::new(config.status as u16, Body::Problem(Problem::RateLimited));
        response.retry_after = config.send_retry_after.then(|| RetryAfter::of(wait));
        Some(response)
    }

    pub(super) fn uses(&self) -> Vec<LimitUse> {
        let use_of = |limit: &Limit| LimitUse {
            burst_needed: (limit.config.scope == LimitScope::Account)
                .then_some(limit.demand.max_owed),
            ..limit.used
        };
        self.limits.iter().map(use_of).collect()
    }

    /// Corrects what a request was charged, now that it has been served.
    pub(super) fn settle(
        &mut self,
        now: Time,
        received: &Received,
        request: &Request,
        is_not_modified: bool,
    ) {
        let endpoint = received.route.endpoint;
        for limit in &mut self.limits {
            let (counts, charge) = (&limit.config.counts, limit.config.charge);
            let is_free = is_not_modified && !limit.config.count_not_modified;
            let was_estimated = counts.has_units() && charge == Charge::Settled;
            if !(is_free || was_estimated) || received.at < limit.since {
                continue;
            }
            let cost = self.units.of_call(self.seed, endpoint, &request.call);
            let charged = limit.amount(&cost);
            let spent = if is_free {
                0
            } else {
                counts.last(&cost, charge)
            };
            if let Some((limiter, policy)) = limit.limiter(endpoint, request.client) {
                limiter.settle(policy, now, received.at, charged, spent);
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
            let ban = limit.banned_until(endpoint, client) - now;
            let (limiter, policy) = limit.limiter(endpoint, client)?;
            let (remaining, reset) = if ban.is_zero() {
                limiter.remaining(policy, now)
            } else {
                (0, ban)
            };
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
