"""Over-the-air aggregation in which each client perturbs the shared matrix."""

from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Round
from secagg_bench.aggregators.over_the_air import OverTheAir
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_choice, check_number
from secagg_bench.linear.compression import Compression
from secagg_bench.ota.perturbation import KeptPerturbation, perturb
from secagg_bench.transcripts.waveforms import Waveforms


@dataclass(frozen=True, kw_only=True)
class OtaPerturbed(OverTheAir):
    """Each client compresses with the shared matrix plus secret noise of its own.

    It is the paper's (12): client m uses X + G_m, where G_m has N(0, σ²) entries.
    """

    sigma: float = 0.1
    perturbation: str = "fresh"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("sigma", self.sigma, at_least=0)
        check_choice("perturbation", self.perturbation, ("fresh", "kept"))

    def modulate(self, sent: Floats, matrix: Compression, round: Round) -> tuple[Floats, Floats]:
        rng = round.rng("perturbation")
        symbols = matrix.apply(sent)
        if self.perturbation == "fresh":
            symbols += perturb(sent, matrix.rows, self.sigma, rng)
        else:
            for row, client in enumerate(round.identities):
                own = round.state.setdefault(client, KeptPerturbation(matrix.rows, self.sigma))
                symbols[row] += own.apply(sent[row], rng)
        return symbols, self.sigma**2 * np.einsum("md,md->m", sent, sent, dtype=np.float64)

    def broadcast(self, sent: Floats, matrix: Compression, round: Round) -> Waveforms:
        return replace(super().broadcast(sent, matrix, round), perturbation=self.sigma)
