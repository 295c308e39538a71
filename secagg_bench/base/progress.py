"""Long steps say how far they are and how long is left, to whoever listens.

A thread does the telling, so a step that counts nothing is heard of too.
"""

import contextlib
import math
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 10.0  # before the first report, and between any two


@dataclass(eq=False)
class Step:
    doing: str
    total: int = 1
    done: int = 0
    began: float = field(default_factory=monotonic)
    latest: float = field(default_factory=monotonic)  # when the last item was done

    def reach(self, done: int) -> None:
        if done != self.done:
            self.latest, self.done = monotonic(), done

    def __str__(self) -> str:
        return f"{self.doing} {self.done + 1}/{self.total}" if self.total > 1 else self.doing


_steps: list[Step] = []  # those under way, outermost first


@contextlib.contextmanager
def step(doing: str, total: int = 1) -> Iterator[Step]:
    """Name what this block does. `counted` does so for a loop."""
    _steps.append(one := Step(doing, total))
    try:
        yield one
    finally:
        _steps.remove(one)


def counted(items: Collection[Item], doing: str) -> Iterator[Item]:
    """The items. In a long job, listeners hear "`doing` 3/20" now and then."""
    with step(doing, len(items)) as one:
        for done, item in enumerate(items):
            one.reach(done)
            yield item


def timing(steps: Sequence[Step], now: float) -> str:
    """The time that nested steps have taken and have left. Until an item ends, that is a guess."""
    left, paced = 0.0, False
    for one in reversed(steps):
        spent = now - one.latest
        pace = (one.latest - one.began) / one.done if one.done else spent + left
        left = max(pace - spent, left) + pace * (one.total - one.done - 1)
        paced |= one.done > 0
    rest = f"{'about' if paced else 'perhaps'} {timedelta(seconds=math.ceil(left))} left"
    taken = timedelta(seconds=round(now - steps[0].began))
    return f"{taken} so far, {rest if left else 'time left unknown'}"


@contextlib.contextmanager
def every(seconds: float, act: Callable[[], None]) -> Iterator[None]:
    """Call `act` from another thread while the block runs."""
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(seconds):
            act()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextlib.contextmanager
def listening(
    listener: Callable[[str], None], doing: str = "working", seconds: float | None = None
) -> Iterator[None]:
    """Tell `listener` of this block and the steps within it, every so many `seconds`."""
    outer = len(_steps)

    def tell() -> None:
        steps = _steps[outer:]
        named = steps[:2] + steps[2:][-1:]  # the middle ones would not fit on a line
        listener(f"{', '.join(map(str, named))}: {timing(steps, monotonic())}")

    with step(doing), every(seconds or QUIET_SECONDS, tell):
        yield
