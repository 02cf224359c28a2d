"""Follows 200 jobs with urllib3 at the interval argv[1], and logs each request to argv[2].

With a token in API_TOKEN it speaks to job_service.py, and otherwise to simctl's provider.
"""

import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3

URL = os.environ["SIMCTL_URL"]
TOKEN = os.environ.get("API_TOKEN")
INTERVAL = float(sys.argv[1])
JOBS = 200
http = urllib3.PoolManager(maxsize=JOBS, retries=False)
lines: list[str] = []


def call(method: str, path: str, body: object = None) -> urllib3.BaseHTTPResponse:
    start = time.time()
    answer = http.request(method, URL + path, json=body, headers={"Authorization": f"Bearer {TOKEN}"})
    line = {
        "start_time": start,
        "duration_ms": (time.time() - start) * 1000,
        "method": method,
        "path": path,
        "status": answer.status,
        "bytes": len(answer.data),
    }
    lines.append(json.dumps(line))
    return answer


def follow(seconds: float) -> None:
    if TOKEN:
        created = call("POST", "/api/v1/exports", {"name": "export", "seconds": seconds})
        path = created.json()["links"]["self"]
    else:
        path = call("POST", "/jobs").headers["Location"]
    while True:
        time.sleep(INTERVAL)
        answer = call("GET", path).data
        if b'"done"' in answer or b'"completed",' in answer:
            return


# The same jobs come at the same times whatever the interval: 70% quick, and the others slow.
draws = random.Random(1)
with ThreadPoolExecutor(JOBS) as pool:
    jobs = []
    for _ in range(JOBS):
        time.sleep(draws.expovariate(10))
        is_quick = draws.random() < 0.7
        jobs.append(pool.submit(follow, draws.uniform(0.5, 2) if is_quick else draws.uniform(4, 8)))
    for job in jobs:
        job.result()
Path(sys.argv[2]).write_text("\n".join(lines))
