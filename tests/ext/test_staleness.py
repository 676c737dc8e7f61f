"""Whatever was built before, a build gives what a clean one would."""

import os
import py_compile
import shutil
import tempfile
import textwrap
from pathlib import Path

import hypothesis
import numpy as np
import onnx
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from models import chain, tensor
from projects import Project

import sphinx_onnx

GRAPH = "g (float[2] x) => (float[2] y) { y = OP(x) }"


def snippet(code, *options):
    """The code names an operator in `op`."""
    body = "\n".join([*options, "", code, f"model = {GRAPH!r}.replace('OP', op)"])
    return f".. onnx-text::\n{textwrap.indent(body, '   ')}\n\n"


PROBES = {
    "os.path": "import os\nop = 'Cos' if os.path.exists('new.py') else 'Sin'",
    "pathlib": "import pathlib\nop = 'Cos' if pathlib.Path('new.py').is_file() else 'Sin'",
    "glob": "import glob\nop = 'Cos' if glob.glob('n*.py') else 'Sin'",
    "open": "try: open('new.py').close(); op = 'Cos'\nexcept OSError: op = 'Sin'",
    "import": "try: from new import op\nexcept ImportError: op = 'Sin'",
}


def test_a_file_that_appears(project):
    for name, code in PROBES.items():
        project.page(snippet(code), f"{name}/page")
    project.page(".. toctree::\n   :glob:\n\n   */page")
    for op in ("Sin", "Cos"):
        build = project.build_cleanly("text")
        assert [name for name in PROBES if op not in build.read(f"{name}/page.txt")] == []
        for name in PROBES:
            project.write(f"{name}/new.py", "op = 'Cos'")


LOADERS = [
    "import runpy\nop = runpy.run_path('net.py')['op']",
    "from importlib.util import *\nspec = spec_from_file_location('n', 'net.py')\n"
    "spec.loader.exec_module(net := module_from_spec(spec))\nop = net.op",
    "from net import op",
    "import os\nop = os.read(os.open('net.py', os.O_RDONLY), 99).decode()[6:9]",
]


def test_a_module_however_it_is_loaded(project):
    """The edit keeps the size and the time, so Python itself would trust the old bytecode."""
    project.page("".join(map(snippet, LOADERS)))
    for op in ("Sin", "Cos"):
        os.utime(path := project.write("net.py", f"op = {op!r}"), (1e9, 1e9))
        if op == "Sin":
            py_compile.compile(path)
        assert project.build_cleanly("text").text.count(op) == len(LOADERS)


def test_one_snippet_in_two_folders(project):
    for op in ("Sin", "Cos"):
        project.page(snippet("import os\nop = os.path.basename(os.getcwd())"), f"{op}/page")
    project.page(".. toctree::\n   :glob:\n\n   */page")
    build = project.build_cleanly("text")
    assert ("Sin" in build.read("Sin/page.txt"), "Cos" in build.read("Cos/page.txt")) == (
        True,
        True,
    )


def test_a_file_that_a_cached_snippet_left(project):
    writer = snippet("op = 'Sin'\nwith open('left.txt', 'w') as file: file.write('Cos')")
    project.page(writer)
    project.build_cleanly("text")
    (project.root / "left.txt").unlink()
    project.page(writer + snippet("op = open('left.txt').read()"))
    assert "Cos" in project.build_cleanly("text").text


def test_external_data_that_appears(project):
    for name, fill in (("a", 0), ("b", 1)):
        model = chain(["Neg"])
        model.graph.node[0].input.append("w")
        model.graph.initializer.append(tensor("w", np.full(999, fill)))
        onnx.save(model, project.root / f"{name}.onnx", save_as_external_data=True, location=name)
    (project.root / "b").rename(project.root / "later")
    project.page(".. onnx-diff:: a.onnx b.onnx")
    assert "not compared" in project.build_cleanly("text").text
    (project.root / "later").rename(project.root / "b")
    assert "other values" in project.build_cleanly("text").text


@pytest.mark.parametrize("between", [{"builder": "html"}, {"builder": "text", "STOP": "1"}])
def test_a_page_that_another_build_has_read(project, between):
    project.configure("""
        import os
        def setup(app):
            app.connect("write-started", lambda *_: os.environ.get("STOP") and os._exit(1))
    """)
    project.page(".. onnx-text:: m.onnx")
    project.write("m.onnx", chain(["Sin"]))
    project.build_cleanly("text")
    project.write("m.onnx", chain(["Cos"]))
    project.build(**between)
    assert "Cos" in project.build_cleanly("text").text


def test_the_api_twice_in_one_process(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "lib")
    (tmp_path / "lib").mkdir()
    script = tmp_path / "build.py"
    script.write_text(f"from kept_net import op\nmodel = {GRAPH!r}.replace('OP', op)")
    for op in ("Sin", "Cos"):
        (tmp_path / "lib" / "kept_net.py").write_text(f"op = {op!r}")
        assert op in sphinx_onnx.to_text(script)


