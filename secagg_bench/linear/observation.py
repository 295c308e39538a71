"""What any receiver holds, as one linear model: values = (H ⊗ X)·g + noise."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, Numbers
from secagg_bench.base.checks import check_count
from secagg_bench.base.errors import InputError
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.message_passing import Recovered
from secagg_bench.linear.subcarriers import (
    hermitian,
    mix,
    pair,
    precise,
    repeat_to,
    solve,
    unit_diagonal,
)


@dataclass(frozen=True, eq=False)
class Observation:
    """K mixtures of M clients' compressed updates. Column j uses the matrices of index j mod B.

    Complex values hold two symbols each, in I and Q. Covariances are always per real dimension,
    which for complex noise n is E[nnᴴ]/2, and may be singular.
    """

    values: Numbers  # (K, s), or complex (K, ⌈s/2⌉)
    mixing: Numbers  # (K, M) or (B, K, M): H as the receiver knows it
    compression: Compression
    noise_covariance: Numbers  # (K, K) or (B, K, K)
    # Like the noise, what errors in `mixing` add. Decoders allow for it, but it is no random noise
    # and so gives no differential privacy.
    mismatch: Numbers | None = None
    others: tuple[Observation, ...] = ()  # further rounds, under other matrices or signalling
    decoded: Recovered | None = None  # the mean of drifting rounds that were decoded one by one

    def __post_init__(self) -> None:
        uses = (self.compression.rows + 1) // 2 if self.paired else self.compression.rows
        rows = len(self.values)
        if (
            self.values.shape != (rows, uses)
            or not rows
            or {self.mixing.ndim, self.noise_covariance.ndim} - {2, 3}
            or self.mixing.shape[-2] != rows
            or self.noise_covariance.shape[-2:] != (rows, rows)
            or (np.iscomplexobj(self.mixing) and not self.paired)
        ):
            raise InputError(
                f"An observation needs values (K, {uses}), mixing (K, M) and a noise covariance "
                f"(K, K), with complex values if the mixing is complex. Got {self.values.shape}, "
                f"{self.mixing.shape} and {self.noise_covariance.shape}."
            )
        if not all(map(_finite, (self.values, self.mixing, self.noise_covariance))):
            raise InputError("An observation holds NaN or infinity. Check the clients' updates.")

    @property
    def clients(self) -> int:
        return int(self.mixing.shape[-1])

    @property
    def paired(self) -> bool:
        return np.iscomplexobj(self.values)

    @functools.cached_property
    def subcarriers(self) -> int:
        """B, the period of the mixing and the noise together."""
        stacks = (self.mixing, self.noise_covariance, self.mismatch)
        counts = [len(stack) for stack in stacks if stack is not None and stack.ndim == 3]
        return min(math.lcm(*counts), int(self.values.shape[1]))

    @functools.cached_property
    def gains(self) -> Numbers:
        """The mixing as (B, K, M)."""
        return _per_subcarrier(self.mixing, self.subcarriers)

    @functools.cached_property
    def noise(self) -> Numbers:
        """The noise covariance as (B, K, K)."""
        return _per_subcarrier(self.noise_covariance, self.subcarriers)

    @functools.cached_property
    def disturbance(self) -> Numbers:
        """Noise and mismatch together, as (B, K, K)."""
        if self.mismatch is None:
            return self.noise
        return self.noise + _per_subcarrier(self.mismatch, self.subcarriers)

    @property
    def parts(self) -> tuple[Observation, ...]:
        """Its own rows and the others, each with one matrix."""
        return (replace(self, others=()), *self.others) if self.others else (self,)

    @functools.cached_property
    def all_gains(self) -> Numbers:
        """The mixing of all parts, as (B, rows, M)."""
        count = _period(self.parts)
        return np.concatenate([repeat_to(part.gains, count) for part in self.parts], axis=1)

    @property
    def heard(self) -> Flags:
        """(M,) the clients that are in some equation."""
        return np.asarray(self.all_gains.any(axis=(0, 1)))

    def remixed(self, change: Callable[[Numbers], Numbers]) -> Observation:
        """The same values, with each part's columns of H changed alike."""
        others = tuple(other.remixed(change) for other in self.others)
        return replace(self, mixing=change(self.mixing), others=others, decoded=None)

    def rank(self) -> int:
        """How many independent mixtures of clients the best subcarrier gives."""
        return int(np.count_nonzero(self._singular_values, axis=1).max())

    def condition(self) -> float:
        """cond(H)·cond(X), from the largest and smallest non-zero singular values.

        That is cond(H ⊗ X). If H varies by subcarrier and X is not tight, it is an upper bound.
        """
        values = self._singular_values[self._singular_values > 0]
        if not values.size:
            return math.inf
        return float(values.max() / values.min()) * self.compression.condition()

    def information(self, mean: bool = False) -> Floats:
        """h_mᴴN⁻¹h_m (M,) per real symbol, on the subcarrier that reveals most; inf without noise.

        A change Δ in client m's symbols moves the whitened values by at most ‖Δ‖·√information.
        With `mean`, it is the mean over subcarriers, which suits a Δ that is spread evenly.
        """
        correlation, scales = unit_diagonal(self.noise)
        variances, axes = np.linalg.eigh(correlation)
        powers = np.abs(hermitian(axes) @ (self.gains / scales)) ** 2
        noisy = (variances > 1e-14 * variances.shape[1])[..., None]
        finite = (powers / np.where(noisy, variances[..., None], np.inf)).sum(axis=1)
        exposed = (powers * ~noisy).sum(axis=1) > 1e-16 * powers.sum(axis=1)
        each = np.where(exposed, np.inf, finite)
        own = each.mean(axis=0) if mean else each.max(axis=0)
        return np.asarray(own + sum(other.information(mean) for other in self.others))

    def embed(self, columns: Sequence[int], clients: int) -> Observation:
        """The same values, with these clients at `columns` of a population of `clients`."""
        check_columns(columns, clients)
        if len(columns) != self.clients:
            raise InputError(f"Give {self.clients} columns, one per client, not {len(columns)}.")

        def placed(own: Numbers) -> Numbers:
            mixing = np.zeros((*own.shape[:-1], clients), own.dtype)
            mixing[..., list(columns)] = own
            return mixing

        return self.remixed(placed)

    def without(self, known: Mapping[int, Floats]) -> Observation:
        """Subtract the symbols (s,) of known clients and zero their columns. The noise stays."""
        if not known:
            return self
        columns = list(known)
        check_columns(columns, self.clients)
        symbols = np.array(list(known.values()), float)
        heard = mix(self.gains[..., columns], pair(symbols) if self.paired else symbols)
        mixing = self.mixing.copy()
        mixing[..., columns] = 0
        return replace(self, values=self.values - heard, mixing=mixing)

    def summed(self, power: float) -> Observation:
        """The best linear estimate of the plain sum of the clients that were heard, as one row.

        Their symbols are taken as independent, with this mean square. The row's noise is its whole
        error, which includes what is left of other mixtures of them.
        """
        gains, ones = self.gains, self.heard[None].astype(float)
        covariance = power * gains @ hermitian(gains) + self.disturbance
        weights = hermitian(solve(covariance, power * gains @ ones.T))
        missed = weights @ gains - ones
        noise = weights @ self.noise @ hermitian(weights) + power * missed @ hermitian(missed)
        mismatch = None
        if self.mismatch is not None:
            mismatch = (weights @ (self.disturbance - self.noise) @ hermitian(weights)).real
        values = mix(weights, precise(self.values))
        return Observation(
            np.ascontiguousarray(values), ones, self.compression, noise.real.clip(0), mismatch
        )

    @functools.cached_property
    def _singular_values(self) -> Floats:
        """(B, min(K, M)), with those at the level of rounding set to zero."""
        values = np.linalg.svd(self.all_gains, compute_uv=False)
        floor = values.max(initial=0) * max(self.all_gains.shape[1:]) * np.finfo(float).eps
        return np.where(values > floor, values, 0)


