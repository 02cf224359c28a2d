"""What the *_threads.py programs share: argv[1] calls on 8 threads, counted and timed."""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

URL = os.environ["SIMCTL_URL"]
THREADS = 8

# No proxy or AWS setting of whoever runs the tests may send a client elsewhere.
for name in list(os.environ):
    if name.lower().endswith("_proxy") or name.startswith("AWS_"):
        del os.environ[name]
os.environ["no_proxy"] = "*"


def run(send: Callable[[str], object], failure: type[Exception]) -> None:
    """Gives `send` one record id for each call. Any exception but `failure` ends the program."""

    def succeeds(number: int) -> bool:
        try:
            send(f"{number:05}")
        except failure:
            return False
        return True

    with ThreadPoolExecutor(THREADS) as pool:
        start = time.monotonic()
        calls = list(pool.map(succeeds, range(int(sys.argv[1]))))
        seconds = time.monotonic() - start
    tally = {"successes": calls.count(True), "failures": calls.count(False), "seconds": seconds}
    print("tally:", json.dumps(tally))
