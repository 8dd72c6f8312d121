import gradio
import huggingface_hub
import pytest
from huggingface_hub import SpaceCard

from fourd_core.cli.main import main
from fourd_core.runtime.hub import DINOV2, SAM2, local_folder
from tests.programs import ROOT


def row(capsys, start):
    main(["doctor"])
    return next(line for line in capsys.readouterr().out.splitlines() if line[5:].startswith(start))


def test_after_download_the_doctor_finds_every_model_with_no_network(capsys, monkeypatch):
    main(["download"])
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert f"{SAM2.repository} is in {local_folder(SAM2)}" in capsys.readouterr().out
    assert row(capsys, "Video to 4D").startswith("yes")


def test_the_doctor_says_what_is_missing_and_download_says_why_it_cannot_help(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert "(156 MB) is downloaded at first use, or by `fourd download`" in row(capsys, "Finding a subject")
    assert row(capsys, "TripoSG").startswith("no")
    with pytest.raises(SystemExit, match="2"):
        main(["download"])
    assert "FOURD_DINOV2" in capsys.readouterr().err


def test_the_front_matter_names_our_gradio_and_preloads_our_models():
    card = SpaceCard.load(ROOT / "README.md").data
    assert (card.sdk, card.app_file, card.sdk_version.split(".")[0]) == ("gradio", "app.py", gradio.__version__[0])
    assert card.preload_from_hub == [
        f"{model.repository} {','.join(model.files)} {model.revision}" for model in (DINOV2, SAM2)
    ]
