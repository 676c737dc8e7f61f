"""`onnx-table`, `onnx-value` and `onnx_models` in real builds."""

import re
import subprocess
import zipfile

import pytest
from bs4 import BeautifulSoup
from models import HOSTILE, IRIS, ROOT, hostile
from zoo_models import linear


def cells(build, page="index.html", table=0):
    found = BeautifulSoup(build.read(page), "html.parser").select("table.ox-table")[table]
    return [[cell.get_text() for cell in row.select("td, th")] for row in found.select("tr")]


def values(build, page="index.html"):
    body = BeautifulSoup(build.read(page), "html.parser").select_one(".body")
    return [each.get_text() for each in body.select(".onnx-value")]


def types(build):
    return [re.search(r"\[onnx\.(\w+)\]$", line)[1] for line in build.warnings]


def test_a_table_follows_its_folder(project):
    project.write("models/a.onnx", linear(4, 2))
    project.write("models/b.onnx", linear(4, 3))
    project.page(
        ".. onnx-table:: models/*.onnx\n   :columns: name, parameters, macs\n   :dims: N=5"
    )
    assert cells(project.build_cleanly()) == [
        ["Model", "Parameters", "MACs", "At input shapes"],
        ["a", "8", "40", "[5, 4]"],
        ["b", "12", "60", "[5, 4]"],
    ]
    assert "0 added, 0 changed" in project.build_cleanly().output
    project.write("models/c.onnx", linear(2, 2))
    assert [row[0] for row in cells(project.build_cleanly())] == ["Model", "a", "b", "c"]
    (project.root / "models/a.onnx").unlink()
    project.write("models/b.onnx", linear(4, 5))
    assert [row[:2] for row in cells(project.build_cleanly())[1:]] == [["b", "20"], ["c", "4"]]


def test_a_damaged_model_costs_its_row_and_one_warning_on_each_build(project):
    project.write("a.onnx", linear(4, 2))
    project.write("b.onnx", b"\x08\x07\x3a\xff\x01")
    project.write("top.csv", "model,Top-1\na,70.10\nb,71\n")
    project.page(".. onnx-table:: *.onnx\n   :columns: name\n   :extra: top.csv")
    for _ in range(2):
        build = project.build()
        assert types(build) == ["load"]
        assert "index.rst:4" in build.warnings[0] and "'b.onnx'" in build.warnings[0]
        assert cells(build) == [["Model", "Top-1"], ["a", "70.10"]]
        assert "Left out" in build.read()


def test_mistakes_in_a_table_cost_one_warning_each(project):
    project.write("a.onnx", linear(4, 2))
    project.page("""
        .. onnx-table:: nowhere/*.onnx
           :name: empty

        .. onnx-table::

        .. onnx-table:: a.onnx, absent.onnx
           :columns: name, params, size
           :extra: absent.csv

        .. onnx-table:: a.onnx
           :colums: name

        .. onnx-table:: a.onnx
           :dims: batch=1
           :link: pages/{name}
    """)
    build = project.build()
    assert sorted(types(build)) == ["load"] * 3 + ["option"] * 2 + ["select"] * 2
    assert cells(build) == [["Model", "Weight bytes"], ["a", "32 B"]]
    project.write("nowhere/b.onnx", linear(4, 2))
    assert cells(project.build())[1][0] == "b"


def test_names_link_to_pages_while_those_exist(project):
    for name in "ab":
        project.write(f"models/{name}.onnx", linear(4, 2))
        project.write(f"models/{name}.rst", f":orphan:\n\n{name}\n===\n")
    project.page("""
        .. onnx-table:: models
           :link: models/{name}

        .. onnx-table:: models/a.onnx
           :link: https://example.org/my files/{name}.onnx
    """)

    def links(build):
        return [a["href"] for a in BeautifulSoup(build.read(), "html.parser").select("td a")]

    outer = "https://example.org/my%20files/a.onnx"
    assert links(project.build_cleanly()) == ["models/a.html", "models/b.html", outer]
    (project.root / "models/b.rst").unlink()
    build = project.build()
    assert (links(build), types(build)) == (["models/a.html", outer], ["select"])


