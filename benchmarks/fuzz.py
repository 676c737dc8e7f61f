"""Fuzz with atheris: python benchmarks/fuzz.py walker|selector [libFuzzer flags]."""

import sys
import tempfile
from pathlib import Path

import atheris

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))
with atheris.instrument_imports(include=["sphinx_onnx"]):
    import models
    import oracles

    from sphinx_onnx.reading import files, reader

SEEDS = [ROOT / "examples" / "models" / f"{name}.onnx" for name in ("cnn", "iris")]
MODEL = reader.read(files.from_file(SEEDS[0]))
TARGETS = {
    "walker": oracles.check_walker,
    "selector": lambda data: oracles.check_selector(MODEL.graph, data.decode(errors="replace")),
}

with tempfile.TemporaryDirectory() as corpus:
    target = sys.argv.pop(1)
    seeds = [path.read_bytes() for path in SEEDS] + [models.heavy()]
    for number, seed in enumerate(seeds if target == "walker" else [b"op:Conv*, index:1-3"]):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([*sys.argv, corpus], lambda data: TARGETS[target](data) and None)
    atheris.Fuzz()
