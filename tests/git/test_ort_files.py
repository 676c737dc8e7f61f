"""An .ort file is a model to git sources and to reviews."""

from converting import converted
from repositories import net

from sphinx_onnx import compare


def test_a_review_and_a_revision(repo, run):
    converted(net(), repo.root / "net.ort")
    repo.commit("v1")
    converted(net(seed=1, op="Tanh"), repo.root / "net.ort")
    text = compare("git:v1:net.ort", "net.ort", view="summary").text
    assert "Tanh" in text and "other" in text
    status, report, _ = run("review", "v1", "--fail-on", "change")
    assert status == 1 and "**Changed** `net.ort`" in report


def test_a_review_passes_over_an_untouched_file(repo, run):
    converted(net(), repo.root / "net.ort")
    repo.commit("v1")
    repo.save("notes.bin", b"\0")
    repo.commit()
    assert "none changed" in run("review", "v1")[1]