DIRECTIVES = [
    ".. onnx-dot:: m.onnx\n\n",
    ".. onnx-diff:: m.onnx other.onnx\n   :view: summary\n\n",
    snippet("from net import op"),
    snippet("import os\nop = open('data.txt').read() if os.path.exists('data.txt') else 'Abs'"),
    snippet("op = 'Exp'") + snippet("import net\nop = max(op, net.op)", ":context:"),
    ".. onnx-summary::\n\n   import onnx\n   model = onnx.load('other.onnx')\n\n",
    ".. onnx-table:: zoo/*.onnx\n   :columns: name, nodes\n   :extra: scores.csv\n\n",
    "It has :onnx-value:`m.onnx nodes` and :onnx-value:`zoo/kept.onnx nodes` nodes.\n\n",
    "Of :onnx-value:`@it nodes`\n" + "-" * 30 + "\n\n.. onnx-text:: other.onnx\n   :id: it\n\n",
    ".. onnx-table:: zoo/**/*.onnx\n   :columns: name, nodes\n   :sort: nodes\n\n",
]
OPS = st.sampled_from(["Sin", "Cos", "Tan", "Neg"])
CHAINS = st.lists(OPS, min_size=1, max_size=4)
PAGES = st.lists(st.sampled_from(DIRECTIVES), min_size=1, max_size=4)
BUILDERS = st.sampled_from([["html"], ["text"], ["text", "html"], ["html", "text"]])
SUFFIXES = {"html": "html", "text": "txt"}


class Author(RuleBasedStateMachine):
    """Each rule edits the project, and then builds it."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.project = Project(self.folder / "docs")
        self.project.write("net.py", "op = 'Abs'")
        self.project.write("scores.csv", "model,score\nkept,1")
        for name in ("m.onnx", "other.onnx", "zoo/kept.onnx", "zoo/a.onnx"):
            self.project.write(name, chain(["Abs"]))
        self.project.page(".. toctree::\n\n   one\n   two")
        self.project.page("".join(DIRECTIVES[::2]), "one")
        self.project.page("".join(DIRECTIVES[1::2]), "two")
        self.project.build_cleanly("html")

    def teardown(self):
        shutil.rmtree(self.folder)

    def check(self, builders):
        clean = self.folder / "clean"
        for builder in builders:
            builds = [self.project.build_cleanly(builder, out=out) for out in (None, clean)]
            for page in ("one", "two"):
                kept, fresh = (build.read(f"{page}.{SUFFIXES[builder]}") for build in builds)
                assert kept == fresh
        shutil.rmtree(clean)

    def save(self, name, content, is_backdated):
        path = self.project.write(name, content)
        if is_backdated:  # as after unpacking an archive
            os.utime(path, (1e9, 1e9))

    @rule(
        name=st.sampled_from(["m", "other", "zoo/kept"]),
        ops=CHAINS,
        old=st.booleans(),
        builders=BUILDERS,
    )
    def edit_model(self, name, ops, old, builders):
        self.save(f"{name}.onnx", chain(ops), old)
        self.check(builders)

    @rule(
        name=st.sampled_from(["a", "b", "inner/c"]),
        ops=CHAINS,
        old=st.booleans(),
        builders=BUILDERS,
    )
    def join_or_leave_the_zoo(self, name, ops, old, builders):
        if (path := self.project.root / "zoo" / f"{name}.onnx").exists():
            path.unlink()
        else:
            self.save(f"zoo/{name}.onnx", chain(ops), old)
        self.check(builders)

    @rule(score=st.integers(2, 9), old=st.booleans(), builders=BUILDERS)
    def edit_scores(self, score, old, builders):
        self.save("scores.csv", f"model,score\nkept,{score}", old)
        self.check(builders)

    @rule(op=OPS, old=st.booleans(), builders=BUILDERS)
    def edit_module(self, op, old, builders):
        self.save("net.py", f"op = {op!r}", old)
        self.check(builders)

    @rule(op=OPS | st.none(), old=st.booleans(), builders=BUILDERS)
    def edit_data(self, op, old, builders):
        self.save("data.txt", op or "", old)
        if op is None:
            (self.project.root / "data.txt").unlink()
        self.check(builders)

    @rule(name=st.sampled_from(["one", "two"]), directives=PAGES, builders=BUILDERS)
    def edit_page(self, name, directives, builders):
        self.project.page("".join(directives), name)
        self.check(builders)


def test_any_order_of_edits_and_builders():
    settings = hypothesis.settings(
        max_examples=max(2, hypothesis.settings().max_examples // 30),
        stateful_step_count=6,
        phases=[hypothesis.Phase.generate],
    )
    run_state_machine_as_test(Author, settings=settings)


def test_the_edits_of_a_zoo():
    """The few random walks of a quick run may miss these."""
    author = Author()
    author.join_or_leave_the_zoo("inner/c", ["Sin", "Cos"], True, ["html"])
    author.edit_model("zoo/kept", ["Sin", "Cos", "Tan"], True, ["html"])
    author.edit_scores(5, True, ["html"])
    author.teardown()
