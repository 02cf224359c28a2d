"""Parallel loops of curl --retry 3, with one process for each call."""

import json
import subprocess

from threads import URL, run

CURL = ["curl", "--disable", "--silent", "--fail", "--retry", "3", f"{URL}/records"]


def send(record: str) -> None:
    body = json.dumps({"records": [{"id": record}]})
    subprocess.run([*CURL, "--json", body], stdout=subprocess.DEVNULL, check=True)


run(send, subprocess.CalledProcessError)
