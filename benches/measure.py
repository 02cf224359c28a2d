"""Runs a program and measures the whole process."""

import csv
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SIMCTL = os.environ.get("SIMCTL", str(HERE.parent / "target/release/simctl"))


@dataclass(frozen=True)
class Usage:
    cpu: float
    wall: float
    mebibytes: float
    output: str


@dataclass(frozen=True)
class Row:
    work: str
    simctl: str
    peer: str
    ratio: str


def run(command: Sequence[str], exit_code: int = 0) -> Usage:
    """GNU time reads the peak memory, since a child of Python would start with Python's."""
    with tempfile.NamedTemporaryFile("r") as memory:
        began, before = time.monotonic(), os.times()
        done = subprocess.run(
            ["time", "--quiet", "-f", "%M", "-o", memory.name, *command], capture_output=True, text=True
        )
        wall, after = time.monotonic() - began, os.times()
        if done.returncode != exit_code:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
        cpu = after.children_user + after.children_system
        cpu -= before.children_user + before.children_system
        return Usage(cpu, wall, int(memory.read()) / 1024, done.stdout)


def simctl_run(scenario: str, *arguments: str) -> tuple[Usage, dict[str, float]]:
    """One run on one thread, and the metrics that it wrote."""
    with tempfile.TemporaryDirectory() as out:
        file = str(HERE / "scenarios" / f"{scenario}.toml")
        usage = run([SIMCTL, "run", file, "--no-charts", "--threads", "1", "--out", out, *arguments])
        with open(Path(out) / "summary.csv", newline="") as summary:
            cells = next(csv.DictReader(summary))
    return usage, {name: float(cell) for name, cell in cells.items() if cell and name != "strategy"}
