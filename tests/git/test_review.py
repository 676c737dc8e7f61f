import os
import re
import shlex
import urllib.parse
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from models import CNN, HOSTILE, chain
from repositories import NET, net

from sphinx_onnx.review import report

GATES = (["--fail-on", "breaking"], ["--fail-on", "change"])


def rendered(text):
    return BeautifulSoup(
        MarkdownIt("commonmark").enable("strikethrough").render(text), "html.parser"
    )


def verdicts(text):
    """Return the items of the first list, by the model's path."""
    first = rendered(text).ul
    return {item.code.text: item.text for item in first.find_all("li")} if first else {}


@pytest.mark.parametrize("head", [[], ["HEAD"]], ids=["working tree", "commit"])
def test_each_kind_of_change_has_its_verdict(either, run, head):
    for seed, name in enumerate(["same", "moved", "deleted", "broken", "retrained", "resaved"]):
        either.save(f"é {name}.onnx", net(seed))
    either.save(NET, net(), "w.data")
    either.save("mes modèles/still.onnx", net(), "still.data")
    either.commit("base")
    either.git("mv", "é moved.onnx", "./-new name.onnx")
    (either.root / "é deleted.onnx").unlink()
    either.save("é broken.onnx", net(3, given="pixels"))
    either.save("é retrained.onnx", net(10))
    resaved = net(5)
    resaved.producer_name = "another"
    either.save("é resaved.onnx", resaved)
    either.save("added.onnx", CNN.read_bytes())
    either.save(NET, net(11), "w.data")
    if head:
        either.commit()
    status, text, said = run("review", "base", *head)
    assert (status, said) == (0, "")
    assert verdicts(text) == {
        "é broken.onnx": "Breaking é broken.onnx — input x: renamed to pixels",
        "é deleted.onnx": "Breaking é deleted.onnx — deleted",
        "-new name.onnx": "Renamed -new name.onnx from é moved.onnx",
        "added.onnx": "Added added.onnx",
        NET: f"Changed {NET} — same graph; 1 weight has other values (w)",
        "é retrained.onnx": "Changed é retrained.onnx — same graph; 1 weight has other values (w)",
        "é resaved.onnx": "Equivalent é resaved.onnx — producer: none → another",
    }
    assert text.index("Equivalent") < text.index("###") < text.index("<details>")


@pytest.mark.parametrize(
    ("after", "statuses"), [(net(), [0, 0]), (net(1), [0, 1]), (net(given="z"), [1, 1])]
)
def test_the_gate(either, run, after, statuses):
    either.save(NET, net())
    either.commit()
    either.save(NET, after)
    assert [run("review", "main", *gate)[0] for gate in GATES] == statuses
    assert run("review", "main", "--exit-code")[0] == statuses[1]


def test_a_file_that_is_only_touched_is_not_listed(either, run):
    either.save(NET, net(), "w.data")
    either.commit()
    either.save(NET, net(), "w.data")
    assert "none changed" in run("review", "main")[1]


def test_a_change_that_keeps_size_and_time_is_seen(repo, run):
    repo.save(NET, net())
    os.utime(NET, (1e9, 1e9))
    repo.commit()
    repo.save(NET, net(1))
    os.utime(NET, (1e9, 1e9))
    assert list(verdicts(run("review", "main")[1])) == [NET]


def test_only_the_branchs_own_changes_count(repo, run, monkeypatch):
    repo.save("a.onnx", net())
    repo.save(NET, net())
    repo.commit()
    repo.git("branch", "work")
    repo.save("a.onnx", net(given="z"))
    repo.commit()
    repo.git("switch", "-q", "work")
    repo.save(NET, net(op="Tanh"))
    repo.commit()
    monkeypatch.chdir("mes modèles")
    for head in ([], ["work"]):
        status, text, _ = run("review", "main", *GATES[0], *head)
        assert (status, list(verdicts(text))) == (0, [NET])


@pytest.mark.parametrize("head", [[], ["HEAD"]])
def test_a_model_that_is_renamed_and_edited_is_compared(repo, run, head):
    repo.save("old.onnx", net())
    repo.commit("base")
    repo.git("mv", "old.onnx", "[n]ew *.onnx")
    repo.save("[n]ew *.onnx", net(op="Tanh"))
    repo.commit()
    (line,) = verdicts(run("review", "base", *head)[1]).values()
    assert line == "Changed [n]ew *.onnx, renamed from old.onnx — 1 Relu became Tanh"


