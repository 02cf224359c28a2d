"""The rows that run in simulated time. simctl's figure is the median of three runs."""

import sys
import tempfile
from collections.abc import Iterator, Sequence

from measure import HERE, SIMCTL, Row, Usage, run, simctl_run


def median_run(scenario: str, *settings: str) -> tuple[Usage, dict[str, float]]:
    arguments = [word for setting in settings for word in ("--set", setting)]
    return sorted((simctl_run(scenario, *arguments) for _ in range(3)), key=lambda one: one[0].cpu)[1]


def median_wall(arguments: Sequence[str]) -> float:
    with tempfile.TemporaryDirectory() as out:
        return sorted(run([SIMCTL, *arguments, "--out", out]).wall for _ in range(3))[1]


def simpy_rate(model: str, seconds: int) -> float:
    usage = run([sys.executable, str(HERE / "peers/simpy_models.py"), model, str(seconds)])
    return int(usage.output) / usage.cpu


def against_simpy(work: str, usage: Usage, count: float, peer: float, goal: int, most_memory: int = 0) -> Row:
    rate = count / usage.cpu
    return Row(
        work,
        f"{rate / 1e6:.2f} M/s, {usage.mebibytes:.0f} MiB",
        f"SimPy {peer / 1e6:.3f} M/s",
        f"{rate / peer:.1f}×",
        f"{goal}×" + (f", {most_memory} MiB" if most_memory else ""),
        rate >= goal * peer and (not most_memory or usage.mebibytes <= most_memory),
    )


def pollers() -> Iterator[Row]:
    peer = simpy_rate("pollers", 1200)
    usage, metrics = median_run("pollers")
    yield against_simpy("10,000 pollers, 20 minutes", usage, metrics["requests"], peer, 25)
    usage, metrics = median_run("pollers", "polling.clients=1000000", "duration=60s")
    yield against_simpy("1,000,000 pollers, 60 s", usage, metrics["requests"], peer, 8, 300)


def ingest() -> Iterator[Row]:
    peer = simpy_rate("ingest", 10_000)
    usage, metrics = median_run("ingest")
    yield against_simpy("Ingest of 10 M records", usage, metrics["records_accepted"], peer, 25)


def tenfold(work: str, small: Usage, large: Usage, most_memory: float, goal: str) -> Row:
    time, memory = large.cpu / small.cpu, large.mebibytes / small.mebibytes
    large_text, small_text = (f"{one.cpu:.2f} s, {one.mebibytes:.1f} MiB" for one in (large, small))
    # Ten times the work, with a tenth more for the machine's noise.
    is_reached = time <= 11 and memory <= most_memory
    return Row(work, large_text, small_text, f"time {time:.1f}×, memory {memory:.2f}×", goal, is_reached)


def scaling() -> Iterator[Row]:
    hour, ten_hours = (median_run("steady", f"duration={length}")[0] for length in ("1h", "10h"))
    yield tenfold("Steady arrivals, 10 h against 1 h", hour, ten_hours, 1.2, "linear, 1.2×")
    small, large = (median_run("outage", f"ingest.backlog={count}")[0] for count in (10**6, 10**7))
    yield tenfold("A 30-minute outage, 10 M records against 1 M", small, large, 10, "linear")


def commands() -> Iterator[Row]:
    shipped = HERE.parent / "scenarios"
    seconds = median_wall(["run", str(shipped / "peak.toml")])
    yield Row("`peak.toml`, with charts", f"{seconds:.2f} s", "", "", "2 s", seconds < 2)
    grid = ["sweep", str(shipped / "polling.toml"), "--vary", "polling.interval=0.5s..10s:0.5s"]
    grid += ["--vary", "polling.jitter=0..0.9:0.1"]
    seconds = median_wall(grid)
    yield Row("A 200-point sweep of `polling.toml`", f"{seconds:.2f} s", "", "", "2 s", seconds < 2)
    one, two = (median_wall([*grid, "--set", "polling.clients=3000", "--threads", count]) for count in "12")
    work = "That sweep with 3,000 clients, on two threads"
    yield Row(work, f"{two:.2f} s", f"one thread {one:.2f} s", f"{one / two:.2f}×", "1.8×", one / two >= 1.8)