def test_models_that_a_snippet_writes(project):
    project.write("seed.bin", linear(4, 2))
    project.write("other.bin", linear(4, 3))
    project.page("""
        .. onnx-text::

           import shutil
           model = open("seed.bin", "rb").read()
           shutil.copy("seed.bin", "made.onnx")

        .. onnx-table:: *.onnx

        :onnx-value:`made.onnx parameters`

        .. onnx-text::

           import shutil
           model = open("other.bin", "rb").read()
           shutil.copy("other.bin", "made.onnx")

        :onnx-value:`made.onnx parameters`
    """)
    build = project.build_cleanly()
    assert (cells(build)[1][:2], values(build)) == (["made", "8"], ["8", "12"])
    (project.root / "made.onnx").unlink()
    assert cells(project.build_cleanly("html", "-E"))[1][:2] == ["made", "8"]


def test_values_follow_their_model_into_titles_and_captions(project):
    project.configure('rst_prolog = ".. |count| replace:: :onnx-value:`/my net.onnx parameters`"')
    project.page(".. toctree::\n\n   net\n   plain")
    project.page("It has no use for the substitution.", "plain")
    project.write(
        "net.rst",
        """
        A net of |count|
        ================

        :onnx-value:`"my net.onnx" MACs` or :onnx-value:`@sized macs`,
        :onnx-value:`@sized name`, :onnx-value:`@sized inputs`, :onnx-value:`@end parameters`.

        .. onnx-dot:: my net.onnx
           :id: sized
           :dims: N=1000
           :caption: Of :onnx-value:`my net.onnx size`

        .. onnx-text:: @sized
           :id: end
           :start: Relu
        """,
    )
    for width in (2, 3):
        project.write("my net.onnx", linear(4, width))
        build, n = project.build_cleanly(), 4 * width
        expected = [f"{n}", f"{n} × N", f"{n},000", "my net", "x: float32[1000, 4]", "0"]
        assert values(build, "net.html") == [*expected, f"{4 * n} B"]
        assert f"<title>A net of {n} " in build.read("net.html")
        assert values(build) == [f"{n}"]
    assert not re.search("reading sources.*] plain", build.output)
    assert "] net" not in project.build_cleanly().output


def test_many_values_and_a_table_cost_one_job(project):
    project.configure("""
        from sphinx_onnx import workers
        call = workers.call
        workers.call = lambda *args, **more: (print("A JOB"), call(*args, **more))[1]
    """)
    project.write("a.onnx", linear(4, 2))
    prose = ":onnx-value:`a.onnx parameters` :onnx-value:`a.onnx size`\n\n" * 50
    project.page(f"{prose}.. onnx-table:: *.onnx\n   :columns: opset\n\n.. toctree::\n\n   more")
    project.page(prose, "more")
    build = project.build_cleanly()
    assert (build.output.count("A JOB"), values(build)) == (1, ["8", "32 B"] * 50)


def test_values_that_cannot_be_given(project):
    project.write("iris.onnx", IRIS)
    project.write("a.onnx", linear(4, 2))
    project.page("""
        :onnx-value:`absent.onnx size` :onnx-value:`absent.onnx opset`
        :onnx-value:`iris.onnx parameters` :onnx-value:`iris.onnx metadata:licence`
        :onnx-value:`iris.onnx` :onnx-value:`@nobody size` :onnx-value:`@failed size`
        :onnx-value:`@pair macs`

        .. onnx-diff:: a.onnx iris.onnx
           :id: pair
           :dims: N=1

        .. onnx-text:: lost.onnx
           :id: failed
    """)
    for _ in range(2):
        build = project.build()
        assert values(build) == ["?"] * 8
        assert types(build) == ["load", "select", "select", "option", "option", "select", "load"]


