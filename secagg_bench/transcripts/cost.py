"""What a round costs, on one axis for analogue and digital schemes. The downlink is left out."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from secagg_bench.ota.digital import digital_cost
from secagg_bench.protocol import Costs

DEFAULT_SNR_DB = 20.0


@dataclass(frozen=True)
class Cost:
    """A field that does not apply is None. Energy is in units of the receiver's noise variance."""

    seconds: float = 0.0  # CPU time of all parties, which the run measures
    uplink_bytes: float | None = None  # per client
    channel_uses: float | None = None  # in all, with digital clients taking turns
    channel_uses_shared: float | None = None  # the same, with digital clients at sum capacity
    energy: float | None = None  # radiated by all clients
    snr_db: float | None = None  # at which the last three hold
    protocol: Costs | None = None  # bytes and CPU time per stage and party
    message_rounds: int | None = None  # the longest chain of messages
    helper_bytes: float | None = None  # sent by parties other than clients and server
    setup_bytes: float | None = None  # per client, once for all rounds

    @classmethod
    def of_bytes(cls, sent: ArrayLike, snr_db: float, signalling: str = "real") -> "Cost":
        """Of digital links at `snr_db`, on which each client sends a pilot and this many bytes."""
        sizes = np.asarray(sent, float)
        cost = digital_cost(8 * sizes, snr_db, signalling, noise_std=1.0)
        pilots = int(np.count_nonzero(sizes))
        return cls(
            uplink_bytes=float(sizes.mean()),
            channel_uses=cost.orthogonal_uses + pilots,
            channel_uses_shared=cost.sum_capacity_uses + pilots,
            energy=cost.energy + pilots * 10 ** (snr_db / 10),
            snr_db=snr_db,
        )

    @classmethod
    def of_protocol(cls, costs: Costs, snr_db: float, signalling: str = "real") -> "Cost":
        cost = cls.of_bytes(costs.sent.sum(axis=0), snr_db, signalling)
        chain = int(costs.sent.any(axis=1).sum() + costs.received.any(axis=1).sum())
        return replace(cost, protocol=costs, message_rounds=chain)
