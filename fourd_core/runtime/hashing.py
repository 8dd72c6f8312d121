"""Keys for what is cached on disk."""

import hashlib
import json
from pathlib import Path


def fingerprint(path: Path | None) -> object:
    """Changes when a file does, or any file in a folder."""
    if path is None or not path.exists():
        return None
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    return [str(path.resolve()), [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]]


def settings_hash(settings: object) -> str:
    return hashlib.sha256(json.dumps(settings, default=str).encode()).hexdigest()[:12]
