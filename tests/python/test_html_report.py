"""The HTML report in a real browser: the `chromium` on the PATH, or the one that CHROMIUM names."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright
from report_inputs import INJECTION_URIS, run_mojiscope, write_injection_archive, write_large_result

SITE = "corpus/site.warc.gz"
INCIDENT = ["corpus/incident/before.warc.gz", "corpus/incident/after.warc.gz"]
OPEN_ALL = "document.querySelectorAll('details').forEach(details => details.open = true)"
Opener = Callable[..., Page]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def open_report(browser: Browser, tmp_path: Path) -> Iterator[Opener]:
    """Opens the report of a command. On teardown, asserts that there were no other requests or console messages."""
    context = browser.new_context(offline=True)
    report = tmp_path / "report.html"
    requests: list[str] = []
    console_messages: list[str] = []

    def opener(*arguments: str | Path, status: int = 1) -> Page:
        run_mojiscope(*arguments, "--format=html", "-o", report, status=status)
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: console_messages.append(message.text))
        page.on("pageerror", lambda error: console_messages.append(error.message))
        page.goto(report.as_uri())
        return page

    yield opener
    context.close()
    assert (set(requests), console_messages) == ({report.as_uri()}, [])


def test_report_shows_the_summary_the_first_fix_and_the_charts(open_report: Opener) -> None:
    page = open_report("scan", SITE)
    expect(page.locator("h1")).to_contain_text("7 of 15 pages damaged")
    expect(page.locator(".fix").first).to_be_in_viewport()
    expect(page.locator(".charts h3")).to_have_text(["Causes", "Hosts", "Declared → actual"])


def test_search_and_filters_work_from_the_keyboard(open_report: Opener) -> None:
    page = open_report("scan", SITE)
    listed = page.locator(".page:visible")
    expect(listed).to_have_count(8)
    page.keyboard.press("/")
    page.keyboard.type("ZEITUNG")
    expect(listed).to_have_count(3)
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(listed.first.locator(".hex mark").first).to_be_visible()

    page.get_by_role("button", name="List pages").first.press("Enter")
    expect(listed.locator(".title")).to_contain_text(["boulangerie.example"] * 3)
    expect(listed).to_have_count(3)
    page.select_option("#cause", "")
    page.select_option("#verdict", "risky")
    expect(listed).to_have_count(1)
    page.select_option("#host", "travel.example")
    expect(page.get_by_role("status")).to_have_text("Showing 0 of 8 listed")


def test_a_diff_shows_both_sides(open_report: Opener) -> None:
    page = open_report("diff", *INCIDENT)
    expect(page.locator(".hex.meant mark").first).to_have_text(b"&#160;".hex(" "))
    expect(page.locator(".hex.shown mark").first).to_have_text("c2 a0")
    expect(page.locator(".page dl")).to_contain_text("&#39; became &apos;")


def test_a_trace_names_the_filter(open_report: Opener) -> None:
    page = open_report("trace", "--filter", "first=cat", "--filter", "second=iconv -f latin1 -t utf-8")
    expect(page.locator("#culprits h3").first).to_contain_text("Filter second")


def test_a_problem_makes_the_report_incomplete(open_report: Opener) -> None:
    page = open_report("scan", INCIDENT[0], "absent.warc", status=2)
    expect(page.locator("h1 .badge")).to_have_text("incomplete")
    expect(page.locator("#problems")).to_contain_text("absent.warc")


def test_archive_text_is_escaped(open_report: Opener, tmp_path: Path) -> None:
    page = open_report("scan", write_injection_archive(tmp_path))
    page.evaluate(OPEN_ALL)
    expect(page.locator(".page .title")).to_have_text(INJECTION_URIS)
    expect(page.locator("img, a:not([href^='#'])")).to_have_count(0)
    expect(page.locator("script")).to_have_count(1)
    assert "mojiscope" in page.title()


def test_theme_follows_the_color_scheme_and_can_be_toggled(open_report: Opener) -> None:
    page = open_report("scan", SITE)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.get_by_role("button", name="Light / dark").click()
    assert page.evaluate(background) == light


def test_a_narrow_viewport_has_no_horizontal_overflow(open_report: Opener, tmp_path: Path) -> None:
    page = open_report("scan", SITE, write_injection_archive(tmp_path), "--all")
    page.set_viewport_size({"width": 320, "height": 640})
    page.evaluate(OPEN_ALL)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_hundred_thousand_pages_give_a_small_file_with_exact_totals(open_report: Opener, tmp_path: Path) -> None:
    page = open_report("report", write_large_result(tmp_path, 100_000))
    expect(page.locator("h1")).to_contain_text("100,000 of 100,000 pages damaged")
    expect(page.locator("#pages .note")).to_contain_text(f"{100_000 - page.locator('.page').count():,} more pages")
    assert (tmp_path / "report.html").stat().st_size < 3_000_000
