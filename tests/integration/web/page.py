"""A job's dashboard in a browser."""

import contextlib
import re

from selenium.webdriver.common.by import By
from servers import wait_until

MARKUP = "<img src=x onerror=alert(1)>"
TIMESTAMP_WITH_AGE = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC \((now|[\d.]+ \w+ ago|in [\d.]+ \w+)\)"

# The WCAG contrast ratio of each element with text. A canvas composites the backgrounds of its ancestors.
GET_CONTRAST_RATIOS = """
const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
function paintAndGetLuminance(colors) {
  for (const color of colors) { canvas.fillStyle = color; canvas.fillRect(0, 0, 1, 1); }
  const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
    .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
const getBackgrounds = (node) =>
  node ? [...getBackgrounds(node.parentElement), getComputedStyle(node).backgroundColor] : [];
return [...document.querySelectorAll("body *")]
  .filter((node) => node.checkVisibility() && [...node.childNodes].some((child) => child.data?.trim()))
  .map((node) => {
    const style = getComputedStyle(node), background = paintAndGetLuminance(getBackgrounds(node));
    const text = paintAndGetLuminance([node instanceof SVGElement ? style.fill : style.color]);
    return [Math.max(text / background, background / text), node.textContent];
  });
"""


class Page:
    def __init__(self, browser, web_client, path=""):
        self.browser = browser
        browser.get("about:blank")
        self.pop_console_errors()
        browser.get(web_client.url + path)

    def evaluate(self, selector, expression):
        """Return `expression` for each visible `node`, from one script call, since the page changes continually."""
        script = f"""return [...document.querySelectorAll(arguments[0])]
            .filter((node) => node.checkVisibility()).map((node) => {expression})"""
        return self.browser.execute_script(script, selector)

    def get_texts(self, selector):
        return self.evaluate(selector, "node.textContent")

    def wait_for_match(self, selector, pattern, on_poll=lambda: None):
        """Return the first match of the regular expression `pattern` in the text of a visible element."""
        texts = []

        def find_match():
            on_poll()
            self.browser.execute_async_script("setTimeout(arguments[0], 100)")
            texts[:] = self.get_texts(selector)
            return next(filter(None, (re.search(pattern, text) for text in texts)), None)

        try:
            return wait_until(find_match, f"{pattern} in {selector}")
        except AssertionError as error:
            error.add_note(f"The last texts were {texts}")
            raise

    def wait_for_text(self, selector, text, **options):
        self.wait_for_match(selector, re.escape(text), **options)

    def wait_for_count(self, selector, count):
        wait_until(lambda: len(self.get_texts(selector)) == count, f"{count} of {selector}", poll_seconds=0.1)

    def wait_for_change(self, selector):
        texts = self.get_texts(selector)
        self.wait_for_match(selector, f"^(?!{re.escape(texts[0])}$).")

    def get_chart_reading(self, title):
        return self.get_texts(f".chart:has(svg[aria-label^='{title}']) .readings")[0]

    def wait_for_chart_reading(self, title, pattern):
        self.wait_for_match(f".chart:has(svg[aria-label^='{title}']) .readings", pattern)

    def get_contrast_ratios(self):
        return self.browser.execute_script(GET_CONTRAST_RATIOS)

    def find_element(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        self.find_element(selector).click()

    def type_text(self, selector, text):
        self.find_element(selector).clear()
        self.find_element(selector).send_keys(text)

    def enter_text(self, selector, text):
        self.type_text(selector, text + "\n")

    def pop_console_errors(self):
        return [entry["message"] for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]


def open_running_page(browser, web_client, path=""):
    page = Page(browser, web_client, path)
    page.wait_for_text("#state", "Running")
    return page


@contextlib.contextmanager
def emulate_device(browser, width=1440, scheme="light"):
    size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    )
    try:
        yield
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {})