def stack(observations: Sequence[Observation]) -> Observation:
    """All rows of several observations of the same updates, whose noises are independent."""
    first, count = observations[0], _period(observations)
    if not all(
        (o.clients, o.paired, o.others) == (first.clients, first.paired, ())
        and o.compression.same_as(first.compression)
        for o in observations
    ):
        raise InputError("Stacked rows need the same clients, matrix and signalling. Use a Pool.")
    mixing = np.concatenate([repeat_to(o.gains, count) for o in observations], axis=1)
    noise = _block_diagonal([repeat_to(o.noise, count) for o in observations])
    mismatch = None
    if any(o.mismatch is not None for o in observations):
        mismatch = _block_diagonal([repeat_to(o.disturbance, count) for o in observations]) - noise
    values = np.concatenate([o.values for o in observations])
    return Observation(values, flat(mixing), first.compression, flat(noise), mismatch)


def flat(matrices: Numbers) -> Numbers:
    """A stack without its subcarrier axis, if it has only one matrix."""
    return matrices[0] if len(matrices) == 1 else matrices


def check_columns(columns: Sequence[int], clients: int) -> None:
    """Require distinct indices of clients."""
    for column in columns:
        check_count("A client's column", column, at_least=0, at_most=clients - 1)
    if len(set(columns)) < len(columns):
        raise InputError("A client's column is listed twice. List each one once.")


def _finite(numbers: Numbers) -> bool:
    """A finite sum settles it without a temporary."""
    with np.errstate(all="ignore"):
        return bool(np.isfinite(numbers.sum()) or np.isfinite(numbers).all())


def _period(observations: Sequence[Observation]) -> int:
    uses = max(int(o.values.shape[1]) for o in observations)
    return min(math.lcm(*(o.subcarriers for o in observations)), uses)


def _per_subcarrier(matrices: Numbers, subcarriers: int) -> Numbers:
    return repeat_to(precise(matrices if matrices.ndim == 3 else matrices[None]), subcarriers)


def _block_diagonal(blocks: Sequence[Numbers]) -> Numbers:
    size = sum(block.shape[1] for block in blocks)
    whole = np.zeros((len(blocks[0]), size, size), np.result_type(*{b.dtype for b in blocks}))
    start = 0
    for block in blocks:
        stop = start + block.shape[1]
        whole[:, start:stop, start:stop] = block
        start = stop
    return whole
