"""The demo of someone who waves at a webcam. Lengths are in metres, from the middle of the head."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Image
from fourd_core.geometry.mesh import Mesh, Texture
from fourd_core.geometry.rotations import affine, from_rotation_vectors
from fourd_core.render.shading import Light, alpha_composite, render_rgba
from fourd_core.skeleton.character import Skin, linear_blend_skinning
from fourd_core.skeleton.hierarchy import forward_kinematics, parent_offsets
from fourd_core.skeleton.skinning import strongest_influences
from fourd_core.synthetic.bodies.body import SIDES, CapsuleBody

CAMERA, POSITION = Camera.from_fov(640, 480, 40), np.array([0.1, 0.16, -1.02])
LIGHT = Light(towards_sun=(-0.35, 0.45, 0.8), sun=0.55, sky=0.75, gloss=0.015)
SKIN, HAIR, JUMPER, TRIM = (0.87, 0.65, 0.52), (0.27, 0.16, 0.11), (0.1, 0.5, 0.55), (0.96, 0.8, 0.35)
FACE_SIDE, FACE_PIXELS = 0.256, 512
"""Of the square that the face is drawn on."""


def webcam_clip(times: np.ndarray, cells: int = 210) -> Iterator[Image]:
    body, room = _sitter(), _room()
    mesh, weights = body.skinned_surface(cells)
    mesh, joints, parents = _with_face(mesh), np.array(body.joints, float), np.array(body.parents)
    skin = Skin.at_rest(joints, *strongest_influences(weights))
    for time in times:
        sway, wave = (np.sin(2 * np.pi * time / period) for period in (3.0, 1.0))
        angles = {
            "chest": (0, 0.1 * sway, 0.025 * sway),
            "head": (0.04 * np.sin(4.2 * time), 0.2 * sway, -0.07 * np.cos(2.1 * time)),
            "right arm": (0, 0, 0.05 * wave),
            "right forearm": (0, 0, 0.22 * wave),
            "right hand": (0, 0, 0.2 * np.sin(2 * np.pi * time - 0.7)),
        }
        rotations = from_rotation_vectors(np.array([angles.get(name, (0, 0, 0)) for name in body.names]))
        world = forward_kinematics(parents, affine(rotations, parent_offsets(parents, joints)))
        posed = linear_blend_skinning(mesh, skin, world).transformed(translation=POSITION)
        yield alpha_composite(render_rgba(posed, CAMERA, LIGHT), room)


def _sitter() -> CapsuleBody:
    body = CapsuleBody(softness=0.016)
    body.bone("chest", None, (0, -0.65, -0.02))
    body.capsule((0, -0.66, -0.02), (0, -0.36, -0.02), (0.15, 0.168), JUMPER, (1, 0.95, 0.68))
    for _, x in SIDES:
        body.capsule((0.03 * x, -0.225, -0.035), (0.165 * x, -0.262, -0.03), (0.055, 0.056), JUMPER)
    body.capsule((0, -0.19, -0.022), (0, -0.186, -0.022), (0.066, 0.066), TRIM, (1, 0.35, 1.05))
    body.capsule((0.17, -0.27, -0.03), (0.225, -0.53, -0.02), (0.054, 0.045), JUMPER)
    body.capsule((0.225, -0.53, -0.02), (0.2, -0.68, 0.08), (0.045, 0.04), JUMPER)

    body.bone("head", "chest", (0, -0.13, -0.02))
    body.capsule((0, -0.19, -0.022), (0, -0.05, -0.01), (0.049, 0.046), SKIN)
    body.capsule((0, 0.02, 0), (0, -0.01, 0.005), (0.09, 0.086), SKIN, (0.82, 1, 1))
    body.capsule((0, -0.03, 0.02), (0, -0.072, 0.042), (0.068, 0.043), SKIN)
    body.capsule((0, -0.002, 0.084), (0, -0.034, 0.098), (0.005, 0.01), SKIN)
    body.capsule((0, 0.05, -0.015), (0, 0.005, -0.035), (0.095, 0.088), HAIR, (0.88, 0.9, 1))
    body.capsule((0.018, 0.088, 0.056), (-0.052, 0.06, 0.052), (0.03, 0.024), HAIR)
    body.capsule((0.04, 0.082, 0.045), (0.066, 0.04, 0.03), (0.022, 0.016), HAIR)
    for _, x in SIDES:
        body.capsule((0.08 * x, -0.002, 0), (0.074 * x, -0.028, 0.005), (0.016, 0.011), SKIN, (0.6, 1, 1))

    shoulder, elbow, wrist = np.array([(-0.17, -0.265, -0.03), (-0.29, -0.46, 0.07), (-0.3, -0.22, 0.13)])
    body.bone("right arm", "chest", shoulder)
    body.capsule(shoulder, elbow, (0.054, 0.045), JUMPER)
    body.bone("right forearm", "right arm", elbow)
    body.capsule(elbow, wrist - (0, 0.04, 0.01), (0.045, 0.033), JUMPER)
    body.capsule(wrist - (0, 0.024, 0.006), wrist - (0, 0.02, 0.005), (0.033, 0.032), TRIM, (1, 0.5, 1))
    body.bone("right hand", "right forearm", wrist)
    body.capsule(wrist, wrist + (0, 0.06, 0), (0.024, 0.038), SKIN, (1, 1, 0.45))
    for across, length in ((0.03, 0.07), (0.01, 0.08), (-0.01, 0.074), (-0.03, 0.056)):
        knuckle = wrist + (across, 0.085, 0)
        body.capsule(knuckle, knuckle + length * np.array([10 * across, 1, 0.15]), (0.0085, 0.007), SKIN)
    body.capsule(wrist + (0.02, 0.025, 0.005), wrist + (0.075, 0.075, 0.02), (0.014, 0.008), SKIN)
    return body


def _with_face(mesh: Mesh) -> Mesh:
    """A drawing on the front of the head. Its background is skin, so the vertices' colours become relative to that."""
    image = np.full((FACE_PIXELS, FACE_PIXELS, 3), np.multiply(SKIN, 255), np.uint8)

    def oval(
        x: float,
        y: float,
        radii: tuple[float, float],
        color: tuple[int, ...],
        arc: tuple[int, int] = (0, 360),
        width: int = -1,
    ) -> None:
        centre, axes = (
            np.multiply(pair, FACE_PIXELS / FACE_SIDE).round().astype(int).tolist()
            for pair in ((FACE_SIDE / 2 + x, FACE_SIDE / 2 - y), radii)
        )
        cv2.ellipse(image, centre, axes, 0, *arc, color, width, cv2.LINE_AA)

    for _, x in SIDES:
        oval(0.044 * x, -0.036, (0.016, 0.012), (224, 152, 126))
        oval(0.031 * x, 0.003, (0.02, 0.012), (190, 132, 108))
    oval(0, -0.046, (0.013, 0.004), (170, 110, 90))
    image = cv2.GaussianBlur(image, (0, 0), 8)
    for _, x in SIDES:
        oval(0.031 * x, 0, (0.014, 0.0065), (244, 240, 234))
        oval(0.03 * x, 0, (0.0066, 0.0066), (84, 58, 36))
        oval(0.03 * x, 0, (0.0032, 0.0032), (15, 12, 12))
        oval(0.03 * x - 0.002, 0.002, (0.0012, 0.0012), (255, 255, 255))
        oval(0.031 * x, -0.0005, (0.015, 0.007), (48, 30, 24), (180, 360), 3)
        oval(0.033 * x, 0.013, (0.022, 0.009), (72, 44, 32), (210, 330), 7)
        oval(0.0075 * x, -0.042, (0.003, 0.0016), (130, 80, 66))
    oval(0, -0.062, (0.025, 0.014), (186, 88, 84), (0, 180))
    oval(0, -0.062, (0.025, 0.003), (176, 82, 78))
    oval(0, -0.0635, (0.019, 0.006), (246, 242, 236), (0, 180))

    corners = mesh.vertices[mesh.faces]
    on_face = ((np.abs(corners[..., :2]) < 0.1).all(axis=2) & (corners[..., 2] > 0.03)).all(axis=1)
    uv = (0.5 + corners[..., :2] * (1, -1) / FACE_SIDE) * on_face[:, None, None]
    return replace(mesh, colors=mesh.colors_or_clay() / SKIN, textures=(Texture(image, uv),))


def _room() -> Image:
    """A wall with a picture and a shelf of books, out of focus."""
    rng = np.random.default_rng(2)
    shade = np.linspace(1.02, 0.9, CAMERA.width)[:, None] * np.linspace(1, 0.94, CAMERA.height)[:, None, None]
    room = (shade * (236, 228, 214)).astype(np.uint8)
    cv2.rectangle(room, (24, 26), (124, 106), (196, 176, 150), -1)
    cv2.rectangle(room, (31, 33), (117, 99), (206, 224, 232), -1)
    cv2.fillPoly(room, [np.array([(31, 99), (62, 58), (82, 82), (96, 68), (117, 99)])], (160, 190, 168))
    cv2.rectangle(room, (530, 128), (640, 136), (190, 164, 134), -1)
    for left in range(544, 640, 14):
        cv2.rectangle(room, (left, int(rng.integers(70, 90))), (left + 11, 127), rng.integers(160, 215, 3).tolist(), -1)
    return cv2.GaussianBlur(room, (0, 0), 2.5)
