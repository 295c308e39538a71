"""Sentences from deep inside a computation on why its result may mislead.

A solver cannot know who will report its result, so it speaks to whoever is collecting.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_collector: ContextVar[dict[str, None]] = ContextVar("warned")


def warn(sentence: str) -> None:
    _collector.get({})[sentence] = None


@contextlib.contextmanager
def collected() -> Iterator[dict[str, None]]:
    """The distinct sentences of this block, in order. An enclosing block does not get them."""
    sentences: dict[str, None] = {}
    token = _collector.set(sentences)
    try:
        yield sentences
    finally:
        _collector.reset(token)
