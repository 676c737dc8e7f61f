"""Do one job in this process, after imports. Print its CPU seconds and the megabytes it added."""

import json
import sys
import time
from pathlib import Path

from sphinx_onnx.api import make_request
from sphinx_onnx.jobs.maker import make


def peak():
    """Linux only: getrusage would start from the peak of the process that started this one."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


command, options, *paths = sys.argv[1:]
make(
    make_request("dot", [Path(__file__).parent.parent / "examples/models/iris.onnx"], {}),
    True,
)
start, before = time.process_time(), peak()
make(make_request(command, paths, json.loads(options)), True)
print(json.dumps([time.process_time() - start, max(peak() - before, 0.01)]))
