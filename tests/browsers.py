"""Chromium and Firefox behind one small interface, so that a test of a page runs in both, with scripts on or off."""

import shutil
import socket
import tempfile
from contextlib import contextmanager

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
DESKTOP, PHONE = (1100, 800), (375, 667)
# The text of each element that a selector finds, as far as a reader can see it.
_VISIBLE_TEXTS = r"""[...document.querySelectorAll(%r)].filter((each) => each.checkVisibility())
  .map((each) => each.innerText.replace(/\s+/g, " ").trim())"""


class Tab:
    def texts(self, selector):
        return self.evaluate(_VISIBLE_TEXTS % selector)

    def text(self, selector):
        return " ".join(self.texts(selector))


class ChromiumTab(Tab):
    def __init__(self, page, has_scripts):
        self.page, self.has_scripts = page, has_scripts

    def open(self, path, size=DESKTOP):
        self.page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        self.page.goto(path.as_uri())

    def click(self, selector, nth=0):
        self.page.locator(selector).nth(nth).click()

    def type(self, selector, text):
        self.page.locator(selector).first.press_sequentially(text)

    def evaluate(self, expression):
        return self.page.evaluate(expression)


class FirefoxTab(Tab):
    """Playwright cannot drive a stock Firefox, so this goes through Marionette, which is built into it."""

    def __init__(self, marionette, has_scripts):
        self.marionette, self.has_scripts = marionette, has_scripts

    def open(self, path, size=DESKTOP):
        """Show the page in a frame, as a window cannot be as narrow as a phone. Mail previews do the same."""
        frame = path.with_name("frame.html")
        sandbox = "allow-same-origin" + " allow-scripts" * self.has_scripts
        frame.write_text(f'<iframe src="{path.name}" width={size[0]} height={size[1]} sandbox="{sandbox}"></iframe>')
        self.marionette.navigate(frame.as_uri())
        self.marionette.switch_to_frame(0)

    def click(self, selector, nth=0):
        self.marionette.find_elements("css selector", selector)[nth].click()

    def type(self, selector, text):
        self.marionette.find_element("css selector", selector).send_keys(text)

    def evaluate(self, expression):
        return self.marionette.execute_script(f"return {expression}")


@contextmanager
def running_firefox():
    """Headless, with a profile of its own, and unable to look up any host."""
    from marionette_driver.marionette import Marionette

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        prefs = {"network.dns.disabled": True, "ui.useOverlayScrollbars": 1}
        marionette = Marionette(port=port, bin=FIREFOX, headless=True, workspace=folder, gecko_log=folder, prefs=prefs)
        try:
            marionette.start_session()
            marionette.set_window_rect(width=1300, height=1000)
            yield marionette
        finally:
            marionette.cleanup()
