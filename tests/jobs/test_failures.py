"""Bugs, dead workers and interrupts: nothing is hidden, kept or left running."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from models import AFFINE, CNN, ROOT, VIT, chain

SLEEPER = """
.. onnx-text::

   import subprocess, sys
   subprocess.run([sys.executable, "-c", "import time; time.sleep(600)", "the-child"])
"""


@pytest.fixture
def sabotage(tmp_path):
    """Return the environment of a copy of the package whose shape inference first runs `code`."""

    def make(code):
        copy = shutil.copytree(ROOT / "sphinx_onnx", tmp_path / "copy" / "sphinx_onnx")
        with (copy / "shapes" / "inference.py").open("a") as source:
            source.write("\nimport os\n_infer = infer\n")
            source.write(f"def infer(*args):\n    {code}\n    return _infer(*args)\n")
        return {"PYTHONPATH": str(copy.parent)}

    return make


def test_our_bug_is_one_warning_that_says_so(project, sabotage):
    project.write("m.onnx", CNN)
    project.page(".. onnx-text:: m.onnx\n\nThe rest of the page.")
    broken = sabotage("typo")
    quiet, verbose = project.build("text", **broken), project.build("text", "-v", **broken)
    (warning,) = quiet.warnings
    assert "index.rst:4" in warning
    assert "this is a bug in sphinx-onnx: NameError" in warning
    assert "[onnx.internal]" in warning
    assert "The rest of the page." in quiet.text
    assert ("Traceback" in quiet.output, "Traceback" in verbose.output) == (False, True)


def test_in_python_our_bug_is_the_cause(sabotage, tmp_path):
    code = f"""if True:
        import sphinx_onnx
        try:
            sphinx_onnx.to_text({AFFINE!r})
        except sphinx_onnx.Error as error:
            print(type(error.__cause__).__name__, "in infer" in str(error.__cause__.__cause__))
    """
    environment = os.environ | sabotage("typo")
    said = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=tmp_path)
    assert said.split() == [b"NameError", b"True"]


def test_a_lesser_result_says_so_and_is_not_kept(project, sabotage):
    project.page(f".. onnx-text::\n\n   {AFFINE}")
    broken = sabotage("os.environ.get('CRASH') and os.abort()")
    lesser = project.build("text", CRASH="1", **broken)
    assert ["[onnx.shapes]" in warning for warning in lesser.warnings] == [True]
    assert "inferred shapes not shown" in lesser.text
    assert "Z: float32[N, 2]" in project.build_cleanly("text", **broken).text


def test_a_worker_that_is_killed_gets_one_more_try(project, sabotage, tmp_path):
    project.page(f".. onnx-text::\n\n   {AFFINE}")
    flag = str(tmp_path / "killed")
    broken = sabotage(f"os.path.exists({flag!r}) or [os.mkdir({flag!r}), os.kill(os.getpid(), 9)]")
    assert "Z: float32[N, 2]" in project.build_cleanly("text", **broken).text
    assert (tmp_path / "killed").exists()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def test_a_project_with_no_directive_starts_no_process(project):
    project.configure("""
        import sys
        def note(event, arguments):
            if event == "subprocess.Popen" and "sphinx_onnx" in str(arguments[1]):
                print("a worker starts")
        sys.addaudithook(note)
    """)
    project.page("Words about onnx-runtime.")
    assert "a worker starts" not in project.build_cleanly("text").output
    project.page(f".. onnx-text::\n\n   {AFFINE}")
    assert "a worker starts" in project.build_cleanly("text").output


def test_the_longest_job_starts_first_whatever_the_files_weigh(project):
    project.configure("""
        from sphinx_onnx import workers
        from sphinx_onnx.jobs import producer
        workers.THREADS, produce = 1, producer.produce
        producer.produce = lambda job, cache: print(f"<{job.name}>") or produce(job, cache)
    """)
    padded = chain(["Neg"] * 2)
    padded.doc_string = "words " * 10_000
    for name, model in {"a": padded, "b": chain(["Neg"] * 99), "c": chain(["Neg"] * 200)}.items():
        project.write(f"{name}.onnx", model)
    project.page(".. onnx-text:: c.onnx\n.. onnx-dot:: a.onnx\n.. onnx-dot:: b.onnx")
    assert re.findall("<(.)>", project.build_cleanly().output) == ["b", "a", "c"]


def workers_of(build, module):
    def is_worker(process):
        try:
            return module in process.cmdline()
        except psutil.Error:
            return False

    return wait_for(
        lambda: [p for p in psutil.Process(build.pid).children(recursive=True) if is_worker(p)]
    )


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", ["wait", "kill"])
def test_no_process_outlives_a_build(project, ending):
    project.write("m.onnx", VIT)
    project.page(".. onnx-dot:: m.onnx")
    build = subprocess.Popen(project.command("latex", "-q"))
    workers_of(build, "sphinx_onnx.output.embedded_graphviz")
    started = psutil.Process(build.pid).children(recursive=True)
    getattr(build, ending)()
    build.wait()
    assert wait_for(lambda: all(map(has_ended, started)))
    assert "× 12" in project.build_cleanly().read()


@pytest.mark.parametrize(
    "module", ["sphinx_onnx.jobs.maker", "sphinx_onnx.output.embedded_graphviz"]
)
def test_a_killed_worker_leaves_nothing_wrong(project, module, tmp_path):
    project.write("m.onnx", VIT)
    project.page(".. onnx-dot:: m.onnx")
    builder = "latex" if module.endswith("embedded_graphviz") else "html"
    build = subprocess.Popen(project.command(builder, "-q", "-W"))
    workers_of(build, module)[0].kill()
    assert build.wait() == 0
    page = project.build_cleanly().read()
    shutil.rmtree(project.out)
    assert page == project.build_cleanly().read()


def hear_ctrl_c():
    """Undo what a shell does to the programs that it starts in the background."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_snippet_s_children_end_with_the_build(project, ending):
    project.page(SLEEPER)
    command = project.command("text", "-q")
    build = subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=hear_ctrl_c)
    workers_of(build, "the-child")
    started = psutil.Process(build.pid).children(recursive=True)
    build.send_signal(ending)
    assert build.wait(60) != 0
    assert wait_for(lambda: all(map(has_ended, started)))


def test_ctrl_c_does_not_wait_for_a_job(project, sabotage, tmp_path):
    project.page(f".. onnx-text::\n\n   {AFFINE}")
    broken = sabotage(f"os.mkdir({str(tmp_path / 'busy')!r}); __import__('time').sleep(600)")
    build = subprocess.Popen(
        project.command("text", "-q"),
        env=os.environ | broken,
        cwd=tmp_path,
        stderr=subprocess.DEVNULL,
        preexec_fn=hear_ctrl_c,
    )
    wait_for((tmp_path / "busy").exists)
    started = psutil.Process(build.pid).children(recursive=True)
    build.send_signal(signal.SIGINT)
    assert build.wait(60) != 0
    assert wait_for(lambda: all(map(has_ended, started)))
