"""Print each speed ratio, from one run. Needs Linux, Graphviz's dot, Git LFS and 5 GB of disk."""

import argparse
import compileall
import tempfile
from pathlib import Path

import builds
import reviewing
import sizes
import tabling
import viewing

ROOT = Path(__file__).parent.parent
PARTS = {
    "cold": builds.cold,
    "networks": builds.networks,
    "snippets": builds.snippets,
    "figures": sizes.figures,
    "diffs": sizes.diffs,
    "table": tabling.table,
    "review": reviewing.review,
    "viewer": viewing.viewer,
    "weights": sizes.weights,
    "earlier": sizes.earlier,
    "growth": sizes.growth,
    "scaling": sizes.scaling,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("folders", nargs="*", type=Path, help="networks, in place of the examples'")
    arguments = parser.parse_args()
    folders = arguments.folders or [ROOT / "examples" / "models"]
    compileall.compile_dir(ROOT / "sphinx_onnx", quiet=1)  # as pip does
    models = [path.resolve() for folder in folders for path in sorted(folder.rglob("*.onnx"))]
    for name in arguments.only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            for line in PARTS[name](Path(scratch), models):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
