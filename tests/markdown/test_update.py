"""`sphinx-onnx update` rewrites marked regions, and nothing else."""

import codecs
import re
import stat

import onnx
import pytest
from models import hostile, stack

END = "<!-- /sphinx-onnx -->"


def region(words, margin=""):
    return f"<!-- sphinx-onnx {words} -->\n{margin}{END}\n"


GOOD = region("dot m.onnx")


@pytest.fixture
def readme(tmp_path):
    (tmp_path / "repo").mkdir()
    onnx.save(stack(2), tmp_path / "repo" / "m.onnx")
    return tmp_path / "repo" / "README.md"


def snapshot(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


def test_a_region_follows_its_model(run, readme, rendered, tmp_path):
    readme.write_text(f"# Net\n{GOOD}## Card\n{region('summary m.onnx --sections overview')}End")
    readme.chmod(0o640)
    for layers in (2, 3):
        onnx.save(stack(layers), readme.with_name("m.onnx"))
        before = snapshot(tmp_path)
        status, named, _ = run("update", "repo/README.md", "--check")
        assert (status, snapshot(tmp_path)) == (1, before)
        assert "README.md" in named
        assert run("update", "repo/README.md")[0] == 0
        page = rendered(readme)
        assert f"Parameters\n{16 * layers}\n" in page.table.text
        assert f"{3 * layers} nodes" in readme.with_name(page.img["src"]).read_text("utf-8")
        assert [heading.text for heading in page.select("h1, h2")] == ["Net", "Card"]
        before = snapshot(tmp_path)
        assert run("update", "--check", readme) == run("update", readme) == (0, "", "")
        assert snapshot(tmp_path) == before
    assert stat.S_IMODE(readme.stat().st_mode) == 0o640
    readme.with_name(page.source["srcset"]).unlink()
    assert run("update", "--check", readme)[0] == 1


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (b"", "cp1252"),
    ],
)
def test_no_byte_outside_a_region_changes(end, mark, encoding, run, readme):
    head = mark + f"<!-- sphinx-onnx text m.onnx -->{end}".encode(encoding)
    tail = f"{END}  {end}café\t \x0c\0\r\nmixed\nno end".encode(encoding)
    readme.write_bytes(head + f"old{end}".encode(encoding) + tail)
    assert run("update", readme)[0] == run("update", readme, "--check")[0] == 0
    data = readme.read_bytes()
    assert (data[: len(head)], data[-len(tail) :]) == (head, tail)
    inside = data[len(head) : -len(tail)].decode(encoding)
    assert "MatMul" in inside
    assert "old" not in inside
    assert set(re.findall("\r\n|\r|\n", inside)) == {end}


@pytest.mark.parametrize(
    "shown",
    [
        "```md\n{}\n```",
        "~~~\n```\n{}\n~~~",
        "````\n```\n{}\n```\n````",
        "    {}",
        "\t{}",
        "- item\n\n      {}",
        "1. ```\n   {}\n   ```",
        "> ```\n> {}\n> ```",
        "Write `{}` first.",
        "<pre>\n\n{}\n</pre>",
        "<div><code>\n{}\n</code></div>",
    ],
)
def test_a_marker_in_code_is_no_marker(shown, run, readme):
    example = shown.format("<!-- sphinx-onnx dot absent.onnx -->") + "\n\n"
    readme.write_text(example + region("text m.onnx") + "\n" + example)
    assert run("update", readme)[0] == 0
    text = readme.read_text("utf-8")
    assert text.startswith(example)
    assert text.endswith(example)
    assert "MatMul" in text


@pytest.mark.parametrize(
    ("start", "margin", "place"),
    [
        ("- ", "  ", "li"),
        ("10. a\n    - b\n\n      ", "      ", "li li"),
        ("> ", "> ", "blockquote"),
        ("<details>\n  ", "  ", "details"),
    ],
)
def test_a_region_stays_where_it_is_nested(start, margin, place, run, readme, rendered):
    readme.write_text(start + region("table m.onnx", margin))
    assert run("update", readme)[0] == run("update", readme, "--check")[0] == 0
    assert rendered(readme).select(f"{place} table")


def test_a_marker_may_take_several_lines(run, readme, rendered):
    readme.write_text(region("dot m.onnx\n  --titles 'All of it = *'\n  -o img/new/net.svg"))
    assert run("update", readme, "--site", "huggingface")[0] == 0
    images = {" ".join(i["class"]): i["src"] for i in rendered(readme).select("img")}
    assert images == {
        "dark:hidden": "img/new/net.light.svg",
        "hidden dark:block": "img/new/net.dark.svg",
    }
    assert "All of it" in (readme.parent / "img/new/net.dark.svg").read_text("utf-8")


def test_a_model_cannot_end_its_region(run, readme):
    model = hostile()
    onnx.helper.set_model_props(model, {END: f"\n{END}\n```\n"})
    model.graph.name = model.graph.input[0].name = model.graph.node[0].input[0] = f"\n\n{END}\n"
    onnx.save(model, readme.with_name("h.onnx"))
    commands = "dot", "text", "summary", "table", "diff m.onnx"
    readme.write_text("".join(region(f"{command} h.onnx") for command in commands))
    assert run("update", readme)[0] == run("update", readme, "--check")[0] == 0


