"""What pages and programs may rely on. Entries may be added here, never removed."""

import inspect
import re

import pytest
from models import CNN, IRIS

import sphinx_onnx
from sphinx_onnx.cli import main
from sphinx_onnx.diagnostics import Subtype
from sphinx_onnx.ext.page_options import PAGE_OPTIONS
from sphinx_onnx.ext.settings import SETTINGS
from sphinx_onnx.options import SnippetOptions, specs

PART = "scope around up down start end function hide plumbing dims inputs groups operators"
GRAPH = "highlight weights attributes shapes names index subgraphs"
LOOK = "direction interactive fit footnotes theme colors editable"
FIGURE = f"depth expand fold color-by collapse titles subtitles notes detail {LOOK}"
OPTIONS = {
    "dot": f"{PART} {GRAPH} {FIGURE} layers overlay aggregate arrange insets tags open",
    "text": f"{PART} {GRAPH} view links indent functions max-lines layers footnotes",
    "tree": "view trees max-depth feature-names class-names precision sample node " + LOOK,
    "diff": f"{PART} {GRAPH} {FIGURE} view labels context-nodes max-lines layers line-width",
    "summary": f"{PART} sections depth fold layers overlay aggregate",
    "table": "columns sort extra link dims inputs operators",
}


def words(text):
    return set(text.split())


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize("command", OPTIONS)
def test_options(command):
    assert set(specs(command)) == words(OPTIONS[command])
    of_snippets = "show-source variable context process cache depends" * (command != "table")
    assert set(specs(command, SnippetOptions)) == words(of_snippets)
    assert set(PAGE_OPTIONS) == words("id caption name class alt align width")


def test_settings_and_warnings():
    names = """defaults cache_dir pre_code allow_snippets snippet_timeout layout_timeout
        dot_command operator_url operators colors models"""
    assert set(SETTINGS) == {f"onnx_{name}" for name in words(names)}
    assert {s.name.lower() for s in Subtype} == words(
        "load option snippet select tree layout limit output shapes internal"
    )


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("review", ""),
        ("diff", f"dot-command layout-timeout {OPTIONS['diff']}"),
    ],
)
def test_flags_of_the_gates(capsys, command, flags):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    listed = re.findall(r"^  (?:-\w.*, )?--([\w-]+)", capsys.readouterr().out, re.MULTILINE)
    assert set(listed) == words(f"help output no-clobber verbose fail-on exit-code {flags}")


def test_calls():
    calls = words("draw draw_tree to_text tree_to_text summarize")
    assert set(sphinx_onnx.__all__) == calls | words(
        "compare tabulate setup Error Figure Summary Comparison ModelTable"
    )
    for name in calls:
        assert list(inspect.signature(getattr(sphinx_onnx, name)).parameters) == [
            "model",
            "options",
        ]
    assert list(inspect.signature(sphinx_onnx.compare).parameters) == ["before", "after", "options"]


def test_results_and_their_json():
    figure, summary, comparison = (
        sphinx_onnx.draw(CNN),
        sphinx_onnx.summarize(CNN),
        sphinx_onnx.compare(CNN, IRIS),
    )
    assert public(figure) == words("dot svg data save")
    assert public(summary) == words("parameters weight_bytes macs text data save")
    assert public(comparison) == words("added removed changed distance breaking text figure save")
    table = sphinx_onnx.tabulate([CNN])
    assert public(table) == words("text data save")
    assert set(table.data) == words("schema columns rows left_out")
    assert set(summary.data["inputs"][0]) == words("name type dtype shape")
    assert set(figure.data) == words("schema boxes edges hidden")
    assert set(figure.data["boxes"][0]) == words("id kind title parent nodes values repeat layer")
    assert set(figure.data["edges"][0]) == words("from to kind")
    assert set(comparison.figure.data) - set(figure.data) == words(
        "added removed changed distance differs breaking weights_compared"
    )
    assert set(summary.data) == words(
        """schema producer opsets nodes parameters weight_bytes weight_bytes_by_type macs
        macs_formula macs_uncounted inputs outputs operators modules metadata flops
        running_statistics largest_activation estimators graph_metadata layers"""
    )
    assert set(summary.data["modules"][0]) == words(
        """name kind level repeat copies parameters parameters_each parameters_range macs
        parameters_shared parameters_share"""
    )
