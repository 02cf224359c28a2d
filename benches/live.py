"""The rows that use sockets. Every server is started here, on loopback, and every load is timed."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from measure import HERE, SIMCTL, Row, Usage, run, simctl_run

SECONDS = 10
PACED_SECONDS = 30
PACED_CLIENTS = 5000
RUNNING = '{"id":"1","status":"running","completedSources":0,"totalSources":1}'


@contextmanager
def running(command: Sequence[str]) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server
        finally:
            server.terminate()
            server.communicate()


@contextmanager
def nginx(file: bytes = b"", origin: str = "") -> Iterator[tuple[str, int]]:
    """One process that takes any job, reports it running for ever, serves `file`, and passes /proxied/ to `origin`."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
        spare.close()
        Path(folder, "file").write_bytes(file)
        settings = (HERE / "peers/nginx.conf").read_text().replace("ORIGIN", origin.rpartition(":")[2] or "PORT")
        Path(folder, "nginx.conf").write_text(settings.replace("PORT", str(port)).replace("RUNNING", RUNNING))
        with running(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as server:
            time.sleep(0.5)
            if server.poll() is not None:
                raise SystemExit("nginx did not start")
            yield f"http://127.0.0.1:{port}", server.pid


def k6(url: str, users: int, pause: int, seconds: int) -> tuple[Usage, float]:
    with tempfile.NamedTemporaryFile("r") as summary:
        command = ["k6", "run", "--no-usage-report", "--quiet", "--address", "127.0.0.1:0"]
        command += ["--vus", str(users), "--duration", f"{seconds}s", "--summary-export", summary.name]
        usage = run([*command, "-e", f"URL={url}", "-e", f"PAUSE={pause}", str(HERE / "peers/poll.ts")])
        return usage, json.load(summary)["metrics"]["http_reqs"]["count"]


def locust(url: str, users: int, pause: int, seconds: int) -> tuple[Usage, float]:
    command = [sys.executable, "-m", "locust", "-f", str(HERE / "peers/locustfile.py"), "--headless", "--json"]
    command += ["-H", url, "-u", str(users), "-r", str(users), "-t", f"{seconds}s", "--pause", str(pause)]
    usage = run(command)
    return usage, json.loads(usage.output)[0]["num_requests"]


def wrk(url: str, *options: str) -> tuple[Usage, float]:
    usage = run(["wrk", "-t1", "-c64", f"-d{SECONDS}s", *options, url])
    found = re.search(r"(\d+) requests in", usage.output)
    if not found or "Non-2xx" in usage.output:
        raise SystemExit(f"wrk was not served:\n{usage.output}")
    return usage, int(found[1])


def simctl(url: str, users: int, pause: int, seconds: int) -> tuple[Usage, dict[str, float]]:
    settings = [f"polling={{ clients = {users}, interval = '{pause}s', start.max = '{pause}s' }}", f"duration={seconds}s"]
    return simctl_run("pollers", "--target", url, *(word for one in settings for word in ("--set", one)))


def generator() -> Iterator[Row]:
    with nginx() as (url, _):
        usage, metrics = simctl(url, 64, 0, SECONDS)
        ours = metrics["status_200"] / usage.cpu
        peers = [k6(url, 64, 0, SECONDS), locust(url, 64, 0, SECONDS), wrk(f"{url}/jobs/1")]
        by_k6, by_locust, by_wrk = (count / usage.cpu for usage, count in peers)
        others = f"k6 {by_k6:,.0f}/s, Locust {by_locust:,.0f}/s, wrk {by_wrk:,.0f}/s"
        yield Row("`--target`, 64 connections", f"{ours:,.0f}/s", others, f"{ours / by_k6:.1f}× k6")


def paced() -> Iterator[Row]:
    def described(usage: Usage, count: float) -> str:
        return f"{usage.mebibytes:,.0f} MiB, {count / (PACED_CLIENTS * PACED_SECONDS):.1%} of the polls"

    with nginx() as (url, _):
        usage, metrics = simctl(url, PACED_CLIENTS, 1, PACED_SECONDS)
        by_k6, by_locust = (peer(url, PACED_CLIENTS, 1, PACED_SECONDS) for peer in (k6, locust))
    share = usage.mebibytes / by_k6[0].mebibytes
    yield Row(
        "`--target`, 5,000 pollers at 1/s",
        f"{described(usage, metrics['requests'])}, p99 {metrics['send_lateness_p99_s'] * 1000:.1f} ms late",
        f"k6 {described(*by_k6)}; Locust {described(*by_locust)}",
        f"{share:.3f}× k6's memory",
    )


def served_per_cpu_second(url: str, server: int) -> float:
    def cpu() -> float:
        fields = Path(f"/proc/{server}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before = cpu()
    return wrk(url)[1] / (cpu() - before)


@contextmanager
def serve(*arguments: str) -> Iterator[tuple[str, int]]:
    with tempfile.TemporaryDirectory() as out:
        with running([SIMCTL, "serve", str(HERE / "scenarios/serve.toml"), "--out", out, *arguments]) as server:
            assert server.stdout is not None
            yield server.stdout.readline().strip(), server.pid


def serving() -> Iterator[Row]:
    with serve() as (base, server):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        job = base + direct.open(f"{base}/jobs", data=b"").headers["Location"]
        document = direct.open(job).read()
        ours = served_per_cpu_second(job, server)

    with nginx(document) as (url, worker):
        theirs = served_per_cpu_second(f"{url}/file", worker)
    ratio = ours / theirs
    yield Row("`serve` under wrk, grading on", f"{ours:,.0f}/s", f"nginx {theirs:,.0f}/s", f"{ratio:.2f}×")


def median_ms(url: str) -> float:
    """One request at a time, so that none waits behind another."""
    output = run(["wrk", "-t1", "-c1", "-d5s", "--latency", url]).output
    found = re.search(r"50%\s+([\d.]+)(us|ms)", output)
    if not found or "Non-2xx" in output:
        raise SystemExit(f"wrk was not served:\n{output}")
    return float(found[1]) / (1000 if found[2] == "us" else 1)


def proxying() -> Iterator[Row]:
    with nginx() as (origin, _), nginx(origin=origin) as (proxy, _), serve("--upstream", origin) as (base, _):
        direct = median_ms(f"{origin}/jobs/1")
        ours, theirs = (median_ms(f"{url}/jobs/1") - direct for url in (base, f"{proxy}/proxied"))
    work = "`serve --upstream`, time added at the median"
    yield Row(work, f"{ours:.3f} ms", f"nginx {theirs:.3f} ms", f"{ours / theirs:.1f}×")


def unfinished() -> Iterator[Row]:
    """Each of wrk's requests creates a job that outlasts the benchmark."""

    def peak_after(jobs: int, url: str, server: int) -> tuple[float, float]:
        with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
            print('wrk.method = "POST"', file=script, flush=True)
            created = 0.0
            while created < jobs:
                created += wrk(f"{url}/jobs", "-d2s", "-s", script.name)[1]
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server}/status").read_text())
        assert found
        return created, int(found[1]) / 1024

    with serve() as (url, server):
        (first, small), (more, large) = (peak_after(jobs, url, server) for jobs in (1_000_000, 1_000_000))
    texts = [f"{jobs / 1e6:.1f} M jobs, {memory:.0f} MiB" for jobs, memory in ((first + more, large), (first, small))]
    yield Row("`serve` with unfinished jobs", texts[0], texts[1], f"memory {large / small:.2f}×")
