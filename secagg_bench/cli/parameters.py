"""`check-parameters`. Its numbers are read as Python reads them, and need no Hydra."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

from secagg_bench.base.checks import check_choice
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import configure, options_of
from secagg_bench.base.terminal import say
from secagg_bench.flower.soundness import check_parameters
from secagg_bench.workloads.file import FileWorkload

POWER = re.compile(r"(?:2\s*(?:\*\*|\^)|1\s*<<)\s*(\d{1,3})")


def run(words: Sequence[str]) -> int:
    """It takes the words of a grid on files, and those of a call to SecAggPlusWorkflow."""
    numbers = [name for name in options_of(check_parameters) if name not in ("updates", "weights")]
    for_files = [f"workload.{name}" for name in options_of(FileWorkload)]
    options: dict[str, Any] = {}
    files: dict[str, Any] = {}
    for word in words:
        if word == "workload=file":
            continue
        key, equals, text = word.removeprefix("scheme.").partition("=")
        if not equals:
            raise InputError(f"{word!r} is not of the form KEY=VALUE, as in clients=100.")
        if f"workload.{key}" in for_files or key in ("updates", "weights"):
            name = {"updates": "path", "weights": "counts"}.get(key, key)
            raise InputError(f"Unknown key {key!r}. Did you mean 'workload.{name}'?")
        check_choice("key", key, [*numbers, *for_files])
        if key in numbers:
            options[key] = _number(key, text)
        else:
            files[key.removeprefix("workload.")] = _file_option(word)
    if files:
        options["updates"] = configure(FileWorkload, files, "workload")
    try:
        found = check_parameters(**options)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    for line in str(found).split("\n"):
        say(line)
    return int(not found.sound)


def _number(key: str, text: str) -> float:
    """As Python would read it, so that 3 and 3.0 differ."""
    text = text.strip().removesuffix(",")
    if power := POWER.fullmatch(text):
        return 1 << int(power[1])
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    raise InputError(f"{key} must be one number, such as 3, 0.5 or 2**22, not {text!r}.")


def _file_option(word: str) -> Any:
    """As a grid reads it."""
    from secagg_bench.cli.overrides import single_value

    return single_value(word)
