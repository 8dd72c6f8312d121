import json
import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import trimesh

from fourd_core import FinetuneSettings, InputError, finetune, generate
from fourd_core.backbones.compact.spec import FINETUNE
from fourd_core.cli.main import main
from fourd_core.finetuning.held_out import HeldOutClip
from fourd_core.finetuning.inputs import open_inputs
from fourd_core.finetuning.run import FinetuneRun
from fourd_core.formats.characters import read_landmarks
from fourd_core.formats.gltf_reader import choose_animation, read_character
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.meshes import read_mesh, write_ply
from fourd_core.formats.weights import WeightFile, read_weights, write_weights
from fourd_core.geometry.camera import orbit_rotation
from fourd_core.joints.estimator import JointEstimator
from fourd_core.metrics.alignment import align_samples, sample_surfaces
from fourd_core.metrics.joints import align_tracks, mpjpe
from fourd_core.metrics.sequences import chamfer
from fourd_core.progress import silent
from fourd_core.runs.output import OutputFolder
from fourd_core.skeleton.body_plans import PLAN_NAMES, QUADRUPED
from fourd_core.skeleton.character import Character
from fourd_core.swit.sampling import SamplingConfig, sample
from fourd_core.synthetic.bodies.characters import SourceCharacter
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, render_clip
from fourd_core.training import loop
from fourd_core.training.accelerator import make_accelerator
from tests.clips import MESHES_ONLY, save_frames, walk
from tests.programs import launched

pytestmark = pytest.mark.slow

CLIP = {"fps": 15, "fov": 30}
unscored = partial(finetune, held_out=0)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    for name, value in {"clips": 4, "shards": 6, "visits_per_shard": 4.0}.items():
        monkeypatch.setitem(FINETUNE.lora, name, value)


@pytest.fixture
def quick(small_shards, monkeypatch):
    """For tests of what a run does, and not of what it learns: batches of two, and no named rig to find."""
    monkeypatch.setitem(FINETUNE.lora, "clips", 2)
    monkeypatch.setitem(FINETUNE.lora, "body_plan_share", 0.0)


@pytest.fixture(scope="module")
def glb(tmp_path_factory):
    path = tmp_path_factory.mktemp("glb") / "walk.glb"
    write_flip_book(
        path, [mesh.transformed(translation=-mesh.bounds.mean(axis=0)) for mesh in walk().meshes], np.arange(8) / 15
    )
    return path


@pytest.fixture
def adapter(tmp_path):
    return tmp_path / "adapter.safetensors"


@pytest.fixture
def on_tiny(tiny_folder):
    return {"backbone": str(tiny_folder), "tokens": 24, "window": 3, "dtype": "float32"}


def never_train(stage, done, total):
    assert not stage.startswith("Training")


def tensors(path):
    return read_weights(path, "adapter").tensors


def two_frames(frame_folder, output, **options):
    return generate(frame_folder, output, max_frames=2, skeleton="generic", **options, **MESHES_ONLY).folder


def chamfer_distance(folder, truth):
    meshes = map(read_mesh, sorted(folder.glob("meshes/*")))
    aligned = align_samples(sample_surfaces(meshes, 3000, seed=0), sample_surfaces(truth, 3000, seed=1), "clip")
    return np.mean(list(map(chamfer, *aligned)))


def mesh_bytes(folder):
    return [file.read_bytes() for file in sorted(folder.glob("meshes/*"))]


@pytest.fixture(scope="module")
def unadapted(frame_folder, tmp_path_factory):
    folder = two_frames(frame_folder, tmp_path_factory.mktemp("unadapted"), baseline=True)
    assert len(mesh_bytes(folder)) == len(mesh_bytes(folder / "baseline")) == 2
    return folder


@pytest.fixture(scope="module")
def rat(data, tmp_path_factory):
    """A character that the shipped weights never saw, and its walk from three quarters, where they are poorest."""
    path, folder = data / "animated" / "q_rat.glb", tmp_path_factory.mktemp("rat")
    character = read_character(path)
    pictures, meshes = zip(
        *render_clip(looped_poses(character, choose_animation(character, "walk", path), 4, 15), CameraSetup(45)),
        strict=True,
    )
    save_frames(folder / "frames", pictures)

    def scores(adapter):
        made = generate(folder / "frames", folder / "out", adapter=adapter, skeleton="generic", **MESHES_ONLY, **CLIP)
        return chamfer_distance(made.folder, meshes)

    before = scores(None)

    def compare(adapter):
        return scores(adapter), before

    return SimpleNamespace(path=path, frames=folder / "frames", meshes=meshes, compare=compare)


