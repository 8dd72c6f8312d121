"""`fourd publish`, through the real `huggingface_hub`, against a mock of the Hub on this machine."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import HfApi, constants

from fourd_core.cli import publish
from fourd_core.cli.main import main
from tests.mock_server import mock_server
from tests.programs import ROOT

PAYWALL = "Gradio Spaces on cpu-basic need a PRO subscription"


@pytest.fixture
def hub(monkeypatch):
    """A free account's: a Space can be created only on ZeroGPU."""
    hub = SimpleNamespace(requests=[], hardware=None, files=[], signed_in=True)

    def respond(path, query, body):
        hub.requests.append(endpoint := path.removesuffix("/main").rpartition("/")[2])
        url = f"{address}/spaces/you/fourd"
        if not hub.signed_in:
            return 401, {"error": "Invalid credentials"}
        if endpoint == "create":
            if hub.hardware:
                return 409, {"error": "You already created this space", "url": url}
            if json.loads(body).get("hardware") != "zero-a10g":
                return 402, {"error": PAYWALL}
            hub.hardware = "zero-a10g"
        elif endpoint == "hardware":
            hub.hardware = json.loads(body)["flavor"]
        elif endpoint == "commit":
            hub.files += [json.loads(line)["value"].get("path") for line in body.splitlines()]
        elif endpoint == "preupload":
            files = [file | {"uploadMode": "regular", "shouldIgnore": False} for file in json.loads(body)["files"]]
            return 200, {"files": files}
        elif endpoint == "tree":
            return 200, []
        elif not hub.hardware:
            return 404, {"error": "Repository not found"}
        runtime = {"stage": "BUILDING", "hardware": {"requested": hub.hardware}}
        return 200, runtime | {"url": url, "commitUrl": f"{url}/commit/1", "commitOid": "1"}

    with mock_server(respond) as address:
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(publish, "HfApi", lambda: HfApi(address, token="mock"))
        yield hub


def test_a_dry_run_sends_nothing_and_lists_enough_for_the_app(hub, capsys, tmp_path):
    main(["publish", "you/fourd", "--dry-run"])
    *files, last = capsys.readouterr().out.splitlines()
    assert last.startswith(f"Would send {len(files)} files")
    assert hub.requests == []
    names = {Path(file).relative_to(ROOT).as_posix() for file in files}
    assert {"README.md", "requirements.txt", "weights/compact.safetensors", "fourd_core/ui/static/page.css"} <= names
    assert not any(name.startswith((".", "tests")) or name.endswith(".pyc") for name in names)
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    assert b"--share" in subprocess.check_output([sys.executable, "-E", "app.py", "--help"], cwd=tmp_path)


def test_the_hardware_is_asked_for_at_creation_and_changed_only_when_it_differs(hub, capsys, monkeypatch):
    monkeypatch.setattr(publish, "PATTERNS", publish.FILES)
    main(["publish", "you/fourd", "--hardware", "zero-a10g"])
    assert capsys.readouterr().out.endswith("/spaces/you/fourd\n")
    assert (hub.hardware, "app.py" in hub.files, "hardware" in hub.requests) == ("zero-a10g", True, False)
    main(["publish", "you/fourd"])
    assert hub.hardware == "zero-a10g"
    main(["publish", "you/fourd", "--hardware", "t4-small"])
    assert hub.hardware == "t4-small"


@pytest.mark.parametrize(
    ("words", "signed_in", "cause"),
    [
        ("you/fourd", True, f"(402: {PAYWALL}): a free account can try --hardware zero-a10g."),
        ("you/fourd", False, "(401: Invalid credentials): run `hf auth login`."),
        ("a/b/c", True, "not the name"),
        ("a/b --hardware x", True, "one of"),
    ],
)
def test_a_refusal_is_one_sentence_with_the_hubs_own_reason(hub, capsys, words, signed_in, cause):
    hub.signed_in = signed_in
    with pytest.raises(SystemExit, match="2"):
        main(["publish", *words.split()])
    assert cause in " ".join(capsys.readouterr().err.split())
