"""Drives a run's page and a sweep's page in Chromium."""

import csv
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

HOSTILE = [
    "</script><script>window.broken=1</script>",
    '"><img src=x onerror=window.broken=1>',
    "</text></svg><!-- &amp; ]]>",
]
POLLERS = f"""
name = '</title><script>window.broken=1</script>'
duration = "5m"
provider = {{ latency = "1ms", jobs.running = {{ dist = "uniform", min = "20s", max = "60s" }} }}
polling = {{ arrivals.rate = "2/s", wait = "fixed" }}
thresholds.detection_lag_p95_s.max = "6s"
faults.'{HOSTILE[0]}' = {{ kind = "latency", add = "1ms", from = "1m", until = "2m" }}
strategies.'{HOSTILE[0]}'.polling.interval = "1s"
strategies.'{HOSTILE[1]}'.polling.interval = "2s"
strategies.'{HOSTILE[2]}'.polling.interval = "5s"
"""
BACKLOG = """
duration = "20m"
ingest = { backlog = 6000, limiter.rate = "10/s" }
"""


def write(folder: Path, scenario: str, command: str, *arguments: str) -> Path:
    (folder / "s.toml").write_text(scenario)
    simctl = [os.environ["SIMCTL"], command, "s.toml", "--out", "out", *arguments]
    subprocess.run(simctl, cwd=folder, check=True, timeout=180)
    return folder / "out"


@pytest.fixture(scope="module")
def report(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write(tmp_path_factory.mktemp("run"), POLLERS, "run") / "report.html"


@pytest.fixture(scope="module")
def sweep(tmp_path_factory: pytest.TempPathFactory) -> Path:
    varied = ["--vary", "polling.interval=2s,4s,10s", "--vary", "polling.etag=false,true"]
    return write(tmp_path_factory.mktemp("sweep"), POLLERS, "sweep", *varied) / "sweep.html"


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A page that must raise no error, fetch nothing and run no name as code."""
    page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    problems: list[str] = []
    requests: list[str] = []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert problems == []
    assert requests == [page.url]
    assert page.evaluate("window.broken") is None
    assert page.locator("img").count() == 0
    page.close()


def chart(page: Page, title: str) -> Locator:
    return page.locator("figure", has=page.get_by_label(f"Chart: {title}")).first


def point_at(page: Page, figure: Locator, across: float, down: float) -> str:
    figure.scroll_into_view_if_needed()
    box = figure.locator("div > svg").bounding_box()
    assert box
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    expect(figure.locator(".values")).to_be_visible()
    return figure.locator(".values").inner_text()


def test_pointing_shows_the_value_at_that_time(page: Page, tmp_path: Path) -> None:
    page.goto((write(tmp_path, BACKLOG, "run") / "report.html").as_uri())
    figure = chart(page, "Ingest backlog")
    times = []
    for across in (0.3, 0.6):
        # Such as "default at 150 s: 4,500".
        when, _, waiting = point_at(page, figure, across, 0.6).partition(" at ")[2].partition(": ")
        times.append(float(when.removesuffix(" s")))
        assert float(waiting.split()[0].replace(",", "")) == pytest.approx(6000 - 10 * times[-1], abs=30)
    assert times[0] < times[1]
    page.mouse.move(0, 0)
    expect(figure.locator(".values")).to_be_hidden()


def test_hostile_names_stay_text(page: Page, report: Path) -> None:
    page.goto(report.as_uri())
    expect(page.locator("h1")).to_have_text("</title><script>window.broken=1</script>")
    figure = chart(page, "Request rate")
    values = point_at(page, figure, 0.5, 0.4)
    for name in HOSTILE:
        assert name in values
        assert name in page.locator("table").first.inner_text()
        assert name in map(str.strip, figure.locator("svg text").all_text_contents())


def test_a_strategy_is_hidden_in_every_chart(page: Page, report: Path) -> None:
    page.goto(report.as_uri())
    figure = chart(page, "Request rate")
    first, second = (page.locator(f'svg [data-series="{n}"]:visible') for n in (0, 1))
    drawn = second.count()
    assert drawn > 3
    figure.get_by_role("checkbox", name=HOSTILE[1]).uncheck()
    assert second.count() == 0
    assert first.count() > 3
    values = point_at(page, figure, 0.5, 0.4)
    assert HOSTILE[0] in values and HOSTILE[1] not in values
    chart(page, "Detection lag").get_by_role("checkbox", name=HOSTILE[1]).check()
    assert second.count() == drawn


def test_the_controls_of_a_sweep_show_each_row(page: Page, sweep: Path) -> None:
    page.goto(sweep.as_uri())
    what_if = page.locator("#what-if")
    rows = list(csv.DictReader(sweep.with_suffix(".csv").read_text().splitlines()))
    assert len(rows) == 18
    for row in rows:
        what_if.get_by_label("Strategy").select_option(label=row["strategy"])
        for key in ("polling.interval", "polling.etag"):
            what_if.get_by_label(key).select_option(label=row[key])
        # The lag is even over an interval, so its p95 is 9.5 s at 10 s, and 3.8 s at 4 s.
        verdict = "FAIL" if row["polling.interval"] == "10s" else "PASS"
        expect(what_if.locator(".verdict strong")).to_have_text(verdict)
        requests = what_if.get_by_role("row").filter(has_text="Requests").first.locator("td")
        expect(requests).to_have_text(f"{int(row['requests']):,}")


@pytest.mark.parametrize("name", ["report", "sweep"])
def test_a_page_is_whole_without_scripts(browser: Browser, request: pytest.FixtureRequest, name: str) -> None:
    page = browser.new_page(java_script_enabled=False, offline=True)
    page.goto(request.getfixturevalue(name).as_uri())
    assert "PASS" in page.locator("table").first.inner_text()
    assert page.locator("figure div > svg:visible").count() == page.locator("figure").count() > 1
    assert page.locator("input, select, #what-if:visible").count() == 0
    page.close()


@pytest.mark.parametrize("name", ["report", "sweep"])
def test_print_has_no_controls_and_cuts_nothing_off(page: Page, request: pytest.FixtureRequest, name: str) -> None:
    page.goto(request.getfixturevalue(name).as_uri())
    assert page.locator("input:visible").count() > 0
    page.emulate_media(media="print")
    # A4, less its margins.
    page.set_viewport_size({"width": 700, "height": 1000})
    assert page.locator("input:visible, select:visible").count() == 0
    right_edges = page.locator("table:visible, div > svg").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().right)"
    )
    assert max(right_edges) <= 700