def test_one_animation_teaches_the_shape_in_another(rat, adapter):
    result = finetune(rat.path, adapter, animation="run", steps=30)
    assert (len(result.losses), result.warnings) == (30, ())
    assert list(adapter.parent.iterdir()) == [adapter]
    assert adapter.stat().st_size < 3e6
    tuned, before = rat.compare(adapter)
    assert tuned < 0.95 * before
    assert (result.score.frames, result.score.step) == (12, 30)


def test_true_meshes_at_any_scale_and_place_teach_the_shape(rat, adapter, tmp_path, rng):
    for index, mesh in enumerate(rat.meshes):
        write_ply(tmp_path / f"{index}.ply", mesh.transformed(250.0, rng.normal(0, 900, 3)))
    score = finetune(rat.frames, adapter, meshes=tmp_path, steps=20, **CLIP).score
    tuned, before = rat.compare(adapter)
    assert tuned < 0.85 * before
    assert (score.frames, score.change < -0.1) == (1, True)


@pytest.mark.parametrize("source", ["glb", "meshes"])
def test_nothing_that_is_scored_is_learnt_from(source, quick, glb, frame_folder, truth_folder, tmp_path, monkeypatch):
    times, pose = [], Character.pose
    if source == "meshes":
        run = video_run(frame_folder, tmp_path, meshes=truth_folder, max_frames=4)
        (video, rendered), [held_out], rng = run.datasets, run.held_out, np.random.default_rng(0)
        assert (len(video.conditions), len(held_out.conditions)) == (3, 1)
        assert not any(torch.equal(x.tan_half_fov, held_out.conditions[0].tan_half_fov) for x in video.conditions)
        assert len({round(mesh.area(), 4) for mesh in rendered.sampler().sample_poses(9, 0, rng)}) == 3
        return
    monkeypatch.setattr(Character, "pose", lambda self, *at: times.extend(at[1:]) or pose(self, *at))
    run = video_run(glb, tmp_path)
    scored = min(sorted(times)[-12:])
    times.clear()
    run.datasets[0].sampler().sample_poses(30, run.recipe.pose_jitter, np.random.default_rng(0))
    assert len(times) >= 30 and max(times) < scored


def scripted_scores(monkeypatch, by_step):
    """The held-out score of each step's adapter; 1 with none."""

    def distances(clip, backbone, sampling):
        return [by_step[sampling.adapters[-1].recipe["steps"]] if len(sampling.adapters) == 2 else 1.0]

    monkeypatch.setattr(HeldOutClip, "distances", distances)
    monkeypatch.setattr("fourd_core.finetuning.held_out.AZIMUTHS", (45,))


def test_a_killed_run_resumes_to_the_same_weights_and_keeps_its_best(quick, glb, adapter, tmp_path, monkeypatch):
    def kill(stage, done, total):
        if (stage, done) == ("Training", 5):
            raise KeyboardInterrupt

    scripted_scores(monkeypatch, {2: 0.5, 4: 0.7, 6: 0.6})
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 2)
    whole, seen = finetune(glb, tmp_path / "whole.safetensors", steps=6), []
    with pytest.raises(KeyboardInterrupt):
        finetune(glb, adapter, steps=6, progress=kill)
    assert not adapter.exists()
    monkeypatch.setitem(FINETUNE.lora, "learning_rate", 0.1)  # As an upgrade might.
    resumed = finetune(glb, adapter, steps=6, progress=lambda *report: seen.append(report))
    assert [done for stage, done, _ in seen if stage == "Training"] == [4, 5, 6]
    assert (resumed.losses, resumed.score.after, resumed.score.step) == (whole.losses, 0.5, 2)
    assert read_weights(adapter, "adapter").metadata["recipe"]["steps"] == 2
    torch.testing.assert_close(tensors(adapter), tensors(whole.adapter), atol=0, rtol=0)


