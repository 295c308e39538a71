"""Small results that many cells need, computed by whichever worker of a run asks first."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from secagg_bench.base.atomic import replacing

_folder: ContextVar[Path | None] = ContextVar("shared", default=None)


@contextlib.contextmanager
def sharing(folder: Path | None) -> Iterator[None]:
    """Share with the processes that name this folder. It must not outlive their run."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def shared(key: object, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The numbers and text that `compute` gives. The repr of `key` stands for all its inputs."""
    from filelock import FileLock

    if (folder := _folder.get()) is None:
        return compute()
    folder.mkdir(exist_ok=True)
    path = folder / hashlib.sha256(repr(key).encode()).hexdigest()
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            text = json.dumps(compute(), default=lambda scalar: scalar.item())
            with replacing(path) as file:
                file.write(text.encode())
        return dict(json.loads(path.read_bytes()))
