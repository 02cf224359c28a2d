"""Starts a job, and follows it with the poller of Azure's management SDKs."""

import os
from typing import Any

from azure.core import PipelineClient
from azure.core.polling import LROPoller
from azure.core.rest import HttpRequest
from azure.mgmt.core.polling.arm_polling import ARMPolling

URL = os.environ["SIMCTL_URL"]
client: PipelineClient[Any, Any] = PipelineClient(URL)
# Generated SDKs hand the poller the pipeline's response in this way.
started = client.send_request(HttpRequest("POST", f"{URL}/jobs"), _return_pipeline_response=True)
poller: LROPoller[Any] = LROPoller(
    client, started, lambda last: last.http_response.json(), ARMPolling()
)
print("the poller took it as", poller.result()["status"])