def test_a_model_that_moves_without_its_data_fails(repo, run):
    repo.save(NET, net(), "w.data")
    repo.commit()
    repo.git("mv", NET, "net.onnx")
    status, text, said = run("review", "main", *GATES[0])
    assert status == 2 and "has lost its external data 'w.data'" in said
    assert "not compared" in verdicts(text)["net.onnx"]


def test_weights_that_git_never_had_are_said_not_to_be_compared(repo, run):
    repo.save(".gitignore", b"*.data")
    repo.save(NET, net(), "w.data")
    repo.commit()
    assert "none changed" in run("review", "main")[1]
    repo.save(NET, net(op="Tanh"), "w.data")
    status, text, _ = run("review", "main", *GATES[0])
    assert status == 0 and "weight values were not compared" in verdicts(text)[NET]


def test_a_link_changes_with_its_target(repo, run):
    repo.save("store/one", net())
    (repo.root / "latest.onnx").symlink_to("store/one")
    repo.commit()
    repo.save("store/one", net(given="z"))
    assert verdicts(run("review", "main")[1])["latest.onnx"].startswith("Breaking")


def test_a_sparse_checkout_deletes_nothing(repo, run):
    repo.save(NET, net())
    repo.commit()
    repo.git("sparse-checkout", "set", "other")
    assert not (repo.root / NET).exists() and "none changed" in run("review", "main")[1]


def test_models_that_fail_leave_the_others_and_pass_no_gate(lfs, run):
    for seed, name in enumerate(["absent", "damaged", "sound", "untouched"]):
        lfs.save(f"{name}.onnx", net(seed))
    lfs.commit("base")
    lfs.save("absent.onnx", net(7))
    lfs.save("damaged.onnx", net().SerializeToString()[:999])
    lfs.save("sound.onnx", net(8))
    lfs.save("notes.txt", b"words")
    lfs.commit()
    for name in ("absent.onnx", "untouched.onnx"):
        lfs.lfs_object("base", name).unlink()
    status, text, said = run("review", "base", "HEAD", *GATES[0])
    absent, damaged = said.splitlines()
    assert status == 2 and "git lfs fetch origin" in absent and "export it again" in damaged
    grades = [line.partition(f" {path}")[0] for path, line in verdicts(text).items()]
    assert grades == ["Not compared", "Not compared", "Changed"]
    assert "git lfs fetch origin" in text


def test_other_data_of_a_model_that_is_not_on_disk_passes_no_gate(lfs, run):
    lfs.save(NET, net(), "w.data")
    lfs.commit("base")
    lfs.save(NET, net(1), "w.data")
    lfs.commit()
    lfs.lfs_object("base", NET).unlink()
    status, text, _ = run("review", "base", "HEAD", *GATES[1])
    assert status == 2 and verdicts(text)[NET].startswith("Not compared")


@pytest.fixture
def history(repo):
    repo.save(NET, net())
    repo.commit("base")
    repo.git("branch", "old")
    repo.save(NET, net(1))
    repo.commit()
    return repo


def refusal(run, *words):
    status, text, said = run("review", *words)
    assert (status, text, said.count("\n")) == (2, "", 1)
    return said


def test_what_stops_a_review_costs_one_message(history, run, monkeypatch):
    assert "git knows no revision 'v9'" in refusal(run, "v9")
    assert "git knows no revision '--all'" in refusal(run, "--", "--all")
    assert "end the name" in refusal(run, "base", "-o", "review.html")
    monkeypatch.chdir(history.clone("--depth=1", "--no-single-branch", "--no-tags").root)
    assert "git fetch --unshallow" in refusal(run, "base")
    assert "does not reach back" in refusal(run, "origin/old")
    monkeypatch.chdir("..")
    assert "is not in a git repository" in refusal(run, "base")
    monkeypatch.setenv("PATH", "")
    assert "git cannot be run" in refusal(run, "base")


def test_a_partial_clone_fetches_nothing(history, run, monkeypatch):
    clone = history.clone("--filter=blob:none")
    monkeypatch.chdir(clone.root)
    before = clone.git("count-objects", "-v")
    status, text, said = run("review", "base")
    assert status == 2 and "partial clone" in said and list(verdicts(text)) == [NET]
    assert clone.git("count-objects", "-v") == before


