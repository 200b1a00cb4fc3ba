import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        chromium = shutil.which("chromium") or driver.chromium.executable_path
        if not Path(chromium).exists():
            pytest.skip("no Chromium; run `playwright install chromium`")
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page logs anything, throws, or requests anything."""
    context, incidents = browser.new_context(viewport={"width": 1280, "height": 800}), []

    def open_page(name, link=""):
        page, address = context.new_page(), Path(name).resolve().as_uri()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, incidents.append)
        page.on("request", lambda request: request.url != address and incidents.append(request))
        page.goto(address + link)
        return page

    yield open_page
    context.close()
    assert incidents == []


@pytest.fixture(autouse=True)
def _restore_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
