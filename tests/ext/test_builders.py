import re
import shutil
import subprocess

import pytest
from models import HOSTILE, ROOT, VIT, hostile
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
    assert expected in examples.build_with_any_fonts(builder, "-j2").read(file)


def test_linkcheck_needs_no_graphviz(examples, tmp_path):
    examples.build_cleanly("linkcheck", "-j2", "-Donnx_dot_command=absent", out=tmp_path)


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_pdf(examples, program, engine, tmp_path):
    folder = examples.build_with_any_fonts("latex", f"-Dlatex_engine={engine}", out=tmp_path).folder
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


def test_a_figure_for_a_column_is_printed_at_its_natural_size(project, program):
    project.configure("""
        project = "demo"
        latex_theme = "howto"
        latex_elements = {
            "papersize": "a4paper",
            "extraclassoptions": "twocolumn",
            "sphinxsetup": "hmargin=17mm",
            "preamble": r"\\setlength{\\columnsep}{5mm}",
            "maketitle": "",
            "tableofcontents": "",
        }
    """)
    project.write("m.onnx", VIT)
    project.page("""
        .. onnx-dot:: m.onnx
           :caption: The network
           :fit: 85mm x 120mm
           :detail: facts
           :colors: attention = #ffe0b2
    """)
    folder = project.build_cleanly("latex").folder

    def run(name, *words):
        return subprocess.check_output([program(name), *words], cwd=folder, errors="replace")

    def word_width(file):
        listed = run("pdftotext", "-bbox", file, "-")
        left, right = re.search(
            r'xMin="(\S+)" \S+ xMax="(\S+)" \S+>Self-attention', listed
        ).groups()
        return float(right) - float(left)

    (figure,) = folder.glob("*.pdf")
    size = re.search(r"Page size: +(\S+) x (\S+)", run("pdfinfo", figure)).groups()
    assert [float(side) * 25.4 / 72 for side in size] == pytest.approx([85, 120], abs=0.2)
    assert "Overfull" not in run(
        "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "demo.tex"
    )
    assert word_width("demo.pdf") == pytest.approx(word_width(figure), rel=0.002)
    fonts = run("pdftohtml", "-xml", "-stdout", "-i", "-zoom", "3", figure)
    assert min(map(int, re.findall(r'<fontspec [^>]*size="(\d+)"', fonts))) >= 3 * 6
    run("pdftoppm", "-r", "50", "demo.pdf", "page")
    assert bytes.fromhex("ffe0b2") * 10 in next(folder.glob("page*.ppm")).read_bytes()
