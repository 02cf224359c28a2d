//! The `[serve]` keys.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use smart_default::SmartDefault;

use super::routes::ListedRoute;
use super::target::Secret;
use super::values::{Size, count, positive_duration};
use crate::protocol::wire::CLIENT_ID_NAME;
use crate::time::Duration;

/// How `simctl serve` takes real clients.
#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Serve {
    pub routes: IndexMap<String, ListedRoute>,
    /// The header that tells clients apart, for grades and per-client limits. A request without it goes by its IP address.
    #[serde(deserialize_with = "header_name")]
    #[default(CLIENT_ID_NAME.into())]
    pub client_header: String,
    /// Whether grades show that header's values. If left out, only those of X-Client-Id are shown, since any other could be a credential.
    pub show_client_names: Option<bool>,
    /// Where webhooks are sent; none are if left out. `${NAME}` is read from the environment.
    pub webhook_url: Option<Secret>,
    /// The Standard Webhooks secret that signs them, such as "${WEBHOOK_SECRET}"; a new one for each run if left out.
    pub webhook_secret: Option<Secret>,
    /// A larger request body gets 413. With `--upstream` it is passed on, and cannot be compared with other requests.
    #[default(Size(1 << 20))]
    pub max_body: Size,
    /// A request whose headers or body take longer than this to arrive is dropped.
    #[serde(deserialize_with = "positive_duration")]
    #[default(Duration::from_secs(5))]
    pub read_timeout: Duration,
    /// How many clients, jobs, idempotency keys and distinct requests are remembered, and ten times as many records. Older ones are forgotten, and counted in `evictions`.
    #[serde(deserialize_with = "count::<_, _, 1, 10_000_000>")]
    #[default(100_000)]
    pub remember: u32,
    /// The [journal](real-clients.md#the-journal) stops at this size.
    #[default(Size(1_000_000_000))]
    pub max_journal: Size,
}

impl Serve {
    /// Only simctl's own header is taken to name one worker. Many may share any other.
    pub(crate) fn names_workers(&self) -> bool {
        self.client_header == CLIENT_ID_NAME
    }

    pub(crate) fn shows_client_names(&self) -> bool {
        self.show_client_names.unwrap_or(self.names_workers())
    }
}

fn header_name<'de, D: Deserializer<'de>>(source: D) -> Result<String, D::Error> {
    let name = http::HeaderName::try_from(String::deserialize(source)?);
    name.map(|name| name.to_string())
        .map_err(|_| de::Error::custom("expected a header name"))
}
