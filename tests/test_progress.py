import queue

import pytest

from secagg_bench.base.progress import Step, counted, listening, step, timing


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        ([Step("a", 10, 4, 0, 20)], "about 0:00:30 left"),  # 5 s each, and the fifth just begun
        ([Step("a", 3, 0, 0, 0), Step("b", 10, 5, 10, 20)], "about 0:01:10 left"),  # 30 s each
        ([Step("a", 3, 1, 0, 10), Step("b", 4, 1, 10, 20)], "about 0:00:40 left"),  # b is slower
        ([Step("a", 3, 0, 0, 0)], "perhaps 0:00:40 left"),
        ([Step("a", 1, 0, 0, 0)], "time left unknown"),
    ],
)
def test_the_time_left_follows_the_pace_so_far(steps, left):
    assert timing(steps, 20) == f"0:00:20 so far, {left}"


def test_steps_are_heard_of_whether_or_not_they_count():
    said = queue.SimpleQueue()

    def hear(start):
        while not said.get(timeout=10).startswith(start):
            pass

    with step("unheard"), listening(said.put, "cell", 0.01):
        hear("cell: ")
        for number in counted([1, 2], "trial"):
            with step("reading"):
                hear(f"cell, trial {number}/2, reading: ")


def test_a_short_job_is_silent():
    said = []
    with listening(said.append):
        assert list(counted("ab", "quick")) == ["a", "b"]
    assert not said
