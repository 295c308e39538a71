"""What digital uploads would cost on the analogue schemes' channel, with ideal codes."""

import math
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_choice, check_number
from secagg_bench.ota.air import DIMENSIONS


@dataclass(frozen=True)
class DigitalCost:
    orthogonal_uses: float  # clients take turns
    sum_capacity_uses: float  # clients send at once and the server cancels them one by one
    energy: float  # of all clients, taking turns


def digital_cost(
    bits_per_client: Floats, snr_db: float, signalling: str = "real", *, noise_std: float = 0.01
) -> DigitalCost:
    """The cost of `bits_per_client` (M,) on a unit-gain Gaussian channel at the SNR of `air`.

    A client sends at the power SNR·noise_std² per real dimension, which sets the unit of energy.
    """
    check_number("snr_db", snr_db, at_least=-300, at_most=300)
    check_choice("signalling", signalling, DIMENSIONS)
    check_number("noise_std", noise_std, at_least=0)
    bits = np.sort(np.asarray(bits_per_client, float))[::-1]
    check_number("Each client's bits", float(bits.min(initial=0)), at_least=0)
    bits = bits[bits > 0]
    snr = 10 ** (snr_db / 10)
    in_turns = float(bits.sum() / _capacity(np.array(snr)))
    # Every group of k clients is held to the capacity at k·SNR, and the k with most bits bind.
    groups = np.arange(1, len(bits) + 1)
    at_once = float((bits.cumsum() / _capacity(groups * snr)).max(initial=0))
    power, width = snr * noise_std**2, DIMENSIONS[signalling]
    return DigitalCost(in_turns / width, at_once / width, in_turns * power)


def _capacity(snr: Floats) -> Floats:
    """Bits per real dimension."""
    return np.log1p(snr) / (2 * math.log(2))
