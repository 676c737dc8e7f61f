"""A review of ten changed models, against ten diffs of the same files in one process."""

import math
import shutil
import subprocess

import numpy as np
import onnx
from measuring import ratio, seconds

MINILM_PARAMETERS, COUNT = 22_600_000, 10
DIFFS = f"""import os, sys, sphinx_onnx
os.chdir(sys.argv[1])
for k in range({COUNT}):
    assert sphinx_onnx.compare(*(f"{{start}}{{k}}.onnx" for start in sys.argv[2:])).distance
"""
BASELINES = {"files": ("../old/", "../new/"), "git: sources": ("git:HEAD~:", "git:HEAD:")}
REVIEW = """import os, sys
from sphinx_onnx.cli import main
os.chdir(sys.argv[1])
assert main(["review", "HEAD~", "HEAD", "--fail-on", "change"]) == 1
"""


def weights_of(model):
    """Return the large float32 weights."""
    return [w for w in model.graph.initializer if w.data_type == 1 and math.prod(w.dims) > 256]


def like_minilm(models):
    def distance(model):
        return abs(sum(math.prod(w.dims) for w in weights_of(model)) - MINILM_PARAMETERS)

    loaded = {path: onnx.load(path, load_external_data=False) for path in models}
    return min(loaded.items(), key=lambda pair: (distance(pair[1]), pair[0].stem != "minilm"))


def retrain(model, seed):
    pick = np.random.default_rng(seed)
    for weight in weights_of(model):
        values = pick.standard_normal(weight.dims, np.float32) / 50
        weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))


def commit_both(scratch, has_lfs):
    """Return a repository with a commit of the old files and one of the new."""

    def git(*words):
        author = "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"
        subprocess.run(["git", "-C", root, *author, *words], check=True, capture_output=True)

    (root := scratch / "repository").mkdir()
    git("init")
    if has_lfs:
        git("lfs", "install", "--local")
        git("lfs", "track", "*.onnx")
    for side in ("old", "new"):
        for file in (scratch / side).iterdir():
            (root / file.name).unlink(missing_ok=True)
            (root / file.name).hardlink_to(file)
        git("add", "-A")
        git("commit", "-m", side)
    return root


def review(scratch, models):
    path, model = like_minilm(models)
    for number, side in enumerate(("old", "new")):
        (scratch / side).mkdir()
        for k in range(COUNT):
            retrain(model, [number, k])
            onnx.save(model, scratch / side / f"{k}.onnx")
    name = f"{COUNT} × {path.stem}, {model.ByteSize() / 1e6:.0f} MB each"
    for storage in ("Git LFS", "plain git"):
        root = commit_both(scratch, storage == "Git LFS")
        calls = [(REVIEW, root), *((DIFFS, root, *starts) for starts in BASELINES.values())]
        turns = [[seconds("-c", *call) for call in calls] for _ in range(3)]
        ours, *others = map(min, zip(*turns))
        for baseline, time in zip(BASELINES, others):
            yield ratio(f"{name}, in {storage}, against {baseline}", ours, time, "s", "at most 1")
        shutil.rmtree(root)
