"""A reader who meets a type's name can find the one thing that it means."""

import ast
import collections
import re
from pathlib import Path

import sphinx_onnx


def test_no_two_types_have_one_name():
    homes = collections.defaultdict(list)
    for path in Path(sphinx_onnx.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            named = node.targets[0] if isinstance(node, ast.Assign) else None
            name = node.name if isinstance(node, ast.ClassDef) else getattr(named, "id", "")
            if re.match("_?[A-Z][a-z]", name):
                homes[name.lstrip("_")].append(f"{path.parent.name}/{path.name}")
    assert len(homes) > 100
    assert {name: paths for name, paths in homes.items() if paths[1:]} == {}
