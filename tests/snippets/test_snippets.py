import re
import textwrap

import pytest
from models import chain

PRE_CODE = '''
onnx_pre_code = """
from onnx import helper
def one(op):
    with open(RUNS, "a") as runs:
        runs.write(op + " ")
    return helper.make_node(op, ["x"], ["y"])
"""
'''


def directive(code, *options, name="text"):
    lines = [f".. onnx-{name}::", *(f"   :{option}" for option in options), ""]
    return "\n".join([*lines, textwrap.indent(textwrap.dedent(code).strip(), "   "), "", ""])


@pytest.fixture
def runs(project):
    """Give snippets `one(op)`, and return a function that tells which calls were made since."""
    log = project.root.with_name("runs.txt")
    project.configure(f"{PRE_CODE}onnx_pre_code += {f'RUNS = {str(log)!r}'!r}\n")

    def since():
        found = log.read_text().split() if log.exists() else []
        log.unlink(missing_ok=True)
        return found

    return since


def operators(build):
    return re.findall(r"(\w+)\(x\) ->", build.text)


def test_sources_and_options(project, runs):
    project.write("m.onnx", chain(["Tan"]))
    project.write(
        "make.py", "\ufeffmodel = one('Abs')\r\ndef build():\r\n    return one('Exp')\r\n"
    )
    project.page(
        ".. onnx-text:: make.py\n.. onnx-text:: make.py:build\n\n"
        + directive("print('noise')\nnet = one('Log')", "variable: net", "show-source:")
        + directive("model = 'm.onnx'", "process:")
        + directive("before, after = one('Sin'), one('Cos')", "view: summary", name="diff")
    )
    build = project.build_cleanly("text")
    assert operators(build) == ["Abs", "Exp", "Log", "Tan"]
    assert "net = one('Log')" in build.text
    assert "Sin became Cos" in build.text
    assert "noise" not in build.output


def test_real_exporters(project):
    tree = """
        import numpy, skl2onnx
        from sklearn.tree import DecisionTreeRegressor
        x = numpy.array([[0], [1]], "float32")
        model = skl2onnx.to_onnx(DecisionTreeRegressor().fit(x, [3, 5]), x)
    """
    script = """
        from onnxscript import script, opset18 as op
        @script()
        def model(x):
            return op.Softplus(x)
    """
    ir = "import onnx_ir\nmodel = onnx_ir.from_proto(model.to_model_proto())"
    project.page(directive(tree, name="tree") + directive(script) + directive(ir, "context:"))
    build = project.build_cleanly("text")
    assert "x0 <= 0.5" in build.text
    assert operators(build) == ["Softplus"] * 2


def test_context_and_shared_worker(project, runs):
    project.page(
        directive("import os\nop, first = 'Abs', os.getpid()\nmodel = one(op)")
        + directive("model = one(globals().get('op', 'Neg'))")
        + directive("model = one(op if os.getpid() == first else 'Tan')", "context:")
        + directive("model = one(globals().get('op', 'Exp'))", "context: reset")
        + directive("model = one(globals().get('op', 'Log'))", "context:")
    )
    assert operators(project.build_cleanly("text")) == ["Abs", "Neg", "Abs", "Exp", "Log"]


def test_cached_but_never_stale(project, runs):
    def rebuilt(*flags):
        return operators(project.build_cleanly("text", *flags)), runs()

    def page(first="Abs", prose="Before."):
        project.page(
            f"{prose}\n\n"
            + directive(f"op = {first!r}\nmodel = one('Neg')")
            + directive("model = one(op)", "context:")
            + directive("import local\nmodel = one(local.OP)")
            + directive("model = one(open('op.txt').read())")
            + directive("model = one('Erf')", "depends: native.bin")
        )

    page()
    project.write("local.py", "OP = 'Sin'")
    project.write("op.txt", "Cos")
    project.write("native.bin", "1")
    everything = ["Neg", "Abs", "Sin", "Cos", "Erf"]
    assert rebuilt() == (everything, everything)
    page(prose="Other\n\nwords.")
    assert rebuilt("-E") == (everything, [])
    project.write("local.py", "OP = 'Tan'")
    assert rebuilt() == (["Neg", "Abs", "Tan", "Cos", "Erf"], ["Tan"])
    project.write("op.txt", "Exp")
    project.write("native.bin", "2")
    assert rebuilt() == (["Neg", "Abs", "Tan", "Exp", "Erf"], ["Exp", "Erf"])
    page(first="Log")
    assert rebuilt() == (["Neg", "Log", "Tan", "Exp", "Erf"], ["Neg", "Log"])


