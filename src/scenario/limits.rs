//! The keys of rate limits, on either side, and of the usage quota.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

use super::ingest::Ingest;
use super::values::{count, positive_duration, positive_rate};
use crate::limiter::{Algorithm, Policy};
use crate::protocol::{Cost, Endpoint};
use crate::time::{Duration, Rate, Time};

/// A rate limit that the provider enforces. A request must fit all that apply to it.
#[serde_inline_default]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProviderLimit {
    /// A window is the rate's own period.
    #[serde(deserialize_with = "positive_rate")]
    pub rate: Rate,
    /// A request exactly on the boundary is admitted.
    #[serde(default)]
    pub algorithm: Algorithm,
    /// Size of a token bucket, which starts full. If left out it is one second's worth, and at least 1. A limit above 1/min that sends Retry-After has room for one request more, so that waiting whole seconds wastes none of the rate.
    #[serde(default, deserialize_with = "count::<_, _, 1, 4_000_000_000>")]
    pub burst: Option<u32>,
    /// When a fixed window first turns over.
    #[serde(default)]
    pub phase: Duration,
    /// What is counted.
    #[serde(default)]
    pub counts: Counts,
    /// One allowance for the account, one for each client (a poller, tenant or API key), or one for each endpoint.
    #[serde(default)]
    pub scope: LimitScope,
    /// The one endpoint that it applies to; all if left out.
    pub endpoint: Option<Endpoint>,
    /// Whether it applies only to job creations and batches, which then share it.
    #[serde(default)]
    pub writes_only: bool,
    /// Whether requests refused by a limit spend this one.
    #[serde(default)]
    pub count_refused: bool,
    /// Whether polls answered with 304 spend it.
    #[serde_inline_default(true)]
    pub count_not_modified: bool,
    /// Whether a refusal carries Retry-After.
    #[serde_inline_default(true)]
    pub send_retry_after: bool,
    /// The status of a refusal: 429 or 403.
    #[serde_inline_default(429)]
    #[serde(deserialize_with = "count::<_, _, 403, 429>")]
    pub status: u32,
}

impl ProviderLimit {
    /// How many of its allowances the ingest workers draw on.
    pub(crate) fn copies(&self, ingest: &Ingest) -> u32 {
        match self.scope {
            LimitScope::Client => ingest.api_keys.min(ingest.workers),
            LimitScope::Account | LimitScope::Endpoint => 1,
        }
    }

    pub(crate) fn policy(&self) -> Policy {
        Policy {
            rate: self.rate,
            algorithm: self.algorithm,
            burst: self.burst.unwrap_or(1).into(),
            phase: self.phase,
        }
    }

    /// Retry-After is rounded up to whole seconds. A client that obeys it is refused with almost
    /// one request's worth in the bucket, and comes back up to a second late, so the bucket must
    /// hold both or some of the rate is lost.
    pub(super) fn default_burst(&self, batch_size: u32) -> u32 {
        let per_second = self.rate.per_second();
        // At a request a minute or less, a second is under 2% of the wait.
        if self.send_retry_after && per_second > 0.02 {
            (per_second.ceil() as u32).saturating_add(self.counts.cost(batch_size.into()) as u32)
        } else {
            (per_second as u32).max(1)
        }
    }

    pub(crate) fn applies_to(&self, endpoint: Endpoint) -> bool {
        self.endpoint.is_none_or(|only| only == endpoint)
            && (!self.writes_only || endpoint.is_write())
            && (self.counts == Counts::Requests || endpoint == Endpoint::Records)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Counts {
    #[default]
    Requests,
    Records,
}

impl Counts {
    /// What it counts of a request that writes so many records.
    pub(crate) fn cost(self, records: u64) -> u64 {
        self.units(Cost::of_batch(records))
    }

    /// How much of a request's cost this counts.
    pub(crate) fn units(self, cost: Cost) -> u64 {
        match self {
            Self::Requests => 1,
            Self::Records => cost.records,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LimitScope {
    #[default]
    Account,
    Client,
    Endpoint,
}

/// A limit that the client sets itself. Retries, lookups, replays and reconciliation pass through it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientLimit {
    /// A window is the rate's own period.
    #[serde(deserialize_with = "positive_rate")]
    pub rate: Rate,
    /// It need not be the provider's.
    #[serde(default)]
    pub algorithm: Algorithm,
    /// Size of a token bucket; one request's worth if left out.
    #[serde(default, deserialize_with = "count::<_, _, 1, 4_000_000_000>")]
    pub burst: Option<u32>,
    /// When a fixed window first turns over.
    #[serde(default)]
    pub phase: Duration,
    /// What is counted.
    #[serde(default)]
    pub counts: Counts,
    /// One allowance for all workers, or the whole rate for each.
    #[serde(default)]
    pub scope: LimiterScope,
}

impl ClientLimit {
    /// How many of its allowances there are.
    pub(crate) fn copies(&self, ingest: &Ingest) -> u32 {
        match self.scope {
            LimiterScope::Worker => ingest.workers,
            LimiterScope::Shared => 1,
        }
    }

    pub(crate) fn policy(&self, batch_size: u32) -> Policy {
        let one_request = self.counts.cost(batch_size.into());
        Policy {
            rate: self.rate,
            algorithm: self.algorithm,
            burst: self.burst.map_or(one_request, u64::from),
            phase: self.phase,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LimiterScope {
    #[default]
    Shared,
    Worker,
}

/// A usage quota. Records beyond it are rejected inside a 200, whose Retry-After gives the renewal.
#[serde_inline_default]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quota {
    /// Records allowed between renewals.
    #[serde(deserialize_with = "count::<_, _, 1, 4_000_000_000>")]
    pub records: u32,
    /// Time between renewals; it never renews if left out.
    #[serde(default, deserialize_with = "positive_duration")]
    pub renews: Option<Duration>,
    /// Time of the first renewal; `renews` if left out.
    #[serde(default, deserialize_with = "positive_duration")]
    pub first_renewal: Option<Duration>,
    /// Already spent at time 0.
    #[serde(default, deserialize_with = "count::<_, _, 0, 4_000_000_000>")]
    pub used: u32,
    /// Whether a record that is already stored spends it.
    #[serde_inline_default(true)]
    pub count_duplicates: bool,
    /// Whether an invalid record spends it.
    #[serde_inline_default(true)]
    pub count_invalid: bool,
    /// Whether a record that is turned away, and so must be retried, spends it.
    #[serde_inline_default(true)]
    pub count_retries: bool,
}

impl Quota {
    /// The first renewal after `now`.
    pub(crate) fn renewal_after(&self, now: Time) -> Time {
        let first = self.first_renewal.or(self.renews).map(Time::at);
        match (first, self.renews) {
            (Some(first), _) if now < first => first,
            (Some(first), Some(period)) => {
                first + period * ((now - first).as_nanos() / period.as_nanos() + 1)
            }
            _ => Time::NEVER,
        }
    }
}
