import threading
from itertools import count, islice

import pytest

from fourd_core.progress import silent
from fourd_core.runtime.threads import MAX_WORKERS, overlapped, thread_map


def test_it_is_map_with_only_a_few_items_in_flight():
    assert list(thread_map(pow, count(), [2] * 20)) == [number**2 for number in range(20)]
    numbers = count()
    assert list(islice(thread_map(str, numbers), 2)) == ["0", "1"]
    assert next(numbers) <= 2 + MAX_WORKERS


def test_overlapped_steps_run_at_once_and_report_on_the_callers_thread():
    def first(progress):
        progress("first", 0, None)
        return second_began.wait(10)

    def second(progress):
        progress("second", 0, None)
        second_began.set()
        return heard.wait(10)

    def progress(stage, done, total):
        reports.add((stage, threading.current_thread()))
        if stage == "second":
            heard.set()

    second_began, heard, reports = threading.Event(), threading.Event(), set()
    assert overlapped(progress, first, second) == [True, True]
    assert reports == {("first", threading.current_thread()), ("second", threading.current_thread())}


def test_a_step_that_fails_stops_the_others():
    def endless(progress):
        while True:
            progress("Working", 0, None)

    with pytest.raises(ZeroDivisionError):
        overlapped(silent, lambda progress: 1 / 0, endless)


def test_a_step_that_ends_early_is_still_reported_in_its_turn():
    def first(progress):
        assert ended.wait(10)
        progress("first", 0, None)

    def second(progress):
        progress("second", 0, None)
        progress("third", 0, None)
        ended.set()

    ended, stages = threading.Event(), []
    overlapped(lambda stage, *_: stages.append(stage), first, second)
    assert stages == ["first", "second", "third"]
