"""Small point-cloud recordings for tests."""

from functools import cache

import numpy as np

from fourd_core.actions.data.depth import unproject_depth
from fourd_core.runtime.hub import shipped


def demo(name):
    return shipped("demos") / "actions" / f"{name.replace(' ', '-')}.npz"


@cache
def depths(name):
    """Frames × height × width, in millimetres."""
    return np.ascontiguousarray(np.moveaxis(np.load(demo(name))["depth"], 2, 0))


def cloud_video(name, count=800, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([rng.choice(unproject_depth(depth, 280), count, replace=False) for depth in depths(name)])


def class_folders(folder, names, each):
    for name in names:
        (folder / name).mkdir(parents=True)
        for take in range(each):
            np.save(folder / name / f"{take}.npy", cloud_video(name, 300, take)[::3])
    return folder
