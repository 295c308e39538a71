"""Range checks for options, with messages that name the option and what it accepts."""

import contextlib
import difflib
import importlib.util
import inspect
import math
import numbers
import operator
import os
import pkgutil
from collections.abc import Iterable
from pathlib import Path

import psutil

from secagg_bench.base.errors import InputError

# Where a container finds its own limit, under versions 2 and 1 of control groups.
MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> None:
    """Require a finite real number within the given limits."""
    limits = [
        (words, limit, holds)
        for words, limit, holds in (
            ("above", above, operator.gt),
            ("at least", at_least, operator.ge),
            ("below", below, operator.lt),
            ("at most", at_most, operator.le),
        )
        if limit is not None
    ]
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not math.isfinite(value)
        or not all(holds(float(value), limit) for _, limit, holds in limits)
    ):
        wanted = " and ".join(f"{words} {limit:g}" for words, limit, _ in limits)
        raise InputError(f"{name} must be a finite number {wanted}".strip() + f", not {value!r}.")


def check_count(name: str, value: object, *, at_least: int = 1, at_most: int | None = None) -> None:
    """Require an integer within the given limits."""
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or int(value) < at_least
        or (at_most is not None and int(value) > at_most)
    ):
        wanted = f"of at least {at_least}" if at_most is None else f"from {at_least} to {at_most}"
        raise InputError(f"{name} must be a whole number {wanted}, not {value!r}.")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Require one of `choices`, and suggest the nearest to a typo."""
    known = list(choices)
    if value not in known:
        raise InputError(f"Unknown {name} {value!r}. {suggest(str(value), known)}")


def suggest(word: str, choices: Iterable[str], listed: Iterable[str] = ()) -> str:
    """A sentence that offers the choice nearest to `word`, or else `listed`, or else them all."""
    known = list(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    known = list(listed) or known
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."


def user_path(given: str | os.PathLike[str]) -> Path:
    """A path as the user gave it, with ~ expanded."""
    try:
        return Path(given).expanduser()
    except RuntimeError:
        raise InputError(
            f"There is no home folder {Path(given).parts[0]}. Write the path out, or begin it "
            "with ./ if the ~ is part of a name."
        ) from None


def resolve(name: str) -> object:
    """What a dotted name stands for. A package's module that cannot be imported says why."""
    try:
        return pkgutil.resolve_name(name)
    except AttributeError as error:  # pkgutil passes over such a module's ImportError
        if inspect.ismodule(error.obj) and hasattr(error.obj, "__path__"):
            module = f"{error.obj.__name__}.{error.name}"
            if importlib.util.find_spec(module):
                importlib.import_module(module)
        raise


def check_memory(job: str, needed_bytes: float, fix: str) -> None:
    """Refuse a job that cannot fit in this machine's memory, before it allocates anything."""
    total = psutil.virtual_memory().total
    for file in MEMORY_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            total = min(total, int(Path(file).read_text()))
    if needed_bytes > total:
        raise InputError(
            f"{job} needs about {needed_bytes / 1e9:,.1f} GB of memory and this machine has "
            f"{total / 1e9:,.1f} GB. {fix}"
        )
