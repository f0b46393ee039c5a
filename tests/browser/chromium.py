"""Real Chromium for page tests. In a conftest: `from tests.browser.chromium import browser, context, page`."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

# Headless Chromium names itself, and the bot filter would refuse its votes.
ORDINARY_USER_AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
)
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]


def find_chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


# Playwright runs an event loop in this thread, so it must not outlive the module that asked for it.
@pytest.fixture(scope="module")
def browser():
    executable = find_chromium()
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable,
            # Set on a context instead, the user agent would be lost from what a page sends as it unloads.
            args=[*OFFLINE_FLAGS, f"--user-agent={ORDINARY_USER_AGENT}"],
            ignore_default_args=["--disable-back-forward-cache"],
        )


@pytest.fixture
def context(browser):
    with browser.new_context(viewport=DESKTOP, locale="en-US") as context:
        context.set_default_timeout(15_000)
        yield context


@pytest.fixture
def page(context):
    """A tab whose test fails if any script in it throws."""
    page = context.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert errors == []
