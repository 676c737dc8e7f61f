"""A content-addressed store on disk. Whatever goes wrong with it is a miss."""

import contextlib
import hashlib
import json
import os
import re
import time
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_BYTES = 512 * 2**20
_OURS = re.compile(r"[0-9a-f]{64}(\.\w+)?")
_ABANDONED_SECONDS = 3600


def key_of(*parts: object) -> str:
    """Return a SHA-256 digest of any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def write_atomically(path: Path, data: bytes) -> None:
    temporary = path.with_name(f"{os.urandom(32).hex()}.part")
    try:
        temporary.write_bytes(data)
        try:
            temporary.replace(path)
        except PermissionError:  # Windows cannot replace a file that is being read
            if path.read_bytes() != data:
                path.write_bytes(data)
    finally:
        temporary.unlink(missing_ok=True)


@dataclass(frozen=True)
class Cache:
    """Bytes by key, each in a file that starts with a checksum. With no folder nothing is kept."""

    folder: Path | None = None

    def get(self, key: str) -> bytes | None:
        if self.folder is None:
            return None
        try:
            stored = (self.folder / key).read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(self.folder / key)  # pruning spares what was used last
        checksum, data = stored[:4], stored[4:]
        return data if checksum == _checksum(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        if self.folder is not None:
            with contextlib.suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                write_atomically(self.folder / key, _checksum(key, data) + data)

    def get_json(self, key: str) -> Any:
        data = self.get(key)
        return None if data is None else json.loads(data)

    def put_json(self, key: str, value: object) -> None:
        self.put(key, json.dumps(value).encode())

    def prune(self, max_bytes: int = MAX_BYTES) -> None:
        """Delete the least recently used entries, and what killed builds left half written."""
        if self.folder is None:
            return
        entries = []
        for path in self.folder.glob("*"):
            if _OURS.fullmatch(path.name):
                with contextlib.suppress(OSError):
                    status = path.stat()
                    entries.append((status.st_mtime, status.st_size, path))
        total = 0
        for used, size, path in sorted(entries, reverse=True):
            total += size
            abandoned = path.suffix == ".part" and time.time() - used > _ABANDONED_SECONDS
            if total > max_bytes or abandoned:
                with contextlib.suppress(OSError):
                    path.unlink()


def _checksum(key: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(key.encode())).to_bytes(4, "big")
