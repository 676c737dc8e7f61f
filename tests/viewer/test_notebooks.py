"""One project with a gallery, a notebook and directives, built with the real tools."""

import subprocess

import nbformat
import pytest
from contrast import MEASURE
from models import CNN, EXAMPLES, VIT
from PIL import Image
from playwright.sync_api import expect
from projects import Project

LEGACY = EXAMPLES / "cnn_legacy.onnx"
CALLS = [
    f"import sphinx_onnx\nsphinx_onnx.draw({str(VIT)!r}, titles='{{where}} photo = image')",
    f"sphinx_onnx.summarize({str(VIT)!r}, sections='overview, modules')",
    f"sphinx_onnx.compare({str(CNN)!r}, {str(LEGACY)!r}, labels='{{where}} old, new')",
]
CONF = """
project = "demo"
extensions += ["sphinx_gallery.gen_gallery", {tool!r}]
exclude_patterns = ["scripts", "gallery/*.ipynb"]
sphinx_gallery_conf = {{"examples_dirs": "scripts", "gallery_dirs": "gallery",
                        "image_scrapers": ("sphinx_onnx",), "reset_modules": ()}}
html_theme = "pydata_sphinx_theme"
nb_execution_mode = "force"
nbsphinx_requirejs_path = ""
nbsphinx_assume_equations = False
html_context = {{"default_mode": "auto"}}
"""


@pytest.fixture(scope="module", params=["myst_nb", "nbsphinx"])
def project(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("notebooks") / "docs")
    project.configure(CONF.format(tool=request.param))
    project.write("scripts/GALLERY_HEADER.rst", "Gallery\n=======\n")
    blocks = "\n# %%\n# Next.\n\n".join([*CALLS, "x = 1"]).replace("{where}", "Gallery")
    blocks = blocks.replace("sphinx_onnx.draw", "figure = sphinx_onnx.draw")
    project.write("scripts/plot_a.py", f'"""\nA\n==\n"""\n{blocks}\n')
    cells = [nbformat.v4.new_code_cell(call.replace("{where}", "Notebook")) for call in CALLS]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("# Notes"), *cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "P", "language": "python"}
    project.write("notes.ipynb", nbformat.writes(notebook))
    project.write("m.onnx", CNN)
    project.page(
        ".. onnx-dot:: m.onnx\n   :titles: Page photo = image\n\n"
        ".. toctree::\n\n   gallery/index\n   notes"
    )
    return project


@pytest.fixture
def build(project, program):
    pandoc = program("pandoc").rpartition("/")[0]  # nbsphinx needs it
    return lambda builder: project.build_cleanly(builder, PATH=pandoc).folder


def test_html(build, visit):
    folder = build("html")
    thumbnail = Image.open(folder / "_images/sphx_glr_plot_a_thumb.png").convert("RGB")
    assert any(blue > red + 60 for _, (red, _, blue) in thumbnail.getcolors(10**6))  # our boxes
    for name in ("gallery/plot_a.html", "notes.html"):
        page = visit(folder / name)
        page.add_style_tag(content="* { transition: none !important }")
        page.evaluate("document.documentElement.dataset.theme = 'dark'")
        expect(page.locator(".ox-live")).to_have_count(2)
        expect(page.locator(".ox-table")).to_have_count(2)
        assert page.locator(".ox-bar").first.bounding_box()["height"] < 20
        assert page.evaluate(MEASURE)[0] >= 4.5
        page.locator(".ox-box", has_text="Self-attention").click()
        expect(page.locator(".ox-box", has_text="Softmax")).to_be_visible()


def test_pdf(build, program):
    folder = build("latex")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "demo.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1500:]
    text = subprocess.check_output([program("pdftotext"), "demo.pdf", "-"], cwd=folder, text=True)
    lines = text.splitlines()  # a line by itself is in a figure, and not in the code
    for where in ("Page", "Gallery", "Notebook"):
        assert f"{where} photo" in lines
    assert {"Gallery old", "Notebook old"} <= set(lines)
    assert text.count("Weight bytes") == 2
