import pickle
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from fourd_core.errors import InputError
from fourd_core.swit.adapter import (
    Adapter,
    apply_adapters,
    check_compatible,
    init_lora,
    merge_adapters,
    read_adapter,
    write_adapter,
)
from fourd_core.swit.window import AttentionWindow


@pytest.fixture
def network():
    return nn.Sequential(nn.Linear(6, 4))


def trained(network, seed):
    factors = init_lora(network, "", rank=2, seed=seed)
    factors["0"][1].data.normal_(generator=torch.Generator().manual_seed(seed))
    return Adapter(factors, "compact", "abc", AttentionWindow(3, cross_blocks=(0, 2)), {"steps": 1})


def test_a_new_adapter_changes_nothing(network):
    x, adapter = torch.randn(3, 6), Adapter(init_lora(network, "", 2, 0), "compact", "abc", AttentionWindow(), {})
    assert torch.equal(apply_adapters(network, [adapter])(x), network(x))


def test_adapters_add_up_and_leave_the_network_alone(network):
    x, adapters = torch.randn(3, 6), [trained(network, seed) for seed in (1, 2)]
    plain = network(x)
    change = sum(up @ down for adapter in adapters for down, up in adapter.lora.values())
    torch.testing.assert_close(apply_adapters(network, adapters)(x), plain + x @ change.T)
    assert torch.equal(network(x), plain)


def test_whole_changes_stack_with_low_rank_ones_and_merging_gives_the_same_function(network):
    x, low_rank = torch.randn(3, 6), trained(network, 1)
    whole = replace(low_rank, lora={}, deltas={"0.bias": torch.ones(4)})
    plain, wanted = network(x), apply_adapters(network, [low_rank])(x) + 1
    torch.testing.assert_close(apply_adapters(network, [low_rank, whole])(x), wanted)
    torch.testing.assert_close(merge_adapters(network, [low_rank, whole])(x), wanted)
    assert torch.equal(network(x), plain)


def test_a_file_keeps_everything(network, tmp_path):
    adapter = replace(trained(network, 1), deltas={"0.bias": torch.ones(4)}, steps=1, smooth=False)
    write_adapter(tmp_path / "a.safetensors", adapter)
    again = read_adapter(tmp_path / "a.safetensors", "compact", "abc")
    assert replace(again, lora={}, deltas={}) == replace(adapter, lora={}, deltas={})
    assert again.weights().digest == adapter.weights().digest


@pytest.mark.parametrize(
    ("backbone", "base", "cause"), [("triposg", "abc", "not for triposg"), ("compact", "xyz", "other compact weights")]
)
def test_an_adapter_for_something_else_is_refused_by_name(network, tmp_path, backbone, base, cause):
    write_adapter(tmp_path / "a.safetensors", trained(network, 1))
    with pytest.raises(InputError, match=rf"a\.safetensors .*{cause}"):
        read_adapter(tmp_path / "a.safetensors", backbone, base)


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (None, "not a fourd adapter"),
        ('{"kind": "adapter", "format_version": 99}', "newer fourd"),
        ('{"kind": "adapter"}', "cannot be read"),
        ("[]", "cannot be read"),
    ],
)
def test_other_safetensors_are_refused(tmp_path, header, cause):
    save_file({"x": torch.zeros(1)}, tmp_path / "a.safetensors", header and {"fourd": header})
    with pytest.raises(InputError, match=cause):
        read_adapter(tmp_path / "a.safetensors", "compact", "abc")


def test_a_pickle_is_refused_unopened(tmp_path):
    class Witness:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    (tmp_path / "a.safetensors").write_bytes(pickle.dumps(Witness()))
    with pytest.raises(InputError, match="cannot be read as safetensors"):
        read_adapter(tmp_path / "a.safetensors", "compact", "abc")
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    "damage",
    [
        {"lora": {"1": (torch.ones(2, 6), torch.ones(4, 2))}},
        {"lora": {"0": (torch.ones(2, 6), torch.ones(4, 3))}},
        {"lora": {"0": (torch.ones(2, 5), torch.ones(4, 2))}},
        {"deltas": {"0.bias": torch.ones(5)}},
        {"deltas": {"0.bias": torch.full((4,), torch.nan)}},
        {"steps": 10**9},
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(network, damage):
    check_compatible(trained(network, 1), network, "a.safetensors")
    with pytest.raises(InputError, match=r"a\.safetensors is damaged"):
        check_compatible(replace(trained(network, 1), **damage), network, "a.safetensors")
