"""`serve` grades unmodified clients."""

from harness import Outcome, client, grade

MISTAKES = [
    "early_retries",
    "early_polls",
    "polls_unconditional",
    "polls_after_terminal",
    "records_resent_invalid",
    "records_resent_accepted",
    "records_duplicated",
    "jobs_duplicated",
    "synchronised_bursts",
]
THRESHOLDS = "[thresholds]\n" + "".join(f"{name} = {{ max = 0 }}\n" for name in MISTAKES)
JOBS = "provider.jobs = { running = '2500ms', retry_after = '1s' }\n"
THROTTLE = "faults.throttle = { kind = 'status', status = 429, retry_after = '1s', first = 2 }\n"
REJECTIONS = "provider.records = { reject_permanent = 0.2, reject_retryable = 0.2 }\n"


def mistakes(outcome: Outcome) -> set[str]:
    return {name for name in MISTAKES if outcome.metrics[name] > 0}


def test_a_careful_urllib3_client_passes() -> None:
    outcome = grade(JOBS + REJECTIONS + THROTTLE + THRESHOLDS, client("careful"))
    assert (outcome.code, mistakes(outcome)) == (0, set())
    assert outcome.metrics["jobs_completed"] == 1
    assert outcome.metrics["status_429"] == 2
    assert outcome.metrics["records_accepted"] + outcome.metrics["records_rejected"] == 40


def test_a_careless_urllib3_client_fails_for_each_of_its_mistakes() -> None:
    outcome = grade(JOBS + REJECTIONS + THROTTLE + THRESHOLDS, client("careless"))
    assert outcome.code == 1
    assert mistakes(outcome) == set(MISTAKES) - {"jobs_duplicated", "synchronised_bursts"}
    assert outcome.metrics["polls_after_terminal"] == 1


def test_curl_passes_with_its_own_retries_and_fails_in_a_loop() -> None:
    retrying = grade(THROTTLE + THRESHOLDS, ["sh", "-c", 'curl -s --retry 3 "$SIMCTL_URL/account"'])
    assert (retrying.code, retrying.metrics["requests"]) == (0, 3)
    loop = 'until curl -sf "$SIMCTL_URL/account"; do sleep 0.2; done'
    looping = grade(THROTTLE.replace("1s", "1m") + THRESHOLDS, ["sh", "-c", loop])
    assert (looping.code, mistakes(looping)) == (1, {"early_retries"})
    assert looping.metrics["early_retries"] == 2


def test_a_crowd_needs_jitter() -> None:
    scenario = "provider.jobs = { running = '1ms', retry_after = '1s' }\n" + THRESHOLDS
    assert mistakes(grade(scenario, client("crowd", "0"))) == {"synchronised_bursts"}
    assert mistakes(grade(scenario, client("crowd", "3"))) == set()


def test_azures_poller_follows_a_job_to_its_end_in_azures_dialect() -> None:
    outcome = grade("presets = ['azure']\n" + JOBS + THRESHOLDS, client("azure_poller"))
    assert "took it as Succeeded" in outcome.output
    # It polls once without waiting, obeys every later hint, and sends no If-None-Match.
    assert mistakes(outcome) == {"early_polls", "polls_unconditional"}
    assert outcome.metrics["early_polls"] == 1
    assert outcome.metrics["jobs_completed"] == 1


def test_given_only_location_azures_poller_takes_a_running_job_for_done() -> None:
    scenario = "provider.jobs.running = '1h'\ndialect.jobs.absolute_url = true"
    outcome = grade(scenario, client("azure_poller"))
    assert "took it as running" in outcome.output
    assert outcome.metrics["jobs_unfinished"] == 1
