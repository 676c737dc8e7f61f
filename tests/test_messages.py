"""A message says what is so, and its remedy works where it is shown."""

import math
import re
import shutil
from decimal import Decimal

import numpy as np
import onnx
import pytest
from models import IRIS, stack

import sphinx_onnx
from sphinx_onnx import Error, draw, to_text
from sphinx_onnx.cli import main
from sphinx_onnx.commands import COMMANDS
from sphinx_onnx.diagnostics import Subtype, spelt_for
from sphinx_onnx.options import specs

BAD_VALUES = ["", "-1", "nan", "\0", "[", "9" * 30, "~nobody/x", 5, -5, 10**5000, math.nan, b"x"]
BAD_VALUES += [[], [None], {}, {"x": None}, {"*": 1e308, "Sub": 1e308}, {"*": 10**400}, object()]
BAD_VALUES += [{"*": Decimal("sNaN")}, np.array(3), np.zeros((2, 2)), {10**5000: 1}]
BAD_VALUES += [{"*": {10**5000: 1}}, {"*": [10**5000]}, {"*": math.inf, "Sub": -math.inf}]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "models" / "onnx").mkdir(parents=True)
    onnx.save(stack(2), tmp_path / "models" / "onnx" / "network.onnx")
    onnx.save(stack(2), tmp_path / "m.onnx")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def fail(capsys, folder):
    def message(*words):
        assert main(words) == 2
        return capsys.readouterr().err

    return message


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("command", COMMANDS)
def test_no_bad_value_is_our_bug(command):
    call, models = {
        "dot": (draw, [stack(1)]),
        "text": (to_text, [stack(1)]),
        "tree": (sphinx_onnx.tree_to_text, [IRIS]),
        "diff": (sphinx_onnx.compare, [stack(1), stack(2)]),
        "summary": (sphinx_onnx.summarize, [stack(1)]),
    }[command]
    seen = {name for other in COMMANDS[: COMMANDS.index(command)] for name in specs(other)}
    for name in specs(command).keys() - seen:
        for value in BAD_VALUES:
            try:
                call(*models, **{name: value})
            except Error as error:
                assert error.subtype is not Subtype.INTERNAL, (name, error)


@pytest.mark.parametrize("model", ["", "\0", "\0.py", "a" * 5000, "m.onnx/x", "\udc80 =>", None, 5])
def test_no_bad_model_is_our_bug(model, folder):
    with pytest.raises(Error) as caught:
        draw(model)
    assert caught.value.subtype is Subtype.LOAD


@pytest.mark.parametrize("sizes", [[-1, 4], [-4, -4], [4, 5]])
def test_the_onnx_view_leaves_out_values_that_miss_their_shape(sizes):
    model = stack(1)
    model.graph.initializer[0].dims[:] = sizes
    assert "values of 1 tensor left out" in to_text(model, view="onnx")


@pytest.mark.parametrize(
    "typed",
    [
        "models/onnx/netwrok.onnx",
        "models/onnx/network",
        "models/onnx/Networks.onnx",
        "modles/onnx/network.onnx",
        "models/network.onnx",
        "../models/onnx/network.onnx",
        "models/onnx",
        "models",
    ],
)
def test_a_wrong_path_leads_to_the_file(typed, folder):
    with pytest.raises(Error) as caught:
        to_text(typed)
    message = str(caught.value)
    assert re.findall(r"(?:nearest|in it): '(.*?)'", message) == ["models/onnx/network.onnx"]
    assert ("is a folder" if (folder / typed).is_dir() else str(folder.parent)) in message


def test_scripts_and_overlays_are_looked_for_too(fail, folder):
    (folder / "build.py").touch()
    (folder / "times.csv").touch()
    assert "nearest: 'build.py'" in fail("text", "biuld.py:make")
    assert "nearest: 'times.csv'" in fail("summary", "m.onnx", "--overlay", "time.csv")


@pytest.mark.parametrize("name", ["m.onnx", "build.py"])
def test_a_url_is_called_one(name, fail):
    assert "is a URL" in fail("text", f"https://example.invalid/{name}")
    assert "is a URL" in fail("dot", "m.onnx", "--overlay", f"s3://bucket/{name}")


