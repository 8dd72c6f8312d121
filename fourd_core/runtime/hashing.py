"""Keys for what is cached on disk."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def fingerprint(path: Path | None) -> object:
    """Changes when a file does, or any file in a folder."""
    if path is None or not path.exists():
        return None
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    return [str(path.resolve()), [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]]


def settings_hash(settings: object) -> str:
    """Equal settings give one key: 0 and 0.0, a tuple and a list, a path and its text, a dict in any order."""
    return hashlib.sha256(json.dumps(_canonical(settings), sort_keys=True).encode()).hexdigest()[:12]


def _canonical(value: Any) -> object:
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's numbers and arrays.
        value = value.tolist()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) or value.is_integer() else value
    if isinstance(value, Mapping):
        return {str(key): _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return None if value is None else str(value)