@pytest.mark.parametrize(("after", "verdict"), [(0.8, "Use it with"), (1.01, "no better than no adapter")])
def test_the_command_prints_before_and_after(after, verdict, quick, glb, adapter, monkeypatch, capsys):
    scripted_scores(monkeypatch, {1: after})
    main(["finetune", str(glb), "-o", str(adapter), "--steps", "1"])
    out, err = (" ".join(text.split()) for text in capsys.readouterr())
    assert f"3 held-out frames: 1.0000 before, {after:.4f} after" in out
    assert verdict in out + err and ("Use it with" in out) == (after < 1)


def test_an_adapter_that_is_worse_than_none_is_refused_and_replaces_nothing(quick, glb, adapter, monkeypatch):
    monkeypatch.setattr("fourd_core.finetuning.held_out.AZIMUTHS", (45,))
    write_weights(adapter, "adapter", WeightFile({"mine": torch.ones(1)}, {}))
    with pytest.raises(
        InputError, match=r"before, .* after 3 steps \(\+\d+%\)\. The adapter is worse .* lower --learning-rate"
    ):
        finetune(glb, adapter, steps=3, learning_rate=0.3)
    assert list(tensors(adapter)) == ["mine"]


def video_run(frames, folder, **options):
    settings, folder = FinetuneSettings(**options, **CLIP), OutputFolder(folder)
    folder.work.mkdir()
    return FinetuneRun(open_inputs([frames], settings, folder, silent), settings, folder, silent)


def test_a_video_with_no_rig_says_what_it_can_do_and_learns_its_pseudo_labels(rat, tmp_path):
    run = video_run(rat.frames, tmp_path, steps=12)
    assert "only a small gain" in run.warnings[0]
    assert (run.recipe.frames, run.adapter().recipe["joint_weight"]) == (5, 0)
    [labels] = run.datasets[0].clips(1, 4, np.random.default_rng(0))

    def error(sampling):
        sampled = sample(run.backbone, [frame.condition for frame in labels], sampling)
        return sum((ours - frame.latents).abs().mean() for ours, frame in zip(sampled, labels, strict=True))

    list(run.train(tmp_path / "training", make_accelerator()))
    assert error(run.tuned_sampling()) < error(run.base_sampling)


def test_a_glb_with_no_animation_teaches_the_shape_and_joints_of_a_walk(data, adapter, tmp_path):
    character = read_character(path := data / "animals" / "rhino.glb")
    (tmp_path / "still.glb").write_bytes(path.read_bytes().replace(b'"animations"', b'"unanimated"'))
    assert not read_character(tmp_path / "still.glb").animations
    poses = looped_poses(character, character.animations[0], 3, 15)
    pictures, meshes = zip(*render_clip(poses, CameraSetup(45)), strict=True)
    save_frames(tmp_path / "frames", pictures)
    truth = np.array([SourceCharacter(character, read_landmarks(data)[path]).joints(x.vertices) for x in meshes])

    def errors(adapter):
        made = generate(tmp_path / "frames", tmp_path / "out", adapter=adapter, **MESHES_ONLY, **CLIP)
        table = np.genfromtxt(made.folder / "joints.csv", delimiter=",", names=True)
        joints = np.column_stack([table[axis] for axis in "xyz"]).reshape(truth.shape)
        tracks = align_tracks(joints, truth, QUADRUPED.indices(*QUADRUPED.hips))
        return np.array([chamfer_distance(made.folder, meshes), mpjpe(*tracks)])

    unscored(tmp_path / "still.glb", adapter, steps=160)
    ratios = errors(adapter) / errors(None)
    assert (ratios < 0.95).all(), ratios


def test_a_video_of_a_quadruped_learns_from_its_rig(backbone, tmp_path):
    save_frames(tmp_path / "frames", walk().pictures)
    run = video_run(tmp_path / "frames", tmp_path)
    assert (run.warnings, run.recipe.steps, run.adapter().recipe["joint_weight"] > 0) == ((), 800, True)

    own_frames, rendered = run.datasets
    [[frame]], [[render]] = (dataset.clips(1, 1, np.random.default_rng(0)) for dataset in (own_frames, rendered))
    assert frame.body_plan == render.body_plan == PLAN_NAMES.index("quadruped")
    [estimate] = JointEstimator(backbone, 1).estimate([frame.condition])
    errors = np.linalg.norm(estimate.joints - frame.joints[0, 0].numpy(), axis=1)[QUADRUPED.rows]
    [predicted] = sample(backbone, [frame.condition], SamplingConfig(1))
    assert errors.mean() < 0.15, "The rig's joints are in the crop's coordinates."
    assert (predicted - frame.latents).abs().mean() < 0.7 * frame.latents.abs().mean(), "So is its body."


