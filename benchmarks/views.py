"""How quickly a long run opens in the terminal and in the browser.

Usage: python -m benchmarks.views [ATTEMPTS]
Each figure is the least of three. With HARNESS_HOME set, its latest run is used if it has one.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.common import HARNESS
from benchmarks.long_run import time_command, write_run
from harness.store.runs import run_names


def open_dashboard(page: Page) -> dict[str, float]:
    clock = [time.perf_counter()]
    with psutil.Popen(
        [HARNESS, "ui", "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            clock.append(time.perf_counter())
            starting = sum(server.cpu_times()[:2])
            page.goto(url)
            page.locator("#charts svg").first.wait_for()
            clock.append(time.perf_counter())
            drawing = sum(server.cpu_times()[:2]) - starting
            page.locator("#winner a").first.click()
            page.get_by_role("dialog").wait_for()
            clock.append(time.perf_counter())
        finally:
            server.kill()
    return {
        "harness ui prints its address": clock[1] - clock[0],
        "  the server's CPU": starting,
        "the page is shown": clock[2] - clock[1],
        "  the server's CPU for it": drawing,
        "an attempt is shown": clock[3] - clock[2],
    }


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ.setdefault("HARNESS_HOME", f"{scratch}/home")
        if not run_names():
            write_run(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 10_000)
        for command in ("status", "lineages", "attempts", "diff", "logs"):
            time_command(command)
        time_command("report", "--to", f"{scratch}/report.html")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        trials = [open_dashboard(browser.new_page()) for _ in range(3)]
        for step in trials[0]:
            print(f"{step}: {min(each[step] for each in trials):.2f} s")
