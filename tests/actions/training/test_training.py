import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from fourd_core import recognize
from fourd_core.actions.data.recordings import make_recording
from fourd_core.actions.few_shot import train_few_shot
from fourd_core.actions.model.config import PRESETS
from fourd_core.actions.model.encoder import build_encoder
from fourd_core.actions.model.storage import read_encoder, read_recogniser, resolve_weights, write_recogniser
from fourd_core.actions.training.evaluation import best_temperature
from fourd_core.actions.training.pretraining import pretrain
from fourd_core.actions.training.recipes import EncoderRecipe, RecogniserRecipe, SupervisedRecipe
from fourd_core.actions.training.splits import open_source, split_dataset, training_examples
from fourd_core.actions.training.trainer import make_trainer
from fourd_core.cli.main import main
from fourd_core.progress import silent
from fourd_core.settings import RecordingSettings
from fourd_core.synthetic.motion.performances import Performers
from tests.recordings import class_folders, cloud_video, demo

NAMES = ["bend", "side kick", "two hand wave"]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("own"), NAMES, 3)


@pytest.fixture
def small(monkeypatch):
    """New encoders have few points and two narrow layers."""
    sizes = {"points": 128, "anchors": 16, "point_width": 16, "width": 64, "layers": 2, "decoder_layers": 1}
    for name, frames in {"small": 16, "medium": 8, "small-long": 32}.items():
        monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], frames=frames, **sizes))


@pytest.fixture
def train(own, small, tmp_path, capsys):
    def run(kind, flags, *more):
        common = ["--data", str(own), "--folder", str(tmp_path), "--clips", "2"]
        main(["train", kind, *common, *flags.split(), *map(str, more)])
        return capsys.readouterr().out

    return run


@pytest.mark.slow
def test_a_users_folder_is_pretrained_on_and_then_learnt(train, tmp_path):
    train("encoder", "--steps 2 --masking random --objectives geometry motion --no-motion-bias")
    output = train("recogniser", "--steps 40 --clips 4 --held-share 0.3 --start", tmp_path / "encoder.safetensors")
    assert "Held out: 100.0% of 3 recordings." in output
    assert [recognize(demo(name), model=tmp_path / "recogniser.safetensors").label for name in NAMES] == NAMES
    recogniser = read_recogniser(tmp_path / "recogniser.safetensors")
    assert not recogniser.model_config.motion_bias
    assert str(tmp_path) not in json.dumps(recogniser.provenance)


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--label-share 0.4 --start msr", "--ways 2 --shots 1 --either-hand", "--window 24"])
def test_each_kind_of_fine_tuning_runs_and_passes_on_the_datas_terms(train, tmp_path, flags):
    train("recogniser", f"--steps 1 {flags}")
    recogniser = read_recogniser(tmp_path / "recogniser.safetensors")
    assert len(recogniser.labels) == (2 if "ways" in flags else 3)
    whole_actions = "window" not in flags
    assert (recogniser.model_config.frames == 32) == (recogniser.network.readout is not None) == whole_actions
    assert recogniser.either_hand == ("either" in flags)
    assert any("research and demonstration only" in term for term in recogniser.provenance["terms"]) == ("msr" in flags)


@pytest.mark.slow
def test_fine_tuning_ends_between_the_trained_weights_and_the_start(train, tmp_path):
    def weights(share):
        train("recogniser", f"--steps 1 --ways 2 --shots 1 --start-share {share}")
        return read_encoder(tmp_path / "recogniser.safetensors")[0].layers[0].merge.weight

    trained, start = weights(0), read_encoder(resolve_weights("synthetic"))[0].layers[0].merge.weight
    assert (weights(0.5) - start).norm().item() == pytest.approx((trained - start).norm().item() / 2, rel=0.1)


def test_a_taught_recogniser_is_sure_of_its_own_actions_alone_and_free_to_use(tmp_path):
    def recording(name, seed):
        return make_recording(cloud_video(name, seed=seed), 15, name)

    known = ["side kick", "two hand wave"]
    taught = train_few_shot({name: [recording(name, 0)] for name in known}, silent)
    write_recogniser(path := tmp_path / "taught.safetensors", taught)
    verdicts = recognize([demo(name) for name in [*known, "hand clap", "bend", "jogging"]], model=path)
    assert [verdict.label for verdict in verdicts[:2]] == known
    assert [verdict.unsure for verdict in verdicts] == [False, False, True, True, True]
    assert "research" not in " ".join(taught.provenance["terms"])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["synthetic-encoder", "encoder --data synthetic --distinct-views --motion-library"])
def test_an_encoder_is_pretrained_on_synthetic_clips(data, small, tmp_path, monkeypatch, command):
    everyone = Performers.of

    def few(data, library):
        performers = everyone(data, library=library)
        return replace(performers, people=performers.people[:1], motions=performers.motions[-1:])

    monkeypatch.setattr(Performers, "of", few)
    flags = f"--synthetic-clips 2 --steps 3 --clips 2 --folder {tmp_path} -o {tmp_path}/out"
    main(["train", *command.split(), *flags.split()])
    encoder, provenance = read_encoder(tmp_path / "out")
    assert not torch.allclose(encoder.norm.weight, build_encoder(encoder.model_config).norm.weight)
    assert provenance["data"] == ["2 synthetic clips"]


