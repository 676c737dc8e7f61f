import os
import re
import subprocess

import pytest
from models import AFFINE, CNN, chain

from sphinx_onnx.cache import Cache, key_of

PAGE = f"""
.. onnx-dot:: m.onnx
.. onnx-summary:: m.onnx
.. onnx-dot::

   {AFFINE}

.. onnx-dot::

   model = "m.onnx"
"""
WATCHER = """
    import sys
    sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("STARTED A PROCESS"))
    def setup(app):
        app.connect("build-finished", lambda *_: print("onnx imported:", "onnx" in sys.modules))
"""


@pytest.fixture
def built(project):
    project.write("m.onnx", CNN)
    project.page(PAGE)
    return project.build_cleanly().read()


def cache_files(project):
    return list((project.out / "trees" / "onnx-cache").iterdir())


def test_a_hit_starts_nothing_and_imports_no_onnx(project):
    project.configure(WATCHER)
    project.write("m.onnx", CNN)
    project.page(PAGE)
    first = project.build_cleanly("html", "-v")
    assert "STARTED A PROCESS" in first.output
    assert "s for onnx-dot at" in first.output
    project.write("renamed.onnx", CNN)
    project.page(re.sub("(?<!summary):: m.onnx", ":: renamed.onnx", PAGE))  # a card has the name
    second = project.build_cleanly("html", "-E", "-v")
    assert "STARTED A PROCESS" not in second.output
    assert "onnx imported: False" in second.output
    assert "4 of 4 views came from the cache" in second.output


def test_a_changed_model_rebuilds_its_page(project, built):
    project.write("m.onnx", chain(["Softsign"]))
    page = project.build_cleanly().read()
    assert ("Softsign" in page, "Conv" in page) == (True, False)


def test_a_model_replaced_with_the_same_size_and_time_is_seen(project):
    project.page(".. onnx-text:: m.onnx")
    for op in ("Sin", "Cos"):
        os.utime(project.write("m.onnx", chain([op])), (1e9, 1e9))
        assert op in project.build_cleanly("text").text


def test_changed_external_weights_rebuild_a_diff(project):
    model = chain(["Neg"])
    model.graph.node[0].input.append("w")
    for name in "ab":
        del model.graph.initializer[:]
        model.graph.initializer.add(
            name="w", data_type=1, dims=[1], data_location=1
        ).external_data.add(key="location", value=f"{name}.bin")
        project.write(f"{name}.onnx", model)
        project.write(f"{name}.bin", b"1234")
    project.page(".. onnx-diff:: a.onnx b.onnx")
    assert "no difference" in project.build_cleanly("text").text
    project.write("b.bin", b"4321")
    assert "other values" in project.build_cleanly("text").text


def test_output_is_the_same_bytes(project, built, tmp_path):
    assert project.build_cleanly(out=tmp_path / "other", PYTHONHASHSEED="7").read() == built
    pdfs = [
        {
            p.name: p.read_bytes()
            for p in project.build_cleanly("latex", out=tmp_path / n).folder.glob("*.pdf")
        }
        for n in "ab"
    ]
    assert pdfs[0] == pdfs[1] != {}


def test_a_corrupt_cache_is_a_miss(project, built):
    files = cache_files(project)
    contents = [path.read_bytes() for path in files]
    for number, path in enumerate(files):
        path.write_bytes([contents[number - 1], contents[number][:-9], b""][number % 3])
    assert project.build_cleanly("html", "-E").read() == built


def test_a_cache_that_cannot_be_written_costs_nothing(project, built):
    project.configure("onnx_cache_dir = 'index.rst/cache'")
    assert project.build_cleanly("html", "-E").read() == built


def test_a_full_disk_leaves_no_partial_entry(tmp_path, monkeypatch):
    def fill_up(path, data):
        with path.open("wb") as file:
            file.write(data[:40])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", fill_up)
    Cache(tmp_path).put(key_of(1), bytes(100))
    assert (Cache(tmp_path).get(key_of(1)), list(tmp_path.iterdir())) == (None, [])


def test_pruning_keeps_the_newest_and_spares_other_files(tmp_path):
    cache = Cache(tmp_path)
    (tmp_path / "notes.txt").write_bytes(bytes(999))
    for age in range(5):
        cache.put(key_of(age), bytes(96))
        os.utime(tmp_path / key_of(age), (1e9 - age, 1e9 - age))
    cache.prune(250)
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", key_of(0), key_of(1)}


def test_two_builds_share_a_cache(project, built, tmp_path):
    project.configure(f"onnx_cache_dir = {str(tmp_path / 'shared')!r}")
    outs = [tmp_path / name for name in "ab"]
    builds = [subprocess.Popen(project.command("html", "-W", "-q", out=out)) for out in outs]
    assert [build.wait() for build in builds] == [0, 0]
    assert [(out / "html" / "index.html").read_text("utf-8") for out in outs] == [built, built]


def test_a_tilde_in_a_setting_is_the_home_folder(project, tmp_path):
    project.configure("onnx_cache_dir = '~/models-cache'")
    project.page(f".. onnx-text::\n\n   {AFFINE}")
    project.build_cleanly("text", HOME=str(tmp_path))
    assert list((tmp_path / "models-cache").iterdir())
