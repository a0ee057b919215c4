"""The report and MLflow's UI, as a reader meets them."""

import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import pytest

from bornbench.harness.cli import main
from browser import browser  # noqa: F401
from mlflow_server import free_port
from stores import HOSTILE

pytestmark = pytest.mark.system


def test_the_report_stands_alone_and_fits_a_phone(made_up, tmp_path, browser):  # noqa: F811
    made_up.hostile_sweep()
    assert main(["report"]) == 0
    page, file = browser.page, Path("outputs/report/report.html").absolute()
    page.goto(file.as_uri())
    assert (browser.errors, set(browser.requests) - {file.as_uri()}) == ([], set())
    assert page.eval_on_selector_all("img", "all => all.map(e => e.naturalWidth > 0)") == [True]
    assert page.locator("script, main b").count() == 0
    assert page.get_by_role("cell", name=HOSTILE, exact=True).first.is_visible()
    for link in page.eval_on_selector_all("a", "all => all.map(e => e.getAttribute('href'))"):
        assert page.locator(f"[id='{link[1:]}']").count() or (file.parent / link).is_file(), link

    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.pdf().startswith(b"%PDF")


_EDGES = "all => all.map(e => e.getBoundingClientRect()).map(box => [box.left, box.right])"


def test_a_small_screen_shows_the_verdict_whole_figures_and_row_names(made_up, browser):  # noqa: F811
    made_up.hostile_sweep()
    made_up.contest()
    assert main(["report", "extra_columns=[updates,sampling_seconds,device_seconds]"]) == 0
    page = browser.page
    page.goto(Path("outputs/report/report.html").absolute().as_uri())
    for width, height in (1024, 700), (768, 900), (390, 660):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        verdict = page.locator(".verdict").first
        assert "classical wins" in verdict.inner_text()
        assert verdict.bounding_box()["y"] + verdict.bounding_box()["height"] <= height
        figures = page.eval_on_selector_all("img", _EDGES)
        assert len(figures) == 3
        assert all(left >= 0 and right <= width for left, right in figures)

        scrolled = page.eval_on_selector_all(
            ".table .scroll", "all => all.filter(e => (e.scrollLeft = 1e4, e.scrollLeft)).length"
        )
        assert scrolled
        for row in page.locator(".table:has(.name) tbody tr:first-child").all():
            names = row.locator(".name").evaluate_all(_EDGES)
            assert names[0][0] >= 0 and names[-1][1] <= 0.65 * width
            assert all(a[1] <= b[0] + 1 for a, b in pairwise(names))
        assert page.locator(".table tbody td.name", has_text="parallel_tempering").count() == 3


@contextmanager
def ui(folder):
    port, programs = free_port(), Path(sys.executable).parent
    log = folder / "ui.log"
    process = subprocess.Popen(
        [programs / "bornbench", "ui", "--port", str(port)],
        cwd=folder,
        env=os.environ | {"PATH": str(programs)},  # MLflow would ask a Docker that it finds
        stdout=log.open("w"),
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        deadline = time.monotonic() + 180
        while True:
            assert process.poll() is None
            assert time.monotonic() < deadline
            with suppress(OSError):
                direct.open(f"http://127.0.0.1:{port}/health").close()
                break
            time.sleep(0.2)
        yield re.search(r"http://\S+", log.read_text())[0]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_the_ui_compares_a_sweeps_runs_and_shows_its_tables(project, browser):  # noqa: F811
    project.run(*project.add_probe(), "seed=1,2", "experiment.mode=ok,other")
    page = browser.page
    with ui(project.folder) as address:
        # MLflow's assistant has no part in this, and can call other programs.
        page.route("**/mlflow/assistant/**", lambda route: route.abort())
        page.goto(address)
        parent = page.get_by_role("link", name="probe: 4 runs over")
        page.get_by_role("gridcell").filter(has=parent).get_by_role("button").click()
        for seed in 1, 2:
            link = page.get_by_role("link", name=f"seed={seed} mode=ok")
            row = page.get_by_role("row").filter(has=link)
            row.get_by_role("checkbox").check()
        page.get_by_role("button", name="Compare").click()
        page.get_by_text("Comparing 2 Runs").first.wait_for()

        page.go_back()
        parent.click()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("means.csv", exact=True).first.click()
        page.get_by_text("value high95").first.wait_for()
        page.get_by_text("overview.png", exact=True).first.click()
        page.wait_for_function("[...document.images].some(each => each.naturalWidth > 500)")
        page.get_by_text("report.html", exact=True).first.click()
        page.frame_locator("iframe").first.get_by_text("Paired comparisons over seed").wait_for()
