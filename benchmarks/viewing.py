"""The weight of a page with the viewer, and how soon it answers. Needs Chromium."""

import gzip
import shutil

from builds import build
from playwright.sync_api import sync_playwright

# Each step is timed in the page, up to the frame after it. The first click comes half a second
# after the page has loaded, with no hover before it, as from a finger.
STEPS = """async () => {
  const timed = async (step) => {
    const start = performance.now();
    step();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
  };
  const click = (e) => e?.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const field = document.querySelector(".ox-tools input");
  const find = (text) => () => {
    field.value = text;
    field.dispatchEvent(new Event("input"));
  };
  await new Promise((done) => setTimeout(done, 500));
  return [
    await timed(() => click(document.querySelector(".ox-is-group, .ox-is-op"))),
    await timed(() => click(document.querySelector(".ox-is-group, .ox-is-op"))),
    await timed(() => field.focus()),
    await timed(find("c")),
    await timed(find("conv")),
  ];
}"""


def viewer(scratch, models):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for path in models:
            folder = scratch / path.stem
            folder.mkdir(exist_ok=True)
            shutil.copy(path, folder / "model.onnx")
            build(folder, "extensions = ['sphinx_onnx']", {"page": ".. onnx-dot:: model.onnx"})
            files = [folder / "_build/page.html", *folder.glob("_build/_static/sphinx-onnx.*")]
            size = sum(len(gzip.compress(file.read_bytes())) for file in files)
            page = browser.new_page()
            page.goto(files[0].as_uri())
            times = "clicks {:.0f} ms (at most 100), {:.0f}; focus {:.0f}; search {:.0f}, {:.0f}"
            timed = times.format(*page.evaluate(STEPS))
            yield f"{path.stem}: {size / 1000:.0f} kB gzipped; {timed}"
            page.close()
