"""What each example figure shows, without coordinates. `make outlines` rewrites the files."""

import collections
from pathlib import Path

import networks
from models import CNN, CONTROL_FLOW, EXAMPLES, IRIS, VIT

from sphinx_onnx import compare, draw, draw_tree

FOLDER = Path(__file__).with_suffix("")
NETWORKS = ("cnn", "cnn_legacy", "transformer", "unet", "unet_legacy", "vit")
PAIR = [
    f"g (float[N, 4] X, float[4, 2] W, float[2] B) => (float[N, 2] Y) {{ {steps} Y = Relu(Z) }}"
    for steps in ("P = MatMul(X, W) Z = Add(P, B)", "Z = Gemm(X, W, B)")
]
FIGURES = {
    **{name: lambda name=name: draw(EXAMPLES / f"{name}.onnx") for name in NETWORKS},
    "inception": lambda: draw(networks.inception()),
    "inception_depth_2": lambda: draw(networks.inception(), depth=2, layers=True),
    "densenet": lambda: draw(networks.densenet()),
    "encoder_decoder": lambda: draw(networks.encoder_decoder()),
    "feature_pyramid": lambda: draw(networks.feature_pyramid()),
    "control_flow": lambda: draw(CONTROL_FLOW),
    "vit_depth_2": lambda: draw(VIT, depth=2),
    "vit_attention": lambda: draw(VIT, scope="layers.0.attention", highlight="Softmax"),
    "cnn_tail": lambda: draw(CNN, start="scope:blocks.3", hide="Relu"),
    "iris": lambda: draw_tree(IRIS, sample="6.1, 2.8, 4.7, 1.2"),
    "fusion": lambda: compare(*PAIR).figure,
    "fusion_merged": lambda: compare(*PAIR, view="merged").figure,
    "unet_exporters": lambda: compare(EXAMPLES / "unet_legacy.onnx", EXAMPLES / "unet.onnx").figure,
}


def outline(data):
    """One line a box, indented in its frame; then one line an edge, between titles."""
    children, names, seen = collections.defaultdict(list), {}, collections.Counter()
    for box in data["boxes"]:
        children[box["parent"]].append(box)
        title = " ".join(box["title"].split())
        seen[title] += 1
        names[box["id"]] = title if seen[title] == 1 else f"{title} ({seen[title]})"

    def lines(parent, indent):
        for box in children[parent]:
            facts = {
                "layer": box.get("layer"),
                "nodes": len(box["nodes"]),
                "repeat": box["repeat"] > 1 and box["repeat"],
                "mark": box.get("mark"),
            }
            listed = "".join(f"  {name}={fact}" for name, fact in facts.items() if fact)
            yield f"{indent}{box['kind']}: {names[box['id']]}{listed}"
            yield from lines(box["id"], f"{indent}    ")

    edges = sorted(f"{e['kind']}: {names[e['from']]} -> {names[e['to']]}" for e in data["edges"])
    return "\n".join([*lines(None, ""), "", *edges, "", f"hidden nodes: {len(data['hidden'])}", ""])


if __name__ == "__main__":
    for old in FOLDER.glob("*.txt"):
        old.unlink()
    for name, make in FIGURES.items():
        (FOLDER / f"{name}.txt").write_text(outline(make().data), encoding="utf-8", newline="\n")
