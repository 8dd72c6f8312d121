import numpy as np
import pytest
import torch
import trimesh
from transformers import Dinov2Model

from fourd_core.backbones.compact.condition import BACKGROUND
from fourd_core.geometry.mesh import concatenate_meshes
from fourd_core.metrics import sequences
from fourd_core.metrics.alignment import align_samples, sample_surfaces
from fourd_core.render.raster import depth_peel
from fourd_core.runtime.features import load_pretrained, normalise_images
from fourd_core.runtime.hub import DINOV2, fetch
from fourd_core.swit.backbone import Shape
from fourd_core.swit.sampling import SamplingConfig, sample
from tests.clips import CAMERA, ball, iou, walk


def encoded(backbone, mask):
    crop = backbone.crop(np.tile(BACKGROUND.astype(np.uint8), (*mask.shape, 1)), mask, CAMERA)
    return crop, backbone.encode_images([crop])[0]


def through_the_latent(backbone, mesh):
    crop, condition = encoded(backbone, depth_peel(mesh, CAMERA).faces[..., 0] >= 0)
    truth = Shape(mesh.transformed(crop.rotation.T), size=2.0)
    return backbone.decode(backbone.encode(truth, crop, condition), crop, condition, None), truth


def chamfer(mesh, truth):
    """Two samplings of one surface differ too, which is the floor."""
    (ours,), (theirs,) = align_samples(sample_surfaces([mesh], 10_000, 0), sample_surfaces([truth], 10_000, 1), "clip")
    return sequences.chamfer(ours, theirs)


def test_the_latent_holds_the_shape_and_its_size(backbone):
    decoded, truth = through_the_latent(backbone, walk().meshes[0])
    assert chamfer(decoded.mesh, truth.mesh) < 2.2 * chamfer(truth.mesh, truth.mesh)
    widths = [np.ptp(shape.mesh.vertices[:, 0]) / shape.size for shape in (decoded, truth)]
    assert widths[0] == pytest.approx(widths[1], rel=0.04)


def test_no_web_joins_one_thing_to_another_behind_it(backbone):
    decoded, _ = through_the_latent(backbone, concatenate_meshes([ball(0.5, (-0.3, 0, -6)), ball(0.6, (0.3, 0, -8))]))
    depths = decoded.mesh.sample(5000, np.random.default_rng(0))[:, 2]
    assert np.mean(np.abs(depths - (depths.min() + depths.max()) / 2) < 0.08 * np.ptp(depths)) == 0


@pytest.mark.parametrize(
    "rows, columns", [(slice(None), slice(None)), (slice(9, 10), slice(None)), (slice(4), slice(4))]
)
def test_any_mask_gives_a_closed_mesh(backbone, rows, columns):
    mask = np.zeros((CAMERA.height, CAMERA.width), bool)
    mask[rows, columns] = True
    crop, condition = encoded(backbone, mask)
    [latents] = sample(backbone, [condition], SamplingConfig(1))
    mesh = backbone.decode(latents, crop, condition, None).mesh
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).is_volume


def test_a_generated_mesh_fills_its_mask(backbone):
    crop = backbone.crop(walk().pictures[0][..., :3], walk().masks[0], CAMERA)
    [condition] = backbone.encode_images([crop])
    [latents] = sample(backbone, [condition], SamplingConfig(backbone.steps))
    mesh = backbone.decode(latents, crop, condition, None).mesh.transformed(crop.rotation)
    assert iou(depth_peel(mesh, CAMERA).faces[..., 0] >= 0, walk().masks[0]) > 0.92


def test_a_condition_does_not_depend_on_the_rest_of_its_batch(backbone):
    crops = [backbone.crop(picture[..., :3], picture[..., 3] > 127, CAMERA) for picture in walk().pictures]
    alone, together = backbone.encode_images(crops[2:3])[0], backbone.encode_images(crops)[2]
    torch.testing.assert_close(alone.features, together.features, atol=0.02, rtol=0)


def test_tokens_are_those_of_the_librarys_dinov2(backbone, rng):
    images = rng.integers(0, 255, (2, 56, 84, 3), np.uint8)
    states = load_pretrained(Dinov2Model, fetch(DINOV2))(
        normalise_images(images), output_hidden_states=True
    ).hidden_states
    expected = torch.nn.functional.layer_norm(torch.stack([states[5], states[11]], dim=2)[:, 1:], (384,))
    torch.testing.assert_close(backbone.dinov2.tokens(images, (5, 11)), expected, atol=1e-4, rtol=0)


def test_the_latent_restores_a_hidden_part_and_drops_what_the_mask_took_in(backbone):
    mesh, whole = walk().meshes[0], walk().masks[0]
    rows, columns = np.nonzero(whole)
    mask, middle = whole.copy(), int(columns.mean())
    mask[:, middle - 8 : middle + 8] = False
    mask[rows.min() : rows.min() + 16, columns.max() - 16 : columns.max()] = True
    crop, condition = encoded(backbone, mask)
    latents = backbone.encode(Shape(mesh.transformed(crop.rotation.T), size=2.0), crop, condition)
    decoded = backbone.decode(latents, crop, condition, None).mesh.transformed(crop.rotation)
    assert iou(mask, whole) < 0.88 < 0.92 < iou(depth_peel(decoded, CAMERA).faces[..., 0] >= 0, whole)
