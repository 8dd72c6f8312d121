"""Weight files: safetensors whose header says what they hold."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from fourd_core.errors import InputError, reading
from fourd_core.formats.atomic import atomic_write
from fourd_core.formats.migrations import migrate_weights

FORMAT_VERSION = 3
MALFORMED = (SafetensorError, ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True)
class WeightFile:
    tensors: dict[str, Tensor]
    metadata: dict[str, Any]
    stored_digest: str | None = None
    """That of the file that they were read from. It stays their name, whatever a migration has added."""

    @property
    def digest(self) -> str:
        """A hash of the tensors alone, without the metadata."""
        if self.stored_digest:
            return self.stored_digest
        digest = hashlib.sha256()
        for name in sorted(self.tensors):
            digest.update(name.encode() + self.tensors[name].detach().half().cpu().numpy().tobytes())
        return digest.hexdigest()[:16]


def write_weights(path: Path, kind: str, weights: WeightFile) -> None:
    """Store `weights` in half precision."""
    tensors = {name: tensor.detach().half().contiguous() for name, tensor in weights.tensors.items()}
    header = {"format_version": FORMAT_VERSION, "kind": kind, **weights.metadata}
    with atomic_write(path) as partial:
        partial.write_bytes(save(tensors, {"fourd": json.dumps(header)}))


def has_kind(path: Path, kind: str) -> bool:
    with suppress(OSError, *MALFORMED), safe_open(path, "pt") as file:
        return bool(json.loads(file.metadata()["fourd"])["kind"] == kind)
    return False


def read_weights(path: Path, kind: str) -> WeightFile:
    with reading(path, "safetensors", *MALFORMED), safe_open(path, "pt") as file:
        metadata = json.loads((file.metadata() or {}).get("fourd", "{}"))
        if metadata.pop("kind", None) != kind:
            raise InputError(f"{path} is not a fourd {kind}.")
        if (version := metadata.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer fourd: upgrade to read it.")
        # Copies, because Windows cannot replace a file while a tensor maps it.
        tensors = {name: file.get_tensor(name).to(torch.float32, copy=True) for name in list(file.keys())}
        weights = WeightFile(tensors, metadata)
        if version < FORMAT_VERSION:
            return WeightFile(*migrate_weights(kind, tensors, metadata), weights.digest)
        return weights
