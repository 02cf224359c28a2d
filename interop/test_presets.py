"""A real client makes the requests that its preset predicts."""

import pytest
from harness import Outcome, client, grade, simctl

CURL = """curl -s --retry 3 -d '{"records":[{"id":"1"}]}' "$SIMCTL_URL/records" || true"""
WORKLOADS = {
    "records": "ingest.backlog = 1",
    "create": "polling.clients = 1",
    "status": "polling = { clients = 1, first_wait = '0s' }",
}
BAD_HINT = "faults.hint = { kind = 'header', name = 'retry-after', value = '2.0', endpoint = 'status' }"


def compare(
    preset: str, command: list[str], endpoint: str, fault: str, requests: int, more: str = ""
) -> tuple[Outcome, Outcome]:
    provider = (
        f"provider.jobs.running = '1ms'\nfaults.f = {{ endpoint = '{endpoint}', {fault} }}\n{more}\n"
    )
    real = grade(provider, command)
    predicted = simctl(
        "run", f"presets = ['{preset}']\nduration = '1h'\n{WORKLOADS[endpoint]}\n{provider}"
    )
    assert real.metrics["requests"] == requests
    for metric in ["requests", "status_200", "status_429", "status_503", "status_other"]:
        assert real.metrics[metric] == predicted.metrics[metric], metric
    return real, predicted


@pytest.mark.parametrize(
    ("fault", "requests"),
    [
        ("kind = 'status', status = 503", 4),
        ("kind = 'status', status = 500, first = 1", 2),
        ("kind = 'status', status = 429, retry_after = '1s'", 4),
        ("kind = 'status', status = 501", 1),
        ("kind = 'status', status = 409", 1),
        ("kind = 'reset'", 1),
    ],
)
def test_curl(fault: str, requests: int) -> None:
    real, predicted = compare("curl", ["sh", "-c", CURL], "records", fault, requests)
    # A busy machine can only make the real one slower.
    assert real.metrics["run_time_s"] >= predicted.metrics["run_time_s"] - 0.05


@pytest.mark.parametrize(
    ("endpoint", "fault", "more", "requests"),
    [
        ("status", "kind = 'status', status = 429, retry_after = '1s'", "", 5),
        ("status", "kind = 'status', status = 503, retry_after = '1s', first = 1", "", 3),
        ("status", "kind = 'status', status = 503", "", 2),
        ("status", "kind = 'status', status = 500, retry_after = '1s'", "", 2),
        ("status", "kind = 'status', status = 429", BAD_HINT, 2),
        ("status", "kind = 'reset'", "", 5),
        ("records", "kind = 'status', status = 429, retry_after = '1s'", "", 1),
        ("records", "kind = 'reset'", "", 1),
        ("create", "kind = 'status', status = 503, retry_after = '1s'", "", 1),
    ],
)
def test_urllib3(endpoint: str, fault: str, more: str, requests: int) -> None:
    compare("urllib3", client("urllib3_call", endpoint), endpoint, fault, requests, more)
