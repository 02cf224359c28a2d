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
        summary = Path(folder, "out", "summary.csv")
        row = next(csv.DictReader(summary.read_text().splitlines())) if summary.exists() else {}
    known = {name: float(cell) for name, cell in row.items() if cell and name != "strategy"}
    print(done.stdout)
    return Outcome(done.returncode, done.stdout, known)


def grade(scenario: str, command: Sequence[str]) -> Outcome:
    return simctl("serve", scenario, "--", *command)


def client(name: str, *arguments: str) -> list[str]:
    """The command that runs one of the programs in clients/."""
    return [sys.executable, "-B", str(Path(__file__).parent / "clients" / f"{name}.py"), *arguments]
