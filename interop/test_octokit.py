"""Octokit's throttling plugin knows each of the `github` preset's limits, and waits it out."""

import os

import pytest
from harness import grade


@pytest.mark.parametrize(("limit", "kind"), [("creations-a-minute", "secondary"), ("requests", "primary")])
def test_it_recovers_from_a_limit(limit: str, kind: str) -> None:
    scenario = f"""
        presets = ['github']
        provider.limits.{limit}.rate = '1/6s'
        thresholds.client_mistakes.max = 0
        [serve.routes.create]
        route = 'POST /user/repos'
        status = 201
        body = '{{"name": "answer-1"}}'
    """
    outcome = grade(scenario, ["node", os.environ["OCTOKIT_CLIENT"], "2"])
    assert (outcome.code, outcome.output.count("got: answer-1")) == (0, 2)
    assert outcome.output.count(f"met: {kind} limit") == outcome.metrics["status_rate_limited"] >= 1
