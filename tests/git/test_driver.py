"""`git-diff`, as git itself calls it."""

import subprocess

import pytest
from repositories import COMMAND, NET, net


@pytest.fixture
def driven(either):
    with (either.root / ".gitattributes").open("a") as attributes:
        attributes.write("*.onnx diff=onnx\n")
    either.git("config", "diff.onnx.command", f"{COMMAND} git-diff --view summary")
    either.git("config", "diff.onnx.textconv", f"{COMMAND} text --max-lines all --")
    return either


def test_each_side_has_the_external_data_of_its_revision(driven):
    driven.save(NET, net(), "w.data")
    driven.commit("v1")
    driven.save(NET, net(op="Tanh"), "w.data")
    done = driven.run("diff")
    assert f"diff --onnx a/{NET} b/{NET}" in done.stdout and "Relu became Tanh" in done.stdout
    assert "values" not in done.stdout and not done.stderr
    driven.commit()
    driven.save(NET, net(1, "Erf"), "w.data")
    driven.commit()
    assert "1 weight has other values" in driven.git("diff", "v1", "HEAD")
    assert "+Erf(h)" in driven.git("show")


def test_data_of_an_unknown_revision_is_not_guessed(driven):
    for seed in (0, 1):
        driven.save(NET, net(seed), "w.data")
        driven.commit()
    driven.save(NET, net(1, "Tanh"), "w.data")
    done = driven.run("diff", "HEAD~")
    assert "not compared" in done.stdout and "has several versions" in done.stderr


def test_added_deleted_renamed_and_damaged_files_are_all_shown(driven):
    for seed, name in enumerate(["--help.onnx", "a.onnx", "deleted.onnx", "old.onnx"]):
        driven.save(name, net(seed))
    driven.commit()
    driven.save("--help.onnx", net(9))
    driven.save("a.onnx", b"PK\3\4")
    (driven.root / "deleted.onnx").unlink()
    driven.save(NET, net(8))
    driven.git("mv", "old.onnx", "z new.onnx")
    driven.git("add", "-A")
    done = driven.run("diff", "--cached")
    parts = dict(part.split("\n", 1) for part in done.stdout.split("diff --onnx a/")[1:])
    assert "other values" in parts["--help.onnx b/--help.onnx"]
    assert "can break callers" in parts["deleted.onnx b/deleted.onnx"]
    assert "nodes: 2 added" in parts[f"{NET} b/{NET}"]
    assert "no difference" in parts["old.onnx b/z new.onnx"]
    assert done.stderr.count("\n") == 1 and "'b/a.onnx' is a zip archive" in done.stderr


def test_an_unmerged_path(driven):
    driven.save(NET, net())
    driven.commit("base")
    driven.save(NET, net(1))
    driven.commit("ours")
    driven.git("switch", "-qc", "other", "base")
    driven.save(NET, net(2))
    driven.commit()
    with pytest.raises(subprocess.CalledProcessError):
        driven.git("merge", "ours")
    assert f"Unmerged path {NET}" in driven.git("diff", "--cached")


def test_a_link_is_told_by_its_target(driven):
    (driven.root / "latest.onnx").symlink_to("v1.onnx")
    driven.git("add", "-A")
    assert "no file → a link to 'v1.onnx'" in driven.git("diff", "--cached")


def test_pointers_are_followed_where_git_does_not(lfs, monkeypatch):
    lfs.save(NET, net())
    lfs.commit()
    lfs.save(NET, net(1))
    lfs.commit()
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", f"{COMMAND} git-diff")
    assert "other values" in lfs.git("diff", "HEAD~", "HEAD")
    lfs.lfs_object("HEAD~", NET).unlink()
    assert "Git LFS object is not on disk" in lfs.run("diff", "HEAD~", "HEAD").stderr


def test_two_files_are_for_diff(run):
    status, _, said = run("git-diff", "a.onnx", "b.onnx")
    assert status == 2 and "sphinx-onnx diff" in said
