"""The data terms of a body's poses: the joints, each frame's mesh and silhouette, and the flow between frames."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.neighbours import nearest
from fourd_core.rigging.image_terms import OpticalFlowTerm
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.matches import FrameTarget
from fourd_core.rigging.observation import VISIBILITY_TOLERANCE, sample_nearest
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.fitting import SkeletonTerms
from fourd_core.skeleton.kinematics import FramePose, Jacobian
from fourd_core.skeleton.pose_solver import Errors, NormalEquations

FLOW_POINTS = 700
MESH_WEIGHT, FLOW_WEIGHT = 2e4, 3e6
"""The meshes count for little, since the joints know a limb's depth better."""
COLLISION_WEIGHT, COLLISION_SLACK = 2e4, 0.02
FLOW_TOLERANCE = 0.02
"""Larger differences between the body's motion and the flow are down-weighted. The subject is 2 units long."""


@dataclass(frozen=True)
class BodyTerms:
    body: Body
    joints: SkeletonTerms
    targets: Mapping[int, FrameTarget]
    """By position in the span. A frame with no subject has none."""
    tolerance: float
    flows: Mapping[int, OpticalFlowTerm] = field(default_factory=dict)
    """From a frame to the next."""

    def __call__(self, equations: NormalEquations, poses: FramePose) -> None:
        self.joints(equations, poses)
        surfaces = {frame: self.body.posed_surface(poses[frame]) for frame in self.targets}

        def add_frame(frame: int) -> None:
            self._add_matches(equations, frame, poses[frame], *surfaces[frame])
            if self.body.skeleton.prior.plan is HUMAN:
                self._add_collisions(equations, frame, poses[frame], *surfaces[frame])

        list(thread_map(add_frame, self.targets))
        flows = thread_map(lambda i: self._flow_rows(i, poses, *surfaces[i], surfaces[i + 1][0]), self.flows)
        for frame, rows in zip(self.flows, flows, strict=True):
            equations.add_pair(frame, *rows)

    def _add_matches(
        self, equations: NormalEquations, frame: int, pose: FramePose, points: Points, normals: Points
    ) -> None:
        matches = self.targets[frame].match(points, normals, self.tolerance, MESH_WEIGHT)
        roots, vertices = np.sqrt(matches.weights), matches.vertices
        jacobian = pose.jacobian(points[vertices], self.body.weights[vertices], roots[:, None] * matches.directions)
        equations.add(frame, jacobian, (roots * matches.distances).astype(np.float32))

    @cached_property
    def _colliders(self) -> tuple[np.ndarray, np.ndarray]:
        """Some vertices of the forearms and hands, and those of the trunk and thighs."""
        limbs = self.body.share("LeftArm", "LeftLeg", "Neck")
        return np.flatnonzero(self.body.share("LeftForeArm") > 0.5)[::4], np.flatnonzero(limbs < 0.1)

    def _add_collisions(
        self, equations: NormalEquations, frame: int, pose: FramePose, points: Points, normals: Points
    ) -> None:
        """A person's forearms stay out of the trunk, which matters most where they are hidden behind it."""
        arms, trunk = self._colliders
        if not (len(arms) and len(trunk)):
            return
        closest = trunk[nearest(points[arms], points[trunk])[0]]
        apart = points[closest] - points[arms]
        depths = np.vecdot(apart, normals[closest])
        inside = (depths > COLLISION_SLACK) & (depths > 0.7 * np.linalg.norm(apart, axis=1))
        arms, closest, root = arms[inside], closest[inside], (COLLISION_WEIGHT / len(arms)) ** 0.5
        relative = self.body.weights[arms] - self.body.weights[closest]
        jacobian = pose.jacobian(points[arms], relative, root * normals[closest])
        equations.add(frame, jacobian, root * (depths[inside] - COLLISION_SLACK))

    def _flow_rows(
        self, frame: int, poses: FramePose, points: Points, normals: Points, next_points: Points
    ) -> tuple[Jacobian, Jacobian, Errors]:
        """A visible vertex moves across the picture as the flow under it does."""
        flow, targets = self.flows[frame], (self.targets[frame], self.targets[frame + 1])
        first, second = (target.observation for target in targets)
        vertices = np.arange(0, len(points), len(points) // FLOW_POINTS + 1)
        vertices = vertices[normals[vertices] @ targets[0].axes[:, 2] > 0.2]
        start = first.project(points[vertices])
        front = sample_nearest(first.depths(self.body.mesh.with_vertices(points)), start)
        end, confidences = flow.follow(start[:, :2])
        confidences = confidences * sample_nearest(flow.contrast, start)
        arrived = second.project(next_points[vertices])
        errors = (end - arrived[:, :2]) * (1, -1) * arrived[:, 2:] / second.crop_camera.focal
        weights = confidences * (start[:, 2] < front + VISIBILITY_TOLERANCE) * sample_nearest(first.crop_mask, start)
        roots = np.sqrt(FLOW_WEIGHT / FLOW_POINTS * weights / (1 + (errors**2).sum(axis=1) / FLOW_TOLERANCE**2))
        rows = vertices.repeat(2)
        before, after = (
            pose.jacobian(posed[rows], self.body.weights[rows], np.kron(roots[:, None], target.axes.T[:2]))
            for pose, posed, target in zip(
                (poses[frame], poses[frame + 1]), (points, next_points), targets, strict=True
            )
        )
        return -before, after, (roots[:, None] * errors).ravel().astype(np.float32)
