"""Annotations, overlays and links in a Sphinx project."""

import html
import re
import shutil
import subprocess

from babel.messages import mofile, pofile
from models import HOSTILE, ROOT, stack
from projects import Project

FIGURE = """
.. toctree::
   :glob:

   *

.. onnx-dot:: m.onnx
   :name: The Net
   :groups: Front = layers.0 .. layers.1
   :collapse: Front
   :notes: Fast = layers.2
"""
LINK = ':onnx-node:`start <"the net" layers.2>` and :onnx-op:`conv`.'


def linked(tmp_path):
    project = Project(tmp_path / "docs")
    project.configure("project = 'demo'")
    project.write("m.onnx", stack(4))
    project.page(FIGURE)
    for number in range(6):  # enough for -j
        project.page(LINK, f"p{number}")
    return project


def test_links_survive_parallel_and_incremental_builds(tmp_path):
    project = linked(tmp_path)
    page = project.build_cleanly("html", "-j2").read("p5.html")
    assert 'href="index.html?onnx1.the+net.select=layers.2#the-net"' in page
    assert "onnx__Conv.html" in page
    project.page(LINK.replace("layers.2", "Front"), "p5")
    assert "Front&quot;:[&quot;0&quot;" in project.build_cleanly().read()
    project.page(LINK.replace("layers.2", "layers.3"), "p5")
    project.build_cleanly()
    project.write("m.onnx", stack(3))
    for _ in range(2):
        (warning,) = project.build().warnings
        assert "p5.rst:4: WARNING: onnx-node: nothing matches 'layers.3'; nearest" in warning
    project.page(FIGURE.replace("The Net", "The Network"))
    for _ in range(2):
        warnings = project.build().warnings
        assert len(warnings) == 6
        assert "no figure has the name 'the net'; nearest: the network" in warnings[0]


def test_other_builders(tmp_path, program):
    project = linked(tmp_path)
    project.page(f".. onnx-dot:: m.onnx\n   :notes: {HOSTILE[2]} 50% = layers.0", "p0")
    assert "# Fast: layers.2" in project.build_cleanly("text").text
    assert "?onnx1.the+net.select=layers.2#" in project.build_cleanly("singlehtml").read()
    build = project.build_cleanly("latex")
    assert r"\hyperref[\detokenize{index:the-net}]" in build.read("demo.tex")
    printed = "".join(
        subprocess.check_output([program("pdftotext"), path, "-"], text=True)
        for path in build.folder.glob("*.pdf")
    )
    assert all(text in printed for text in ("Front", "Fast", HOSTILE[2]))


def test_texts_are_translated_and_still_select(tmp_path):
    project = linked(tmp_path)
    with (project.build_cleanly("gettext").folder / "index.pot").open("rb") as template:
        catalogue = pofile.read_po(template)
    catalogue["Front"].string, catalogue["Fast"].string = "Vorne", "Schnell"
    with project.write("locales/de/LC_MESSAGES/index.mo", b"").open("wb") as target:
        mofile.write_mo(target, catalogue)
    page = project.build_cleanly("html", "-Dlanguage=de").read()
    assert all(f">{text}</text>" in page for text in ("Vorne", "Schnell"))


def test_myst_an_overlay_that_changes_and_idle_options(tmp_path):
    project = Project(tmp_path / "docs")
    project.configure("extensions.append('myst_parser')")
    project.write("m.onnx", stack(4))
    options = ":name: net\n:overlay: t.csv\n:groups: A = layers.0; B = layers.1\n:up: 9"
    roles = "{onnx-node}`it <net B>` {onnx-op}`com.microsoft.Attention`"
    project.write("index.md", f"# T\n\n```{{onnx-dot}} m.onnx\n{options}\n```\n\n{roles}\n")
    for number in (77, 88):
        project.write("t.csv", f"node,t\nB,{number}\n")
        build = project.build_cleanly("html", "-v")
        assert f"{number} (100.0%)" in build.read()
    assert "index.md:3: up: it has no effect without around" in build.output
    assert "ContribOperators.md#com.microsoft.Attention" in build.read()
    project.write("t.csv", "node;t\nB;1,234\n")
    build = project.build()
    assert ["row 2" in warning for warning in build.warnings] == [True]
    assert ">B</text>" in build.read()


def test_a_link_with_an_empty_list_warns_and_costs_the_figure_nothing(tmp_path):
    project = linked(tmp_path)
    project.page(LINK.replace("layers.2", ","), "p5")
    build = project.build()
    (warning,) = build.warnings
    assert "p5.rst:4: WARNING: onnx-node: nothing matches ','" in warning
    assert ">Front</text>" in build.read()


def test_a_title_without_a_box_is_logged(tmp_path):
    project = Project(tmp_path / "docs")
    project.write("m.onnx", stack(4))
    titles = "Big block = layers.0; block = layers.0; Rest = layers.1 .. layers.3"
    project.page(f".. onnx-dot:: m.onnx\n   :titles: {titles}")
    output = project.build_cleanly("html", "-v").output
    assert re.findall("titles: '(.*)' has no box", output) == ["block"]


def test_an_unknown_operator_warns(tmp_path):
    project = Project(tmp_path / "docs")
    project.page(":onnx-op:`Convv`")
    (warning,) = project.build().warnings
    assert "'Convv' is no known operator; nearest: Conv" in warning


def test_the_manual_s_pages(tmp_path):
    project = Project(tmp_path / "docs")
    shutil.copytree(ROOT / "examples" / "models", tmp_path / "examples" / "models")
    for name in ("annotating.rst", "measuring.rst", "energy.csv", "_ext/manual.py"):
        project.write(name, ROOT / "docs" / name)
    project.configure(
        f"import sys\nsys.path.append({str(project.root / '_ext')!r})\n"
        "extensions.append('manual')\nsuppress_warnings = ['ref.doc']"
    )
    project.page(".. toctree::\n\n   annotating\n   measuring")
    assert ">Camera frame</text>" in project.build_cleanly().read("annotating.html")
    (project.root / "cnn.profile.json").unlink()
    assert "median of 10 runs" in project.build_cleanly("html", "-E").read("measuring.html")


def test_a_link_takes_nodes_out(tmp_path):
    project = linked(tmp_path)
    selectors = ("layers.2", "layers.2-3, !layers.3", "!layers.0, !layers.1, !layers.3, !LSTM")
    project.page("\n".join(LINK.replace("layers.2", each) for each in selectors), "p5")
    page = html.unescape(project.build_cleanly().read())
    found = {re.search(rf'"{re.escape(each)}":(\[.*?\])', page)[1] for each in selectors}
    assert found == {'["6","7","8"]'}
