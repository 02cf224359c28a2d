"""Does the same work as careful.py, with the usual mistakes."""

import os
import time

import urllib3

URL = os.environ["SIMCTL_URL"]
http = urllib3.PoolManager(
    retries=urllib3.Retry(
        5, allowed_methods=None, status_forcelist=[429], respect_retry_after_header=False
    )
)

status_url = URL + http.request("POST", f"{URL}/jobs").headers["Location"]
while http.request("GET", status_url).json()["status"] != "completed":
    time.sleep(0.2)
http.request("GET", status_url)

batch = {"records": [{"id": f"{number:05}"} for number in range(40)]}
if http.request("POST", f"{URL}/records", json=batch).json()["rejected"]:
    http.request("POST", f"{URL}/records", json=batch)
