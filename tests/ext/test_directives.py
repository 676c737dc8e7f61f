import re

import pytest
import sphinx
from models import AFFINE, CNN, IRIS, chain


def test_all_directives_in_rest_myst_and_docstrings(project):
    project.configure("""
        import os, sys
        sys.path.insert(0, os.path.dirname(__file__))
        extensions += ["myst_parser", "sphinx.ext.autodoc"]
    """)
    project.write("models/mon modèle.ONNX", CNN)
    project.write("models/iris.onnx", IRIS)
    project.write(
        "library.py",
        f'def affine():\n    """Draws.\n\n    .. onnx-dot::\n\n       {AFFINE}\n    """\n',
    )
    project.page("""
        .. toctree::

           guide/notes
           plain

        .. onnx-dot:: models/mon modèle.ONNX
           :id: cnn
           :Color_By: Scope

        .. onnx-text:: @cnn
        .. onnx-summary:: @cnn
        .. onnx-tree:: models\\iris.onnx
        .. onnx-diff:: "models/mon modèle.ONNX" models/iris.onnx
        .. autofunction:: library.affine
    """)
    project.write(
        "guide/notes.md",
        """
        # Notes

        ```{onnx-dot} ../models/mon modèle.ONNX
        :shapes: false
        :highlight: *Conv*, Relu
        :caption: A *small* network
        ```

        ```{onnx-text} /models/iris.onnx
        :links:
        ```
    """,
    )
    project.page("Nothing here.", "plain")
    build = project.build_cleanly()
    index, notes = build.read(), build.read("guide/notes.html")
    assert index.count('class="ox-svg"') == 3
    for expected in ("input image", "ox-table", "x3 &lt;= 0.8", "ONNX graph affine"):
        assert expected in index
    for expected in ("► Conv", "<em>small</em>", "┌"):
        assert expected in notes
    assert "→ 1 × 32" not in notes.partition("<script data-op")[0]
    assert "sphinx-onnx.js" in notes
    assert "sphinx-onnx" not in build.read("plain.html")
    if sphinx.version_info >= (8, 2):  # before, nothing could be kept out of the index
        assert "kernel_shap" not in build.read("searchindex.js")


LOOKS = """
    :numref:`figure`, :numref:`listing`, :numref:`card`, :ref:`there <bare>`

    .. onnx-dot:: m.onnx
       :caption: The figure
       :name: figure
       :alt: Two "steps"
       :align: right
       :width: 50%
       :class: special

    .. onnx-text:: m.onnx
       :caption: The listing
       :name: listing

    .. onnx-summary:: m.onnx
       :caption: The card
       :name: card

    .. onnx-dot:: m.onnx
       :name: bare
       :interactive: no
"""


def test_captions_names_and_looks(project):
    project.write("m.onnx", chain(["Neg", "Abs"]))
    project.page(LOOKS)
    page = project.build_cleanly().read()
    for expected in (
        "Fig. 1",
        "Listing 1",
        "Table 1",
        'id="bare"',
        "special align-right",
        'width="50%"',
    ):
        assert expected in page
    assert 'aria-label="Two &quot;steps&quot;"' in page
    assert page.count('type="application/json"') == 1
    assert r"\label{\detokenize{index:bare}}" in project.build_cleanly("latex").read(
        "projectnamenotset.tex"
    )


def test_references_survive_a_missing_model(project):
    project.page(LOOKS)
    for builder in ("html", "latex", "text"):
        assert [w.rpartition(" ")[2] for w in project.build(builder).warnings] == [
            "[onnx.load]"
        ] * 4


