"""Every error that the toolkit raises on purpose."""


class BenchError(Exception):
    """The root of the toolkit's errors. Its message is written for the user."""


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
