"""Makes the README's picture. It needs Chromium: uv run python docs/picture.py"""

import sys
import tempfile
from pathlib import Path

import commonscale

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

if __name__ == "__main__":
    from servers import running_chromium

    with tempfile.TemporaryDirectory() as folder, running_chromium() as browser:
        report = Path(folder) / "report.html"
        commonscale.score(ROOT / "examples" / "invented_panel.csv").report(report, cut=3, title="An invented panel")
        page = browser.new_page(viewport={"width": 1000, "height": 1180})
        page.goto(report.as_uri())
        page.locator("summary", has_text="Driftwood").click()
        page.screenshot(path=ROOT / "docs" / "report.png")
