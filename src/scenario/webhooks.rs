//! The `[webhooks]` keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arrivals::Arrivals;
use super::distribution::Distribution;
use super::values::{count, positive_duration, positive_rate};
use crate::random::Probability;
use crate::time::{Duration, Rate};

/// Events that the provider pushes, and the receiver that takes them. The delivery and receiver keys also govern job announcements.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Webhooks {
    /// How many shipments have events. Required with `arrivals`.
    #[serde(deserialize_with = "count::<_, _, 1, 10_000_000>")]
    pub shipments: Option<u32>,
    /// Each arrival is the next event of a random shipment.
    pub arrivals: Option<Arrivals>,
    /// Events published together at each arrival.
    #[serde(deserialize_with = "count::<_, _, 1, 1_000_000>")]
    pub burst: u32,
    /// Time to the first delivery. A spread reorders events.
    pub delay: Distribution<Duration>,
    /// Chance of a second copy.
    pub duplicate: Probability,
    /// Chance that a webhook is never sent.
    pub drop: Probability,
    /// How long the sender waits for an answer.
    #[serde(deserialize_with = "positive_duration")]
    pub timeout: Duration,
    /// The wait after each failed delivery; after the last, the sender gives up. A 410 ends delivery.
    pub redelivery: Vec<Distribution<Duration>>,
    /// When the receiver answers 2xx.
    pub ack: Ack,
    /// What makes an event a copy: its id, a status that the shipment has had before, or nothing.
    pub dedupe: Dedupe,
    /// Which event sets a shipment's state: the one that happened last, or the one that came last.
    pub order: Order,
    pub receiver: Receiver,
    pub consumers: Consumers,
    pub reconcile: Option<Reconcile>,
}

impl Default for Webhooks {
    fn default() -> Self {
        // The schedule that Standard Webhooks 1.0 suggests.
        let redelivery = [5, 300, 1_800, 7_200, 18_000, 36_000, 50_400, 72_000, 86_400];
        let constant = |seconds| Distribution::Constant(Duration::from_secs(seconds));
        Self {
            shipments: None,
            arrivals: None,
            burst: 1,
            delay: Distribution::default(),
            duplicate: Probability::NEVER,
            drop: Probability::NEVER,
            timeout: Duration::from_secs(15),
            redelivery: redelivery.map(constant).into(),
            ack: Ack::AfterStore,
            dedupe: Dedupe::EventId,
            order: Order::EventTime,
            receiver: Receiver::default(),
            consumers: Consumers::default(),
            reconcile: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ack {
    AfterStore,
    BeforeStore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Dedupe {
    EventId,
    Status,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    EventTime,
    Arrival,
}

/// The endpoint that verifies and stores deliveries.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Receiver {
    /// Deliveries being stored at once; unlimited if left out. One more gets 503.
    #[serde(deserialize_with = "count::<_, _, 1, 1_000_000_000>")]
    pub concurrency: Option<u32>,
    /// Time to store a delivery. The write fails if the store is down when it ends.
    pub write_time: Distribution<Duration>,
}

impl Default for Receiver {
    fn default() -> Self {
        Self {
            concurrency: None,
            write_time: Distribution::Constant(Duration::from_millis(10)),
        }
    }
}

/// What works off the stored events, in order. A discarded copy costs them nothing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Consumers {
    /// Downstream writes that they can make, all together; unlimited if left out.
    #[serde(deserialize_with = "positive_rate")]
    pub rate: Option<Rate>,
    /// Downstream writes for each event.
    #[serde(deserialize_with = "count::<_, _, 1, 1_000_000>")]
    pub writes_per_event: u32,
}

impl Default for Consumers {
    fn default() -> Self {
        Self {
            rate: None,
            writes_per_event: 1,
        }
    }
}

impl Consumers {
    pub(crate) fn events_per_second(&self) -> f64 {
        self.rate.map_or(f64::INFINITY, |rate| {
            rate.per_second() / f64::from(self.writes_per_event)
        })
    }
}

/// A slow poll of the shipments that have been quiet or have a gap in their events. It passes through the ingest limiter.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reconcile {
    /// Time between rounds, and how long a shipment must have been quiet.
    #[serde(deserialize_with = "positive_duration")]
    pub interval: Duration,
    /// Shipments in a request.
    #[serde(
        default = "Reconcile::default_batch_size",
        deserialize_with = "count::<_, _, 1, 10_000>"
    )]
    pub batch_size: u32,
    /// How many of a shipment's latest events the provider returns.
    #[serde(
        default = "Reconcile::default_history",
        deserialize_with = "count::<_, _, 1, 100_000>"
    )]
    pub history: u32,
}

impl Reconcile {
    fn default_batch_size() -> u32 {
        1
    }

    fn default_history() -> u32 {
        100
    }
}
