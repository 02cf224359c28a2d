"""POSTs from one StripeClient. Under /v2 it sends JSON."""

import stripe
from threads import URL, run

stripe.enable_telemetry = False
client = stripe.StripeClient(
    "dummy",
    base_addresses={"api": URL, "connect": URL, "files": URL, "meter_events": URL},
    # The default of the module's own functions. A StripeClient has none unless it is told.
    max_network_retries=stripe.max_network_retries,
)


def send(record: str) -> None:
    client.raw_request("post", "/v2/records", records=[{"id": record}])


run(send, stripe.APIError)
