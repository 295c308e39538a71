"""How the clients behave, whatever the scheme: who takes part, who drops out, what they check."""

from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.base.checks import check_choice, check_count, check_number
from secagg_bench.base.errors import InputError
from secagg_bench.protocol import STAGES
from secagg_bench.transcripts.cost import DEFAULT_SNR_DB


@dataclass(frozen=True)
class Dropout:
    """In each round, each client falls silent from `stage` on with probability `rate`."""

    rate: float = 0.0
    stage: str = "masked_input"

    def __post_init__(self) -> None:
        check_number("rate", self.rate, at_least=0, at_most=1)
        check_choice("stage", self.stage, STAGES)

    def draw(self, clients: int, rng: np.random.Generator) -> dict[int, str]:
        return dict.fromkeys(np.flatnonzero(rng.random(clients) < self.rate).tolist(), self.stage)


@dataclass(frozen=True)
class Federation:
    """`conf/config.yaml` describes each option."""

    learning_rate: float = 0.0
    group_size: int = 1
    inspect_model: bool = False
    snr_db: float = DEFAULT_SNR_DB
    enforce_turns: bool = False
    encrypted_uplink: bool = False
    encrypted_downlink: bool = False

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, at_least=0)
        check_count("group_size", self.group_size)
        check_number("snr_db", self.snr_db, at_least=-50, at_most=200)


def check_participants(scheme: Aggregator, option: str, count: int, dimension: int) -> None:
    """Name the `option` that makes a round too small for the scheme."""
    try:
        scheme.check(count, dimension)
    except InputError as error:
        raise InputError(f"With {option}={count}, {error} Change {option}.") from None


def sample_clients(
    clients: int, count: int, group_size: int, rng: np.random.Generator
) -> tuple[int, ...]:
    """A round's participants: `count` clients, in fixed groups that only take part together."""
    if clients % group_size or count % group_size or count > clients:
        raise InputError(
            f"Cannot draw {count} participants from {clients} clients in groups of {group_size}. "
            "Both must be multiples of federation.group_size, and the first at most the second."
        )
    groups = np.sort(rng.permutation(clients // group_size)[: count // group_size])
    return tuple((groups[:, None] * group_size + np.arange(group_size)).ravel().tolist())
