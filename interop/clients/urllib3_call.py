"""Makes one call with Retry(3): a poll if argv[1] is "status", and else a batch."""

import contextlib
import os
import sys

import urllib3

URL = os.environ["SIMCTL_URL"]
http = urllib3.PoolManager(retries=urllib3.Retry(3))

with contextlib.suppress(urllib3.exceptions.HTTPError):
    if sys.argv[1] == "status":
        http.request("GET", URL + http.request("POST", f"{URL}/jobs").headers["Location"])
    else:
        http.request("POST", f"{URL}/records", json={"records": [{"id": "1"}]})
