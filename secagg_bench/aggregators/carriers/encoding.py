"""The options of a scheme that sends updates as whole numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from secagg_bench.aggregators.base import Round
from secagg_bench.base.arrays import Flags, Floats
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import Options, option
from secagg_bench.protocol.encoding import MAX_BITS, FixedPoint


@dataclass(frozen=True, kw_only=True)
class Encoding(Options):
    bits: int = option(
        22,
        "Per entry, before room for the sum.",
        label="Bits per entry",
        at_least=2,
        at_most=MAX_BITS,
    )
    clip: float | str = option(
        8.0,
        "The range of an entry. For real models the default finds one for each tensor.",
        label="Range of an entry",
        choices=("auto",),
        above=0,
        at_most=1e100,  # its square must be finite
    )
    clip_margin: float = option(
        8.0, "With auto, a range over the largest public entry.", above=0, at_most=1e30
    )
    saturate: bool = option(False, "Cut entries to the range and count them, in place of an error.")

    any_scale_defaults: ClassVar[Mapping[str, Any]] = {"clip": "auto"}

    @property
    def automatic(self) -> bool:
        return self.clip == "auto"

    def clip_or(self, automatic: float) -> float:
        return automatic if isinstance(self.clip, str) else self.clip

    def widest(self, round: Round) -> float:
        """The range of the tensor that needs the most."""
        return self.clip_or(self.clip_margin * max((size for _, size in round.extremes), default=1))

    def fixed_point(
        self, round: Round, length: int, clip: float | None = None, integers: Flags | None = None
    ) -> FixedPoint:
        """For vectors within ±`clip` or, without one, for the round's updates as they are."""
        extremes = round.extremes if clip is None and self.automatic else ()
        return FixedPoint(
            clients=len(round.updates),
            dimension=length,
            clip=clip or self.widest(round),
            bits=self.bits,
            max_weight=max(whole_weights(round.weights)),
            integers=integers,
            saturate=self.saturate,
            ranges=tuple((entries, self.clip_margin * size) for entries, size in extremes),
        )


def whole_weights(weights: Floats) -> list[int]:
    """Sample counts as integers in lowest terms, which keeps the modulus small."""
    if not np.array_equal(weights, np.rint(weights)):
        raise InputError(
            "Masked schemes sum weights as whole numbers. Pass sample counts, not fractions."
        )
    whole = [int(weight) for weight in weights]
    divisor = math.gcd(*whole)
    return [weight // divisor for weight in whole]
