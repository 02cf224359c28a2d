//! Enforces the provider's rate limits.

use crate::ledger::LimitUse;
use crate::limiter::{Limiter, Policy};
use crate::protocol::{
    Allowance, Body, ClientId, Endpoint, Handle, Problem, Request, Response, RetryAfter, Slots,
};
use crate::scenario::{Counts, LimitScope, Provider, ProviderLimit};
use crate::time::{Duration, Time};

struct Limit<'a> {
    settings: &'a ProviderLimit,
    policy: Policy,
    /// One for each account, client or endpoint in its scope, made when first needed.
    limiters: Slots<Option<Limiter>>,
    refused: u64,
    demand: Demand,
}

/// A token bucket with no bottom that pays for every request, whether admitted or refused.
#[derive(Default)]
struct Demand {
    owed: f64,
    most_owed: f64,
    as_of: Time,
}

impl Demand {
    #[inline]
    fn add(&mut self, now: Time, cost: u64, per_second: f64) {
        let repaid = (now - self.as_of).as_secs_f64() * per_second;
        self.owed = (self.owed - repaid).max(0.0) + cost as f64;
        self.most_owed = self.most_owed.max(self.owed);
        self.as_of = now;
    }
}

impl Limit<'_> {
    /// `None` if the limit does not apply, or if the client is one that has since gone.
    #[inline]
    fn limiter(&mut self, endpoint: Endpoint, client: ClientId) -> Option<(&mut Limiter, &Policy)> {
        if !self.settings.applies_to(endpoint) {
            return None;
        }
        let holder = match self.settings.scope {
            LimitScope::Account => Handle::default(),
            LimitScope::Client => client.0,
            LimitScope::Endpoint => Handle {
                slot: endpoint as u32,
                serial: 0,
            },
        };
        Some((
            self.limiters
                .claim(holder, drop)?
                .get_or_insert_with(|| Limiter::new(&self.policy)),
            &self.policy,
        ))
    }

    #[inline]
    fn ready_at(&mut self, now: Time, endpoint: Endpoint, request: &Request) -> Time {
        let cost = self.settings.counts.cost(request.call.records_written());
        self.limiter(endpoint, request.client)
            .map_or(now, |(limiter, policy)| limiter.ready_at(policy, now, cost))
    }

    #[inline]
    fn take(&mut self, now: Time, endpoint: Endpoint, request: &Request) {
        let cost = self.settings.counts.cost(request.call.records_written());
        if let Some((limiter, policy)) = self.limiter(endpoint, request.client).filter(|_| cost > 0)
        {
            limiter.take(policy, now, cost);
        }
    }
}

pub(super) struct Limits<'a> {
    limits: Vec<Limit<'a>>,
    advertised: bool,
}

impl<'a> Limits<'a> {
    pub fn new(provider: &'a Provider) -> Self {
        let limit = |settings: &'a ProviderLimit| Limit {
            settings,
            policy: settings.policy(),
            limiters: Slots::default(),
            refused: 0,
            demand: Demand::default(),
        };
        Self {
            limits: provider.limits.values().map(limit).collect(),
            advertised: provider.rate_limit_headers,
        }
    }

    /// Spends every limit or, if one is short, only those that count refusals.
    #[inline]
    pub fn refusal(
        &mut self,
        now: Time,
        endpoint: Endpoint,
        request: &Request,
    ) -> Option<Response> {
        let mut refused = false;
        for limit in self
            .limits
            .iter_mut()
            .filter(|limit| limit.settings.applies_to(endpoint))
        {
            let cost = limit.settings.counts.cost(request.call.records_written());
            limit
                .demand
                .add(now, cost, limit.settings.rate.per_second());
            if limit.ready_at(now, endpoint, request) > now {
                limit.refused += 1;
                refused = true;
            }
        }
        for limit in self
            .limits
            .iter_mut()
            .filter(|limit| !refused || limit.settings.count_refused)
        {
            limit.take(now, endpoint, request);
        }
        if !refused {
            return None;
        }
        let waits = self
            .limits
            .iter_mut()
            .map(|limit| (limit.ready_at(now, endpoint, request), limit.settings));
        let (ready, longest) = waits.max_by_key(|(ready, _)| *ready)?;
        // A batch that can never fit has no true wait, so it is told the limit's period.
        let wait = if ready == Time::NEVER {
            longest.rate.period()
        } else {
            (ready - now).max(Duration::MICROSECOND)
        };
        let retry_after = longest.send_retry_after.then(|| RetryAfter::seconds(wait));
        Some(Response {
            retry_after,
            ..Response::new(longest.status as u16, Body::Problem(Problem::RateLimited))
        })
    }

    pub fn uses(&self) -> Vec<LimitUse> {
        let use_of = |limit: &Limit<'_>| LimitUse {
            refused: limit.refused,
            burst_needed: (limit.settings.scope == LimitScope::Account)
                .then_some(limit.demand.most_owed),
        };
        self.limits.iter().map(use_of).collect()
    }

    #[inline]
    pub fn refund_not_modified(&mut self, now: Time, taken: Time, client: ClientId) {
        for limit in self
            .limits
            .iter_mut()
            .filter(|limit| !limit.settings.count_not_modified)
        {
            if let Some((limiter, policy)) = limit.limiter(Endpoint::Status, client) {
                limiter.refund(policy, now, taken);
            }
        }
    }

    #[inline]
    pub fn allowance(
        &mut self,
        now: Time,
        endpoint: Endpoint,
        client: ClientId,
    ) -> Option<Allowance> {
        if !self.advertised {
            return None;
        }
        let of_requests = (0..)
            .zip(&mut self.limits)
            .filter(|(_, limit)| limit.settings.counts == Counts::Requests);
        let allowances = of_requests.filter_map(|(position, limit)| {
            let (limiter, policy) = limit.limiter(endpoint, client)?;
            let (remaining, reset) = limiter.remaining(policy, now);
            let narrow = |wide: u64| wide.try_into().unwrap_or(u32::MAX);
            Some(Allowance {
                limit: position,
                remaining: narrow(remaining),
                reset_seconds: narrow(reset.ceil_secs()),
            })
        });
        allowances.min_by_key(Allowance::tightness)
    }
}