def test_no_program_of_the_repository_runs(history, run, tmp_path):
    history.git("mv", NET, "moved.onnx")
    history.save("moved.onnx", net(1, "Tanh"))
    history.git("add", "-A")
    trace = tmp_path / "ran"
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {shlex.quote(str(trace))}\nexit 1\n")
    program.chmod(0o755)
    history.save(".gitattributes", b"* filter=x diff=x")
    history.save("make.py", f"open({str(trace)!r}, 'w')".encode())
    history.save("moved.onnx", net(1, "Erf"))
    for hook in ("post-index-change", "reference-transaction"):
        (history.root / ".git/hooks" / hook).symlink_to(program)
    names = "filter.x.clean filter.x.smudge diff.x.command diff.x.textconv diff.external core.pager"
    for name in (*names.split(), "core.fsmonitor"):
        history.git("config", name, program)
    for words in (["main"], ["base", "main"]):
        assert verdicts(run("review", *words)[1])
    assert run("text", "git::moved.onnx")[0] == 0
    assert not trace.exists()
    history.git("status")
    assert trace.exists()


def test_names_stay_text(repo, run):
    marks = ["`a``b", "@team", "#12", "[a](b)", "*a*", "~~a~~", "www.a.b", ":tada:", "$a$", "\n# a"]
    paths = [f"{name.replace('/', '')}.onnx" for name in (*HOSTILE, *marks)]
    for path in paths:
        repo.save(path, chain(["Neg"]))
    repo.commit()
    for path, name in zip(paths, (*HOSTILE, *marks)):
        model = chain(["Neg", name], [name, "```", "</details>"])
        model.producer_name = f"a {name} b"
        repo.save(path, model)
    assert run("review", "main", "-o", "r.md")[0] == 0
    text = (repo.root / "r.md").read_text(encoding="utf-8")
    assert set(verdicts(text)) == {path.replace("\n", r"\n") for path in paths}
    page = rendered(text)
    own = "h2 h3 p ul li strong code pre details summary picture source img"
    assert {tag.name for tag in page.find_all()} == set(own.split())
    assert len(page.find_all("details")) == len(page.find_all("img")) == len(paths)
    for tag in page.find_all("code"):
        tag.decompose()
    assert not re.search(r"[@#$`*~<\[]|www|:tada", page.text)


def test_figures_are_beside_the_report_in_light_and_dark(history, run, tmp_path):
    output = tmp_path / "la revue.md"
    assert run("review", "base", "-o", output) == (0, "", "")
    picture = rendered(output.read_text(encoding="utf-8")).picture
    assert picture.source["media"] == "(prefers-color-scheme: dark)" and picture.img["alt"]
    papers = [
        ElementTree.parse(tmp_path / urllib.parse.unquote(link)).find("{*}rect").get("fill")
        for link in (picture.img["src"], picture.source["srcset"])
    ]
    assert papers == ["#ffffff", "#16181b"]
    output.unlink()
    assert "exists" in refusal(run, "base", "-o", output, "--no-clobber")


def test_a_thousand_models_fit_a_comment_with_the_gravest_first(repo, run):
    paths = [f"{'é' * 60}/{k}.onnx" for k in range(1000)]
    for k, path in enumerate(paths):
        repo.save(path, chain(["Neg"], ["x", f"y{k}"]))
    repo.save("z.onnx", net())
    repo.commit()
    repo.git("mv", "é" * 60, "è" * 60)
    repo.save("z.onnx", net(given="z"))
    status, text, _ = run("review", "main", *GATES[0])
    listed = list(verdicts(text))
    assert status == 1 and 60_000 < len(text.encode()) <= 65_536 and listed[0] == "z.onnx"
    assert f"{1001 - len(listed)} more models" in text and "1 breaking, 1,000 renamed" in text


@pytest.mark.parametrize("size", [1200, 2000, 3000, 4000])
def test_detail_gives_way_before_events_and_those_before_verdicts(repo, run, monkeypatch, size):
    monkeypatch.setattr(report, "COMMENT_SIZE", size)
    for model in (net(), net(op="Tanh")):
        repo.commit()
        for k in range(10):
            repo.save(f"{k}.onnx", model)
    text = run("review", "main")[1]
    page = rendered(text)
    events, details = len(page.find_all("h3")), len(page.find_all("details"))
    assert len(text.encode()) <= size and len(verdicts(text)) == 10 and "Left out" in text
    assert details < 10 and (events == 10 or not details)