def test_a_new_package_version_or_no_cache_runs_again(project, runs, tmp_path):
    project.page(directive("model = one('Abs')"))
    project.page(
        ".. toctree::\n\n   index\n\n" + directive("model = one('Neg')", "cache: no"), "root"
    )
    installed = tmp_path / "site" / "thing-1.dist-info"
    installed.mkdir(parents=True)

    def rebuilt():
        project.build_cleanly("text", "-Droot_doc=root", PYTHONPATH=str(installed.parent))
        return runs()

    assert [rebuilt(), rebuilt()] == [["Abs", "Neg"], ["Neg"]]
    installed.rename(installed.with_name("thing-2.dist-info"))
    assert rebuilt() == ["Abs", "Neg"]


def test_hang_exit_and_crash_cost_one_warning_each(project, runs):
    project.write(
        "conf.py", (project.root / "conf.py").read_text("utf-8") + "onnx_snippet_timeout = 10"
    )
    failures = ["while True: pass", "raise SystemExit(3)", "import os; os.abort()", "input()"]
    project.page("".join(map(directive, [*failures, "model = one('Abs')"])))
    build = project.build("text")
    causes = ["ran for more than 10 s", "SystemExit", "ended its process", "EOFError"]
    assert len(build.warnings) == len(causes)
    assert all(cause in w and "[onnx.snippet]" in w for cause, w in zip(causes, build.warnings))
    assert operators(build) == ["Abs"]


def test_a_traceback_points_at_the_line(project):
    project.configure("extensions += ['myst_parser']")
    project.page(".. toctree::\n\n   notes\n\n" + directive("x = 1\n\n1 / 0", "show-source:"))
    project.write(
        "notes.md",
        "# Notes\n\n```{onnx-dot}\n:show-source:\n\nx = 1\nx(\n```\n\n```{onnx-dot}\n[][1]\n```\n",
    )
    places = [
        re.search(r"(\w+\.\w+:\d+): WARNING: the snippet raised (\w+)", w).groups()
        for w in project.build().warnings
    ]
    assert places == [
        ("index.rst:13", "ZeroDivisionError"),
        ("notes.md:7", "SyntaxError"),
        ("notes.md:11", "IndexError"),
    ]


def test_snippets_can_be_forbidden(project, runs):
    project.page(directive("model = one('Abs')"))
    (warning,) = project.build("text", "-Donnx_allow_snippets=0").warnings
    assert "onnx_allow_snippets is off" in warning
    assert runs() == []


def test_snippets_that_save_to_one_path_keep_their_own_models(project, runs):
    code = "import onnx\ngraph = helper.make_graph([one({!r})], 'g', [], [])\n"
    code += "onnx.save(helper.make_model(graph), model := 'tmp.onnx')"
    project.page(directive(code.format("Sin")) + directive(code.format("Cos")))
    for _ in range(2):
        assert operators(project.build_cleanly("text", "-E")) == ["Sin", "Cos"]


def test_files_behind_a_kept_module_a_folder_or_a_link(project, runs, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    (library / "loader.py").write_text(
        "import functools\n@functools.cache\ndef op():\n    return open('a.txt').read()"
    )
    for name, op in {
        "a.txt": "Sin",
        "data/b.txt": "Sin",
        "old.txt": "Sin",
        "new.txt": "Cos",
    }.items():
        project.write(name, op)
    (project.root / "link.txt").symlink_to("old.txt")
    unseen = "import subprocess, sys\n"
    unseen += """code = "print(open('data/b.txt').read())"\n"""
    unseen += "op = subprocess.check_output([sys.executable, '-c', code])\n"
    project.page(
        directive("import loader\nmodel = one(loader.op())")
        + directive("import loader\nmodel = one(loader.op() + '')")
        + directive(unseen + "model = one(op.decode().strip())", "depends: data")
        + directive("model = one(open('link.txt').read())")
    )
    assert operators(project.build_cleanly("text", PYTHONPATH=str(library))) == ["Sin"] * 4
    project.write("a.txt", "Cos")
    project.write("data/b.txt", "Cos")
    (project.root / "link.txt").unlink()
    (project.root / "link.txt").symlink_to("new.txt")
    assert operators(project.build_cleanly("text", PYTHONPATH=str(library))) == ["Cos"] * 4


def test_prompts_as_in_a_docstring(project):
    session = """
        >>> from onnx import helper
        >>> model = helper.make_node(
        ...     "Relu", ["x"], ["y"])
        >>> print("a => b")
        a => b
        >>> download()  # doctest: +SKIP
        >>> 1 / 0
        Traceback (most recent call last):
        ZeroDivisionError: division by zero
    """
    failing = directive(">>> a = 1\n1\n>>> b = a / 0")
    project.page(directive(session, "show-source:") + failing)
    build = project.build("text")
    assert "Relu(x) -> y" in build.text
    assert ">>> from onnx" in build.text
    assert ["index.rst:21: WARNING" in warning for warning in build.warnings] == [True]
