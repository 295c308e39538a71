"""Over-the-air aggregation under pairwise noise that cancels at the server."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from secagg_bench.aggregators.base import Round
from secagg_bench.aggregators.over_the_air import OverTheAir
from secagg_bench.arrays import Floats
from secagg_bench.checks import check_count, check_number
from secagg_bench.errors import InputError, RoundAborted
from secagg_bench.linear.compression import Compression
from secagg_bench.ota.air import ClientNoise
from secagg_bench.protocol import Parameters, agree_pair_seeds, default_threshold
from secagg_bench.protocol.masks import keystream, pair_sign
from secagg_bench.transcripts.messages import KeyExchange
from secagg_bench.transcripts.waveforms import Waveforms


@dataclass(frozen=True, kw_only=True)
class OtaMasked(OverTheAir):
    """Each pair of clients adds opposite noise from a shared secret, which cancels at the server.

    The seed is by Diffie-Hellman, and the noise Gaussian. It cancels where the clients'
    gains are equal, which is at the server alone. It takes `mask_ratio` times the signal's power,
    and both shrink to fit the unmasked scheme's power.
    """

    mask_ratio: float = 100.0
    threshold: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("mask_ratio", self.mask_ratio, at_least=0)
        if self.threshold is not None:
            check_count("threshold", self.threshold, at_least=2)
        if self.power_control != "ideal":
            raise InputError("The masks cancel only with power_control=ideal.")

    def check(self, clients: int, dimension: int) -> None:
        self._parameters(clients, 0)

    def broadcast(self, sent: Floats, matrix: Compression, round: Round) -> Waveforms:
        keys = agree_pair_seeds(
            self._parameters(len(sent), round.index),
            dropouts=round.dropouts,
            seed=round.seed_for("protocol"),
        )
        if keys.record.abort_reason:
            raise RoundAborted(keys.record.abort_reason, KeyExchange(keys.record), sent)
        senders = round.senders()
        scales = round.weights[senders] / round.weights[senders].mean()
        scales /= math.sqrt(1 + self.mask_ratio)
        signal = matrix.apply(sent[senders]) * scales[:, None]
        ratio = self.mask_ratio / len(keys.seeds[senders[0]])
        pairwise = ratio * float(np.mean(signal**2))

        def noise(seeds: Mapping[tuple[int, int], bytes]) -> Floats:
            """What each sender adds for these (sender, peer) pairs."""
            total = np.zeros(signal.shape)
            for (client, peer), seed in seeds.items():
                total[senders.index(client)] += pair_sign(client, peer) * _normal(seed, matrix.rows)
            return math.sqrt(pairwise) * total

        pairs = {(one, peer): seed for one in senders for peer, seed in keys.seeds[one].items()}

        def known_noise(known: tuple[int, ...]) -> Floats:
            """The server rebuilds the seeds of dropouts from shares, which anyone can overhear."""
            colluders = {senders[column] for column in known}
            leaked = {pair: seed for pair, seed in pairs.items() if colluders.intersection(pair)}
            return noise({**keys.recovered, **leaked})

        description = ClientNoise(np.zeros(len(senders)), pairwise, pair_ratio=ratio)
        waveforms = self.on_air(signal + noise(pairs), description, scales, round)
        return replace(waveforms, key_exchange=keys.record, known_noise=known_noise)

    def _parameters(self, clients: int, round_index: int) -> Parameters:
        threshold = self.threshold or default_threshold(clients)
        return Parameters(clients, 0, 1, threshold, self_mask=False, round_index=round_index)


def _normal(seed: bytes, count: int) -> Floats:
    """Standard normal values from the seed's cipher stream, by inverse transform."""
    words = np.frombuffer(keystream(seed).update(bytes(4 * count)), "<u4")
    values: Floats = ndtri((words + 0.5) / 2**32)
    return values
