"""Whole Sphinx builds, against sphinx-runpython's gdot and runpython with onnx-array-api."""

import itertools
import math
import re
import shutil
import statistics
import textwrap
from pathlib import Path

import onnx
from measuring import ratio, seconds

HERE = Path(__file__).parent
PATHS = f"import sys\nsys.path += [{str(HERE)!r}, __file__.removesuffix('conf.py')]\n"
OURS = PATHS + "extensions = ['sphinx.ext.autodoc', 'sphinx_onnx']\n"
PLAIN = PATHS + "extensions = ['sphinx.ext.autodoc']\n"
PEER = PATHS + (
    "import sphinx_runpython.gdot.sphinx_gdot_extension as gdot\n"
    "gdot.copy_js_files = lambda app: None  # it would download scripts from a CDN\n"
    "extensions = ['sphinx.ext.autodoc', 'sphinx.ext.graphviz']\n"
    "extensions += ['sphinx_runpython.gdot', 'sphinx_runpython.runpython']\n"
)
PAGES, SNIPPETS = 20, 200


def in_turn(rounds, *timers):
    """Return the median time of each. They alternate, so as to meet the same load."""
    return map(statistics.median, zip(*([timer() for timer in timers] for _ in range(rounds))))


def page_of(path):
    return f".. onnx-dot:: {path}\n.. onnx-text:: {path}"


def build(folder, conf, pages, *flags):
    """The build is cold, unless it has -E."""
    folder.mkdir(exist_ok=True)
    if "-E" not in flags:
        shutil.rmtree(folder / "_build", ignore_errors=True)
    (folder / "conf.py").write_text(conf)
    for name, body in {**pages, "index": ".. toctree::\n   :glob:\n\n   *"}.items():
        (folder / f"{name}.rst").write_text(f"Page\n====\n\n{body}\n")
    log = folder / "warnings.txt"
    arguments = ["-q", "-w", log, *flags, folder, folder / "_build"]
    taken = seconds("-m", "sphinx", *arguments)
    return taken, len(re.findall("WARNING|ERROR", log.read_text()))


def write_for_both(source, target):
    """The peer needs plain names and real weights. Scopes move from names to metadata."""
    model = onnx.load(source, load_external_data=False)
    names = {"": ""}

    def plain(name):
        return names.setdefault(name, f"v{len(names)}")

    def convert(graph):
        for item in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
            item.name = plain(item.name)
        tensors = [*graph.initializer, *(a.t for node in graph.node for a in node.attribute)]
        for tensor in (t for t in tensors if t.data_location == onnx.TensorProto.EXTERNAL):
            width = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
            tensor.raw_data = bytes(math.prod(tensor.dims) * width)
        for node in graph.node:
            if node.name.startswith("/"):
                node.metadata_props.add(key="namespace", value=node.name.rpartition("/")[0])
            node.name = plain(f"node {len(names)}")
            for listed in (node.input, node.output):
                listed[:] = map(plain, list(listed))
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    convert(attribute.g)

    convert(model.graph)
    onnx.save(model, target)


def is_network(path):
    return any(
        node.op_type in ("Conv", "Softmax")
        for node in onnx.load(path, load_external_data=False).graph.node
    )


def networks(scratch, models):
    files = {}
    for number, path in enumerate(itertools.islice(filter(is_network, models), PAGES)):
        files[f"p{number}_{path.stem}"] = scratch / f"p{number}_{path.stem}.onnx"
        write_for_both(path, files[f"p{number}_{path.stem}"])

    def ours(folder, names):
        return build(scratch / folder, OURS, {n: page_of(f"../{n}.onnx") for n in names}, "-W")[0]

    def peer(folder, names):
        page = ".. gdot::\n   :script:\n\n   import peer; peer.figure({0!r})\n\n"
        page += ".. runpython::\n   :noblack:\n\n   import peer; peer.text({0!r})"
        conf = PEER + f"graphviz_dot = {str(HERE / 'peer.py')!r}\n"
        return build(scratch / folder, conf, {n: page.format(str(files[n])) for n in names})

    slow, warnings = peer("peer", files)
    capped = sorted(f"{path.stem} ({path.read_text()})" for path in scratch.glob("*.capped"))
    yield ratio(f"{len(files)} pages, peer / ours", slow, ours("ours", files), "s", "at least 10")
    yield f"the peer warned {warnings} times; cut off: {', '.join(capped) or 'none'}"
    rest = [name for name in files if not any(c.startswith(f"{name}.") for c in capped)]
    times = in_turn(5, lambda: peer("peer-rest", rest)[0], lambda: ours("ours-rest", rest))
    yield ratio(f"the {len(rest)} that it finishes, peer / ours", *times, "s", "at least 10")


def cold(scratch, models):
    """Ours against the same pages with no directives."""
    chosen = list(itertools.islice(filter(is_network, models), PAGES))
    pages = {f"p{n}": page_of(f"../{n}.onnx") for n in range(len(chosen))}
    for number, path in enumerate(chosen):
        shutil.copy(path, scratch / f"{number}.onnx")

    def ours(*flags):
        return build(scratch / "ours", OURS, pages, "-W", *flags)[0]

    def plain(*flags):
        return build(scratch / "plain", PLAIN, dict.fromkeys(pages, "."), *flags)[0]

    yield ratio(f"{len(pages)} pages, cold / plain", *in_turn(15, ours, plain), "s", "at most 3")
    times = in_turn(15, lambda: ours("-E"), lambda: plain("-E"))
    yield ratio("-E with a full cache / plain", *times, "s", "at most 1.2")


def snippet(number):
    ops = ["Abs", "Neg", "Relu", "Exp", "Tanh", "Sigmoid"]
    chosen = [ops[number // len(ops) ** k % len(ops)] for k in range(3)]
    return textwrap.dedent(f"""\
        from onnx import helper as h
        nodes = list(map(h.make_node, {chosen}, "xab", "aby"))
        x = h.make_tensor_value_info("x", 1, ["N", {number + 1}])
        y = h.make_tensor_value_info("y", 1, ["N", {number + 1}])
        model = h.make_model(h.make_graph(nodes, "g", [x], [y]))
    """)


def snippets(scratch, models):
    def timed(conf, directive, ending=""):
        folder = scratch / "project"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        bodies = (textwrap.indent(snippet(n) + ending, " " * 7) for n in range(SNIPPETS))
        functions = (
            f"def f{n}():\n    '''Draws.\n\n    {directive}\n\n{body}\n    '''\n"
            for n, body in enumerate(bodies)
        )
        (folder / "library.py").write_text("\n".join(functions))
        return build(folder, conf, {"api": ".. automodule:: library\n   :members:"}, "-W")[0]

    ours = timed(OURS, ".. onnx-dot::")
    ending = "from onnx_array_api.plotting.dot_plot import to_dot\nprint(to_dot(model))"
    gdot = ".. gdot::\n       :script:"
    yield ratio("gdot / ours", timed(PEER, gdot, ending), ours, "s", "at least 1")
    apart = timed(PEER, f"{gdot}\n       :process:", ending)
    yield ratio("gdot with :process: / ours", apart, ours, "s", "at least 20")
