"""`python -m tests.web.screenshot` plays the demo on a real server, and saves docs/screenshot.png.

It looks best with Debian's fonts-inter and fonts-noto-color-emoji.
"""

import json
import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.serving import serve
from tests.web.reading import texts

if __name__ == "__main__":
    with serve() as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": 1360, "height": 1030}, locale="en-GB")
        page.goto(url)
        lines = json.loads(page.locator("#data").text_content())
        page.get_by_role("button", name="Play the demo").click()
        page.mouse.move(0, 0)
        expect(texts(page)).to_have_count(len(lines), timeout=120_000)
        page.wait_for_timeout(3000)  # questions are judged after the messages
        page.screenshot(path=Path(__file__).parents[2] / "docs" / "screenshot.png")
