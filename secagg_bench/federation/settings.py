"""How the clients behave, whatever the scheme: who takes part, who drops out, what they check."""

from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.base.errors import InputError, NotApplicable
from secagg_bench.base.options import Options, option
from secagg_bench.protocol import STAGES
from secagg_bench.transcripts.cost import DEFAULT_SNR_DB


@dataclass(frozen=True)
class Dropout(Options):
    """In each round, each client falls silent from `stage` on with probability `rate`."""

    rate: float = option(
        0.0,
        "The chance that a client falls silent in a round.",
        label="Dropout rate (fraction of clients)",
        at_least=0,
        at_most=1,
    )
    stage: str = option("masked_input", "From which it is silent.", choices=STAGES)

    def draw(self, clients: int, rng: np.random.Generator) -> dict[int, str]:
        return dict.fromkeys(np.flatnonzero(rng.random(clients) < self.rate).tolist(), self.stage)


@dataclass(frozen=True)
class Federation(Options):
    """How rounds are run around any scheme: the server's step, the links and clients' defences."""

    learning_rate: float = option(
        0.0, "Of the server's step between an attack's rounds; 0 repeats the updates.", at_least=0
    )
    group_size: int = option(
        1,
        "Clients take part in fixed groups of this size, against disaggregation.",
        label="Clients in a group",
        at_least=1,
    )
    inspect_model: bool = option(
        False, "Clients refuse a model with other layers: it stops imprint, not trap_weights."
    )
    snr_db: float = option(
        DEFAULT_SNR_DB,
        "Of digital links, to turn bits into channel uses.",
        label="SNR of digital links (dB)",
        at_least=-50,
        at_most=200,
    )
    enforce_turns: bool = option(
        False, "Clients refuse turns beyond a private scheme's rounds; always so in training."
    )
    encrypted_uplink: bool = option(
        False, "Outsiders read nothing of digital links; analogue sums cannot have it."
    )
    encrypted_downlink: bool = option(
        False, "Outsiders do not hear the models that training broadcasts."
    )


def check_participants(scheme: Aggregator, option: str, count: int, dimension: int) -> None:
    """Name the `option` that makes a round too small for the scheme."""
    try:
        scheme.check(count, dimension)
    except NotApplicable:
        raise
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
