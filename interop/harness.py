"""Runs the simctl binary, and reads what it wrote."""

import csv
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory


@dataclass
class Outcome:
    code: int
    output: str
    metrics: dict[str, float]
    """Those that are known."""
    runs: list[dict[str, float]]
    """The same for each run."""


def read(table: Path) -> list[dict[str, float]]:
    rows = csv.DictReader(table.read_text().splitlines() if table.exists() else [])
    return [
        {name: float(cell) for name, cell in row.items() if cell and name != "strategy"}
        for row in rows
    ]


def simctl(
    command: str, scenario: str, *arguments: str, environment: Mapping[str, str] | None = None
) -> Outcome:
    with TemporaryDirectory() as folder:
        Path(folder, "s.toml").write_text(scenario)
        done = subprocess.run(
            [os.environ["SIMCTL"], command, "s.toml", "--no-charts", "--out", "out", *arguments],
            cwd=folder,
            env={**os.environ, "no_proxy": "127.0.0.1", **(environment or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=180,
        )
        summary = read(Path(folder, "out", "summary.csv"))
        runs = read(Path(folder, "out", "runs.csv"))
    print(done.stdout)
    return Outcome(done.returncode, done.stdout, summary[0] if summary else {}, runs)


def grade(scenario: str, command: Sequence[str]) -> Outcome:
    return simctl("serve", scenario, "--", *command)


def client(name: str, *arguments: str) -> list[str]:
    """The command that runs one of the programs in clients/."""
    return [sys.executable, "-B", str(Path(__file__).parent / "clients" / f"{name}.py"), *arguments]
