"""Cards, tables, diffs and figures as Markdown files."""

import json
import pickle
import random
import urllib.parse
from pathlib import Path

import onnx
import pytest
from models import CNN, IRIS, chain, hostile, stack

from sphinx_onnx import Error, compare, draw, summarize, tabulate, to_text

PIECES = [*"`|\\*_~<>[]()!#&@:'\"$ -+.;,1a", "``", "<b>", "&amp;", ":smile:", "www.a.bc", "-->"]
PIECES += ["http://a.bc", "[a](b)", "a@b.cd", "<!--", "<0", "\\|"]
STRUCTURE = {"p", "strong", "code", "table", "colgroup", "col", "thead", "tbody", "tr", "th", "td"}
STRUCTURE |= {"ul", "li", "pre", "picture", "source", "img", "details", "summary"}


def cells(table):
    return [[cell.text.strip() for cell in row.select("td")] for row in table.select("tbody tr")]


def test_a_card_has_the_tables_of_its_text(tmp_path, rendered):
    card = pickle.loads(pickle.dumps(summarize(CNN)))
    card.save(tmp_path / "card.md")
    tables = rendered(tmp_path / "card.md").select("table")
    assert list(map(cells, tables)) == [table["rows"] for table in card._tables]
    card.save(tmp_path / "card.html")
    assert (tmp_path / "card.html").read_text("utf-8").count("<table") == len(tables)
    with pytest.raises(Error, match=r"end it in one of \.html, \.json, \.txt, \.md"):
        card.save(tmp_path / "card.svg")


@pytest.mark.parametrize("seed", range(4))
def test_any_text_in_a_cell_reads_as_it_is(seed, tmp_path, rendered):
    rng, model = random.Random(seed), chain(["Abs"])
    texts = ["".join(rng.choices(PIECES, k=rng.randint(1, 7))) for _ in range(190)]
    texts = list(dict.fromkeys(filter(None, (" ".join(text.split()) for text in texts))))
    onnx.helper.set_model_props(model, {text: text for text in texts})
    summarize(model, sections="metadata").save(tmp_path / "a.md")
    page = rendered(tmp_path / "a.md")
    assert cells(page.table) == [[text, text] for text in texts]
    assert {tag.name for tag in page.find_all()} <= STRUCTURE


@pytest.mark.parametrize("words", ["dot", "text", "summary", "table", "diff plain.onnx"])
def test_a_model_s_text_makes_no_markup(words, run, rendered):
    onnx.save(hostile(), "m.onnx")
    onnx.save(chain(["Neg"]), "plain.onnx")
    assert run(*words.split(), "m.onnx", "-o", "a.md")[0] == 0
    page = rendered("a.md")
    assert set() < {tag.name for tag in page.find_all()} <= STRUCTURE
    assert [set(image.attrs) for image in page.select("img")] in ([], [{"src", "alt"}])


@pytest.mark.parametrize("arrange", ["auto", "graphviz"])
def test_a_figure_has_a_light_and_a_dark_picture(arrange, tmp_path, rendered):
    draw(CNN, arrange=arrange, theme="auto").save(tmp_path / "my #1.md")
    page = rendered(tmp_path / "my #1.md")
    assert page.source["media"] == "(prefers-color-scheme: dark)"
    for theme, address in (("light", page.img["src"]), ("dark", page.source["srcset"])):
        saved = tmp_path / urllib.parse.unquote(urllib.parse.urlsplit(address).path)
        assert saved.read_bytes().decode() == draw(CNN, arrange=arrange, theme=theme).svg


@pytest.mark.parametrize(
    ("view", "parts"), [(None, "ul picture pre"), ("summary", "ul"), ("text", "pre")]
)
def test_a_diff_is_the_same_from_python_and_the_command(view, parts, run, rendered, tmp_path):
    onnx.save(stack(1), "a.onnx")
    onnx.save(stack(2), "b.onnx")
    comparison = compare("a.onnx", "b.onnx", view=view)
    comparison.save("d.md")
    saved = {path: path.read_bytes() for path in tmp_path.glob("d.*")}
    assert [tag.name for tag in rendered("d.md").select("ul, picture, pre")] == parts.split()
    run("diff", "a.onnx", "b.onnx", *["--view", view] * bool(view), "-o", "d.md")
    assert {path: path.read_bytes() for path in tmp_path.glob("d.*")} == saved
    for suffix in ("txt", "json", "svg"):
        comparison.save(f"d.{suffix}")
    assert (tmp_path / "d.txt").read_text("utf-8") == comparison.text + "\n"
    assert json.loads((tmp_path / "d.json").read_text())["added"] == comparison.added
    assert (tmp_path / "d.svg").read_text("utf-8") == comparison.figure.svg


def test_a_listing_is_a_code_block(run, rendered):
    run("text", CNN, "-o", "a.md")
    assert rendered("a.md").pre.text == to_text(CNN)


def test_a_table_links_its_names(run, rendered):
    for name, layers in (("small", 1), ("a (b) #2", 3)):
        onnx.save(stack(layers), f"{name}.onnx")
    words = "table", "*.onnx", "--sort", "-parameters", IRIS, "--columns", "name, parameters"
    assert run(*words, "--link", "docs/{name}.md#top", "-o", "t.md") == (0, "", "")
    page = rendered("t.md")
    assert cells(page.table) == [["a (b) #2", "48"], ["small", "16"], ["iris", "–"]]
    assert page.a["href"] == "docs/a%20%28b%29%20%232.md#top"
    tabulate("*.onnx", link="{name}.html").save("t.html")
    assert '<a href="small.html">' in Path("t.html").read_text("utf-8")
    assert run(*words)[1].split("\n")[3].split() == ["small", "16"]


def test_no_clobber_also_spares_the_pictures(run, tmp_path):
    (tmp_path / "a.dark.svg").write_text("mine")
    assert run("dot", CNN, "-o", "a.md", "--no-clobber")[0] == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("a.dark.svg", "mine")
    ]
