import shutil
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from fourd_core.formats.gltf_reader import read_character
from tests.recordings import demo

pytestmark = pytest.mark.slow


@pytest.fixture
def client(address, tmp_path):
    with closing(Client(address, verbose=False, download_files=tmp_path, analytics_enabled=False)) as client:
        yield client


def test_these_are_all_the_endpoints(client):
    api = client.view_api(return_format="dict")
    assert (set(api["named_endpoints"]), api["unnamed_endpoints"]) == ({"/generate", "/recognize"}, {})


def test_generate(client, clip):
    animation, world, path, report = client.predict(handle_file(clip), end=0.2, fps=10, api_name="/generate")
    assert all(read_character(Path(file)).parts[0].skin for file in (animation, world))
    assert np.loadtxt(path, delimiter=",", skiprows=1).shape == (2, 6)
    assert (report["input"], report["rig"]["faces"] > 400) == ("walk.avi", True)
    with pytest.raises(AppError, match="the app takes 360"):
        client.predict(handle_file(clip), end=99, api_name="/generate")


def test_recognize(client, tmp_path):
    result = client.predict(handle_file(demo("side kick")), api_name="/recognize")
    assert (result["file"], result["label"], len(result["top"])) == ("side-kick.npz", "side kick", 5)
    with pytest.raises(AppError, match="not in the list of choices"):
        client.predict(handle_file(demo("bend")), model="weights/dynamic4d-utd.safetensors", api_name="/recognize")
    with zipfile.ZipFile(tmp_path / "large.npz", "w") as archive:
        archive.writestr("points.npy", b"")
        archive.getinfo("points.npy").file_size = 3 * 10**9
    with pytest.raises(AppError, match=r"^large\.npz unpacks to more than the app's limit"):
        client.predict(handle_file(tmp_path / "large.npz"), api_name="/recognize")


def test_a_path_on_the_server_is_not_taken_for_an_upload(address, tmp_path):
    private = shutil.copy(demo("bend"), tmp_path)
    with closing(Client(address, verbose=False, analytics_enabled=False, _skip_components=False)) as client:
        client.endpoints[client._infer_fn_index("/recognize", None)].process_input_files = lambda *data: data
        with pytest.raises(AppError):
            client.predict(handle_file(private), api_name="/recognize")