def test_two_figures_of_one_model_have_their_own_pictures(run, readme, rendered):
    readme.write_text(GOOD + region("dot m.onnx --depth all"))
    run("update", readme)
    pictures = {readme.with_name(i["src"]).read_bytes() for i in rendered(readme).select("img")}
    assert len(pictures) == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("<!-- sphinx-onnx dot m.onnx -->\nprose\n", ":3: this region is not closed"),
        (f"<!-- sphinx-onnx dot m.onnx -->\nprose\n{GOOD}", ":3: this region is not closed"),
        (f"<!-- sphinx-onnx dot m.onnx -->\n```\n{END}\n", ":3: this region is not closed"),
        (f"<!-- sphinx-onnx dot m.onnx\n{END}\n", ":3: a marker does not end"),
        (f"\n{END}\n", ":4: this marker closes no region"),
        (f"See {GOOD}", ":3: a marker shares its line"),
        (f"<!-- sphinx-onnx dot m.onnx -->{END}\n", ":3: a marker shares its line"),
        (f"<p>\n    {region('dot m.onnx', '    ')}</p>\n", "do not indent the markers"),
        (region("dot absent.onnx"), ":3: 'absent.onnx' does not exist"),
        (region("dot m.onnx --dept 1"), ":3: unknown flag '--dept'"),
        (region("dot 'm.onnx"), "quote its words"),
        (region(""), "the marker is empty"),
        (region("review main"), "cannot run 'review'"),
        (region("update README.md"), "cannot run 'update'"),
        (region("dot build.py"), "update runs none"),
        (region("diff m.onnx build.py:make"), "update runs none"),
        (region("dot m.onnx --arrange graphviz --dot_command ./build.py"), "'--dot-command'"),
        (region("dot m.onnx --help"), "cannot have '--help'"),
        (region("table m.onnx bad.onnx"), "would lose its row"),
        (region("dot m.onnx -o ../out.svg"), "is not below the folder"),
        (region("dot m.onnx -o link/out.svg"), "is not below the folder"),
        (region("dot m.onnx -o m.onnx"), "end the name in .svg"),
        (region("summary m.onnx -o a.svg"), "this region has none"),
        (region("dot m.onnx --depth all -o README-m.svg"), "two figures would be saved"),
        (region("dot m.onnx -o m.onnx/a.svg"), "cannot be written"),
    ],
)
def test_a_failure_leaves_every_file_as_it_was(text, said, run, readme, tmp_path):
    readme.with_name("build.py").write_text("open('ran', 'w')")
    readme.with_name("bad.onnx").write_text("no model")
    readme.with_name("link").symlink_to(tmp_path)
    readme.with_name("first.md").write_text(GOOD)
    readme.write_text(GOOD + text)
    before = {path: data for path, (data, _) in snapshot(tmp_path).items()}
    status, _, error = run("update", "repo/first.md", "repo/README.md")
    assert status == 2
    assert said in error
    assert {path: data for path, (data, _) in snapshot(tmp_path).items()} == before


def test_links_are_not_written_through(run, readme, tmp_path):
    (tmp_path / "theirs.svg").write_text("theirs")
    readme.with_name("README-m.light.svg").symlink_to(tmp_path / "theirs.svg")
    readme.with_name("index.md").symlink_to(readme)
    readme.write_text(GOOD)
    assert run("update", "repo/index.md")[0] == run("update", readme, "--check")[0] == 0
    assert readme.with_name("index.md").is_symlink()
    assert (tmp_path / "theirs.svg").read_text() == "theirs"


def test_warnings_name_their_place(run, readme):
    readme.write_text("\n" + region("text m.onnx --highlight Nope"))
    readme.with_name("none.md").write_text("prose")
    status, _, said = run("update", "repo/README.md", "repo/none.md")
    assert status == 0
    assert "warning: repo/README.md:2: highlight: nothing matches" in said
    assert "repo/none.md has no region" in said


@pytest.mark.parametrize(
    "prose",
    [
        "## Keep me\n\n<!-- sphinx-onx table m.onnx -->",
        "Keep me\n\n<!-- sphinx-onx table m.onnx -->",
        "Keep me\n\n<-- sphinx-onnx table m.onnx -->",
        "Keep me <!-- a note -->",
        "Keep me\n=======",
    ],
)
def test_a_region_that_holds_the_authors_text_is_refused(run, readme, prose):
    readme.write_text(text := f"<!-- sphinx-onnx table m.onnx -->\n\n{prose}\n{END}\n")
    status, _, said = run("update", readme)
    assert (status, readme.read_text()) == (2, text)
    assert "README.md:1: this region holds" in said


@pytest.mark.parametrize("end", ["\n", "\r\n", " \n"])
def test_a_marker_may_be_continued_as_in_a_shell(run, readme, end):
    words = f'table m.onnx \\{end}  --columns "name, \\{end}nodes" \\{end}'
    readme.write_bytes(region(words).encode())
    assert run("update", readme)[0] == 0
    assert "| Model | Nodes |" in readme.read_text()
