"""Saves the screenshot of the HTML report, and measures the page for 100,000 trials.

Usage: python experiments/html_report.py [--screenshot docs/images/report.png]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

TRIALS_PER_SEED = 80


def sweep_to_page(seeds: int, folder: Path) -> Path:
    page = folder / f"{seeds}.html"
    sweep = ["sweep", "checkout", "--seeds", str(seeds), "--html", str(page)]
    subprocess.run([sys.executable, "-m", "harness_lab", *sweep], check=True, capture_output=True)
    return page


def seconds_to_first_trial(tab: Page, page: Path) -> float:
    start = time.perf_counter()
    tab.goto(page.as_uri())
    tab.locator(".gaps a").first.click()
    tab.locator("#detail .steps").wait_for()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", default="docs/images/report.png")
    screenshot = parser.parse_args().screenshot
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        pages = {seeds: sweep_to_page(seeds, Path(folder)) for seeds in (12, 1250)}
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1200, "height": 1030})
        tab.goto(pages[12].as_uri())
        tab.screenshot(path=screenshot)
        print("| Trials | Page | Open it and select a cell |\n|---|---|---|")
        for seeds, page in pages.items():
            size, seconds = page.stat().st_size / 1000, seconds_to_first_trial(tab, page)
            print(f"| {seeds * TRIALS_PER_SEED:,} | {size:.0f} kB | {seconds:.1f} s |")


if __name__ == "__main__":
    main()
