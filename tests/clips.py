"""Clips with a known truth, and the files that users would save them as."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import av
import numpy as np
import trimesh
from PIL import Image

from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh
from fourd_core.render.raster import depth_peel
from fourd_core.render.shading import render_rgba
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.motion.trajectories import ROUTES, StaticCamera, move_along_route
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, render_clip

CAMERA = Camera.from_fov(240, 200, 30)
STATIC_CAMERA = StaticCamera(Camera.from_fov(560, 316, 35))
FINISHED = {"fps": 15, "fov": 30, "faces": 2000, "texture_size": 256}
"""The options of the `finished` run."""
MESHES_ONLY = {"rig": False, "trajectory": False}
SMALL_RIG = {"faces": 600, "texture_size": 128}


@dataclass(frozen=True)
class Clip:
    pictures: tuple[np.ndarray, ...]
    meshes: tuple[Mesh, ...]

    @property
    def masks(self):
        return [picture[..., 3] > 127 for picture in self.pictures]


@cache
def walk(frames=8):
    """A horse on a transparent background, at 15 frames a second."""
    horse = creature("horse", cells=70)
    return Clip(
        *zip(
            *render_clip(looped_poses(horse, horse.animations[0], frames, 15), CameraSetup(60, camera=CAMERA)),
            strict=True,
        )
    )


@dataclass(frozen=True)
class RouteClip:
    meshes: tuple[Mesh, ...]
    """Centred on their boxes."""
    positions: np.ndarray
    masks: tuple[np.ndarray, ...]
    times: list[float]

    def mesh_and_mask(self, index):
        return self.meshes[index], self.masks[index]

    def pictures(self):
        placed = zip(self.meshes, self.positions, strict=True)
        return [
            render_rgba(mesh.transformed(translation=at), STATIC_CAMERA.camera, CameraSetup.light)
            for mesh, at in placed
        ]


@cache
def coarse_horse():
    return creature("horse", cells=50)


@cache
def route_clip(route, frames=12, static_camera=STATIC_CAMERA):
    """A horse that takes three seconds over one of the routes."""
    horse = coarse_horse()
    placed = list(
        move_along_route(looped_poses(horse, horse.animations[0], frames, frames / 3), ROUTES[route], static_camera)
    )
    positions = np.array([mesh.bounds.mean(axis=0) for mesh in placed])
    meshes = tuple(mesh.transformed(translation=-at) for mesh, at in zip(placed, positions, strict=True))
    masks = tuple(depth_peel(mesh, static_camera.camera).faces[..., 0] >= 0 for mesh in placed)
    return RouteClip(meshes, positions, masks, [3 * frame / frames for frame in range(frames)])


def as_mesh(shape, translation=(0, 0, 0)):
    return Mesh((shape.vertices + translation).astype(np.float32), np.array(shape.faces, np.int32))


def ball(radius=1.0, centre=(0, 0, 0), subdivisions=3):
    return as_mesh(trimesh.creation.icosphere(subdivisions, radius), centre)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def save_frames(folder, pictures, name="{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / name.format(index))
    return folder


def save_video(path, pictures, codec="libx264", pix_fmt="yuv420p", times=None, options=None, prepare=None, **container):
    """`prepare` may tag the stream before anything is written."""
    clock = Fraction(1, 1000) if times else Fraction(1, 10)
    with av.open(str(path), "w", options=container) as file:
        stream = file.add_stream(codec, 10, options or {}, time_base=clock, pix_fmt=pix_fmt, bit_rate=4_000_000)
        stream.height, stream.width = pictures[0].shape[:2]
        if prepare:
            prepare(stream)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, format="rgba" if picture.shape[2] == 4 else "rgb24")
            frame.pts, frame.time_base = round(times[index] * 1000) if times else index, clock
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def box(kind, *parts):
    return (8 + sum(map(len, parts))).to_bytes(4) + kind + b"".join(parts)


def add_box(path, parents, added):
    """To the end of the last of `parents`, which are nested in the `moov` at the end of a MOV."""
    data = bytearray(path.read_bytes())
    start = data.rindex(b"moov") - 4
    for kind in (b"moov", *(name.ljust(4) for name in parents.split())):
        start = data.index(kind, start) - 4
        size = int.from_bytes(data[start : start + 4])
        data[start : start + 4] = (size + len(added)).to_bytes(4)
    path.write_bytes(data[: start + size] + added + data[start + size :])


def read(path, warn=None, **selection):
    def unexpected(warning):
        raise AssertionError(warning)

    return list(read_frames(path, FrameSelection(**selection), warn or unexpected))
