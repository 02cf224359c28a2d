"""POSTs from one urllib3 pool with Retry(3)."""

import urllib3
from threads import THREADS, URL, run

http = urllib3.PoolManager(retries=urllib3.Retry(3), maxsize=THREADS)


class Refused(Exception):
    """urllib3 returns an error status like any other."""


def send(record: str) -> None:
    if http.request("POST", f"{URL}/records", json={"records": [{"id": record}]}).status != 200:
        raise Refused


run(send, Refused)
