"""`git:` sources, `/dev/null` and `--fail-on`."""

import gzip
import os
import tracemalloc

import numpy as np
import pytest
from models import AFFINE, CNN, model_of, tensor
from onnx import helper
from projects import Project
from repositories import NET, net

import sphinx_onnx


@pytest.mark.parametrize(
    ("after", "statuses"), [(net(), (0, 0)), (net(1), (0, 1)), (net(given="z"), (1, 1))]
)
def test_the_gate_of_a_diff(repo, run, after, statuses):
    repo.save("a.onnx", net())
    repo.save("b.onnx", after)
    gates = (["--fail-on", "breaking"], ["--fail-on=Change"], ["--exit-code"], [])
    found = [run("diff", "a.onnx", *gate, "b.onnx")[0] for gate in gates]
    assert found == [*statuses, statuses[1], 0]


@pytest.mark.parametrize("view", ["text", "summary", "side-by-side", "merged"])
def test_a_deleted_model_breaks_and_an_added_one_does_not(view):
    added = sphinx_onnx.compare("/dev/null", CNN, view=view)
    deleted = sphinx_onnx.compare(CNN, "/dev/null", view=view)
    assert len(added.added) == len(deleted.removed) == 23
    assert (added.breaking, added.removed, deleted.added) == ([], [], [])
    assert [(each["what"], each["reason"]) for each in deleted.breaking] == [("model", "deleted")]
    assert added.figure.data["differs"] and "opset" not in added.text + deleted.text
    assert deleted.figure.data["breaking"] == deleted.breaking


def test_two_absent_sides_are_refused(run):
    status, _, said = run("diff", "/dev/null", "/dev/null")
    assert status == 2 and "give one model" in said


def test_a_revision_has_its_own_external_data(either):
    either.save(NET, net(), "w.data")
    either.commit("v1")
    either.save(NET, net(1), "w.data")
    assert "1 weight has other values" in sphinx_onnx.compare(f"git:v1:{NET}", NET).text
    assert "no difference" in sphinx_onnx.compare(f"git:v1:{NET}", f"git::{NET}").text
    assert sphinx_onnx.summarize(f"git:v1:{NET}").parameters == 1024


def test_the_path_is_as_git_takes_it(repo, monkeypatch):
    repo.save("a/n:1.onnx", net())
    repo.save("b/n.ONNXTXT.gz", gzip.compress(AFFINE.encode()))
    (repo.root / "latest").symlink_to("a")
    repo.commit()
    monkeypatch.chdir("a")
    for spelt in ("HEAD:a/n:1.onnx", "HEAD:./n:1.onnx", "main^{/change|:}:latest/n:1.onnx"):
        assert sphinx_onnx.to_text(f"git:{spelt}") == sphinx_onnx.to_text(net())
    assert "MatMul" in sphinx_onnx.to_text("git:@:../b/n.ONNXTXT.gz")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("git:v9:net.onnx", "git knows no revision 'v9'"),
        ("git:--output=made:net.onnx", "git knows no revision"),
        ("git:HEAD:nets.onnx", "nearest: net.onnx"),
        ("git:HEAD:../net.onnx", "is no file of that revision"),
        ("git:HEAD", "write git:REVISION:PATH"),
        ("git:HEAD:make.py", "holds no ONNX model"),
        ("git:HEAD:out.onnx", "a link to no file of the repository"),
    ],
)
def test_a_bad_source_costs_one_message(repo, run, source, words):
    repo.save("net.onnx", net())
    repo.save("make.py", b"open('made', 'w')")
    (repo.root / "out.onnx").symlink_to(CNN)
    repo.commit()
    status, _, said = run("text", source)
    assert (status, said.count("\n")) == (2, 1) and words in said
    assert not repo.git("status", "--short")


def test_external_data_stays_in_the_models_folder(repo):
    repo.save(NET, net(), "../w.data")
    repo.commit()
    assert "not compared" in sphinx_onnx.compare(f"git:HEAD:{NET}", f"git:HEAD:{NET}").text


def test_missing_lfs_data_is_a_warning_that_no_gate_passes(lfs, run):
    lfs.save("n.onnx", net(), "w.data")
    lfs.commit()
    lfs.lfs_object("HEAD", "w.data").unlink()
    status, text, said = run("diff", "git:HEAD:n.onnx", "n.onnx")
    assert status == 0 and "not compared" in text
    assert said.count("\n") == 1 and "git lfs fetch" in said
    assert run("diff", "git:HEAD:n.onnx", "n.onnx", "--fail-on", "change")[0] == 2


def test_a_pointer_in_place_of_data_is_not_taken_for_weights(lfs):
    lfs.save("a/n.onnx", net(), "w.data")
    lfs.commit()
    lfs.save("b/n.onnx", net(), "w.data")
    lfs.save("b/w.data", lfs.run("show", "HEAD:a/w.data").stdout.encode())
    comparison = sphinx_onnx.compare("a/n.onnx", "b/n.onnx")
    assert not comparison.changed and "not compared" in comparison.text


def test_lfs_objects_are_found_from_a_worktree_and_in_moved_storage(lfs, monkeypatch, tmp_path):
    lfs.git("config", "lfs.storage", "elsewhere")
    lfs.save(NET, net())
    lfs.commit()
    lfs.git("worktree", "add", "-q", tmp_path / "second")
    monkeypatch.chdir(tmp_path / "second")
    assert "MatMul" in sphinx_onnx.to_text(f"git:HEAD:{NET}")


def test_a_large_blob_is_not_held_in_memory(repo):
    weight = tensor("w", np.zeros((4096, 4096)))
    repo.save("n.onnx", model_of([helper.make_node("Add", ["x", "w"], ["y"])], weights=[weight]))
    repo.commit()
    tracemalloc.start()
    try:
        assert "no difference" in sphinx_onnx.compare("git:HEAD:n.onnx", "n.onnx").text
        assert tracemalloc.get_traced_memory()[1] < len(weight.raw_data) / 4
    finally:
        tracemalloc.stop()


def test_a_page_follows_its_revision(either):
    project, path = Project(either.root / "docs"), {"PATH": os.environ["PATH"]}
    project.out = either.root.with_name("out")
    project.page(f'.. onnx-diff:: "git:stable:{NET}" "../{NET}"\n   :view: summary\n')
    project.page(f".. onnx-text:: git:stable:../{NET}\n\n.. onnx-diff:: /dev/null n.onnx", "more")
    project.write("more.rst", ":orphan:\n\n" + (project.root / "more.rst").read_text())
    project.write("n.onnx", net())
    either.save(NET, net(), "w.data")
    either.commit("stable")
    either.save(NET, net(1, "Tanh"), "w.data")
    either.commit()
    build = project.build_cleanly("text", **path)
    assert "other values" in build.text and "Tanh" not in build.read("more.txt")
    assert "nodes: 2 added" in build.read("more.txt")
    assert "0 changed" in project.build_cleanly("text", **path).output
    either.git("tag", "-f", "stable")
    build = project.build_cleanly("text", **path)
    assert "no difference" in build.text and "Tanh" in build.read("more.txt")
    (warning, *others) = project.build("text").warnings
    assert "index.rst:4" in warning and "git cannot be run" in warning and len(others) == 1
