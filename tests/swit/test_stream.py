from hypothesis import given
from hypothesis import strategies as st

from fourd_core.swit.stream import Stage, run


@given(st.lists(st.integers(0, 99), max_size=12), st.lists(st.integers(0, 3), max_size=4))
def test_stages_see_exactly_their_neighbours(items, reaches):
    expected = items
    for reach in reaches:
        expected = [(item, tuple(expected[max(i - reach, 0) : i + reach + 1])) for i, item in enumerate(expected)]
    stages = [Stage(reach, lambda item: item, lambda held, centre: (held[centre], tuple(held))) for reach in reaches]
    assert list(run(stages, items)) == expected


def test_a_stage_holds_one_window_however_long_the_clip():
    assert max(run([Stage(2, lambda item: item, lambda held, centre: len(held))], range(1000))) == 5


def test_there_may_be_more_stages_than_python_has_stack():
    stages = [Stage(1, lambda item: item, lambda held, centre: held[centre] + 1) for _ in range(3000)]
    assert list(run(stages, [0, 1])) == [3000, 3001]
