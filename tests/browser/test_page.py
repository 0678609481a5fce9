"""The status page and the HTML report, as Chromium draws them."""

import json
import os
import re
import signal
import subprocess
import threading

import pytest
from playwright.sync_api import sync_playwright

TOOLCAST = os.environ["TOOLCAST"]
DESKTOP, PHONE = 1280, 390
PATIENCE_SECONDS = 180
MARKUP = "</title></style><script>document.title='run'</script><img src=x>\"'&amp;"


@pytest.fixture(scope="module")
def demo():
    command = [TOOLCAST, "demo", "--admin", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
        watchdog.start()
        try:
            yield next(line.split()[-1] for line in process.stderr if line.startswith("Status page:"))
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0
        finally:
            watchdog.cancel()
            process.kill()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=[only_loopback])


@pytest.fixture
def visit(browser):
    """Opens a page, which must ask for nothing else and fit the width of the window."""

    def opened(url, width=DESKTOP, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(url)
        assert (requests, complaints) == ([url], [])
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    return opened


@pytest.mark.parametrize(("width", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_the_demo_fills_every_part(visit, demo, width, scheme):
    page = visit(demo, width, color_scheme=scheme)
    assert "simulated" in page.inner_text("header")
    assert re.search(r"parameter_drift rose.*sim-small.*v13.*/dry_run", page.inner_text("#drift .card.alarm"), re.S)
    assert re.search(r"First-try correctness\s+\d\d\.\d%", page.inner_text("#totals"))
    assert "--schemas" in page.inner_text("#gaps")
    assert page.locator("#advice li:visible").count() == 6
    assert "large-refund" in page.inner_text("#faults")
    traces = page.locator("#recent .id").all_inner_texts()
    assert len(traces) == 25
    assert all(re.fullmatch("[0-9a-f]{32}", trace) for trace in traces)


def test_a_bar_has_a_colour_for_each_category_and_a_length_by_its_share(visit, demo):
    lengths = []
    for row in visit(demo).locator("#rates tr.model").all():
        segments = row.locator(".bar i")
        assert len(set(segments.evaluate_all("all => all.map(it => getComputedStyle(it).backgroundColor)"))) == 5
        failed = float(row.locator("td").nth(8).inner_text().rstrip("%"))
        lengths.append(sum(segment.bounding_box()["width"] for segment in segments.all()) / failed)
    assert lengths[0] == pytest.approx(lengths[1], rel=0.05)


def test_the_decay_curves_rise(visit, demo):
    curves = visit(demo).locator("#decay g").all()
    assert len(curves) == 4
    for curve in curves:
        first, *_, last = (point.bounding_box() for point in curve.locator("circle:not(.hollow)").all())
        assert last["x"] > first["x"]
        assert last["y"] < first["y"]


def test_names_with_markup_stay_text(visit, tmp_path):
    names = dict.fromkeys(["service", "model", "tool", "trace_id"], MARKUP)
    call = {"v": 1, "time": "2026-03-01T10:00:00Z", "step": 1, "schema": "valid", "outcome": "success", **names}
    records = (json.dumps({**call, "undeclared": [MARKUP, "/" + "w" * 300]}) + "\n") * 10
    report = tmp_path / "report.html"
    report.write_text(subprocess.check_output([TOOLCAST, "report", "-", "--format", "html"], input=records, text=True))
    page = visit(report.as_uri())
    assert page.title() == "toolcast report"
    assert page.locator("script, img").count() == 0
    for section in ["#rates", "#decay", "#advice", "#faults", "#recent"]:
        assert MARKUP in page.inner_text(section)


def test_the_tables_need_no_scrolling_on_a_desktop(visit, demo):
    page = visit(demo, device_scale_factor=1.5)
    assert page.locator(".scroll").evaluate_all("all => all.map(it => it.scrollWidth - it.clientWidth)") == [0, 0]
    if path := os.environ.get("SCREENSHOT"):
        decay = page.locator("#decay").bounding_box()
        top = {"x": 0, "y": 0, "width": DESKTOP, "height": decay["y"] + decay["height"] + 20}
        page.screenshot(path=path, full_page=True, clip=top)