def test_an_adapter_records_what_it_stacks_on_and_leaves_the_baseline_alone(
    quick, glb, frame_folder, unadapted, adapter, tmp_path
):
    assert unscored(glb, adapter, steps=2).score is None
    adapted = two_frames(frame_folder, tmp_path / "out", adapter=adapter, baseline=True)
    report, details = json.loads((adapted / "report.json").read_text()), read_weights(adapter, "adapter").metadata
    assert (details["backbone"], details["base"]) == ("compact", report["weights"]["backbone"])
    assert (details["window"]["frames"], details["recipe"]["steps"]) == (5, 2)
    assert report["weights"]["adapters"] == [*details["recipe"]["beneath"], read_weights(adapter, "adapter").digest]
    assert mesh_bytes(adapted) != mesh_bytes(unadapted)
    assert mesh_bytes(adapted / "baseline") == mesh_bytes(unadapted / "baseline")


@pytest.mark.parametrize("options", [{}, {"full": True}, {"preset": "paper", "chunk": 2}, {"window": 1}], ids=str)
def test_a_zeroed_adapter_gives_exactly_the_base_result(
    options, quick, glb, frame_folder, unadapted, adapter, tmp_path
):
    weights = read_weights(unscored(glb, adapter, steps=1, **options).adapter, "adapter")
    write_weights(adapter, "adapter", WeightFile({key: 0 * x for key, x in weights.tensors.items()}, weights.metadata))
    if "preset" in options:  # It is sampled with the blocks that it was trained with.
        unadapted = two_frames(frame_folder, tmp_path / "half", self_blocks="half")
    assert mesh_bytes(two_frames(frame_folder, tmp_path / "out", adapter=adapter)) == mesh_bytes(unadapted)


def test_training_starts_once_one_batch_is_rendered_and_goes_on_between_renders(quick, glb, adapter):
    def count_shards(stage, done, total):
        if stage == "Training":
            shards.append(len(list(adapter.parent.rglob("shards/1x*.safetensors"))))

    shards = []
    unscored(glb, adapter, steps=5, progress=count_shards)
    assert shards == [0, 1, 1, 1, 1, 2]


def test_a_full_fine_tune_on_a_folder_changes_every_weight(quick, glb, backbone, frame_folder, adapter, tmp_path):
    (folder := tmp_path / "zoo").mkdir()
    for name in ("a.glb", "b.GLB"):
        shutil.copy(glb, folder / name)
    for name in ("._a.glb", "index.csv", "poster.png"):
        (folder / name).write_text("stray")
    unscored(folder, adapter, full=True, steps=2)
    assert set(tensors(adapter)) == {f"{name}.change" for name, _ in backbone.network.named_parameters()}
    assert len(generate(frame_folder, tmp_path / "out", adapter=adapter, max_frames=1, **MESHES_ONLY).times) == 1


@pytest.mark.parametrize("source", ["glb", "meshes", "alone", "paper"])
def test_triposg_learns_from_each_source(source, on_tiny, glb, frame_folder, adapter, tmp_path, monkeypatch):
    monkeypatch.setattr("fourd_core.finetuning.pseudo_labels.SEEDS", 2)
    monkeypatch.setattr("fourd_core.finetuning.run.SILHOUETTE_RESOLUTION", 24)
    options = {"meshes": glb} if source in ("meshes", "paper") else {}
    options |= {"preset": "paper"} if source == "paper" else {}
    options |= {"chunk": 2, "max_frames": 2, "held_out": 0.5 * (source == "meshes")}
    result = finetune(glb if source == "glb" else frame_folder, adapter, steps=2, **options, **on_tiny, **CLIP)
    assert (result.score is not None) == (source == "meshes")
    assert all(factor.any() for factor in tensors(adapter).values())
    with pytest.raises(InputError, match=r"adapter\.safetensors is an adapter for the triposg backbone"):
        generate(frame_folder, tmp_path / "out", adapter=adapter)


