"""A prior for updates that is learned while decoding, and its posterior mean."""

import numpy as np

from secagg_bench.base.arrays import Floats

# Starting variances relative to a client's mean square, and their probabilities. The first
# component is the spike at zero.
VARIANCES = np.array([0, 0.03, 0.5, 5, 40])
WEIGHTS = np.array([0.6, 0.15, 0.14, 0.1, 0.01])
# The starting odds of a non-zero entry in each class of coordinates, relative to the above.
ACTIVITIES = np.array([0.003, 0.2, 1.5, 10])
# Entries handled at once, so that the temporaries stay in the cache.
CHUNK = 2**15


class ScaleMixture:
    """Each client's entries follow a mixture of zero-mean Gaussians, fitted by EM.

    With `shared`, each coordinate also belongs to one of a few hidden classes that all clients
    have in common and that sets the mixture's weights. That captures a common support.
    """

    def __init__(self, powers: Floats, *, shared: bool) -> None:
        activities = ACTIVITIES if shared else np.ones(1)
        weights = WEIGHTS * activities[:, None] ** np.array([0, 0.5, 1, 1, 1])
        weights /= weights.sum(axis=1, keepdims=True)
        self.variances = powers[:, None] * VARIANCES  # (M, components)
        self.weights = np.tile(weights, (len(powers), 1, 1))  # (M, classes, components)
        self.classes = np.full(len(activities), 1 / len(activities))

    def denoise(self, noisy: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """Posterior means and variances (M, d) under `noise` (M, 1) or (M, d); then one EM step."""
        clients, d = noisy.shape
        variances = self.variances.astype(noisy.dtype)[..., None]
        weights = self.weights.astype(noisy.dtype)
        noise = noise.astype(noisy.dtype, copy=False)
        means, errors = np.empty_like(noisy), np.empty_like(noisy)
        counts, energies = np.zeros(weights.shape), np.zeros(self.variances.shape)
        step = max(64, CHUNK // clients)
        for start in range(0, d, step):
            span = slice(start, start + step)
            part, level = noisy[:, span], noise[:, span] if noise.shape[1] > 1 else noise
            precision = 1 / (variances + level[:, None])
            shrink, squares = variances * precision, part * part
            # Exponents are relative to the widest component's, so that not all can underflow.
            widest = 1 / (variances.max(axis=1, keepdims=True) + level[:, None])
            likelihood = (widest - precision) * (0.5 * squares)[:, None]
            # The floor avoids subnormal numbers, which are slow.
            np.exp(np.maximum(likelihood, -40, out=likelihood), out=likelihood)
            likelihood *= np.sqrt(precision / widest)
            evidence = weights @ likelihood
            odds = self._class_posterior(evidence) / evidence
            counts += odds @ likelihood.swapaxes(1, 2)
            if len(self.classes) > 1:
                likelihood *= weights.swapaxes(1, 2) @ odds
            else:  # the same product, which matmul does slowly
                likelihood *= odds
                likelihood *= weights.swapaxes(1, 2)
            likelihood *= shrink
            factor = likelihood.sum(axis=1)
            energies += np.einsum("mln,mn->ml", likelihood, level)
            likelihood *= shrink
            energies += np.vecdot(likelihood, squares[:, None])
            means[:, span] = factor * part
            spread = np.maximum(likelihood.sum(axis=1) - factor * factor, 0)
            errors[:, span] = factor * level + spread * squares

        counts = counts * weights + 1e-3
        self.variances = (energies + 1e-3 * len(self.classes) * self.variances) / counts.sum(axis=1)
        self.weights = counts / counts.sum(axis=2, keepdims=True)
        self.classes = counts.sum(axis=(0, 2)) / counts.sum()
        return means, errors

    def rescale(self, powers: Floats) -> None:
        """Scale each client's variances so that its entries have the mean square `powers` (M,)."""
        current = np.einsum("mcl,c,ml->m", self.weights, self.classes, self.variances)
        self.variances = self.variances * (powers / current)[:, None]

    def _class_posterior(self, evidence: Floats) -> Floats:
        """(classes, n) from each client's evidence (M, classes, n)."""
        if len(self.classes) == 1:
            return np.ones(1, evidence.dtype)
        logs = np.log(evidence).sum(axis=0) + np.log(self.classes).astype(evidence.dtype)[:, None]
        posterior = np.exp(np.maximum(logs - logs.max(axis=0), -20))
        return np.asarray(posterior / posterior.sum(axis=0))
