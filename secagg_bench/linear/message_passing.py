"""Sparse recovery by message passing: VAMP on tight frames and AMP on Gaussian matrices.

Inside, X is scaled to rows of unit norm and the symbols to unit power, so that single precision
suits inputs of any size.
"""

import math
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Flags, Floats
from secagg_bench.base.progress import step
from secagg_bench.base.warnings import warn
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.denoising import ScaleMixture

# Variances below this fraction of the signal are rounding in single precision.
FLOOR = 1e-13
ITERATIONS = 600  # a sum at the edge of what can be decoded needs hundreds
DAMPING = 0.9  # the weight of a new message against the last


@dataclass(frozen=True)
class Recovered:
    vectors: Floats  # (M, d)
    variance: Floats  # (M,) the decoder's own estimate of its error per entry

    def blended(self, other: "Recovered", wanted: Flags | bool = True) -> "Recovered":
        """Weigh each by its own precision, which picks one wherever it is clearly better."""
        total = self.variance + other.variance
        usable = (total > 0) & np.isfinite(total) & wanted
        weight = np.divide(self.variance, total, out=np.zeros(len(total)), where=usable)
        return Recovered(
            self.vectors + weight[:, None] * (other.vectors - self.vectors),
            np.where(usable, 2 * (1 - weight), 1) * self.variance,
        )


def stalled(levels: list[float], gain: float) -> bool:
    """Whether the last five logarithms of an error improve on all before by less than `gain`."""
    return len(levels) > 5 and min(levels[-5:]) > min(levels[:-5]) - gain


def recover_each(
    symbols: Floats,
    noise: Floats,
    compression: Compression,
    *,
    shared: bool = False,
    profile: Floats | None = None,
) -> Recovered:
    """Decode each row of `symbols` (M, s) = X·g + white noise of variance `noise` (M,).

    With `shared`, the rows' noises are independent and the prior learns their common support.
    `profile` (d,) is each entry's expected power, positive and with a mean of 1.
    """
    powers = np.vecdot(symbols, symbols) / compression.rows
    units = np.where(powers > 0, powers, 1.0)
    orthogonal = compression.tight and compression.rows == compression.columns
    if orthogonal and (noise <= FLOOR * powers).all():
        vectors = compression.adjoint(symbols) / compression.row_power
        return Recovered(vectors, noise / compression.row_power)
    values = (symbols / np.sqrt(units)[:, None]).astype(np.float32)
    noise = np.clip(noise / units, FLOOR, 1 / FLOOR)
    with step("message passing"):
        found = _iterate(values, noise, compression, shared, profile)
    scale = powers / compression.row_power
    return Recovered(found.vectors * np.sqrt(scale)[:, None], found.variance * scale)


def _iterate(
    values: Floats, noise: Floats, compression: Compression, shared: bool, profile: Floats | None
) -> Recovered:
    norm, rate = math.sqrt(compression.row_power), compression.rows / compression.columns
    # The signal's power, but no less than what the sampling error of the noise's power could hide.
    powers = np.maximum(1 - noise, 1 / math.sqrt(values.shape[1]))
    prior = ScaleMixture(powers, shared=shared)
    belief = np.zeros((len(values), compression.columns), np.float32)
    residual, best = values, Recovered(belief, powers)
    levels: list[float] = []
    for _ in range(ITERATIONS):
        # `noisy` is g plus white noise, whose variance the residual reveals.
        noisy = compression.adjoint(residual * (1 / (rate * norm)))
        noisy += belief
        misfit = np.maximum(np.vecdot(residual, residual) / compression.rows, noise)
        spread = (1 / rate - 1) * misfit + noise if compression.tight else misfit / rate
        if profile is None:
            means, errors = prior.denoise(noisy, spread[:, None])
        else:
            scale = np.sqrt(profile, dtype=np.float32)
            means, errors = prior.denoise(noisy / scale, spread[:, None] / profile)
            means, errors = means * scale, errors * scale**2
        error = errors.mean(axis=1, dtype=float)

        level = float(np.log(spread).mean())
        if not math.isfinite(level + error.sum()):
            warn("Message passing broke down, so its estimate may be needlessly poor.")
            break
        levels.append(level)
        if level < min(levels) + 0.05:
            best = Recovered(means, error)
        # Without compression the noise is fixed, and only the prior has yet to settle.
        if stalled(levels, 0.02) and (rate < 1 or len(levels) >= 20):
            break

        slope = (error / spread).astype(np.float32)[:, None]
        if compression.tight:
            # Remove what the estimate owes to `noisy`, which makes their errors independent.
            slope = np.minimum(slope, 0.95)
            belief = (1 - DAMPING) * belief + DAMPING / (1 - slope) * (means - slope * noisy)
            residual = values - compression.apply(belief) / norm
        else:
            # Onsager's term does the same for a Gaussian matrix.
            fresh = values - compression.apply(means) / norm + slope / rate * residual
            belief = (1 - DAMPING) * belief + DAMPING * means
            residual = (1 - DAMPING) * residual + DAMPING * fresh
    else:
        warn(f"Message passing had not converged after {ITERATIONS} steps.")
    return best
