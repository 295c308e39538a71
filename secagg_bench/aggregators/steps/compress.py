"""Compressing with a public matrix, and decoding, with the options of the schemes that do."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.steps.base import Onward, Step, Uploads
from secagg_bench.aggregators.steps.shaping import Sparsify
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError, NotApplicable
from secagg_bench.base.options import Options, option
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.estimation import DECODERS, decode_mean
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.matrices import KINDS, POWERS, build_matrix

# 1 GB in float32, which is eight times the paper's matrix.
MAX_DENSE_ENTRIES = 250_000_000


@dataclass(frozen=True, kw_only=True)
class Compressing(Options):
    """Clients send X·S(g), with S the sparsifier and X a public (s, d) matrix."""

    compression: float = option(
        2.0, "Entries for each symbol: d/s.", label="Compression (entries per symbol)", at_least=1
    )
    keep: float = option(
        0.1,
        "The fraction of entries kept, largest first.",
        label="Entries kept (fraction)",
        above=0,
        at_most=1,
    )
    delta: float | None = option(
        None,
        "The paper's threshold on magnitude; replaces keep.",
        label="Sparsifying threshold δ",
        above=0,
    )
    matrix: str = option(
        "harmonic", "The paper's A is gaussian, and its W* harmonic or dense.", choices=KINDS
    )
    matrix_power: str = option(
        "equal", "W* has the power of A, or the paper's (4.06 dB more).", choices=POWERS
    )
    matrix_seed: int = option(0, "The matrix is public, and the same in every trial.", at_least=0)
    decoder: str = option(
        "message_passing", "linear suits dense sums under heavy noise.", choices=DECODERS
    )
    beta: float | None = option(
        None,
        "The lasso's weight; null chooses it on held-out symbols.",
        label="Lasso weight β",
        above=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.matrix == "identity" and self.compression != 1:
            raise InputError("matrix=identity cannot compress. Set matrix=harmonic with it.")

    def compressing(self, *between: Step) -> tuple[Step, ...]:
        """The steps: sparsify, any others, compress."""
        return Sparsify(self.keep, self.delta), *between, Compress(self)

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

    def decode(self, observation: Observation, shares: Floats, round: Round) -> Floats:
        """The server's estimate of Σ shares·g."""
        return decode_mean(
            observation, shares, self.decoder if round.decode else "linear", self.beta
        )


def defaulting(name: str, default: object) -> Any:
    """That option of `Compressing`, with another default."""
    declared = {one.name: one.metadata for one in fields(Compressing)}
    return field(default=default, metadata=declared[name])


@dataclass(frozen=True, kw_only=True)
class Uncompressed(Compressing):
    """By default every entry is one symbol."""

    compression: float = defaulting("compression", 1.0)
    keep: float = defaulting("keep", 1.0)
    matrix: str = defaulting("matrix", "identity")
    decoder: str = defaulting("decoder", "linear")


@dataclass(frozen=True)
class Compress(Step):
    options: Compressing

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        matrix = self.options.operator(uploads.sent.shape[1])
        bound = uploads.norm_bound and uploads.norm_bound * matrix.singular_range()[0]
        symbols = replace(uploads, vectors=matrix.apply(uploads.sent), matrix=matrix)
        return onward(replace(symbols, decoder=self.options.decode, norm_bound=bound), round)
