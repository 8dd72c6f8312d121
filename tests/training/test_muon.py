import torch

from fourd_core.training.muon import Muon


def test_it_steps_as_pytorchs_own_does():
    torch.manual_seed(0)
    start = [torch.randn(6, 10), torch.randn(12, 4)]
    ours, theirs = ([matrix.clone().requires_grad_() for matrix in start] for _ in range(2))
    optimisers = Muon(ours, 0.01, 0.05), torch.optim.Muon(theirs, 0.01, 0.05, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for optimiser in optimisers:
            optimiser.step()
    for first, one, other in zip(start, ours, theirs, strict=True):
        assert (one - other).norm() < 0.05 * (other - first).norm()
