"""Which code this is."""

import functools
import hashlib
import os
from pathlib import Path


@functools.cache
def code_digest() -> str:
    """Identify the source, as installs from git change without a new version number."""
    digest = hashlib.sha256()
    for folder, inner, names in os.walk(Path(__file__).parent):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith((".py", ".js", ".css"))):
            with open(f"{folder}/{name}", "rb", buffering=0) as source:  # noqa: PTH123  (faster)
                digest.update(source.read())
    return digest.hexdigest()
