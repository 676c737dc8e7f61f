"""Which code this is."""

import functools
import hashlib
from pathlib import Path


@functools.cache
def code_digest() -> str:
    """Identify the source, as installs from git change without a new version number."""
    root = Path(__file__).parent
    digest = hashlib.sha256()
    for path in sorted(path for path in root.rglob("*") if path.suffix in (".py", ".js", ".css")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
