"""Makes one call with Retry(3), to the endpoint that argv[1] names."""

import contextlib
import os
import sys

import urllib3

URL = os.environ["SIMCTL_URL"]
http = urllib3.PoolManager(retries=urllib3.Retry(3))

with contextlib.suppress(urllib3.exceptions.HTTPError):
    if sys.argv[1] == "records":
        http.request("POST", f"{URL}/records", json={"records": [{"id": "1"}]})
    else:
        created = http.request("POST", f"{URL}/jobs")
        if sys.argv[1] == "status":
            http.request("GET", URL + created.headers["Location"])
