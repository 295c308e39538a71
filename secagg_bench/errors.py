"""Every error that the toolkit raises on purpose."""


class BenchError(Exception):
    """The root of the toolkit's errors. Its message is written for the user."""


class InputError(BenchError, ValueError):
    """An option, update or file cannot be used. The message names the cause and the fix."""


class RoundAborted(BenchError):
    """A round ended without a mean, for example because too few clients were left."""

    def __init__(self, reason: str, transcript: object = None) -> None:
        super().__init__(reason)
        self.transcript = transcript  # what had been sent: an adversary keeps it all the same


class NotApplicable(BenchError):
    """An attack or measure has no meaning for this scheme or workload."""
