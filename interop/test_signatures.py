"""boto3's requests still have a valid signature after `serve --upstream` has passed them on."""

import hashlib
import hmac
import re
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from harness import client, simctl

SECRET_KEY = "dummy"


def is_signed(request: BaseHTTPRequestHandler, body: bytes, host: str) -> bool:
    """Checks Signature Version 4 as AWS does, for a request with no query."""
    fields = dict(re.findall(r"(\w+)=([^, ]+)", request.headers["Authorization"]))
    scope = fields["Credential"].split("/", 1)[1]
    names = fields["SignedHeaders"]
    headers = "".join(
        f"{name}:{host if name == 'host' else request.headers[name]}\n" for name in names.split(";")
    )
    canonical = "\n".join([request.command, request.path, "", headers, names, hashlib.sha256(body).hexdigest()])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{SECRET_KEY}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers['X-Amz-Date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return hmac.compare_digest(key.hex(), fields["Signature"])


@pytest.fixture
def queue() -> Iterator[tuple[str, list[tuple[bool, bool]]]]:
    """Gives its URL, and for each request whether it is valid as it came, and with the mock's own host."""
    checks: list[tuple[bool, bool]] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            is_valid = is_signed(self, body, self.headers["Host"])
            checks.append((is_valid, is_signed(self, body, own_host)))
            self.send_response_only(200 if is_valid else 403)
            self.end_headers()
            self.wfile.write(b'{"MessageId":"answer-1"}' if is_valid else b'{"__type":"SignatureDoesNotMatch"}')

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        own_host = f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever).start()
        try:
            yield f"http://{own_host}", checks
        finally:
            server.shutdown()


def test_boto3_passes_a_mock_that_checks_signatures(queue: tuple[str, list[tuple[bool, bool]]]) -> None:
    url, checks = queue
    scenario = "faults.outage = { kind = 'status', status = 503, first = 1 }"
    outcome = simctl("serve", scenario, "--upstream", url, "--", *client("sdk_calls", "boto3", "2"))
    assert (outcome.code, outcome.output.count("got: answer-1")) == (0, 2)
    assert checks == [(True, False)] * 2
