"""Real SDKs call their own APIs through `serve`, with only the base URL changed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from harness import Outcome, client, simctl


@dataclass
class Api:
    sdk: str
    route: str
    answer: str
    """It holds "answer-1" where the program looks."""
    limit: str
    """The keys of a limit that refuses as the real provider does."""
    media_type: str = "application/json"
    sends_keys: bool = False

    def __str__(self) -> str:
        return self.sdk


APIS = [
    Api(
        "openai",
        "POST /v1/chat/completions",
        'data: {"choices":[{"delta":{"content":"answer"}}]}\n\n'
        'data: {"choices":[{"delta":{"content":"-1"}}]}\n\ndata: [DONE]\n\n',
        """rate = '1/3s'
        body = '{"error":{"message":"Rate limit reached","code":"rate_limit_exceeded"}}'""",
        media_type="text/event-stream",
    ),
    Api(
        "anthropic",
        "POST /v1/messages",
        '{"id":"answer-1","type":"message","content":[]}',
        """rate = '1/3s'
        body = '{"type":"error","error":{"type":"rate_limit_error"}}'""",
    ),
    Api(
        "stripe",
        "POST /v1/customers",
        '{"id":"answer-1","object":"customer"}',
        """rate = '1/900ms'
        send_retry_after = false
        headers.stripe-should-retry = 'true'
        body = '{"error":{"code":"lock_timeout"}}'""",
        sends_keys=True,
    ),
    Api(
        "boto3",
        "POST /",
        '{"MessageId":"answer-1"}',
        """rate = '1/s'
        status = 400
        send_retry_after = false
        body = '{"__type":"ThrottlingException","message":"Rate exceeded"}'""",
        media_type="application/x-amz-json-1.0",
    ),
    Api(
        "github",
        "POST /user/repos",
        '{"name":"answer-1","url":"/repos/a/answer-1"}',
        """rate = '1/3s'
        status = 403
        send_retry_after = false
        headers = { x-ratelimit-remaining = '0', x-ratelimit-reset = '{reset}' }
        body = '{"message":"API rate limit exceeded for user ID 1."}'""",
    ),
]


@contextmanager
def mock_of(api: Api) -> Iterator[tuple[str, list[str]]]:
    """Gives its URL, and the routes of the requests that have reached it."""
    seen: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append(f"POST {self.path}")
            self.send_response_only(200)
            self.send_header("Content-Type", api.media_type)
            self.end_headers()
            self.wfile.write(api.answer.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def serve(api: Api, calls: int, scenario: str, *options: str) -> Outcome:
    scenario = f"""
        thresholds.client_mistakes.max = 0
        {scenario}
        [serve.routes.call]
        route = '{api.route}'
        body = {json.dumps(api.answer)}
        headers.content-type = '{api.media_type}'
    """
    outcome = simctl("serve", scenario, *options, "--", *client("sdk_calls", api.sdk, str(calls)))
    assert outcome.output.count("got: answer-1") == calls
    return outcome


def meet_a_limit_and_an_outage(api: Api, *options: str) -> None:
    scenario = f"""
        faults.outage = {{ kind = 'status', status = 503, first = 2 }}
        [provider.limits.calls]
        route = '{api.route}'
        burst = 1
        {api.limit}
    """
    outcome = serve(api, 3, scenario, *options)
    metrics = outcome.metrics
    assert (outcome.code, metrics["status_503"], metrics["status_200"]) == (0, 2, 3)
    assert metrics["status_429"] + metrics["status_rate_limited"] >= 1
    assert (metrics["early_retries"], metrics["hopeless_retries"]) == (0, 0)


@pytest.mark.parametrize("api", APIS, ids=str)
def test_it_gets_fixed_answers(api: Api) -> None:
    meet_a_limit_and_an_outage(api)


@pytest.mark.parametrize("api", APIS, ids=str)
def test_it_gets_the_upstreams_answers(api: Api) -> None:
    with mock_of(api) as (url, seen):
        meet_a_limit_and_an_outage(api, "--upstream", url)
    assert seen == [api.route] * 3


@pytest.mark.parametrize("api", APIS, ids=str)
def test_only_an_sdk_that_sends_keys_may_resend_after_a_lost_answer(api: Api) -> None:
    with mock_of(api) as (url, seen):
        outcome = serve(api, 1, "faults.cut = { kind = 'reset', first = 1 }", "--upstream", url)
    mistakes = 0 if api.sends_keys else 1
    assert (len(seen), outcome.code, outcome.metrics["unsafe_resends"]) == (2, mistakes, mistakes)


def test_pygithub_retries_a_longer_outage_with_no_backoff() -> None:
    outcome = serve(APIS[-1], 1, "faults.outage = { kind = 'status', status = 503, first = 10 }")
    assert outcome.code == 1
    assert 0 < outcome.metrics["hasty_retries"] == outcome.metrics["client_mistakes"]
