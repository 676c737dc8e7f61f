import pytest
from playwright.sync_api import sync_playwright

from sphinx_onnx import draw


@pytest.fixture(scope="session")
def browser(program):
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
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
def page_of(tmp_path, visit):
    def make(model, **options):
        draw(model, **options).save(tmp_path / "figure.html")
        return visit(tmp_path / "figure.html")

    return make