def test_left_and_right_can_be_taught_as_different_actions():
    def wave(side, seed):
        return make_recording(cloud_video("high arm wave", seed=seed) * (side, 1, 1), 15, "wave")

    sides = {"left": -1, "right": 1}
    recogniser = train_few_shot({name: [wave(side, 0), wave(side, 1)] for name, side in sides.items()}, silent)
    probabilities = [
        recogniser.probabilities(recogniser.clip_logits(wave(side, 2).points)[-1]) for side in sides.values()
    ]
    assert (np.diag(probabilities) > 0.9).all()


@pytest.mark.slow
def test_a_segmenter_learns_from_joined_recordings_and_gives_a_timeline(train, tmp_path):
    assert "F1@50" in train("segmenter", "--steps 30 --clips 4 --seconds 1 --held-share 0.3")
    found = recognize(demo("routine"), model=tmp_path / "segmenter.safetensors", fps=90)
    assert found.searched
    assert (found.segments[0].label, found.segments[-1].label) == ("two hand wave", "bend")


@pytest.mark.slow
def test_pretraining_resumes_to_the_same_weights_momentum_encoder_and_all(own, small, tmp_path, monkeypatch):
    def run(name, progress):
        trainer = make_trainer(tmp_path / name, RecordingSettings(), progress)
        pretrain(
            [open_source(str(own))], EncoderRecipe(steps=4, clips=2, momentum=0.5), trainer, tmp_path / name / "out"
        )
        return load_file(next((tmp_path / name).glob("*/checkpoint.safetensors")))

    def killed(stage, done, total):
        if (stage, done) == ("Training", 3):
            raise KeyboardInterrupt

    monkeypatch.setattr("fourd_core.training.loop.CHECKPOINT_EVERY", 2)
    with pytest.raises(KeyboardInterrupt):
        run("broken", killed)
    steps = []
    resumed = run("broken", lambda stage, done, total: steps.append(done) if stage == "Training" else None)
    assert steps == [2, 3, 4]
    torch.testing.assert_close(resumed, run("whole", silent), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--ways 9", "at least 9 classes"),
        ("--held-out 3", "no training subject 3"),
        ("--start nowhere", "nowhere does not exist"),
        ("--steps 0 --window 24", "--steps must be"),
        ("--frames 15", "--frames must be even"),
        ("--window 24 --readout True", "--readout must be off"),
    ],
)
def test_bad_options_are_refused_before_training(train, capsys, flags, cause):
    with pytest.raises(SystemExit, match="2"):
        train("recogniser", flags)
    assert cause in capsys.readouterr().err


def test_another_file_is_never_overwritten(train, tmp_path, capsys):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(SystemExit, match="2"):
        train("recogniser", "-o", tmp_path / "thesis.txt")
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_test_subjects_are_never_trained_on(data):
    assert {example.subject for example in training_examples(open_source("utd"), ())} == {1, 3, 5, 7}
    chosen = split_dataset(open_source("msr"), RecogniserRecipe(held_out=(2,), ways=5, shots=3))
    assert {example.subject for example in chosen.train} <= {1, 3, 4, 5}
    assert np.bincount([example.label for example in chosen.train]).tolist() == [3] * 5
    assert [{example.subject for example in each} for each in (chosen.held_out, chosen.test)] == [{2}, {6, 7, 8, 9, 10}]
    assert len(split_dataset(open_source("msr"), RecogniserRecipe(label_share=0.5)).train) == pytest.approx(133, abs=8)


def test_calibration_finds_the_temperature_that_made_the_labels():
    generator = torch.Generator().manual_seed(0)
    logits = 4 * torch.randn(3000, 5, generator=generator)
    labels = torch.multinomial((logits / 1.7).softmax(dim=1), 1, generator=generator)[:, 0]
    assert best_temperature(logits, labels) == pytest.approx(1.7, rel=0.1)


def as_tuples(settings):
    return {name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()}


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        ("encoder", EncoderRecipe()),
        ("synthetic", SupervisedRecipe()),
        ("msr", RecogniserRecipe(start="utd", rejection_cosine=0.63)),
        ("utd", RecogniserRecipe()),
    ],
)
def test_the_documented_commands_made_the_shipped_weights(name, recipe):
    assert type(recipe)(**as_tuples(read_encoder(resolve_weights(name))[1]["recipe"])) == recipe


@pytest.mark.gpu
def test_training_runs_on_cuda(own, tmp_path):
    trainer = make_trainer(tmp_path, RecordingSettings(), silent)
    assert trainer.accelerator.device.type == "cuda"
    pretrain([open_source(str(own))], replace(EncoderRecipe(), steps=2, preset="paper"), trainer, tmp_path / "out")
    assert read_encoder(tmp_path / "out")[0].model_config.width == 384
