"""What can fail a caller."""

import pytest
from models import parse, shown

from sphinx_onnx import compare

PLAIN = "(float[N, 4] x, float[N, 4] z) => (float[N, 4] y, float[N, 4] u)"


def model(ports=PLAIN, body="y = Relu(x) u = Neg(z)", **renamed):
    text = f"{ports} {{ {body} }}"
    for old, new in renamed.items():
        text = text.replace(f" {old}", f" {new}").replace(f"({old}", f"({new}")
    return parse(f"g {text}")


def breaking(before, after, **options):
    return [(each["what"], each["name"]) for each in compare(before, after, **options).breaking]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (model(x="pixels"), [("input", "x")]),
        (model(y="scores"), [("output", "y")]),
        (
            model(
                PLAIN.replace("float[N, 4] z", "double[N, 4] z").replace(
                    "float[N, 4] u", "double[N, 4] u"
                )
            ),
            [("input", "z"), ("output", "u")],
        ),
        (
            model(PLAIN.replace("N", "1")),
            [("input", "x"), ("input", "z"), ("output", "y"), ("output", "u")],
        ),
        (model(PLAIN.replace("z)", "z, float k)")), [("input", "k")]),
        (model(PLAIN.replace(", float[N, 4] u", "")), [("output", "u")]),
        (model(PLAIN.replace("=> (", "=> (float[N, 4] x, ")), [("output", "y"), ("output", "u")]),
        (
            model(PLAIN.replace("[N, 4] u", "[4, N] u"), "y = Relu(x) u = Transpose(z)"),
            [("output", "u")],
        ),
        (model(PLAIN.replace("N", "batch")), []),
        (model(PLAIN.replace("4", "C")), []),
        (model(PLAIN.replace("u)", "u, float[N, 4] x)")), []),
        (model(PLAIN.replace("z)", "z, float k = {1})")), []),
        (model(body="y = Tanh(x) u = Neg(z)"), []),
    ],
)
def test_what_breaks(after, expected):
    found = compare(model(), after)
    assert breaking(model(), after) == expected
    assert found.figure.data["differs"]
    assert ("can break callers" in shown(found.figure)) == bool(expected)


def test_two_sizes_that_must_now_be_equal():
    apart = model(PLAIN.replace("[N, 4] z", "[M, 4] z").replace("[N, 4] u", "[M, 4] u"))
    assert ("input", "z") in breaking(apart, model())
    assert breaking(model(), apart) == []


def test_versions_break_only_upwards():
    newer = model()
    newer.ir_version += 1
    newer.opset_import[0].version += 1
    newer.opset_import.add(domain="com.microsoft", version=1)
    expected = [("opset", "ai.onnx"), ("opset", "com.microsoft"), ("model", "IR version")]
    assert breaking(model(), newer) == expected
    assert breaking(newer, model()) == []


def test_a_part_has_the_changes_of_its_own_ports():
    body = '["/a/Relu"] y = Relu(x) ["/b/Neg"] u = Neg(z)'
    pair = model(body=body), model(body=body, x="pixels")
    assert breaking(*pair, scope="a") == [("input", "x")]
    assert not compare(*pair, scope="b").figure.data["differs"]


def test_a_reader_outside_a_part_takes_another_of_its_results():
    body = '["/m/a"] a = Relu(x) ["/m/b"] b = Neg(z) ["/n/y"] y = Abs({}) ["/n/u"] u = Exp({})'
    assert compare(
        model(body=body.format("a", "b")), model(body=body.format("b", "a")), scope="m"
    ).distance
