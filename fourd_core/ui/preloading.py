"""Loading the models while the first visitor reads the page."""

from contextlib import suppress

import numpy as np

from fourd_core.errors import InputError
from fourd_core.masks.segmentation import load_models
from fourd_core.pipelines.shapes import draft_mesh
from fourd_core.progress import silent
from fourd_core.runtime.devices import on_zero_gpu
from fourd_core.runtime.hub import DINOV2, SAM2, local_folder
from fourd_core.settings import GenerateSettings


def preload() -> None:
    """Nothing is downloaded, and a model that is damaged is reported by the first job that needs it."""
    with suppress(InputError):
        if not local_folder(DINOV2):
            return
        if not on_zero_gpu():  # There, a worker may be forked at any moment.
            square = np.pad(np.ones((16, 16), bool), 24)
            draft_mesh(np.zeros((64, 64, 3), np.uint8), square, silent)  # This loads Numba's kernels too.
        if local_folder(SAM2):
            load_models(GenerateSettings(), silent)
