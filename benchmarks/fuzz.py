"""Fuzz with atheris: python benchmarks/fuzz.py walker|ort|selector [libFuzzer flags]."""

import sys
import tempfile
from pathlib import Path

import atheris
import onnx

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))
with atheris.instrument_imports(include=["sphinx_onnx"]):
    import converting
    import models
    import oracles
    import repositories

    from sphinx_onnx.reading import files, ort, reader  # noqa: F401 (files imports it too late)

SEEDS = [ROOT / "examples" / "models" / f"{name}.onnx" for name in ("cnn", "iris")]
MODEL = reader.read(files.from_file(SEEDS[0]))
TARGETS = {
    "walker": oracles.check_walker,
    "ort": oracles.check_ort,
    "selector": lambda data: oracles.check_selector(MODEL.graph, data.decode(errors="replace")),
}

with tempfile.TemporaryDirectory() as corpus:
    target = sys.argv.pop(1)
    if target == "ort":
        branching = onnx.parser.parse_model(models.CONTROL_FLOW.read_text())
        for number, model in enumerate((SEEDS[1], branching, repositories.net())):
            converting.converted(model, Path(corpus, f"{number}.ort"))
    else:
        seeds = [path.read_bytes() for path in SEEDS] + [models.heavy()]
        for number, seed in enumerate(seeds if target == "walker" else [b"op:Conv*, index:1-3"]):
            Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([*sys.argv, corpus], lambda data: TARGETS[target](data) and None)
    atheris.Fuzz()
