import json
from dataclasses import replace

import numpy as np
import pytest

from fourd_core import Scores
from fourd_core.geometry.mesh import Texture
from fourd_core.ui.finetuning.outcome import MEANINGS, compare_panes, outcome
from fourd_core.ui.finetuning.results import ComparisonPane, with_vertex_colors
from fourd_core.ui.finetuning.values import loss_plot
from tests.clips import ball

BEFORE = Scores(0.05, 0.3, 0.3, 0.0, 0.004, 1.0, 0.8, 2.0)


def changes_to(**scores):
    return compare_panes(ComparisonPane("Before", 0.1, BEFORE), ComparisonPane("After", 0.1, replace(BEFORE, **scores)))


def test_each_score_is_judged_in_its_own_direction():
    changes = changes_to(cd=0.04, f_score=0.33, precision=0.27, recall=0.1, delta_cd=0.005, occupancy_kl=1.005)
    labels = [change.label for change in changes]
    assert labels[:6] == ["−20%, better", "+10%, better", "−10%, worse", "better", "+25%, worse", "same"]
    assert [change.name for change in changes] == list(MEANINGS)


@pytest.mark.parametrize(
    ("scores", "sentence"),
    [
        ({"cd": 0.03, "delta_cd": 0.005}, "The shape got better, with 40% less error; the motion got worse."),
        ({"cd": 0.06, "feature_dtw": 1}, "The shape got worse, with 20% more error; the motion got better."),
        ({"cd": 0.049, "delta_cd": 0.0041}, "The shape stayed the same; the motion stayed the same."),
        (
            {"f_score": 0.4, "precision": 0.2},
            "The shape got better in some ways and worse in others; the motion stayed the same.",
        ),
    ],
)
def test_the_outcome_is_one_plain_sentence(scores, sentence):
    assert outcome(changes_to(**scores), True) == sentence


@pytest.mark.parametrize(("after", "start"), [(0.05, "Flicker got better;"), (None, "Too few frames")])
def test_a_video_alone_is_judged_by_its_flicker(after, start):
    assert outcome(compare_panes(ComparisonPane("Before", 0.1), ComparisonPane("After", after)), False).startswith(
        start
    )


@pytest.mark.parametrize("steps", [0, 1, 7, 812])
def test_the_loss_has_axes_that_span_it_from_the_first_step(steps):
    plot = json.loads(json.dumps(loss_plot([0.07 / (step + 1) for step in range(steps)])))
    assert plot["steps"][0] == plot["losses"][0] == 0 < plot["losses"][-1]
    assert [step for step, _ in plot["points"][-1:]] == [steps] * (steps > 0)
    assert all(step <= plot["steps"][-1] and loss <= plot["losses"][-1] for step, loss in plot["points"])


def test_a_textured_mesh_keeps_its_colours_in_a_flip_book():
    mesh = ball(subdivisions=2)
    upper = mesh.vertices[mesh.faces].mean(axis=1)[:, 1] > 0
    uv = np.broadcast_to(np.where(upper, 0.25, 0.75)[:, None, None], (len(upper), 3, 2))
    colors = with_vertex_colors(mesh.textured(Texture(np.uint8([[(255, 0, 0)], [(0, 0, 255)]]), uv))).colors
    assert colors[mesh.vertices[:, 1].argsort()[[-1, 0]]].tolist() == [[1, 0, 0], [0, 0, 1]]