BAD = {
    ".. onnx-dot:: absent.onnx": ("load", "does not exist; check the path"),
    ".. onnx-dot:: empty.onnx\n   :id: empty\n\n.. onnx-text:: @empty": ("load", "is empty"),
    ".. onnx-text:: cut.onnx": ("load", "truncated"),
    ".. onnx-dot:: lfs.onnx": ("load", "git lfs pull"),
    ".. onnx-dot:: https://example.invalid/m.onnx": ("load", "download"),
    ".. onnx-dot::\n\n   g (float x) => {": ("load", "the body holds no model"),
    ".. onnx-tree:: m.onnx": ("tree", "use onnx-dot"),
    ".. onnx-dot:: m.onnx\n   :dpeth: 1": ("option", "nearest: depth"),
    ".. onnx-dot:: m.onnx\n   :direction: up": ("option", "give down, right"),
    ".. onnx-dot:: m.onnx\n   :width: wide": ("option", "a length"),
    ".. onnx-dot:: m.onnx\n   :highlight: Cnv": ("select", "nearest: Conv"),
    ".. onnx-dot:: @nobody": ("option", "no earlier directive"),
    ".. onnx-dot::": ("option", "there is no model"),
    ".. onnx-dot::\n   model = 1": ("option", "blank line"),
    ".. onnx-diff:: m.onnx": ("option", "two models"),
    ".. onnx-dot::\n\n   import onnx; parse('=>'": ("snippet", "SyntaxError"),
    ".. onnx-dot::\n\n   other = 1": ("snippet", "does not define 'model'"),
}


def test_each_bad_input_costs_one_warning_on_every_build(project):
    project.write("m.onnx", CNN)
    project.write("empty.onnx", b"")
    project.write("cut.onnx", CNN.read_bytes()[:3000])
    project.write("lfs.onnx", "version https://git-lfs.github.com/spec/v1\n")
    for number, directive in enumerate(BAD):
        project.page(f"{directive}\n\n.. onnx-dot:: m.onnx\n", f"p{number}")
    project.page(".. toctree::\n   :glob:\n\n   p*")
    for _ in range(2):
        build = project.build("html", "-W")
        assert (build.status, len(build.warnings)) == (1, len(BAD))
        for number, (subtype, cause) in enumerate(BAD.values()):
            pattern = rf"p{number}\.rst:[46]: WARNING: .*{re.escape(cause)}.*\[onnx\.{subtype}\]"
            assert re.search(pattern, "\n".join(build.warnings))
            assert 'class="ox-svg"' in build.read(f"p{number}.html")
    project.configure("suppress_warnings = ['onnx']")
    project.build_cleanly()


def test_defaults(project):
    project.configure("onnx_defaults = {'onnx-text': {'view': 'io', 'shapes': False}}")
    project.page(f".. onnx-text::\n   :id: a\n\n   {AFFINE}\n\n.. onnx-text:: @a\n   :view: graph")
    text = project.build_cleanly("text").text
    assert (text.count("output Y\n"), text.count("MatMul(X, W) -> Z\n")) == (2, 1)


def test_two_text_models_in_one_body(project):
    project.page(f".. onnx-diff::\n\n   {AFFINE}\n   {AFFINE.replace('Relu', 'Tanh')}")
    assert "1 Relu became Tanh" in project.build_cleanly("text").text


def test_wrong_settings_warn(project):
    project.configure("onnx_defaults = {'onnx-dot': {'dept': 1}}\nonnx_layout_timeout = 'soon'")
    project.page(f".. onnx-dot::\n\n   {AFFINE}")
    build = project.build()
    assert ["nearest: depth" in build.warnings[0], "seconds" in build.warnings[1]] == [True] * len(
        build.warnings
    )
    assert 'class="ox-svg"' in build.read()


@pytest.mark.parametrize(
    ("setting", "count", "cause"),
    [
        ("onnx_layout_timeout = 0.001", 2, "ran for more than"),
        ("onnx_dot_command = 'no-dot'", 1, "cannot be run"),
    ],
)
def test_a_failed_painting_falls_back_to_text(project, setting, count, cause):
    project.configure(setting)
    project.write("m.onnx", CNN)
    project.page(".. onnx-dot:: m.onnx\n.. onnx-dot:: m.onnx\n   :depth: all")
    assert project.build_cleanly().read().count('class="ox-svg"') == 2  # HTML needs no Graphviz
    build = project.build("latex")
    assert [cause in warning and "[onnx.layout]" in warning for warning in build.warnings] == [
        True
    ] * count
    assert next(build.folder.glob("*.tex")).read_text("utf-8").count("input image") == 2
    project.configure()
    assert len(list(project.build_cleanly("latex").folder.glob("**/*.pdf"))) == 2
