import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh, concatenate_meshes
from fourd_core.render import silhouette
from fourd_core.render.raster import depth_peel
from fourd_core.render.silhouette import SilhouetteMesh, render_silhouettes
from tests import nvdiffrast_stand_in as nvdiffrast
from tests.clips import ball, walk

SIDE = 32
VIEW = Camera.from_fov(SIDE, SIDE, 34)
PLAIN = np.column_stack([VIEW.matrix, np.zeros(3)])
RAMP = torch.cos(torch.arange(SIDE) / 7)[:, None] * torch.sin(torch.arange(SIDE) / 9 + 0.3).double()


def drawn(mesh, projection=PLAIN):
    return render_silhouettes([SilhouetteMesh.of(mesh)], torch.as_tensor(projection)[None], SIDE)[0]


def drawn_slowly(mesh, projection=PLAIN, rays=24):
    """Every triangle against many rays in every pixel."""
    moved = np.linalg.solve(VIEW.matrix, projection)
    hits = depth_peel(mesh.transformed(moved[:, :3], moved[:, 3]), VIEW.scaled(rays)).faces >= 0
    return torch.tensor(hits.reshape(SIDE, rays, SIDE, rays).mean(axis=(1, 3)))


def gradient(mesh, device="cpu", draw=drawn):
    projection = torch.tensor(PLAIN, requires_grad=True, device=device)
    (draw(mesh, projection).cpu() * RAMP).sum().backward()
    return projection.grad.cpu().numpy()


def unwelded(mesh):
    return Mesh(mesh.vertices[mesh.faces.ravel()], np.arange(mesh.faces.size).reshape(-1, 3))


MESHES = {
    "horse": lambda: walk().meshes[0],
    "one behind another": lambda: concatenate_meshes([ball(0.7, (-0.4, 0, -5)), ball(1, (0.6, 0.3, -7))]),
    "unwelded": lambda: unwelded(ball(1, (0.2, 0.1, -5), 2)),
    "open": lambda: replace(ball(1, (0.3, 0.2, -5), 1), faces=ball(subdivisions=1).faces[:30]),
    "half out of the picture": lambda: ball(1, (-1.4, 1.3, -5)),
}


@pytest.mark.parametrize("name", MESHES)
def test_cover_equals_the_slow_reference(name):
    misses = (drawn(MESHES[name]()) - drawn_slowly(MESHES[name]())).abs()
    assert misses.max() < 0.1
    assert misses.mean() < 0.002


@given(st.integers(0, 2**32))
def test_cover_of_any_triangles_in_any_winding(seed):
    rng = np.random.default_rng(seed)
    mesh = Mesh(rng.normal((0, 0, -6), 1, (8, 3)).astype(np.float32), rng.integers(8, size=(10, 3)))
    assert (drawn(mesh) - drawn_slowly(mesh, rays=12)).abs().mean() < 0.004


@pytest.mark.parametrize("name", MESHES)
@pytest.mark.parametrize("draw", [drawn, drawn_slowly])
def test_gradients_equal_finite_differences(name, draw):
    mesh = MESHES[name]()
    reach = np.append(np.abs(mesh.vertices).max(axis=0), 1)
    steps = 0.25 * reach[2] / reach / np.array([[1], [1], [SIDE]])  # Each moves the outline about a quarter of a pixel.
    differences = np.zeros((3, 4))
    for entry in np.ndindex(3, 4):
        step = np.zeros((3, 4))
        step[entry] = steps[entry]
        differences[entry] = ((draw(mesh, PLAIN + step) - draw(mesh, PLAIN - step)) * RAMP).sum() / 2
    assert gradient(mesh) * steps == pytest.approx(differences, abs=0.04 * np.abs(differences).max())


def test_what_is_behind_the_camera_casts_nothing():
    assert not drawn(ball(1, (0, 0, 5))).any()
    assert not gradient(ball(1, (0, 0, 5))).any()


@pytest.fixture
def cuda_renderer(monkeypatch):
    """The renderer that a CUDA device would get, given a stand-in for nvdiffrast with this `rasterize`."""

    def choose(rasterize):
        library = SimpleNamespace(RasterizeCudaContext=lambda device: None, rasterize=rasterize)
        monkeypatch.setitem(sys.modules, "nvdiffrast", SimpleNamespace(torch=library, __spec__=True))
        monkeypatch.setitem(sys.modules, "nvdiffrast.torch", library)
        return silhouette._cuda_renderer.__wrapped__(torch.device("cpu"))

    return choose


@pytest.mark.parametrize("name", [*MESHES, "fine"])
def test_rasterising_gives_the_cpus_cover_and_gradient_however_small_the_faces(name, cuda_renderer, caplog):
    mesh = ball(1, (0.2, 0.1, -5), 5) if name == "fine" else MESHES[name]()
    with torch.inference_mode():
        render = cuda_renderer(nvdiffrast.rasterize)
    assert not caplog.records and render is not silhouette._by_contours

    def rasterised(mesh, projection):
        return render([SilhouetteMesh.of(mesh)], projection[None], SIDE)[0]

    assert (rasterised(mesh, torch.tensor(PLAIN)) - drawn(mesh)).abs().mean() < 0.004
    errors = np.linalg.norm(gradient(mesh, draw=rasterised) - gradient(mesh))
    assert errors < 0.1 * np.linalg.norm(gradient(mesh))


def test_antialiasing_would_miss_nearly_all_of_a_fine_meshs_outline():
    def share(subdivisions):
        mesh = ball(1, (0.2, 0.1, -5), subdivisions)
        return nvdiffrast.antialiased_share(VIEW.project(mesh.vertices)[:, :2], mesh.faces, depth_peel(mesh, VIEW))

    assert share(5) < 0.05 < 0.4 < share(0)


def upside_down(*arguments):
    return [each.flip(1) for each in nvdiffrast.rasterize(*arguments)]


def wrong_faces(*arguments):
    return [each.clamp(max=1) for each in nvdiffrast.rasterize(*arguments)]


def not_compiled(*arguments):
    raise RuntimeError("no CUDA compiler")


@pytest.mark.parametrize(
    ("rasterize", "cause"), [(upside_down, "silhouette of"), (wrong_faces, "gradient for"), (not_compiled, "compiler")]
)
def test_an_nvdiffrast_that_fails_its_check_gives_way_to_the_cpu(rasterize, cause, cuda_renderer, caplog):
    assert cuda_renderer(rasterize) is silhouette._by_contours
    assert cause in caplog.text


@pytest.mark.gpu
def test_cuda_gives_the_cpus_cover_and_gradients():
    """With nvdiffrast where it is installed."""
    mesh = MESHES["one behind another"]()
    assert (drawn(mesh, torch.tensor(PLAIN, device="cuda")).cpu() - drawn(mesh)).abs().mean() < 0.02
    assert np.linalg.norm(gradient(mesh, "cuda") - gradient(mesh)) < 0.25 * np.linalg.norm(gradient(mesh))
