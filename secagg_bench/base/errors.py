"""Every error that the toolkit raises on purpose."""

import traceback
from pathlib import Path

from secagg_bench.base.terminal import escaped


class BenchError(Exception):
    """The root of the toolkit's errors. Its message is written for the user."""

    def __str__(self) -> str:
        return escaped(super().__str__())


class InputError(BenchError, ValueError):
    """An option, update or file cannot be used. The message names the cause and the fix."""


class RoundAborted(BenchError):
    """A round ended without a mean, for example because too few clients were left."""

    def __init__(self, reason: str, transcript: object = None, sent: object = None) -> None:
        super().__init__(reason)
        self.transcript = transcript  # what had been sent: an adversary keeps it all the same
        self.sent = sent  # the updates as the scheme had shaped them, if it does


class NotApplicable(BenchError):
    """An attack or measure has no meaning for this scheme or workload."""


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(
        f"{what} needs the extra `{extra}`. In the toolkit's checkout, run: "
        f"pip install -c constraints.txt '.[{extra}]'"
    )


def describe(error: Exception) -> str:
    """An unforeseen error on one line, with the place that raised it."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    message = escaped(" ".join(str(error).split()))
    return f"{type(error).__name__}: {message} ({Path(place.filename).name}, line {place.lineno})"
