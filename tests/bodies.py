"""Named skeletons in a known motion, and what a camera would observe of a body on one."""

import numpy as np

from fourd_core.geometry.camera import Camera
from fourd_core.render.shading import Light, render_rgba
from fourd_core.rigging.observation import Observation, ObservedClip
from fourd_core.skeleton.body_plans import FACING_JOINTS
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
    """All in view and with a confidence of 1, with no foot down, and with nothing known of the facings or the face."""
    positions = np.array([pose.positions for pose in skeleton.frame_poses(poses)])
    plan, everywhere = skeleton.prior.plan, np.ones(positions.shape[:2], bool)
    facings, face = (np.zeros((len(positions), len(rows), 3)) for rows in (FACING_JOINTS, plan.landmark_rows))
    pixels, sure = positions[..., :2], everywhere * 1.0
    return JointTracks(plan, positions, pixels, sure, everywhere, ~everywhere, facings, face, 0 * sure, sure[:, 0])


def observed(meshes):
    """With the true meshes as the backbone's, and unlit."""
    pictures = [render_rgba(mesh.transformed(translation=ORIGIN), CAMERA, Light(sun=0, sky=1)) for mesh in meshes]

    def observation(frame):
        image, mask = np.ascontiguousarray(pictures[frame][..., :3]), pictures[frame][..., 3] > 127
        return Observation(meshes[frame], image, mask, CAMERA, ORIGIN)

    return ObservedClip(np.arange(len(meshes)) / FPS, np.arange(len(meshes)), observation, [], rays(len(meshes)))