def test_values_in_markdown_read_in_parallel(project):
    project.configure('extensions.append("myst_parser")')
    project.write("a.onnx", linear(4, 2))
    project.page(".. toctree::\n   :glob:\n\n   p*")
    for k in range(6):
        page = "# {onnx-value}`a.onnx size`\n\n```{onnx-table} *.onnx\n:sort: -macs\n```\n"
        project.write(f"p{k}.md", page)
    build = project.build_cleanly("html", "-j", "2")
    assert values(build) == ["32 B"] * 6
    assert cells(build, "p5.html")[1][:2] == ["a", "8"]


def test_a_value_in_a_translation(project):
    project.configure('language = "de"\nlocale_dirs = ["locale"]')
    project.write("a.onnx", linear(4, 2))
    source, translated = (f"{start} :onnx-value:`a.onnx size`." for start in ("It takes", "Es hat"))
    project.page(source)
    project.write("locale/de/LC_MESSAGES/index.po", f'msgid "{source}"\nmsgstr "{translated}"\n')
    assert "Es hat 32 B." in project.build_cleanly("text").text


def test_options_by_model(project):
    project.configure("""
        onnx_defaults = {"onnx-summary": {"dims": "N=7"}, "onnx-table": {"columns": "name, macs"}}
        onnx_models = {
            "/m/b.onnx": {"inputs": "x=3x4", "sections": "overview"},
            "**/*.onnx": {"dims": {"N": 2}},
        }
    """)
    for name in "ab":
        project.write(f"m/{name}.onnx", linear(4, 2))
    project.page("""
        :onnx-value:`m/a.onnx macs` :onnx-value:`m/b.onnx macs` :onnx-value:`@own macs`

        .. onnx-table:: m

        .. onnx-table:: m
           :dims: N=10

        .. onnx-summary:: m/b.onnx

        .. onnx-dot:: m/b.onnx
           :id: own
           :dims: N=100
    """)
    build = project.build_cleanly()
    assert values(build) == ["16", "24", "800"]
    assert cells(build)[1:] == [["a", "16", "[2, 4]"], ["b", "24", "[3, 4]"]]
    assert [row[1] for row in cells(build, table=1)[1:]] == ["80", "80"]
    assert ["MACs", "24"] in cells(build, table=2)
    assert build.read().count("<table") == 3
    project.configure('onnx_models = {"m/*": {"dims": "N=1"}}')
    assert values(project.build_cleanly()) == ["8", "8", "800"]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"a.onnx": {"dim": "N=1"}}, "nearest: dims"),
        ({"a.onnx": {"dims": "M=1"}}, "no dimension is named 'M'"),
        ({"a.onx": {"dims": "N=1"}}, "nearest: 'a.onnx'"),
        ({"models/*.onnx": {"dims": "N=1"}}, "no model matches"),
        ({".": {"dims": "N=1"}}, "is a folder"),
        ({"a.onnx": "N=1"}, "give a dict of options"),
    ],
)
def test_a_mistake_in_the_options_by_model(project, setting, said):
    project.configure(f"onnx_models = {setting}")
    project.write("a.onnx", linear(4, 2))
    project.page(":onnx-value:`a.onnx macs`")
    (warning,) = project.build("text").warnings
    assert said in warning


def test_the_example(project):
    project.root = ROOT / "examples" / "zoo"
    build = project.build_cleanly()
    assert [row[0] for row in cells(build)] == ["Model", "cnn", "unet", "detector", "vit"]
    assert cells(build)[2][1:] == [
        "Segmentation",
        *values(build, "models/unet.html")[:3:2],
        "[1, 3, 256, 256]",
    ]


@pytest.fixture
def zoo(project):
    model = hostile()
    model.metadata_props.add(key="about", value=" ".join(HOSTILE))
    project.write("odd_one.onnx", model)
    project.write("plain.onnx", linear(1234, 2))
    project.page("""
        It says :onnx-value:`odd_one.onnx metadata:about`. See :numref:`all`.

        .. onnx-table:: *.onnx
           :columns: name, parameters, macs, inputs, metadata:about
           :link: {name}
           :caption: Every model
           :name: all

        .. toctree::

           odd_one
           plain
    """)
    for name in ("odd_one", "plain"):
        project.page("Text.", name)
    return project


