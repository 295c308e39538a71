"""Sparsifying, compressing and decoding, for the schemes that do."""

import math
from dataclasses import dataclass

from secagg_bench.aggregators.base import Aggregator, Disclosure, Round
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_choice, check_count, check_number
from secagg_bench.base.errors import InputError, NotApplicable
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.estimation import DECODERS, decode_mean
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.sparsify import sparsify
from secagg_bench.ota.matrices import KINDS, POWERS, build_matrix

# 1 GB in float32, which is eight times the paper's matrix.
MAX_DENSE_ENTRIES = 250_000_000


@dataclass(frozen=True, kw_only=True)
class Compressing(Aggregator):
    """Clients send X·S(g), with S the sparsifier and X a public (s, d) matrix."""

    compression: float = 2.0
    keep: float = 0.1
    delta: float | None = None
    matrix: str = "harmonic"
    matrix_power: str = "equal"
    matrix_seed: int = 0
    decoder: str = "message_passing"
    beta: float | None = None

    def __post_init__(self) -> None:
        check_number("compression", self.compression, at_least=1)
        check_number("keep", self.keep, above=0, at_most=1)
        check_choice("matrix", self.matrix, KINDS)
        if self.matrix == "identity" and self.compression != 1:
            raise InputError("matrix=identity cannot compress. Set matrix=harmonic with it.")
        check_choice("matrix_power", self.matrix_power, POWERS)
        check_count("matrix_seed", self.matrix_seed, at_least=0)
        check_choice("decoder", self.decoder, DECODERS)
        for name, value in (("delta", self.delta), ("beta", self.beta)):
            if value is not None:
                check_number(name, value, above=0)

    @property
    def disclosure(self) -> Disclosure:
        return Disclosure(keep=self.keep) if self.delta is None else Disclosure(delta=self.delta)

    def prepare(self, clients: int, dimension: int) -> None:
        self.operator(dimension)

    def operator(self, dimension: int) -> Compression:
        """X, which is built once and then cached."""
        rows = math.ceil(dimension / self.compression)
        if self.matrix in ("gaussian", "dense") and rows * dimension > MAX_DENSE_ENTRIES:
            raise NotApplicable(
                f"A {self.matrix} matrix of {rows:,} × {dimension:,} is too large to store. "
                "Use matrix=harmonic, as the scheme ota_optimized does: it works at any size."
            )
        return build_matrix(
            self.matrix, rows, dimension, power=self.matrix_power, seed=self.matrix_seed
        )

    def shape(self, updates: Floats) -> Floats:
        """What the clients mean to send, (clients, d): their sparsified updates."""
        return sparsify(updates, keep=self.keep, delta=self.delta)

    def decode(self, observation: Observation, shares: Floats, round: Round) -> Floats:
        """The server's estimate of Σ shares·g."""
        return decode_mean(
            observation, shares, self.decoder if round.decode else "linear", self.beta
        )
