"""Prints the rows that test_threads.py recorded, as the table in docs/validation.md."""

import pytest


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    rows = [row for report in reports for name, row in report.user_properties if name == "row"]
    if rows:
        terminalreporter.section("real / predicted (range of the runs)")
        terminalreporter.line("| Preset | Against | Successes | Failures | Requests | Seconds |")
        terminalreporter.line("|---|---|--:|--:|--:|--:|")
        for row in sorted(rows):
            terminalreporter.line(row)
