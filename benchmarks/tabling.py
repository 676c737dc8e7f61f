"""A table of 100 models the size of ResNet-50, against their summaries."""

import math
import shutil
import subprocess
import sys

import onnx
from measuring import ratio, seconds

RESNET_PARAMETERS, COUNT = 25_500_000, 100
TARGET = "at most 1.2"
CALLS = {
    "table": "assert len(sphinx_onnx.tabulate(paths).data['rows']) == len(paths)",
    "summaries": "for path in paths: sphinx_onnx.summarize(path)",
}
START = "import glob, sys, sphinx_onnx\npaths = glob.glob(sys.argv[1])\n"
PAGES = {
    "table": ".. onnx-table:: ../models/*.onnx\n",
    "summaries": "".join(f".. onnx-summary:: ../models/{k}.onnx\n\n" for k in range(COUNT)),
}
# Only a worker, or the build's own process, could import onnx.
WATCHED_BUILD = """import sys
from sphinx.cmd.build import main
from sphinx_onnx import workers
started, start = [], workers.Worker.__init__
workers.Worker.__init__ = lambda *args: (started.append(args), start(*args))[1]
assert main(sys.argv[1:]) == 0
print(len(started), sum(name.split(".")[0] == "onnx" for name in sys.modules))
"""


def like_resnet(models):
    def distance(model):
        return abs(sum(math.prod(w.dims) for w in model.graph.initializer) - RESNET_PARAMETERS)

    loaded = {path: onnx.load(path, load_external_data=False) for path in models}
    return min(loaded.items(), key=lambda pair: distance(pair[1]))


def cold_build(folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    return seconds("-m", "sphinx", "-W", folder, folder / "out")


def table(scratch, models):
    path, model = like_resnet(models)
    (scratch / "models").mkdir()
    for k in range(COUNT):
        model.doc_string = f"copy {k}"  # or the cache would know them all after the first
        (scratch / "models" / f"{k}.onnx").write_bytes(model.SerializeToString())
    for name, page in PAGES.items():
        (scratch / name).mkdir()
        (scratch / name / "conf.py").write_text("extensions = ['sphinx_onnx']\n")
        (scratch / name / "index.rst").write_text(f"Zoo\n===\n\n{page}")
    timers = {
        "a cold build": lambda name: cold_build(scratch / name),
        "Python": lambda name: seconds("-c", START + CALLS[name], scratch / "models" / "*.onnx"),
    }
    for where, timer in timers.items():
        turns = [[timer(name) for name in PAGES] for _ in range(2)]
        yield ratio(f"{COUNT} × {path.stem}, in {where}", *map(min, zip(*turns)), "s", TARGET)
    again = ["-c", WATCHED_BUILD, "-qEW", scratch / "table", scratch / "table" / "out"]
    done = subprocess.run([sys.executable, *again], capture_output=True, text=True, check=True)
    workers, modules = done.stdout.split()
    yield f"from the cache, with -E: {workers} workers and {modules} modules of onnx (none)"
