"""Keys that pairs of clients agree, and the opposite masks that they draw from them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.base import Round
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import RoundAborted
from secagg_bench.protocol import Parameters, RoundRecord, agree_pair_seeds, default_threshold
from secagg_bench.protocol.masks import keystream, pair_sign
from secagg_bench.transcripts.messages import KeyExchange


@dataclass(frozen=True)
class Masks:
    """What each sender adds. Over all senders it sums to zero, but for pairs with dropouts."""

    total: Floats  # (senders, length)
    variances: Floats | float  # of each pair's mask, if it is noise
    # The part that these colluding columns hold, or that anyone can rebuild of the dropouts'.
    known: Callable[[tuple[int, ...]], Floats]
    record: RoundRecord


class PairKeys:
    """A round's Diffie-Hellman exchange, with `threshold` shares to rebuild a dropout's key.

    It raises `RoundAborted` if too few clients are left.
    """

    def __init__(self, round: Round, threshold: int | None = None) -> None:
        parameters = self.parameters(len(round.updates), threshold, round.index)
        seed = round.seed_for("protocol")
        self._keys = agree_pair_seeds(parameters, dropouts=round.dropouts, seed=seed)
        if self._keys.record.abort_reason:
            raise RoundAborted(self._keys.record.abort_reason, KeyExchange(self._keys.record))
        self._columns = {client: column for column, client in enumerate(round.senders())}
        self.peers = len(self._keys.seeds[round.senders()[0]])  # of each sender, dropouts included

    @staticmethod
    def parameters(clients: int, threshold: int | None, round_index: int = 0) -> Parameters:
        """Raises `InputError` if the threshold does not suit so many clients."""
        threshold = threshold or default_threshold(clients)
        return Parameters(clients, 0, 1, threshold, self_mask=False, round_index=round_index)

    def normal(self, length: int, variances: Floats | float) -> Masks:
        """Gaussian masks of one variance, or of a symmetric (senders, senders) table of them."""
        from scipy.special import ndtri

        sizes = np.sqrt(variances)

        def mask(client: int, peer: int, uniform: Floats) -> Floats | float:
            if not sizes.ndim:
                return np.asarray(sizes * ndtri(uniform))
            if peer not in self._columns:
                return 0.0
            return np.asarray(sizes[self._columns[client], self._columns[peer]] * ndtri(uniform))

        return self._masks(length, mask, variances)

    def uniform(self, length: int, period: float) -> Masks:
        """Masks for a scheme that reduces its symbols modulo `period`, so they are no noise."""
        return self._masks(length, lambda client, peer, uniform: period * uniform, 0.0)

    def _masks(
        self,
        length: int,
        mask: Callable[[int, int, Floats], Floats | float],
        variances: Floats | float,
    ) -> Masks:
        keys, columns = self._keys, self._columns
        pairs = {
            (min(one, peer), max(one, peer)): seed
            for one in columns
            for peer, seed in keys.seeds[one].items()
        }

        def added(some: Iterable[tuple[int, int]]) -> Floats:
            total = np.zeros((len(columns), length))
            for pair in some:
                ends = [(one, peer) for one, peer in (pair, pair[::-1]) if one in columns]
                words = np.frombuffer(keystream(pairs[pair]).update(bytes(4 * length)), "<u4")
                drawn = mask(*ends[0], (words + 0.5) / 2**32)
                for one, peer in ends:
                    total[columns[one]] += pair_sign(one, peer) * drawn
            return total

        def known(colluding: tuple[int, ...]) -> Floats:
            """The server rebuilds the seeds of dropouts from shares, which anyone can overhear."""
            rebuilt = {(min(pair), max(pair)) for pair in keys.recovered}
            colluders = {one for one, column in columns.items() if column in colluding}
            return added(pair for pair in pairs if pair in rebuilt or colluders.intersection(pair))

        return Masks(added(pairs), variances, known, keys.record)
