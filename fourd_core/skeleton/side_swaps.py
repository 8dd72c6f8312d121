"""Undoing the frames in which the network took left for right."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import heading
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import BodyPlan
from fourd_core.skeleton.priors import PRIORS
from fourd_core.skeleton.tracks import JointTracks

SWAP_COST = 0.15
"""Of overruling a confident frame, against the joints' summed travel between frames. The subject is 2 units long."""
FACING_COST = 0.6
"""The same for turning round a frame that surely faces the camera, or surely faces away."""
CHANGE_COST = 0.5
"""The same for going from one reading to another, which noise alone could otherwise pay for."""
SPIN_COST, SPIN_NOISE = 15.0, 0.02
"""The same for each radian that a reading turns against the measured spin, beyond what either might by chance."""
CLEARLY_NEARER = 0.7


def undo_side_swaps(tracks: JointTracks, rays: Points, spins: Float[np.ndarray, " step"]) -> JointTracks:
    """The Viterbi path through each frame's readings: as it is, with either pair of limbs exchanged or both, or seen
    from behind, which also reverses the depths along `rays`. `spins` are the turns between frames that flow shows."""
    plan, unchanged = tracks.plan, np.arange(len(tracks.plan.joints))
    left_limbs = (plan.subtrees[:, joint] > 0 for joint in plan.indices(*PRIORS[plan.name].limbs))
    one_pair = [np.where(left | left[plan.twins], plan.twins, unchanged) for left in left_limbs]
    orders = np.array([unchanged, *one_pair, plan.twins, plan.twins])
    centres = tracks.positions.mean(axis=1, keepdims=True)
    readings = (tracks.positions - centres)[:, orders]
    readings[:, -1] -= 2 * np.matvec(readings[:, -1], rays)[..., None] * rays[:, None]

    costs = SWAP_COST * (tracks.confidences + 0.2) @ (orders != unchanged).T / (plan.twins != unchanged).sum() * 2
    turned_round = [3, 4] if tracks.framing == "whole" else [1, 3, 4]  # A bust's arms are all that shows its sides.
    costs[:, turned_round] += FACING_COST * np.abs(np.matvec(tracks.facings, rays)).mean(axis=1, keepdims=True) ** 2
    headings = trunk_headings(plan, readings)
    totals, sources = costs[0], []
    for frame, (spin, cost) in enumerate(zip(spins, costs[1:], strict=True)):
        travel = np.linalg.norm(readings[frame, :, None] - readings[frame + 1], axis=-1).sum(axis=-1)
        turns = (headings[frame + 1] - headings[frame, :, None] + np.pi) % (2 * np.pi) - np.pi
        opposed = (np.minimum(-np.sign(spin) * turns, abs(spin)) - SPIN_NOISE).clip(0)
        paths = totals[:, None] + travel + SPIN_COST * opposed + CHANGE_COST * (1 - np.eye(len(orders)))
        sources.append(paths.argmin(axis=0))
        totals = paths.min(axis=0) + cost
    states = [totals.argmin()]
    for source in reversed(sources):
        states.append(source[states[-1]])
    frames, chosen = np.arange(len(readings)), np.array(states[::-1])
    # A frame that was turned round says nothing of the way that it faces.
    facings = tracks.facings * (chosen < 3)[:, None, None]
    return replace(_reordered(tracks, orders[chosen]), positions=readings[frames, chosen] + centres, facings=facings)


def with_sides_of(tracks: JointTracks, fitted: JointPositions) -> JointTracks:
    """Each pair of limbs, past its first joints, is exchanged in the frames where that brings it clearly nearer to the
    `fitted` one in the picture."""
    plan, orders = tracks.plan, np.tile(np.arange(len(tracks.plan.joints)), (len(fitted), 1))
    for first in plan.indices(*plan.limb_joints[:: len(plan.limb_joints) // 2]):
        left = np.flatnonzero(plan.subtrees[:, first])[1:]
        both = np.append(left, plan.twins[left])
        own, other = (
            np.linalg.norm((tracks.positions[:, joints] - fitted[:, both])[..., :2], axis=2).mean(axis=1)
            for joints in (both, plan.twins[both])
        )
        orders[np.ix_(other < CLEARLY_NEARER * own, both)] = plan.twins[both]
    return _reordered(tracks, orders)


def _reordered(tracks: JointTracks, orders: Int[np.ndarray, "frame joint"]) -> JointTracks:
    rows, names = (np.arange(len(orders))[:, None], orders), "positions pixels confidences in_view assumed contacts"
    return replace(tracks, **{name: getattr(tracks, name)[rows] for name in names.split()})


def trunk_headings(plan: BodyPlan, positions: Float[np.ndarray, "*batch joint 3"]) -> Float[np.ndarray, "*batch"]:
    """How far the trunk has turned about +Y from facing +Z, in radians."""
    prior = PRIORS[plan.name]
    trunk = plan.indices(*prior.trunk)
    return heading(np.sign(prior.joints[trunk, 0]) @ positions[..., trunk, :])
