"""On 8 threads, a real client succeeds, fails and takes as long as its preset predicts."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import pytest
from harness import client, grade, simctl

TOLERANCE = 0.1
# A real run is one more draw, which falls outside the range of n others 2 times in n + 1.
RUNS = 1000

PROGRAMS = {
    "anthropic": "anthropic_threads",
    "azure-core": "azure_threads",
    "botocore": "boto3_threads",
    "curl": "curl_threads",
    "openai": "openai_threads",
    "stripe-python": "stripe_threads",
    "urllib3": "urllib3_threads",
}
DIALECTS = {
    "botocore": """
        [dialect.records]
        path = '/'
        body = '{"Records":"{records}"}'
        record = '{"PartitionKey":"{id}","Data":"{data}"}'
    """,
    "stripe-python": "dialect.records.path = '/v2/records'",
}


@dataclass
class Case:
    preset: str
    against: str
    calls: int
    provider: str
    retries: bool = True
    sleeps: bool = True
    """Whether its retries, if any, wait long enough to shape the result."""

    def __str__(self) -> str:
        return f"{self.preset}-{self.against}"

    @property
    def scenario(self) -> str:
        return f"{self.provider}\n{DIALECTS.get(self.preset, '')}\n"


def latency(ms: int, spread: int = 0) -> str:
    """Long enough that the client's own CPU time is a small part of a call."""
    served = f"{{ dist = 'uniform', min = '{ms - spread}ms', max = '{ms + spread}ms' }}"
    return f"provider.latency = {served}\nprovider.refusal_latency = '{ms}ms'\n"


def limit(rate: int, burst: int) -> str:
    return f"provider.limits.requests = {{ rate = '{rate}/s', burst = {burst} }}"


def outage(requests: int) -> str:
    """Counted in requests, since a fault's clock starts before the client has loaded."""
    return f"faults.outage = {{ kind = 'status', status = 503, first = {requests} }}"


# Where threads retry against a limit, a few milliseconds decide which one gets a token. Those cases
# vary the latency, so that the runs cover the orders that a real one may take.
IN_MILLISECONDS = "\nprovider.retry_after_format = 'milliseconds'"
CASES = [
    Case("anthropic", "limit", 36, latency(400, 200) + limit(3, 8)),
    Case("anthropic", "outage", 48, latency(250) + outage(56)),
    Case("azure-core", "limit", 20, latency(300, 150) + limit(2, 4)),
    Case("azure-core", "outage", 40, latency(200) + outage(36)),
    Case("botocore", "limit", 36, latency(300, 150) + limit(3, 8)),
    # The retry budget decides this one: it pays for 35 retries, each after at most 0.1 s.
    Case("botocore", "outage", 80, latency(450) + outage(72), sleeps=False),
    Case("curl", "limit", 20, latency(400, 200) + limit(2, 4)),
    Case("curl", "outage", 16, latency(100) + outage(28)),
    Case("openai", "limit", 48, latency(400, 200) + limit(3, 8) + IN_MILLISECONDS),
    Case("openai", "outage", 48, latency(250) + outage(56)),
    Case("stripe-python", "limit", 80, latency(500) + limit(6, 12), retries=False),
    Case("stripe-python", "outage", 48, latency(250) + outage(56)),
    Case("urllib3", "limit", 80, latency(500) + limit(6, 12), retries=False),
    Case("urllib3", "outage", 80, latency(500) + outage(32), retries=False),
]


def measure(case: Case) -> dict[str, float]:
    served = grade(case.scenario, client(PROGRAMS[case.preset], str(case.calls)))
    assert served.code == 0
    tally: dict[str, float] = json.loads(served.output.split("tally:")[1].splitlines()[0])
    assert tally["successes"] == served.metrics["records_accepted"]
    return {**tally, "requests": served.metrics["requests"]}


def predict(case: Case, *arguments: str) -> dict[str, list[float]]:
    scenario = f"""
        presets = ['{case.preset}']
        duration = '5m'
        runs = {RUNS}
        ingest = {{ backlog = {case.calls}, workers = 8 }}
        {case.scenario}
    """
    runs = simctl("run", scenario, *arguments).runs
    assert len(runs) == RUNS
    return {
        "successes": [run["records_accepted"] for run in runs],
        "failures": [run["records_rejected"] + run["records_dead_lettered"] for run in runs],
        "requests": [run["requests"] for run in runs],
        "seconds": [run["run_time_s"] for run in runs],
    }


def misses(real: dict[str, float], predicted: dict[str, list[float]]) -> list[str]:
    """The figures that are neither near the mean of the runs nor within their range."""
    return [
        f"{name}: {cell(name, real[name], runs)}"
        for name, runs in predicted.items()
        if abs(real[name] - fmean(runs)) > TOLERANCE * fmean(runs)
        and not min(runs) <= real[name] <= max(runs)
    ]


def cell(name: str, real: float, runs: list[float]) -> str:
    digits = 2 if name == "seconds" else 0
    if min(runs) == max(runs):
        return f"{real:.{digits}f} / {runs[0]:.{digits}f}"
    spread = f"{min(runs):.{digits}f}–{max(runs):.{digits}f}"
    return f"{real:.{digits}f} / {fmean(runs):.{digits or 1}f} ({spread})"


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_client_does_as_predicted(
    case: Case, record_property: Callable[[str, object], None]
) -> None:
    real, predicted = measure(case), predict(case)
    cells = " | ".join(cell(name, real[name], runs) for name, runs in predicted.items())
    record_property("row", f"| `{case.preset}` | {case.against} | {cells} |")
    assert misses(real, predicted) == []
    assert (real["requests"] > case.calls) == case.retries
    if case.retries and case.sleeps:
        # The comparison can fail: it tells this client from one whose waits free the thread.
        assert misses(real, predict(case, "--set", "retry.holds_worker=false"))
