import pytest
import torch

from fourd_core.backbones.compact.storage import BASE_FILE, KIND
from fourd_core.cli.main import main
from fourd_core.formats.weights import WeightFile, read_weights, write_weights
from fourd_core.runtime.hub import shipped

pytestmark = pytest.mark.slow


def test_the_shipped_weights_pass(capsys):
    main(["check", "--backbone", "compact"])
    assert "Chamfer distance" in capsys.readouterr().out


def test_shuffled_compact_weights_fail_though_their_mesh_fills_the_mask(tmp_path, capsys):
    weights, generator = read_weights(shipped("weights") / BASE_FILE, KIND), torch.Generator().manual_seed(0)
    shuffled = {
        name: x.take(torch.randperm(x.numel(), generator=generator)).view_as(x) for name, x in weights.tensors.items()
    }
    write_weights(tmp_path / BASE_FILE, KIND, WeightFile(shuffled, weights.metadata))
    with pytest.raises(SystemExit, match="2"):
        main(["check", "--backbone", str(tmp_path)])
    out, err = capsys.readouterr()
    assert float(out.split()[2].rstrip(";")) > 0.75
    assert "is not the horse's" in err


def test_random_triposg_weights_fail(tiny_folder, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["check", "--backbone", str(tiny_folder), "--steps", "1"])
    assert "is not the horse's" in capsys.readouterr().err
