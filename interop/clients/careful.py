"""Follows a job and sends a batch, as a provider would wish."""

import os
import time

import urllib3

URL = os.environ["SIMCTL_URL"]
http = urllib3.PoolManager(retries=urllib3.Retry(5, allowed_methods=None))

answer = http.request("POST", f"{URL}/jobs")
status_url = URL + answer.headers["Location"]
while "Retry-After" in answer.headers:
    time.sleep(int(answer.headers["Retry-After"]))
    tag = answer.headers.get("ETag")
    answer = http.request("GET", status_url, headers={"If-None-Match": tag} if tag else {})

records = [{"id": f"{number:05}"} for number in range(40)]
while records:
    rejected = http.request("POST", f"{URL}/records", json={"records": records}).json()["rejected"]
    records = [{"id": entry["id"]} for entry in rejected if entry["retryable"]]