def test_every_builder(zoo):
    written = {"singlehtml": "index.html", "text": "index.txt", "man": "*.1", "texinfo": "*.texi"}
    for builder, pattern in written.items():
        text = next(zoo.build_cleanly(builder).folder.glob(pattern)).read_text(encoding="utf-8")
        assert "2,468" in text and "It says" in text and "metadata:about" not in text
        assert builder != "singlehtml" or ("<img src=x" not in text and "#document-plain" in text)
    with zipfile.ZipFile(next(zoo.build_cleanly("epub").folder.glob("*.epub"))) as book:
        assert "2,468" in book.read("index.xhtml").decode()
    messages = zoo.build_cleanly("gettext").read("index.pot")
    assert "Every model" in messages and "2,468" not in messages


def test_a_pdf_has_room_for_every_word(zoo, program):
    for k in range(12):
        zoo.write(f"a_model_with_quite_a_long_name_{k}.onnx", linear(999, 99, "the_number_of_rows"))
    columns = "name, parameters, macs, flops, size, precision, opset, nodes, inputs, outputs"
    zoo.page(f".. onnx-table:: a_*.onnx\n   :columns: {columns}\n   :caption: Wide", "plain")
    zoo.write("index.rst", (zoo.root / "index.rst").read_text().replace("*.onnx", "[op]*.onnx"))
    folder = zoo.build_cleanly("latex").folder
    (source,) = folder.glob("*.tex")
    command = [program("pdflatex"), "-halt-on-error", "-interaction=batchmode", source.name]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    assert "Overfull" not in source.with_suffix(".log").read_text(errors="replace")
    reading = [program("pdftotext"), source.with_suffix(".pdf"), "-"]
    assert "2,468" in subprocess.run(reading, capture_output=True, text=True).stdout


def test_a_value_in_a_title_or_a_caption_is_current_wherever_it_is_quoted(project):
    project.write("m.onnx", linear(4, 2))
    project.write("n.onnx", linear(4, 4))
    project.page(".. toctree::\n\n   a\n   b")
    title = "Net, :onnx-value:`m.onnx parameters`"
    table = ".. onnx-table:: m.onnx\n   :name: all\n   :caption: Of :onnx-value:`n.onnx parameters`"
    project.write("a.rst", f"{title}\n{'=' * len(title)}\n\n{table}\n")
    project.page(":doc:`a` and :ref:`all`", "b")

    def quoted():
        page = BeautifulSoup(project.build_cleanly().read("b.html"), "html.parser")
        prose = page.select_one(".body p").get_text()
        assert prose in project.build_cleanly("text").read("b.txt")
        return prose

    assert quoted() == "Net, 8 and Of 16"
    project.write("m.onnx", linear(4, 3))
    assert quoted() == "Net, 12 and Of 16"
    project.write("n.onnx", linear(4, 5))
    assert quoted() == "Net, 12 and Of 20"
    assert "no targets are out of date" in project.build_cleanly().output


def test_a_pattern_takes_an_ending_in_any_case_and_names_sizes_that_no_model_has(project):
    project.write("models/a.ONNX", linear(4, 2))
    project.write("models/iris.onnx", IRIS)
    project.configure('onnx_models = {"models/*.onnx": {"dims": "N=5, bacth=1"}}')
    project.page(".. onnx-table:: models/*.onnx\n   :columns: name, macs")
    for _ in range(2):
        build = project.build()
        assert cells(build)[1][:2] == ["a", "40"]
        assert types(build) == ["option"]
        assert "no model of 'models/*.onnx' has a dimension named 'bacth'" in build.warnings[0]


def test_a_fact_that_a_model_lacks_is_no_typo(project):
    project.write("iris.onnx", IRIS)
    project.page(":onnx-value:`iris.onnx parameters`")
    (warning,) = project.build().warnings
    assert "classical model" in warning and "nearest" not in warning
