"""The noise that clients add to their symbols, as receivers know it."""

from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, Numbers
from secagg_bench.base.checks import check_number
from secagg_bench.linear.subcarriers import hermitian


@dataclass(frozen=True)
class ClientNoise:
    """Variances are per symbol.

    A level with a ratio follows the data, so only the ratio is public. Any other level is public.
    """

    variances: Floats  # (M,) independent between clients
    pairwise: Floats | float = 0.0  # (M, M) or for all: what each pair adds with opposite signs
    own_ratio: float = 0.0  # a client's variance over the mean square of its noiseless symbols
    pair_ratio: Floats | float = 0.0  # `pairwise` over the mean of those squares
    shared: Floats | None = None  # (M, M) the covariance of any other noise
    shared_ratio: Floats | None = None  # `shared` over that same mean

    def __post_init__(self) -> None:
        check_number("The least noise variance", float(np.min(self.variances)), at_least=0)
        check_number("pairwise", float(np.min(self.pairwise)), at_least=0)

    @property
    def follows_data(self) -> bool:
        return bool(self.own_ratio or np.any(self.pair_ratio) or self.shared_ratio is not None)

    def at(self, powers: Floats) -> "ClientNoise":
        """The noise on clients whose noiseless symbols have these mean squares (M,)."""
        level = float(powers.mean())
        return replace(
            self,
            variances=self.own_ratio * powers if self.own_ratio else self.variances,
            pairwise=self.pair_ratio * level if np.any(self.pair_ratio) else self.pairwise,
            shared=self.shared if self.shared_ratio is None else self.shared_ratio * level,
        )

    @property
    def powers(self) -> Floats:
        """(M,) all that it adds to each client's mean square."""
        added = self.variances + (0 if self.shared is None else self.shared.diagonal())
        if np.any(self.pairwise):
            added = added + self._pairs(np.ones(len(added), bool)).diagonal()
        return np.asarray(added)

    def covariance(self, mixing: Numbers, honest: Flags) -> Numbers:
        """(B, K, K) of the `honest` clients' noise, less what the other clients know of it."""
        gains = mixing[..., honest]
        covariance = (gains * np.asarray(self.variances)[honest]) @ hermitian(gains)
        if np.any(self.pairwise) and honest.any():
            spread = gains - gains[..., :1]  # so that equal gains give exactly zero
            covariance += spread @ self._pairs(honest) @ hermitian(spread)
        if self.shared is not None and honest.any():
            left = self.shared - self.regression(~honest) @ self.shared[~honest]
            variances, axes = np.linalg.eigh(left[honest][:, honest])
            real = variances > 1e-12 * self.shared.max()
            sources = gains @ (axes[:, real] * np.sqrt(variances[real]))
            covariance += sources @ hermitian(sources)
        return np.asarray(covariance)

    def regression(self, known: Flags) -> Floats:
        """(M, known) from some clients' `shared` noise to its expectation at every client."""
        assert self.shared is not None
        own = self.shared[known][:, known]
        return np.asarray(self.shared[:, known] @ np.linalg.pinv(own, 1e-12, hermitian=True))

    def _pairs(self, among: Flags) -> Floats:
        """The covariance of the pairs among these clients: a graph's Laplacian."""
        weights = np.broadcast_to(self.pairwise, (len(among), len(among)))[among][:, among]
        return np.asarray(np.diag(weights.sum(axis=1)) - weights)
