"""Remakes the pictures in docs/images from the latest run, which must be of circle packing.

Usage: make start; python -m benchmarks.pictures
"""

import json
import shutil
import subprocess
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.common import HARNESS

IMAGES = Path(__file__).parent.parent / "docs/images"

if __name__ == "__main__":
    (IMAGES / "packing.svg").unlink(missing_ok=True)
    subprocess.run([HARNESS, "show", "best", "--artifacts", IMAGES], check=True)
    server = subprocess.Popen([HARNESS, "ui", "--json"], stdout=subprocess.PIPE)
    with server, sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(
                viewport={"width": 1280, "height": 900}, device_scale_factor=1.5
            )
            page.goto(json.loads(server.stdout.readline())["url"])
            end = page.locator("#attempts").bounding_box()["y"]
            area = {"x": 0, "y": 0, "width": 1280, "height": end - 1}
            page.screenshot(path=IMAGES / "dashboard.png", clip=area, full_page=True)
        finally:
            server.kill()
