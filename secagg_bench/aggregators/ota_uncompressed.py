"""The usual baseline of over-the-air computation."""

from dataclasses import dataclass

from secagg_bench.aggregators.over_the_air import OverTheAir


@dataclass(frozen=True, kw_only=True)
class OtaUncompressed(OverTheAir):
    """Clients send every entry of their updates as one analogue symbol, with no protection."""

    compression: float = 1.0
    keep: float = 1.0
    matrix: str = "identity"
    decoder: str = "linear"
