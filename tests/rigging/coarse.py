"""A quicker named rig, for tests that do not judge how closely its body fits."""

from fourd_core.rigging.named import fit, fusion, remeshing


def fit_coarsely(monkeypatch):
    monkeypatch.setattr(fit, "TEMPLATE_ROUNDS", fit.TEMPLATE_ROUNDS[1:2])
    monkeypatch.setattr(fit, "FUSED_ROUNDS", ())
    monkeypatch.setattr(fusion, "COARSE", 0.04)
    for module in (fusion, remeshing):
        monkeypatch.setattr(module, "FINE", 0.018)
