"""Hashes that are stored, and so must never change."""

import hashlib
import json
from pathlib import Path
from typing import Any

canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr).encode


def digest(value: Any) -> str:
    """Return the SHA-256 of the value's canonical JSON, in hex."""
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()


def short_digest(value: Any) -> bytes:
    return bytes.fromhex(digest(value))[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
