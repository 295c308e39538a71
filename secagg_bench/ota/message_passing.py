"""Sparse recovery by message passing: VAMP on tight frames and AMP on Gaussian matrices.

Each iteration has an output step, which compares predicted symbols with what was received, and a
denoising step. Inside, X is scaled to rows of unit norm and the data to unit power, so that single
precision suits inputs of any size.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from secagg_bench.arrays import Floats
from secagg_bench.ota.combining import sample_covariance
from secagg_bench.ota.compression import Compression
from secagg_bench.ota.denoising import ScaleMixture
from secagg_bench.ota.observation import Observation
from secagg_bench.ota.subcarriers import hermitian, loads, mix, pair, solve, unpair

# Variances below this fraction of the signal are rounding in single precision.
FLOOR = 1e-13
ITERATIONS = 150
# Decoding ends once this many iterations have not lowered the error by this factor.
PATIENCE, PROGRESS = 6, 0.97


@dataclass(frozen=True)
class Recovered:
    vectors: Floats  # (M, d)
    variance: Floats  # (M,) the decoder's own estimate of its error per entry


@dataclass(frozen=True)
class _Correction:
    score: Floats  # (M, s): Hᴴ(H·diag(τ)·Hᴴ + N)⁻¹(y − H·p)
    precision: Floats  # (M,): the diagonal of Hᴴ(H·diag(τ)·Hᴴ + N)⁻¹H
    variance: Floats  # (M,): τ, the error of p, corrected by the residual


_OutputStep = Callable[[Floats, Floats], _Correction]


def recover_each(symbols: Floats, noise: Floats, compression: Compression) -> Recovered:
    """Decode each row of `symbols` (M, s) = X·g + white noise of variance `noise` (M,)."""
    powers = np.vecdot(symbols, symbols) / compression.rows
    units = np.where(powers > 0, powers, 1.0)
    if (
        compression.tight
        and compression.rows == compression.columns
        and (noise <= FLOOR * units).all()
    ):
        vectors = compression.adjoint(symbols) / compression.row_power
        return Recovered(vectors, noise / compression.row_power)
    values = (symbols / np.sqrt(units)[:, None]).astype(np.float32)
    noise = np.maximum(noise / units, FLOOR)

    def output_step(predicted: Floats, variance: Floats) -> _Correction:
        residual = values - predicted
        measured = np.vecdot(residual, residual).astype(float) / compression.rows - noise
        # Far below the noise, the residual says less about the error than the denoiser does.
        variance = np.maximum(measured, np.minimum(variance, 0.1 * noise))
        precision = 1 / (variance + noise)
        residual *= _column(precision)
        return _Correction(residual, precision, variance)

    start = np.maximum(1 - noise, 0.01)
    found = _iterate(output_step, start, compression, shared=False, damping=0.9)
    return _rescaled(found, powers / compression.row_power)


def recover_jointly(observation: Observation, power: float, damping=0.7, shared=True) -> Recovered:
    """Decode all clients at once from H ⊗ X, given a guess of their `power` per symbol."""
    compression, gains = observation.compression, observation.gains
    load = loads(observation.values.shape[1], observation.subcarriers)
    values = observation.values / math.sqrt(power)
    values = values.astype(np.result_type(values, float))
    noise = observation.disturbance / power

    def output_step(predicted: Floats, variance: Floats) -> _Correction:
        precise = predicted.astype(float)
        residual = values - mix(gains, pair(precise) if observation.paired else precise)
        sample = sample_covariance(residual, observation.subcarriers)
        for last in (False, False, True):
            weights = solve((gains * variance) @ hermitian(gains) + noise, gains)
            precision = np.maximum(load @ np.vecdot(weights, gains, axis=1).real, FLOOR)
            if not last:
                found = load @ np.vecdot(weights, sample @ weights, axis=1).real
                variance = np.maximum(variance * (found / precision).clip(0.2, 5), FLOOR)
        score = unpair(mix(hermitian(weights), residual), compression.rows)
        return _Correction(score.astype(np.float32), precision, variance)

    start = np.ones(observation.clients)
    found = _iterate(output_step, start, compression, shared=shared, damping=damping)
    return _rescaled(found, start * power / compression.row_power)


def _iterate(
    output_step: _OutputStep,
    powers: Floats,
    compression: Compression,
    *,
    shared: bool,
    damping: float,
) -> Recovered:
    norm, rate = math.sqrt(compression.row_power), compression.rows / compression.columns
    prior = ScaleMixture(powers, shared=shared)
    belief = np.zeros((len(powers), compression.columns), np.float32)
    predicted = np.zeros((len(powers), compression.rows), np.float32)
    variance = powers
    best, lowest = Recovered(belief, powers), math.inf
    history: list[float] = []
    for _ in range(ITERATIONS):
        correction = output_step(predicted, variance)
        gain = 1 / (rate * correction.precision)
        noisy = belief + compression.adjoint(correction.score * _column(gain / norm))
        noise = np.maximum(gain - correction.variance if compression.tight else gain, FLOOR)
        means, error = prior.denoise(noisy, noise)
        error = np.maximum(error, FLOOR)

        level = float(np.log(noise).mean())
        if not math.isfinite(level + error.sum()):
            break
        if level < lowest + 0.05:
            best, lowest = Recovered(means, error), min(level, lowest)
        history.append(lowest)
        if len(history) > PATIENCE and lowest > history[-1 - PATIENCE] + math.log(PROGRESS):
            break

        if compression.tight:
            # Take out of the estimate what it owes to `noisy`, so that their errors are independent.
            slope = np.minimum(error / noise, 0.95)
            fresh = means * _column(damping / (1 - slope))
            fresh -= noisy * _column(damping * slope / (1 - slope))
            belief = fresh + (1 - damping) * belief
            variance = damping * error / (1 - slope) + (1 - damping) * correction.variance
            predicted = compression.apply(belief) / norm
        else:
            belief = damping * means + (1 - damping) * belief
            onsager = correction.score * _column(error * gain / noise)
            fresh = compression.apply(means) / norm - onsager
            predicted = damping * fresh + (1 - damping) * predicted
            variance = damping * error + (1 - damping) * correction.variance
    return best


def _column(factors: Floats) -> Floats:
    return factors.astype(np.float32)[:, None]


def _rescaled(found: Recovered, powers: Floats) -> Recovered:
    return Recovered(found.vectors * np.sqrt(powers)[:, None], found.variance * powers)
