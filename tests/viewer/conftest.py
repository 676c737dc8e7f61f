import os

import pytest
from playwright.sync_api import sync_playwright

from sphinx_onnx import draw

IS_FIREFOX = os.environ.get("SPHINX_ONNX_BROWSER") == "firefox"
# No telemetry and no update checks; and whatever else would call home finds no host.
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}
WITH_A_MOUSE = {"ui.primaryPointerCapabilities": 6, "ui.allPointerCapabilities": 6}


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def browser(program, downloads):
    """Chromium, or the system's Firefox if SPHINX_ONNX_BROWSER is `firefox`."""
    with sync_playwright() as playwright:
        if IS_FIREFOX:
            yield playwright.firefox.launch(
                downloads_path=downloads,
                channel="moz-firefox",
                executable_path=program("firefox-esr", "firefox"),
                firefox_user_prefs=QUIET_FIREFOX | WITH_A_MOUSE,
            )
        else:
            yield playwright.chromium.launch(
                executable_path=program("chromium", "chromium-browser", "google-chrome"),
                args=["--disable-background-networking"],
            )


@pytest.fixture
def visit(browser):
    """Open a file or an address. Any console error, dialog or network request fails the test."""
    faults, contexts = [], []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def note(message):
        # PyData's theme before 0.16 preloads its icon font in a way that file:// forbids.
        if message.type == "error" and "fontawesome" not in f"{message.text} {message.location}":
            faults.append(message.text)

    def open_page(path, width=1100, **settings):
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        address = path if isinstance(path, str) else path.as_uri()
        page.route(lambda url: url.startswith("http") and not url.startswith(address), refuse)
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == [], faults


@pytest.fixture
def download(downloads):
    """Download a page's first figure, and return the file's name and path."""

    def fetch(page):
        button = page.get_by_role("button", name="Download SVG").first
        if not IS_FIREFOX:
            with page.expect_download() as event:
                button.dispatch_event("click")
            return event.value.suggested_filename, event.value.path()
        for old in downloads.iterdir():  # Playwright hears nothing of Firefox's downloads
            old.unlink()
        button.dispatch_event("click")
        for _ in range(150):
            for path in downloads.glob("*.svg"):
                if path.read_bytes().endswith(b"</svg>"):
                    return path.name, path
            page.wait_for_timeout(100)
        raise TimeoutError

    return fetch


@pytest.fixture
def page_of(tmp_path, visit):
    def make(model, **options):
        draw(model, **options).save(tmp_path / "figure.html")
        return visit(tmp_path / "figure.html")

    return make
