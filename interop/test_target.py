"""`--target` against a FastAPI service."""

from collections.abc import Iterator

import job_service
import pytest
from harness import Outcome, simctl

SCENARIO = """
duration = "1s"
grace = "1m"
provider.jobs.running = "500ms"
polling = { clients = 10, interval = "200ms" }
ingest = { backlog = 50, batch_size = 10 }
target.headers.Authorization = "Bearer ${API_TOKEN}"

[dialect.jobs]
create_path = "/v1/exports"
create_body = '{"name": "load-test-{reference}"}'
url_field = "links.self"
state_field = "export.phase"
updated_field = "export.changed"
states = { running = "working", completed = "done" }

[dialect.records]
path = "/v1/parcels"
body = '"{records}"'
record = '{"number": "{id}"}'
accepted_field = ""
rejected_field = "errors"
id_field = "number"
code_field = "error.code"
"""


@pytest.fixture(scope="module")
def url() -> Iterator[str]:
    with job_service.running() as port:
        yield f"http://127.0.0.1:{port}/api"


def load(url: str, *arguments: str, token: str = job_service.TOKEN) -> Outcome:
    return simctl("run", SCENARIO, "--target", url, *arguments, environment={"API_TOKEN": token})


def test_jobs_and_records_are_counted_as_the_service_counts_them(url: str) -> None:
    job_service.started.clear()
    job_service.parcels.clear()
    outcome = load(url)
    assert outcome.code == 0
    assert outcome.metrics["jobs_completed"] == len(job_service.started) == 10
    assert outcome.metrics["records_accepted"] == len(set(job_service.parcels)) == 45
    assert outcome.metrics["records_rejected"] == 5
    assert 0 < outcome.metrics["detection_lag_max_s"] < outcome.metrics["run_time_s"]
    assert "records_duplicated" not in outcome.metrics
    assert job_service.TOKEN not in outcome.output


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("dialect.jobs.create_path=/jobs", "404 Not Found; check `dialect.jobs.create_path`"),
        ('dialect.jobs.create_body="{}"', "422"),
        ("dialect.jobs.states.completed=finished", '"done", is none of those'),
    ],
)
def test_a_wrong_dialect_is_named(url: str, setting: str, cause: str) -> None:
    outcome = load(url, "--set", setting)
    assert (outcome.code, outcome.metrics) == (3, {})
    assert cause in outcome.output


def test_a_wrong_token_is_named_and_not_shown(url: str) -> None:
    outcome = load(url, "--set", "ingest.enabled=false", token="hunter2")
    assert outcome.code == 3
    assert "401 Unauthorized; check `target.headers`" in outcome.output
    assert "hunter2" not in outcome.output
