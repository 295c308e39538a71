"""What clients believe of their channels before they send, and how they can be misled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Floats, Numbers
from secagg_bench.linear.subcarriers import repeat_to
from secagg_bench.ota.channels import Channel, Link, Listener


@dataclass(frozen=True)
class ChannelState:
    """What the senders know of their channels, as (subcarriers, senders) arrays."""

    gains: Numbers  # to the server's first antenna, with any error or lie in them
    precoder: Numbers  # what power control will multiply their symbols by; 0 silences a client


@dataclass(frozen=True)
class Deception:
    """A server's false feedback, or an outsider's copy of the server's pilot."""

    factors: Floats  # for each client of the round, the gain that is fed back over the true one
    pilot_power: float = 0.0  # the outsider's over the server's
    spoofer: Listener | None = None
    seed: int = 0  # of the outsider's channel, which is the same in both directions

    def believed(self, link: Link, channel: Channel, senders: Sequence[int]) -> Numbers:
        """The gains (B, senders) that clients take for their own."""
        gains = link.estimate[:, 0]
        if self.spoofer is not None and self.pilot_power:
            copy = self.spoofer.draw(link, channel, np.random.default_rng(self.seed)).gains[:, 0]
            count = math.lcm(len(gains), len(copy))
            gains = repeat_to(gains, count)
            blend = gains + math.sqrt(self.pilot_power) * repeat_to(copy, count)
            # Power control restores the usual level, or a strong pilot would silence everyone.
            gains = blend * (np.linalg.norm(gains) / np.linalg.norm(blend))
        return np.asarray(gains * self.factors[list(senders)])
