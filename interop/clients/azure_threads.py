"""POSTs through one azure-core pipeline, with the RetryPolicy that generated SDKs give it."""

from typing import Any

from azure.core import PipelineClient
from azure.core.exceptions import HttpResponseError
from azure.core.pipeline.policies import RetryPolicy
from azure.core.rest import HttpRequest
from threads import URL, run

client: PipelineClient[Any, Any] = PipelineClient(URL, policies=[RetryPolicy()])


def send(record: str) -> None:
    request = HttpRequest("POST", f"{URL}/records", json={"records": [{"id": record}]})
    client.send_request(request).raise_for_status()


with client:
    run(send, HttpResponseError)
