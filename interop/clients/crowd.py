"""Thirty pollers that start together and obey Retry-After, adding up to argv[1] seconds."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import urllib3

URL = os.environ["SIMCTL_URL"]
POLLERS = 30
together = Barrier(POLLERS)


def follow(number: int) -> None:
    http = urllib3.PoolManager(headers={"X-Client-Id": f"poller-{number}"})
    answer = http.request("POST", f"{URL}/jobs")
    together.wait()
    # Evenly dealt, so that the test does not rest on a lucky draw.
    time.sleep(int(answer.headers["Retry-After"]) + float(sys.argv[1]) * number / POLLERS)
    http.request("GET", URL + answer.headers["Location"])


with ThreadPoolExecutor(POLLERS) as threads:
    list(threads.map(follow, range(POLLERS)))
