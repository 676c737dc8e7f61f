import shutil
import subprocess

import pytest
from models import HOSTILE, ROOT, hostile
from projects import Project


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The examples, with enough pages for a parallel read. All builders share its doctrees."""
    project = Project(tmp_path_factory.mktemp("builders") / "docs")
    shutil.copytree(ROOT / "examples" / "models", project.root / "models")
    project.write("examples.rst", ROOT / "examples" / "index.rst")
    project.write("m.onnx", hostile())
    for number, name in enumerate(["dot", "text", "summary", "dot", "text"]):
        names = "" if name == "summary" else "\n   :names:"
        project.page(f".. onnx-{name}:: m.onnx\n   :caption: Caption {number}{names}", f"p{number}")
    project.page(".. toctree::\n   :glob:\n\n   *")
    project.configure("project = 'demo'")
    return project


@pytest.mark.parametrize(
    ("builder", "file", "expected"),
    [
        ("html", "examples.html", 'class="ox-svg"'),
        ("dirhtml", "examples/index.html", "../_static/sphinx-onnx.js"),
        ("singlehtml", "index.html", "sphinx-onnx.js"),
        ("epub", "examples.xhtml", '.svg"'),
        ("latex", "demo.tex", "}.pdf}"),
        ("texinfo", "demo.texi", ",png}"),
        ("man", "demo.1", "input image"),
        ("text", "examples.txt", "input image"),
        ("gettext", "p0.pot", "Caption 0"),
    ],
)
def test_builder(examples, builder, file, expected):
    assert expected in examples.build_cleanly(builder, "-j2").read(file)


def test_linkcheck_needs_no_graphviz(examples, tmp_path):
    examples.build_cleanly("linkcheck", "-j2", "-Donnx_dot_command=absent", out=tmp_path)


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_pdf(examples, program, engine, tmp_path):
    folder = examples.build_cleanly("latex", f"-Dlatex_engine={engine}", out=tmp_path).folder
    for _ in range(2):
        command = [program(engine), "-interaction=nonstopmode", "-halt-on-error", "demo.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull \\vbox" not in done.stdout
    assert "too large" not in done.stdout
    text = subprocess.check_output(
        [program("pdftotext"), "-layout", "demo.pdf", "-"], cwd=folder, text=True
    )
    for expected in ("layers.0–11", "petal width <= 0.8", "true: setosa=1", *HOSTILE[:3]):
        assert expected in text
    images = subprocess.check_output(
        [program("pdfimages"), "-list", "demo.pdf"], cwd=folder, text=True
    )
    assert len(images.splitlines()) == 2  # only the heading: every figure is a vector


def test_a_gallery_example_that_is_expected_not_to_parse(tmp_path):
    project = Project(tmp_path / "docs")
    project.configure("""
        extensions += ["sphinx_gallery.gen_gallery"]
        exclude_patterns = ["scripts"]
        sphinx_gallery_conf = {"examples_dirs": "scripts", "gallery_dirs": "gallery",
                               "image_scrapers": ("sphinx_onnx",), "reset_modules": (),
                               "expected_failing_examples": ["scripts/plot_a.py"]}
    """)
    project.write("scripts/GALLERY_HEADER.rst", "Gallery\n=======\n")
    project.write("scripts/plot_a.py", '"""\nA\n==\n"""\nx = 1 +\n')
    project.page(".. toctree::\n\n   gallery/index")
    assert "SyntaxError" in project.build_cleanly().read("gallery/plot_a.html")
