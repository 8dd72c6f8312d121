from itertools import count, islice

from fourd_core.runtime.threads import WORKERS, thread_map


def test_it_is_map_with_only_a_few_items_in_flight():
    assert list(thread_map(pow, count(), [2] * 20)) == [number**2 for number in range(20)]
    numbers = count()
    assert list(islice(thread_map(str, numbers), 2)) == ["0", "1"]
    assert next(numbers) <= 2 + WORKERS