def test_a_time_budget_ends_the_run(on_tiny, glb, adapter):
    assert len(unscored(glb, adapter, minutes=1e-9, chunk=1, **on_tiny).losses) == 1


def test_two_processes_give_one_processs_result(on_tiny, glb, frame_folder, truth_folder, adapter, tmp_path):
    options = on_tiny | CLIP | {"meshes": truth_folder, "steps": 3, "chunk": 1, "batch": 2, "max_frames": 2}
    options |= {"device": "cpu", "held_out": 0}
    words = [glb, frame_folder, "-o", adapter, *(f"--{name.replace('_', '-')}={x}" for name, x in options.items())]
    run = launched("finetune", *words)
    assert (run.returncode, run.stdout.count("Wrote")) == (0, 1), run.stderr

    alone = finetune([glb, frame_folder], tmp_path / "alone.safetensors", **options)
    torch.testing.assert_close(tensors(adapter), tensors(alone.adapter), atol=2e-5, rtol=2e-3)
    half = finetune([glb, frame_folder], tmp_path / "half.safetensors", **options | {"batch": 1})
    assert max((tensors(half.adapter)[name] - x).abs().max() for name, x in tensors(adapter).items()) > 2e-4


@pytest.mark.gpu
@pytest.mark.parametrize("full", [False, True])
def test_mixed_precision_on_cuda(on_tiny, glb, adapter, full):
    options = on_tiny | {"device": "cuda", "dtype": "bfloat16", "full": full, "learning_rate": 0.01}
    losses = unscored(glb, adapter, steps=60, chunk=3, **options).losses
    assert np.mean(losses[-10:]) < 0.8 * np.mean(losses[:5])


@pytest.mark.parametrize(
    ("inputs", "options", "cause"),
    [
        (["flat.glb"], {}, r"flat\.glb has no surface"),
        (["walk.glb", "zoo"], {"animation": "clip"}, r"still\.glb has no animation"),
        (["walk.glb"], {"animation": "swim"}, "no animation named like 'swim', only clip"),
        (["frames"], {"meshes": "seven"}, "seven has 7 meshes but frames has 8 frames"),
        (["frames"], {"meshes": "long.glb"}, r"long\.glb lasts 2\.00 s but frames lasts 0\.53 s"),
        (["frames"], {"meshes": "upended", "max_frames": 2}, "must be in the camera's axes"),
        (["frames", "frames"], {"meshes": "upended"}, "once for each video"),
        (["missing.glb"], {}, "does not exist"),
        ([], {}, "at least one clip"),
        (["walk.glb"], {"held_out": 0.9}, "--held-out must be from 0 to 0.5"),
        (["walk.glb"], {"minutes": 0}, "--minutes must be above 0"),
        (["walk.glb"], {"full": True, "rank": 4}, "--rank must be left out with --full"),
    ],
)
def test_bad_input_is_refused_before_training(inputs, options, cause, glb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(glb, tmp_path), save_frames(tmp_path / "frames", walk().pictures)
    write_flip_book(tmp_path / "long.glb", walk().meshes[:3], [0, 1, 2])
    for name, count in {"zoo": 0, "seven": 7, "upended": 8}.items():
        (tmp_path / name).mkdir()
        for index, mesh in enumerate(walk().meshes[:count]):
            write_ply(tmp_path / name / f"{index}.ply", mesh.transformed(orbit_rotation(0, 89)))
    trimesh.creation.box().export("zoo/still.glb")
    trimesh.Trimesh(np.outer(range(3), [1.0, 0, 0]), [[0, 1, 2]], process=False).export("flat.glb")
    before = set(tmp_path.iterdir())
    with pytest.raises(InputError, match=cause):
        finetune(inputs, "adapter.safetensors", progress=never_train, **options, **CLIP)
    masks_found = "max_frames" in options
    kept = {"adapter.safetensors.work"} if masks_found else set()
    assert {path.name for path in set(tmp_path.iterdir()) - before} == kept


def test_only_an_adapter_is_overwritten(glb):
    with pytest.raises(InputError, match="is not an adapter"):
        finetune(glb, glb, progress=never_train)
