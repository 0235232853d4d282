"""Headless Chromium, which can reach nothing but loopback."""

import shutil
import subprocess

from selenium import webdriver

from servers import ROOT, TIMEOUT_SECONDS, ensure_installed

FLAGS = [
    "--headless",
    "--no-sandbox",  # It has none for root, which CI is.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--force-prefers-reduced-motion",
    "--window-size=1440,1100",
]


def open_browser():
    if not shutil.which("chromedriver"):
        ensure_installed(
            "browser", lambda _: subprocess.run([ROOT / "scripts/install-packages", "browser"], check=True)
        )
    driver = shutil.which("chromedriver")
    assert driver, "the dashboard's tests need Chromium, and `chromedriver` on PATH"
    options = webdriver.ChromeOptions()
    for flag in FLAGS:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.timeouts = {"script": TIMEOUT_SECONDS * 1000}
    return webdriver.Chrome(options, webdriver.ChromeService(driver))
