"""`gate`: its words, its lines and its file."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from secagg_bench.base.atomic import replacing
from secagg_bench.base.checks import user_path
from secagg_bench.base.errors import InputError
from secagg_bench.base.terminal import say
from secagg_bench.report.gate import Limit, gate
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun

FORM = "gate DIR [max.COLUMN=X min.COLUMN=X ...] [junit=FILE]"


def run(words: Sequence[str]) -> int:
    files = [_cleared(word.removeprefix("junit=")) for word in words if word.startswith("junit=")]
    limits, folders = [], []
    for word in words:
        key, equals, text = word.partition("=")
        if equals and key.startswith(("max.", "min.")):
            side, _, column = key.partition(".")
            limits.append(Limit(side, column, _number(key, text)))
        elif not word.startswith("junit="):
            folders.append(word)
    if len(folders) != 1:
        stray = f"Cannot read {folders[1]!r}." if folders else "gate needs the folder of a run."
        raise InputError(f"{stray} Use {FORM}.")
    with _as_bad_input():
        found = gate(StoredRun.load(Store(user_path(folders[0]))), limits)
        for path in files:
            with replacing(path) as file:
                file.write(found.junit())
    for line in found.lines():
        say(line)
    return int(not found.passed)


def _number(key: str, text: str) -> float:
    """Also as a report writes it: with a true minus sign, or as a percentage."""
    plain = text.strip().replace("−", "-")
    try:
        value = float(plain.removesuffix("%")) / (100 if plain.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{key} must be a finite number, not {text!r}.")
    return value


@contextlib.contextmanager
def _as_bad_input() -> Iterator[None]:
    """Status 1 is kept for a run that does not pass."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot use {error.filename}: {error.strerror}.") from None


@_as_bad_input()
def _cleared(name: str) -> Path:
    """Remove an earlier JUnit file, which would still pass if this gate ended in an error."""
    path = user_path(name)
    if path.exists() and not (path.is_file() and _is_junit(path)):
        raise InputError(f"{path} exists and is no JUnit file. Give junit= another name.")
    path.unlink(missing_ok=True)
    return path


def _is_junit(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1000)
    return not start or b"<testsuite" in start
