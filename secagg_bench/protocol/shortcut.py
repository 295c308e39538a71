"""The outcome of a round in which nobody drops out, colludes or lies, without its cryptography."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from secagg_bench.protocol.parameters import Parameters
from secagg_bench.protocol.records import RoundRecord
from secagg_bench.protocol.rounds import run_round
from secagg_bench.protocol.words import Words, reduce, word_type


def add_directly(parameters: Parameters, inputs: Callable[[int], Words]) -> RoundRecord:
    """The masks would cancel, so this is `run_round`'s total, bit for bit. There is no wire."""
    total = np.zeros(parameters.length, word_type(parameters.modulus_bits))
    for client in range(parameters.clients):
        total += inputs(client)
    return replace(_on_zeros(parameters), total=reduce(total, parameters.modulus_bits))


@functools.lru_cache(maxsize=16)
def _on_zeros(parameters: Parameters) -> RoundRecord:
    """One real round gives the costs of all, since no message's size depends on its contents."""
    zeros = np.zeros(parameters.length, np.uint32)
    return replace(run_round(parameters, lambda _: zeros, seed=0, record=False), total=None)
