"""Known results for published models and awkward cases, which are not in the repository."""

import gzip
import json
import re
import sys
import warnings
from pathlib import Path

import drawing
import pytest

from sphinx_onnx import Error, compare, draw, summarize, to_text, tree_to_text

MODELS = {path.stem: path for folder in sys.argv[1:] for path in Path(folder).rglob("*.onnx")}
REPEATS = {
    "minilm": [6],
    "minilm_q8": [6],
    "distilgpt2_dynamo": [6],
    "qwen2_kv_dynamo": [12],
    "llama_32l_dynamo": [32],
    "smallcnn_dynamo": [3],
    "smallcnn_legacy": [3],
    "resnet50_dynamo": [2],
    "light_resnet50": [2],
    "light_densenet121": [6, 12, 24, 16],
    "gemma3_dynamo": [2, 5],
    "genai_llama_int4": [16],
    "bagging": [10],
    "whisper_decoder_merged_if": [4],
}
TREES = {
    "tree_unsorted_ids": "x0 <= 0.5|true: x1 <= 0.5|true: 1|false: 2|false: 3",
    "tree_binary_classifier": "x0 <= 0.5|true: yes=0.1|false: yes=0.9",
    "tree_gte": "x0 >= 0.5|true: 1|false: 2",
    "tree_missing_values": "x0 <= inf|true: x1 <= 0.5|true (or missing): 1|false: 2|"
    "false (or missing): 3",
    "tree_as_tensor": "x0 <= 0.1000000001|true: 0.001|false: 0.004",
    "tree_shared_children": "x0 in {0..1199}|true: 1|false: 2",
    "tree_v5": "x0 <= 0.5|true: 1|false: x1 in {3, 7}|true: 2|false: 3",
}
LISTED = {
    "names_markup": [r"dir\new", "<b>&amp;</b>"],
    "optional_omitted": ['Clip(a, "", high)'],
    "initializer_as_input": ["weight w: float32[2] = [1, 2]  (default of an input)"],
    "local_function": ["slope=0.5", "alpha=@slope"],
    "container_types": ["sequence of map int64 to float32[]", "optional of float32[2]"],
    "narrow_types": [f"{dtype}[3] = [1, -2, 3]" for dtype in ("bfloat16", "float8e4m3fn", "int4")],
    "sparse_initializer": ["w: sparse float32[2]"],
    "binary_attribute": ["org.example.Widget(x, blob=<4 bytes>)"],
}

for name, expected in REPEATS.items():
    found = [box["repeat"] for box in draw(MODELS[name]).data["boxes"] if box["repeat"] > 1]
    assert found == expected, (name, found)
for family, count in ("resnet18", 4), ("minilm", 5):
    figures = [draw(path).data["boxes"] for name, path in MODELS.items() if name.startswith(family)]
    told = {
        tuple(
            (box["title"].removeprefix("⊕ + "), box["repeat"])
            for box in boxes
            if (box["nodes"] or box["repeat"] > 1) and box["title"] not in ("⊕", "ReLU", "Mask")
        )
        for boxes in figures
    }
    assert (len(figures), len(told)) == (count, 1), (family, told)
for name in ("minilm", "qwen2_kv_dynamo", "resnet50_dynamo", "light_resnet50"):
    with warnings.catch_warnings(action="error"):
        slide = draw(MODELS[name], fit="slide")
    assert sum(bool(box["nodes"]) for box in slide.data["boxes"]) >= 7, name
for name, expected in TREES.items():
    lines = tree_to_text(MODELS[name]).partition("tree 0\n")[2].splitlines()
    assert "|".join(line.lstrip("│├└─ ") for line in lines) == expected, (name, lines)
for name, phrases in LISTED.items():
    assert all(phrase in to_text(MODELS[name]) for phrase in phrases), name
for name, cause in {
    "lfs_pointer": "git lfs pull",
    "empty_file": "no model",
    "tensor_file": "no model",
}.items():
    with pytest.raises(Error, match=cause):
        draw(MODELS[name])

assert "base values: 100\n" in tree_to_text(MODELS["tree_as_tensor"])
assert "age <= 12.2\n" in tree_to_text(MODELS["rf_pipeline"], precision=3)
assert "sex == female" in tree_to_text(MODELS["rf_pipeline"])
minilm, resnet = summarize(MODELS["minilm"]), summarize(MODELS["resnet50_dynamo"], dims="batch=1")
assert minilm.parameters == 22_565_376
assert [m["parameters_each"] for m in minilm.data["modules"] if m["repeat"] == 6] == [1_774_464]
assert (resnet.parameters, resnet.macs) == (25_530_472, 4_089_184_256)
assert "36 MatMul became MatMulInteger" in compare(MODELS["minilm"], MODELS["minilm_q8"]).text

for name, count, most in (("minilm", 637, 60_000), ("piper", 6_423, 400_000)):
    page = draw(MODELS[name])._repr_html_()
    viewer = json.loads(re.search('application/json">(.*?)</script>', page)[1])
    assert sum(ref.isdigit() for ref in viewer["nodes"]["ref"]) == count, name
    assert len(gzip.compress(page.encode())) <= most, name

parts = {"Backbone": "model.0 .. model.10", "Neck": "model.11 .. model.22", "Head": "model.23"}
notes = {"Runs in float32": "layer:attention", "80 classes": "value:output0"}
for name, options in {"open": {}, "closed": {"collapse": "Backbone"}}.items():
    yolo = draw(MODELS["yolo11n"], groups=parts, notes=notes, **options)
    top = (b for b in yolo.data["boxes"] if not (b["parent"] or b["values"]))
    assert [box["title"] for box in top] == list(parts)
    counts = drawing.measure(yolo.svg, set())
    assert counts["edges"] and not counts["collisions"], name
profile = MODELS["resnet18_dynamo"].with_suffix(".profile.json")
kernels = (event["dur"] for event in json.loads(profile.read_text()) if event["cat"] == "Node")
boxes = draw(MODELS["resnet18_dynamo"], overlay=profile).data["boxes"]
assert sum(box.get("value", 0) for box in boxes) == sum(kernels)
print("the reference models hold")
