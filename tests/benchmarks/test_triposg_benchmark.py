import pytest

from benchmarks.triposg import main


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_gpu_benchmark_runs_in_miniature(device, capsys):
    main(frames=2, device=device, narrowing=64, tokens=16, shrinking=16)
    assert "| paper | plain loop |" in capsys.readouterr().out
