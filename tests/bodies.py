"""Named skeletons in a known motion, and what a camera would observe of a body on one."""

import numpy as np

from fourd_core.geometry.camera import Camera
from fourd_core.render.shading import Light, render_rgba
from fourd_core.rigging.observation import Observation, ObservedClip
from fourd_core.skeleton.tracks import JointTracks

FPS = 15
CAMERA, ORIGIN = Camera.from_fov(256, 256, 28), np.array([0, 0, -5.0])


def rays(count):
    return np.tile(ORIGIN, (count, 1))


def swinging(skeleton, count, turn=0.0):
    """Every joint swings about its usual angle, while the root turns evenly about +Y."""
    prior, poses, phases = skeleton.prior, skeleton.rest_poses(count), 0.3 * np.arange(count)[:, None]
    step = np.zeros((count, len(skeleton.parameter_joints)))
    step[:, 1], step[:, 4] = -skeleton.joints[:, 1].max() / 2, np.linspace(0, turn, count)
    step[:, 6:] = (prior.means + 0.35 * prior.sigmas * np.sin(phases + np.arange(len(prior.means)))).clip(*prior.limits)
    return poses.stepped(step)


def tracks_of(skeleton, poses):
    positions = np.array([pose.positions for pose in skeleton.frame_poses(poses)])
    return JointTracks.certain(skeleton.prior.plan, positions)


def observed(meshes):
    """With the true meshes as the backbone's, and unlit."""
    pictures = [render_rgba(mesh.transformed(translation=ORIGIN), CAMERA, Light(sun=0, sky=1)) for mesh in meshes]

    def observation(frame):
        image, mask = np.ascontiguousarray(pictures[frame][..., :3]), pictures[frame][..., 3] > 127
        return Observation(meshes[frame], image, mask, CAMERA, ORIGIN)

    return ObservedClip(np.arange(len(meshes)) / FPS, np.arange(len(meshes)), observation, [], rays(len(meshes)))
