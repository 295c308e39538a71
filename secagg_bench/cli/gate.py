"""`gate`: its words, its lines and its file."""

import math
from collections.abc import Sequence
from pathlib import Path

from secagg_bench.base.atomic import replacing
from secagg_bench.base.errors import InputError
from secagg_bench.report.gate import Limit, gate
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun

FORM = "gate DIR [max.COLUMN=X min.COLUMN=X ...] [junit=FILE]"


def run(words: Sequence[str]) -> int:
    limits, folders, junit = [], [], None
    for word in words:
        key, equals, text = word.partition("=")
        if key == "junit" and text:
            junit = Path(text).expanduser()
        elif equals and key.startswith(("max.", "min.")):
            side, _, column = key.partition(".")
            limits.append(Limit(side, column, _number(key, text)))
        else:
            folders.append(word)
    if len(folders) != 1:
        stray = f"Cannot read {folders[1]!r}." if folders else "gate needs the folder of a run."
        raise InputError(f"{stray} Use {FORM}.")
    try:  # status 1 is kept for a run that does not pass
        found = gate(StoredRun.load(Store(Path(folders[0]).expanduser())), limits)
        if junit is not None:
            _write(junit, found.junit())
    except OSError as error:
        raise InputError(f"Cannot use {error.filename}: {error.strerror}.") from None
    print(*found.lines(), sep="\n")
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


def _write(path: Path, content: bytes) -> None:
    if path.exists() and not (path.is_file() and _is_junit(path)):
        raise InputError(f"{path} exists and is no JUnit file. Give junit= another name.")
    with replacing(path) as file:
        file.write(content)


def _is_junit(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1000)
    return not start or b"<testsuite" in start
