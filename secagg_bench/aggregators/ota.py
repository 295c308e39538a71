"""The built-in analogue schemes, beside `ota_optimized` and `ota_dp`."""

from dataclasses import dataclass

from secagg_bench.aggregators.carriers.air import Air
from secagg_bench.aggregators.carriers.codings import KeyedRadio, Modulo, PairNoise, ZeroForcing
from secagg_bench.aggregators.composed import Composed, Parts
from secagg_bench.aggregators.steps.compress import Compressing, Uncompressed, defaulting
from secagg_bench.aggregators.steps.noise import Perturb
from secagg_bench.aggregators.steps.shaping import Vote
from secagg_bench.base.options import option
from secagg_bench.ota.air import Radio


@dataclass(frozen=True, kw_only=True)
class OtaGaussian(Compressing, Radio, Composed):
    """Clients compress their largest entries with one shared random matrix.

    It is the paper's (1), with a Gaussian A.
    """

    matrix: str = defaulting("matrix", "gaussian")

    def compose(self) -> Parts:
        return Parts(self.compressing(), Air(self))


@dataclass(frozen=True, kw_only=True)
class OtaPerturbed(Compressing, Radio, Composed):
    """Each client compresses with the shared matrix plus secret noise of its own."""

    sigma: float = option(
        0.1,
        "Of each entry of the perturbation; the matrix's entries have 1.",
        label="Perturbation σ",
        at_least=0,
    )
    perturbation: str = option("fresh", "In each round.", choices=("fresh", "kept"))

    def compose(self) -> Parts:
        perturb = Perturb(self.sigma, kept=self.perturbation == "kept")
        return Parts((*self.compressing(), perturb), Air(self))


@dataclass(frozen=True, kw_only=True)
class OtaMasked(Compressing, KeyedRadio, Composed):
    """Each pair of clients adds opposite noise from a shared secret, which cancels at the server.

    It cancels where the clients' gains are equal, which is at the server alone.
    """

    mask_ratio: float = option(
        100.0,
        "The noise's power over the signal's.",
        label="Mask's power over the signal's",
        at_least=0,
    )

    def compose(self) -> Parts:
        return Parts(self.compressing(), Air(self, PairNoise(self.threshold, self.mask_ratio)))


@dataclass(frozen=True, kw_only=True)
class OtaUncompressed(Uncompressed, Radio, Composed):
    """Clients send every entry of their updates as one analogue symbol, with no protection."""

    def compose(self) -> Parts:
        return Parts(self.compressing(), Air(self))


@dataclass(frozen=True, kw_only=True)
class OtaSign(Uncompressed, Radio, Composed):
    """Clients send only the sign of each entry, and the server takes the majority.

    Noise decides a tie.
    """

    step: float = option(
        0.05, "The size of a sign, as sent and in the vote.", at_least=1e-12, at_most=1e12
    )

    def compose(self) -> Parts:
        return Parts(self.compressing(Vote(self.step)), Air(self))


@dataclass(frozen=True, kw_only=True)
class OtaZeroForced(Uncompressed, KeyedRadio, Composed):
    """Clients radiate noise that cancels in the server's channel, and in no other."""

    noise_ratio: float = option(
        10.0, "The radiated noise's power over the signal's.", at_least=0, at_most=1e12
    )

    def compose(self) -> Parts:
        return Parts(self.compressing(), Air(self, ZeroForcing(self.threshold, self.noise_ratio)))


@dataclass(frozen=True, kw_only=True)
class OtaModulo(Uncompressed, KeyedRadio, Composed):
    """Clients add uniform masks and wrap around, so that only the sum of all means anything."""

    clip: float = option(
        1.0,
        "The range of an entry of the mean; the power grows with its square.",
        label="Range of an entry",
        at_least=1e-12,
        at_most=1e12,
    )

    def compose(self) -> Parts:
        coding = Modulo(self.threshold, self.clip, self.operator)
        return Parts(self.compressing(), Air(self, coding))
