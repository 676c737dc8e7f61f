import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from models import CNN, EXAMPLES, IRIS, chain

import sphinx_onnx
from sphinx_onnx.cli import main


@pytest.fixture
def run(capsys):
    def call(*words):
        status = main(list(map(str, words)))
        return status, *capsys.readouterr()

    return call


def test_text_is_that_of_the_python_calls(run):
    assert (
        run("text", "--links", CNN, "--shapes", "no")[1]
        == sphinx_onnx.to_text(CNN, links=True, shapes=False) + "\n"
    )
    assert (
        run("tree", IRIS, "--sample", "-1,2,3,4")[1]
        == sphinx_onnx.tree_to_text(IRIS, sample=[-1, 2, 3, 4]) + "\n"
    )
    assert run("summary", CNN)[1] == sphinx_onnx.summarize(CNN).text + "\n"
    assert run("dot", CNN, "--depth", "1")[1] == sphinx_onnx.draw(CNN, depth=1).dot


@pytest.mark.parametrize(
    ("suffix", "start"),
    [
        ("SVG", b"<svg"),
        ("png", b"\x89PNG"),
        ("pdf", b"%PDF"),
        ("dot", b"digraph"),
        ("json", b"{"),
        ("html", b"<!doctype"),
    ],
)
@pytest.mark.parametrize("words", [("dot", CNN), ("tree", IRIS), ("diff", CNN, IRIS)])
def test_suffix_picks_the_format(run, tmp_path, words, suffix, start):
    assert run(*words, "-o", tmp_path / f"out.{suffix}") == (0, "", "")
    assert (tmp_path / f"out.{suffix}").read_bytes().startswith(start)


def test_a_repeated_list_adds_up(run):
    assert run("text", CNN, "--hide", "Relu", "--hide", "Conv") == run(
        "text", CNN, "--hide", "Relu, Conv"
    )


def test_text_and_data_files(run, tmp_path):
    run("dot", CNN, "-o", tmp_path / "a.txt")
    run("summary", CNN, "-o", tmp_path / "a.json")
    assert (tmp_path / "a.txt").read_text() == sphinx_onnx.to_text(CNN) + "\n"
    assert json.loads((tmp_path / "a.json").read_text()) == sphinx_onnx.summarize(CNN).data


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["dot", "absent.onnx"], "does not exist"),
        (["dot", CNN, "--depth", "deep"], "cannot be 'deep'"),
        (["dot", CNN, "--dept", "1"], "--dept"),
        (["dot", CNN, "--scope", "blcks"], "nearest: blocks"),
        (["dot", CNN, "-o", "out.bmp"], "names no format"),
        (["dot", CNN, "-o", "no/folder/out.svg"], "cannot be written"),
        (["dot", CNN, "--dot-command", "no-such-dot", "-o", "out.pdf"], "cannot be run"),
        (["text", CNN, "-o", "out.svg"], "is text"),
        (["tree", CNN], "no tree ensemble"),
        (["diff", CNN], "needs two models"),
        ([], "required"),
    ],
)
def test_failure_is_one_line(run, words, cause):
    status, out, err = run(*words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_one_script_may_define_both_models(run, tmp_path):
    script = tmp_path / "pair.py"
    script.write_text(f"before, after = {[str(CNN), str(IRIS)]}\n")
    assert run("diff", script) == run("diff", CNN, "--view", "text", IRIS)


def test_never_overwrites_what_it_must_not(run, tmp_path):
    model, other = tmp_path / "model.json", tmp_path / "old.svg"
    shutil.copy(CNN, model)
    other.write_text("old")
    assert "is an input" in run("dot", model, "-o", tmp_path / "." / "model.json")[2]
    assert "exists" in run("dot", CNN, "-o", other, "--no-clobber")[2]
    assert (model.read_bytes(), other.read_text()) == (CNN.read_bytes(), "old")


def test_exit_code_tells_a_difference(run, tmp_path):
    older = chain(["Neg"])
    (tmp_path / "a.onnx").write_bytes(older.SerializeToString())
    older.opset_import[0].version = 13
    (tmp_path / "b.onnx").write_bytes(older.SerializeToString())
    assert run("diff", "--exit-code", CNN, CNN)[0] == 0
    assert run("diff", CNN, IRIS)[0] == 0
    assert run("diff", "--exit-code", CNN, EXAMPLES / "unet.onnx")[0] == 1
    assert run("diff", "--exit-code", tmp_path / "a.onnx", tmp_path / "b.onnx")[0] == 1


def test_runs_a_script_as_a_module_with_any_terminal_encoding(tmp_path):
    script = tmp_path / "make.py"
    script.write_text(f"def build():\n    return {str(IRIS)!r}\n")
    command = [sys.executable, "-X", "utf8=0", "-m", "sphinx_onnx", "tree", f"{script}:build"]
    done = subprocess.run(command, capture_output=True, env={"PYTHONIOENCODING": "ascii"})
    assert "├─ true" in done.stdout.decode()


def test_system_graphviz_draws_the_same_boxes(run, program, tmp_path):
    assert run("dot", CNN, "--dot-command", program("dot"), "-o", tmp_path / "a.json")[0] == 0
    assert json.loads((tmp_path / "a.json").read_text()) == sphinx_onnx.draw(CNN).data


def test_output_that_cannot_be_written_is_one_line():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "sphinx_onnx", "text", CNN]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "No space left" in line) == (2, True)


def test_a_tilde_is_the_home_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run("dot", CNN, "-o", "~/figure.svg")[0] == 0
    assert (tmp_path / "figure.svg").read_text("utf-8").startswith("<svg")


def test_a_closed_pipe_as_windows_reports_it(monkeypatch, tmp_path):
    def refuse(text):
        raise OSError(errno.EINVAL, "Invalid argument")

    with (tmp_path / "pipe").open("w") as pipe:
        monkeypatch.setattr(sys, "stdout", SimpleNamespace(write=refuse, fileno=pipe.fileno))
        assert main(["text", str(CNN)]) == 0


def test_a_file_that_windows_will_not_replace(monkeypatch, tmp_path):
    def refuse(*paths):
        raise PermissionError(errno.EACCES, "Access is denied")

    (tmp_path / "a.txt").write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    assert main(["text", str(CNN), "-o", str(tmp_path / "a.txt")]) == 0
    assert ["Conv" in path.read_text("utf-8") for path in tmp_path.iterdir()] == [True]


def test_dot_on_a_terminal_says_how_to_get_a_picture(run, monkeypatch):
    _, source, said = run("dot", CNN)
    assert not said
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    _, shown, said = run("dot", CNN)
    assert shown == source
    assert "for a picture, add -o" in said
    assert not run("text", CNN)[2]


def test_a_slow_command_says_what_it_does_on_a_terminal(run, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("slow.py").write_text(f"import time\ntime.sleep(1.5)\nmodel = {str(CNN)!r}")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, *shown, cleared, rest = run("summary", "slow.py")[2].split("\r")
    assert shown[0] == "sphinx-onnx: counting slow.py, 1 s"
    assert (cleared.strip(), rest) == ("", "")
