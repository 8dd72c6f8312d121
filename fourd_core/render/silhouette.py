"""A differentiable silhouette renderer, with gradients for the projection matrix: pose, scale and focal length.

On a CUDA device nvdiffrast rasterises, if it is installed and agrees with the CPU's contour scan.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor
from trimesh.creation import icosphere

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh
from fourd_core.render.contours import SCAN_LINES, contour_edges, scan_contour

MAX_COVERAGE_ERROR, MAX_GRADIENT_ERROR = 0.02, 0.1
"""Of nvdiffrast against the CPU, as shares of the silhouette's area and of the gradient's norm."""

ProjectionMatrices = Float[Tensor, "frame 3 4"]
"""Maps a homogeneous point to (x, y, 1) times depth. The top left pixel spans (0, 0) to (1, 1)."""
Silhouettes = Float[Tensor, "frame side side"]
Renderer = Callable[[Sequence["SilhouetteMesh"], ProjectionMatrices, int], Silhouettes]


@dataclass(frozen=True)
class SilhouetteMesh:
    """A mesh with its edge list, for rendering silhouettes. It need not be closed, nor wound consistently."""

    points: Float[np.ndarray, "vertex 4"]
    faces: Int[np.ndarray, "face 3"]
    edges: Int[np.ndarray, "edge 2"]
    """The lower vertex first."""
    sides: Int[np.ndarray, "face 3"]
    """The edge from each corner to the next."""

    @classmethod
    def of(cls, mesh: Mesh) -> "SilhouetteMesh":
        faces, count = np.ascontiguousarray(mesh.faces, np.int32), np.int64(len(mesh.vertices))
        following = np.roll(faces, -1, axis=1)
        keys, sides = np.unique(
            np.minimum(faces, following) * count + np.maximum(faces, following), return_inverse=True
        )
        edges = np.column_stack(divmod(keys, count)).astype(np.int32)
        return cls(np.column_stack([mesh.vertices, np.ones(count)]), faces, edges, sides.astype(np.int32))


def render_silhouettes(
    silhouette_meshes: Sequence[SilhouetteMesh], projections: ProjectionMatrices, side: int
) -> Silhouettes:
    """The fraction of each pixel that each mesh covers, on the device of `projections`."""
    render = _cuda_renderer(projections.device) if projections.is_cuda else _by_contours
    return render(silhouette_meshes, projections, side)


def _by_contours(
    silhouette_meshes: Sequence[SilhouetteMesh], projections: ProjectionMatrices, side: int
) -> Silhouettes:
    return _SilhouetteFunction.apply(projections.cpu(), silhouette_meshes, side).to(projections.device)


class _SilhouetteFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, projections: ProjectionMatrices, silhouette_meshes: Sequence[SilhouetteMesh], side: int
    ) -> Silhouettes:
        images, context.outlines = np.zeros((len(silhouette_meshes), side, side), np.float32), []
        for mesh, projection, image in zip(
            silhouette_meshes, projections.detach().double().numpy(), images, strict=True
        ):
            contour = contour_edges(mesh.points, mesh.faces, mesh.edges, mesh.sides, projection)
            context.outlines.append([scan_contour(mesh.points, *contour, axis, image) for axis in (0, 1)])
        return torch.from_numpy(images).to(projections.dtype)

    @staticmethod
    def backward(context: Any, *gradients: Silhouettes) -> tuple[ProjectionMatrices, None, None]:
        sums = [
            sum(image.ravel()[pixels] @ jacobians for pixels, jacobians in outline)
            for image, outline in zip(gradients[0].numpy(), context.outlines, strict=True)
        ]
        return torch.tensor(np.array(sums), dtype=gradients[0].dtype).view(-1, 3, 4), None, None


@cache
def _cuda_renderer(device: torch.device) -> Renderer:
    if find_spec("nvdiffrast") is None:
        return _by_contours
    try:
        import nvdiffrast.torch as library

        rasterise = partial(library.rasterize, library.RasterizeCudaContext(device))
        _check_against_contours(render := partial(_by_rasterising, rasterise), device)
    except (ImportError, OSError, RuntimeError) as error:  # It may be compiled at first use, or for another PyTorch.
        logging.getLogger(__name__).warning("The CPU draws the silhouettes, since nvdiffrast failed: %s", error)
        return _by_contours
    return render


def _by_rasterising(
    rasterise: Callable[..., tuple[Tensor, Tensor]],
    silhouette_meshes: Sequence[SilhouetteMesh],
    projections: ProjectionMatrices,
    side: int,
) -> Silhouettes:
    """Supersampled, and each sample on the outline moves it as the surface point under that sample moves.

    nvdiffrast's `antialias` has a gradient only where a contour edge's own triangle covers a sample. On a fine mesh
    those triangles are slivers, which hardly ever do.
    """

    def render(mesh: SilhouetteMesh, projection: Float[Tensor, "3 4"]) -> Float[Tensor, "side side"]:
        points = torch.tensor(mesh.points, dtype=torch.float32, device=projection.device)
        faces = torch.tensor(mesh.faces, device=projection.device)
        x, y, depth = projection.detach() @ points.T
        near = depth.abs().max() / 100
        # nvdiffrast's row 0 is at y = -1, so a y that grows downwards needs no flip.
        clip = torch.stack([2 * x / side - depth, 2 * y / side - depth, depth - 2 * near, depth], dim=1)
        raster = rasterise(clip[None], faces, (side * SCAN_LINES,) * 2)[0][0]
        covered = (raster[..., 3] > 0).float()
        padded = F.pad(covered[None], (1, 1, 1, 1), mode="replicate")[0]
        outwards = torch.stack([padded[1:-1, :-2] - padded[1:-1, 2:], padded[:-2, 1:-1] - padded[2:, 1:-1]], dim=-1)
        outline = torch.nonzero(covered * outwards.abs().sum(dim=-1), as_tuple=True)

        u, v, _, number = raster[outline].T
        surface = (torch.stack([u, v, 1 - u - v], dim=1)[..., None] * points[faces[number.long() - 1]]).sum(dim=1)
        projected = surface @ projection.T
        samples = SCAN_LINES * projected[:, :2] / projected[:, 2:]
        growth = (outwards[outline] * (samples - samples.detach())).sum(dim=1)  # It is zero, but for its gradient.
        return F.avg_pool2d(covered.index_put(outline, 1 + growth)[None], SCAN_LINES)[0]

    frames = zip(silhouette_meshes, projections.float(), strict=True)
    return torch.stack([render(*frame) for frame in frames]).to(projections.dtype)


@torch.inference_mode(False)  # The caller may have turned gradients off.
def _check_against_contours(render: Renderer, device: torch.device) -> None:
    """On a ball that is off centre, and whose faces are far smaller than a pixel, as a subject's are."""
    ball, side = icosphere(5), 40
    meshes = [SilhouetteMesh.of(Mesh(np.array(ball.vertices), np.array(ball.faces)))]
    view = Camera.from_fov(side, side).matrix @ np.column_stack([np.eye(3), (0.3, 0.5, -6)])
    ramp = torch.linspace(0, 1, side, device=device)

    def coverage_and_gradient(method: Renderer) -> tuple[Tensor, Tensor]:
        projections = torch.tensor(view[None], dtype=torch.float32, device=device, requires_grad=True)
        coverage = method(meshes, projections, side)
        return coverage.detach(), torch.autograd.grad((coverage * (ramp + 2 * ramp[:, None])).sum(), projections)[0]

    (coverage, gradient), (true_coverage, true_gradient) = map(coverage_and_gradient, (render, _by_contours))
    if not (coverage - true_coverage).abs().sum() < MAX_COVERAGE_ERROR * true_coverage.sum():
        raise RuntimeError("its silhouette of a ball differs from the CPU's.")
    if not (gradient - true_gradient).norm(dim=2).le(MAX_GRADIENT_ERROR * true_gradient.norm(dim=2)).all():
        raise RuntimeError("its gradient for a ball differs from the CPU's.")
