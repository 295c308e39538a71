"""A prior for updates that is learned while decoding, and its posterior mean."""

import numpy as np

from secagg_bench.arrays import Floats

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
        """Posterior means (M, d) and mean variances (M,) under white `noise` (M,); one EM step."""
        clients, d = noisy.shape
        kind = noisy.dtype
        ratios = self.variances / noise[:, None]
        shrink = ratios / (1 + ratios)
        # Likelihoods are relative to the widest component's exponential, so none overflows.
        precisions = 1 / (1 + ratios)
        slopes = (-0.5 * (precisions - precisions.min(axis=1, keepdims=True))).astype(kind)
        heights = np.sqrt(precisions)[:, None] * self.weights
        heights = (heights / heights.max(axis=(1, 2), keepdims=True)).clip(1e-12).astype(kind)
        moments = np.stack([shrink, shrink**2], axis=1).astype(kind)
        inverse_noise = (1 / noise).astype(kind)[:, None]

        means = np.empty_like(noisy)
        counts, energies = np.zeros(heights.shape), np.zeros(ratios.shape)
        spread = np.zeros(clients)
        step = max(64, CHUNK // clients)
        for start in range(0, d, step):
            part = noisy[:, start : start + step]
            squares = part * part * inverse_noise
            likelihood = slopes[..., None] * squares[:, None]
            # The floor avoids subnormal numbers, which are slow.
            np.exp(np.maximum(likelihood, -40, out=likelihood), out=likelihood)
            evidence = heights @ likelihood
            odds = self._class_posterior(evidence) / evidence
            counts += odds @ likelihood.swapaxes(1, 2)
            if len(self.classes) > 1:
                likelihood *= heights.swapaxes(1, 2) @ odds
            else:
                likelihood *= odds
                likelihood *= heights.swapaxes(1, 2)
            energies += (likelihood @ squares[..., None])[..., 0]
            factor, second = (moments @ likelihood).swapaxes(0, 1)
            np.multiply(factor, part, out=means[:, start : start + step])
            spread += np.vecdot(second - factor * factor, squares)

        counts *= heights
        totals = counts.sum(axis=1) + 1e-9
        variance = noise * ((totals * shrink).sum(axis=1) + spread.clip(0)) / d
        self.variances = noise[:, None] * (shrink + shrink**2 * energies / totals)
        counts += 1e-3
        self.weights = counts / counts.sum(axis=2, keepdims=True)
        self.classes = counts.sum(axis=(0, 2)) / counts.sum()
        return means, variance

    def _class_posterior(self, evidence: Floats) -> Floats:
        """(classes, n) from each client's evidence (M, classes, n)."""
        if len(self.classes) == 1:
            return np.ones(1, evidence.dtype)
        logs = np.log(evidence).sum(axis=0) + np.log(self.classes).astype(evidence.dtype)[:, None]
        posterior = np.exp(np.maximum(logs - logs.max(axis=0), -20))
        return np.asarray(posterior / posterior.sum(axis=0))
