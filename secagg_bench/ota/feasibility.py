"""Inverse feasibility: the paper's operators, bounds on their condition, and Definition 1."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_choice, check_count, check_memory, check_number
from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import counted
from secagg_bench.linear.compression import Compression
from secagg_bench.ota.conditioning import draw_condition
from secagg_bench.ota.operators import INSTEAD, ForwardOperator

FORMS = ("sure", "mean", "probability")
# Proposition 1 meets its bound with equality, which rounding must not turn into a violation.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Feasibility:
    """The outcome of a Monte Carlo test, in which sampling can refute "sure" but never prove it."""

    form: str
    bound: float
    conditions: Floats  # (draws,)
    estimate: float  # the mean condition number for "mean", else the share of draws within bound
    interval: tuple[float, float]  # for `estimate`
    verdict: str  # "holds", "violated", or "not_refuted" when the draws show neither


def forward_operator(compression: Compression, gains: Sequence[float] | Floats) -> ForwardOperator:
    """(2) with A, or (10) with W*."""
    return ForwardOperator(compression, _checked_gains(gains))


def perturbed_operator(
    compression: Compression,
    gains: Sequence[float] | Floats,
    sigma: float,
    rng: np.random.Generator,
) -> ForwardOperator:
    """One draw of (13)."""
    check_number("sigma", sigma, at_least=0)
    gains = _checked_gains(gains)
    shape = (len(gains), compression.rows, compression.columns)
    check_memory("Holding every G_m", 8 * np.prod(shape, dtype=float), INSTEAD)
    return ForwardOperator(compression, gains, rng.normal(0, sigma, shape))


def sample_condition(
    compression: Compression,
    gains: Sequence[float] | Floats,
    sigma: float,
    rng: np.random.Generator,
) -> float:
    """One draw of cond(L) of (13), at a cost of O(s³) per distinct gain."""
    check_number("sigma", sigma, at_least=0)
    sizes = np.abs(_checked_gains(gains))
    if not sigma:
        return compression.condition()
    return draw_condition(compression, sizes, sigma, rng)


def sample_mean_condition(
    compression: Compression, clients: int, sigma: float, rng: np.random.Generator
) -> float:
    """One draw of cond(Y) of (18) at unit gains, where Y is X plus entries of variance σ²/M."""
    check_count("clients", clients)
    check_number("sigma", sigma, at_least=0)
    return sample_condition(compression, [1.0], sigma / math.sqrt(clients), rng)


def feasibility_bound(
    *,
    sigma_max: float,
    sigma_min: float,
    gains: Sequence[float] | Floats,
    d: int,
    s: int,
    sigma: float,
    t: float,
) -> float:
    """F_t of (15), from the extreme singular values of X. With σ = 0 it is Proposition 1."""
    check_number("sigma_min", sigma_min, at_least=0)
    check_number("sigma_max", sigma_max, at_least=sigma_min)
    check_number("sigma", sigma, at_least=0)
    sizes = np.abs(_checked_gains(gains))
    strength = float(np.linalg.norm(sizes / sizes.max()))
    shift = sigma * _deviation(len(sizes), d, s, t) / strength
    return (sigma_max + shift) / (sigma_min - shift) if sigma_min > shift else math.inf


def bound_probability(t: float) -> float:
    """The probability in (14) with which F_t holds."""
    check_number("t", t, at_least=0)
    return max(0.0, 1 - 2 * math.exp(-(t**2) / 2))


def sigma_limit(sigma_min: float, clients: int, d: int, s: int, t: float) -> float:
    """The σ of Remark 3, below which F_t is finite at unit gains."""
    check_number("sigma_min", sigma_min, at_least=0)
    check_count("clients", clients)
    return math.sqrt(clients) * sigma_min / _deviation(clients, d, s, t)


def mean_operator_bound(
    sigma_max: float, sigma_min: float, clients: int, d: int, s: int, sigma: float, t: float
) -> float:
    """The bound (26) on cond(Y), which is (15) for one client with the perturbation σ/√M."""
    check_count("clients", clients)
    check_number("sigma", sigma, at_least=0)
    averaged = sigma / math.sqrt(clients)
    return feasibility_bound(
        sigma_max=sigma_max, sigma_min=sigma_min, gains=[1.0], d=d, s=s, sigma=averaged, t=t
    )


def check_feasibility(
    sample: Callable[[np.random.Generator], float],
    bound: float,
    *,
    form: str,
    probability: float | None = None,
    draws: int,
    rng: np.random.Generator,
    confidence: float = 0.95,
) -> Feasibility:
    """Test (6), (8) or (9) for the condition numbers that `sample` draws and F = `bound`.

    Shares get a Clopper–Pearson interval. The mean gets Student's, which heavy tails can mislead.
    """
    check_choice("form", form, FORMS)
    check_count("draws", draws, at_least=2 if form == "mean" else 1)
    check_number("confidence", confidence, above=0, below=1)
    if bound != math.inf:
        check_number("bound", bound, at_least=1)
    if form == "probability":
        check_number("probability", probability, at_least=0, at_most=1)
    elif probability is not None:
        raise InputError(f'probability has no meaning for the form "{form}". Leave it out.')
    conditions = np.array([sample(rng) for _ in counted(range(draws), "draw")], float)
    if not (conditions >= 1 - ROUNDING).all():
        raise InputError("sample returned NaN or less than 1. It must return a condition number.")
    limit, tail = bound * (1 + ROUNDING), (1 - confidence) / 2
    if form == "mean":
        estimate, low, high = _mean_interval(conditions, tail)
        holds, violated = high <= limit, low > limit
    else:
        estimate, low, high = _share_interval(int((conditions <= limit).sum()), draws, tail)
        wanted = 1.0 if probability is None else probability
        holds, violated = low >= wanted or bound == math.inf, high < wanted
    verdict = "violated" if violated else "holds" if holds else "not_refuted"
    return Feasibility(form, bound, conditions, estimate, (low, high), verdict)


def _checked_gains(gains: Sequence[float] | Floats) -> Floats:
    """The gains c_m as an array (M,). Zero is a silent client."""
    array = np.asarray(gains)
    if (
        array.ndim != 1
        or array.dtype.kind not in "iuf"
        or not np.isfinite(array).all()
        or not array.any()
    ):
        raise InputError("gains must list one finite real number per client, not all of them zero.")
    return array.astype(float)


def _deviation(clients: int, d: int, s: int, t: float) -> float:
    """The bound (22) on the norm of an s × M·d standard Gaussian matrix."""
    check_count("d", d)
    check_count("s", s, at_most=d)
    check_number("t", t, at_least=0)
    return math.sqrt(clients * d) + math.sqrt(s) + t


def _mean_interval(conditions: Floats, tail: float) -> tuple[float, float, float]:
    mean, draws = float(conditions.mean()), len(conditions)
    if mean == math.inf:
        return mean, mean, mean
    margin = float(
        scipy.special.stdtrit(draws - 1, 1 - tail) * conditions.std(ddof=1) / math.sqrt(draws)
    )
    return mean, max(1.0, mean - margin), mean + margin


def _share_interval(within: int, draws: int, tail: float) -> tuple[float, float, float]:
    beyond = draws - within
    low = float(scipy.special.betaincinv(within, beyond + 1, tail)) if within else 0.0
    high = float(scipy.special.betaincinv(within + 1, beyond, 1 - tail)) if beyond else 1.0
    return within / draws, low, high
