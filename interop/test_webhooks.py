"""Live deliveries verify with the standardwebhooks package."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from harness import grade
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

SECRET = "whsec_dGhpcyBpcyBvbmx5IGZvciBhIHRlc3Qh"
UNTIL_ALL_CAME = """
until curl -s "$SIMCTL_URL/_simctl/report" | grep -q '"deliveries":5,'; do sleep 0.1; done; sleep 1
"""


def test_a_signature_verifies_only_with_its_secret_and_body() -> None:
    deliveries: list[tuple[bytes, dict[str, str]]] = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            deliveries.append((body, dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        Thread(target=server.serve_forever).start()
        scenario = f"""
            duration = "1s"
            webhooks = {{ shipments = 2, arrivals = {{ rate = "5/s", process = "even" }} }}
            serve.webhook_url = "http://127.0.0.1:{server.server_port}/hook"
            serve.webhook_secret = "{SECRET}"
        """
        try:
            outcome = grade(scenario, ["sh", "-c", UNTIL_ALL_CAME])
        finally:
            server.shutdown()

    assert (outcome.code, len(deliveries), outcome.metrics["redeliveries"]) == (0, 5, 0)
    assert SECRET not in outcome.output
    for body, headers in deliveries:
        assert Webhook(SECRET).verify(body, headers)["type"] == "shipment.updated"
        with pytest.raises(WebhookVerificationError):
            Webhook(SECRET).verify(body + b" ", headers)
        with pytest.raises(WebhookVerificationError):
            Webhook("whsec_YW5vdGhlciBzZWNyZXQgYWx0b2dldGhlciE=").verify(body, headers)