def test_a_page_s_paths(project):
    outside = shutil.copy(IRIS, project.root.with_name("iris.onnx"))
    project.write("models/m.onnx", stack(1))
    page = f".. onnx-text:: {outside}\n\n.. onnx-text:: models/m.onnx\n"
    project.page(".. toctree::\n\n   part/page")
    project.page(page, "part/page")
    warnings = project.build("text").warnings
    assert "a leading / starts at the source folder" in warnings[0]
    assert str(project.root / "part" / "models" / "m.onnx") in warnings[1]
    meant = [re.search("nearest: '(.*?)'", warning)[1] for warning in warnings]
    project.page("".join(f".. onnx-text:: {path}\n\n" for path in meant), "part/page")
    assert "MatMul" in project.build_cleanly("text").read("part/page.txt")


def test_odd_captions_paths_and_settings_cost_no_build(project):
    project.configure('onnx_defaults = {1: 2}\nonnx_cache_dir = "a\\0"')
    project.write("s.py", "model = 'm.onnx'")
    project.write("m.onnx", stack(1))
    project.page(
        f".. onnx-text:: m.onnx\n   :caption: --\n\n.. onnx-text:: s.py\n   :depends: {'a' * 300}\n"
    )
    build = project.build("text")
    assert "MatMul" in build.text
    assert [warning.endswith("[onnx.option]") for warning in build.warnings] == [True] * 3


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["dot", "--colour-by", "macs", "m.onnx"], "nearest: --color-by"),
        (["dot", "m.onnx", "--outptu=a.svg"], "nearest: --output"),
        (["text", "m.onnx", "-view", "io"], "nearest: --view"),
        (["dot", "m.onnx", "--no-fold"], "give --fold no"),
        (["text", "m.onnx", "--overlay", "t.csv"], "only for: dot, summary"),
        (["--depth", "2", "dot", "m.onnx"], "put the command before it"),
        (["--verison"], "nearest: --version"),
        (["sumary", "m.onnx"], "nearest: summary"),
        (["m.onnx"], "start with one of dot"),
        (["dot", "m.onnx", "--layout-timeout", "nan"], "is not a number of seconds"),
        (["dot", "m.onnx", "-oa.pdf", "--dot-command", "absent"], "correct --dot-command"),
        (["tree", "m.onnx"], "use 'sphinx-onnx dot'"),
    ],
)
def test_the_command_s_advice(words, advice, fail):
    assert advice in fail(*words)


@pytest.mark.parametrize(
    "words", [["summary"], ["text"], ["diff", "m.onnx", "--view", "summary"]], ids=str
)
def test_each_format_that_is_suggested_can_be_written(words, fail):
    for wrong in ("a.xyz", "a.svg"):
        listed = re.findall(r"\.\w+", fail(*words, "m.onnx", "-o", wrong).rpartition(";")[2])
        assert {main([*words, "m.onnx", "-o", f"a{suffix}"]) for suffix in listed} == {0}


def test_python_is_told_of_keywords_and_calls(capsys, folder):
    with pytest.raises(Error, match="nearest: color_by"):
        draw(stack(1), colour_by="macs")
    with pytest.raises(Error, match="option 'max_lines' cannot be 'max-lines'"):
        to_text(stack(1), max_lines="max-lines")
    with pytest.raises(Error, match="use draw instead"):
        sphinx_onnx.draw_tree(stack(1), view=None)
    with pytest.warns(UserWarning, match="color_by: "):
        draw(stack(1), color_by="time")
    main(["dot", "m.onnx", "--color_by=time"])
    assert "color-by: " in capsys.readouterr().err
    names = " ".join(name for command in COMMANDS for name in specs(command))
    assert spelt_for("python", names) == names.replace("-", "_")


def test_a_card_s_headings_are_spelt_for_pdflatex(project):
    project.write("m.onnx", stack(2))
    project.write("t.csv", "node,耗时\nSub,1\n")
    project.page(".. onnx-summary:: m.onnx\n   :overlay: t.csv\n")
    (made,) = project.build_cleanly("latex").folder.glob("*.tex")
    text = made.read_text("utf-8")
    assert not re.search("[耗≈]|u2248", text)
    assert "u8017" in text
