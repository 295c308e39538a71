"""What a membership test is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from secagg_bench.base.arrays import Floats
from secagg_bench.workloads.base import Records


@dataclass(frozen=True)
class Question:
    """Which of these records does each of these clients hold? Their order tells nothing."""

    clients: Sequence[int]
    candidates: Records


@dataclass(frozen=True)
class Membership:
    scores: Floats  # (clients, candidates), higher where she thinks that the client holds it
    warnings: tuple[str, ...] = ()
    rehearsed: float = 0.0  # the share of line-ups that she won in her rehearsal
