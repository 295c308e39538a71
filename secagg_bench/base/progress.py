"""Long steps say how far they are, to whoever listens."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 10.0  # before the first report, and between any two

_listeners: list[Callable[[str], None]] = []
_steps: dict[object, str] = {}  # those under way, outermost first
_last = [0.0]


@contextlib.contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    _last[0] = time.monotonic()
    try:
        yield
    finally:
        _listeners.remove(listener)


def counted(items: Collection[Item], doing: str) -> Iterator[Item]:
    """The items. In a long job, listeners hear "`doing` 3/20" now and then."""
    step, said = object(), False
    try:
        for done, item in enumerate(items):
            if _listeners and len(items) > 1:
                _steps[step] = f"{doing} {done + 1}/{len(items)}"
                if (now := time.monotonic()) - _last[0] >= QUIET_SECONDS:
                    _last[0], said = now, True
                    _listeners[-1](", ".join(_steps.values()))
            yield item
    finally:
        _steps.pop(step, None)
        if said and _listeners:
            _listeners[-1](", ".join(_steps.values()))
