"""The server's and the attacker's error on the mean, as over-the-air papers plot them."""

from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.options import Options, option
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.checks.model import at_server
from secagg_bench.experiment.trial import Measure, Trial
from secagg_bench.results.measured import Measured
from secagg_bench.scoring.distortion import MeanErrors
from secagg_bench.scoring.privacy import analytic_epsilon
from secagg_bench.scoring.score import Facts
from secagg_bench.scoring.server import server_scores
from secagg_bench.scoring.warnings import joined
from secagg_bench.workloads.file import ArrayWorkload


@dataclass(frozen=True, kw_only=True)
class Distortion(Options, Measure):
    """Mean squared error, sign errors and Gaussian information, beside their closed forms.

    Updates are independent and Gaussian with the size `rms`, in the workload's shape. Both
    receivers are linear and know every power, so this compares channels and judges no privacy.
    """

    rms: float = option(
        0.05, "Of an entry; the default workload's is about this.", at_least=1e-12, at_most=1e12
    )

    def check(self, trial: Trial) -> None:
        trial.attack.check(trial.scheme, trial.workload.size())

    def run(self, trial: Trial) -> Measured:
        size, rng = trial.workload.size(), derive_rng(trial.seed, "gaussian updates")
        updates = self.rms * rng.standard_normal((size.clients, size.dimension), np.float32)
        trial = replace(trial, workload=ArrayWorkload(updates))
        loop = trial.loop(trial.draw_cohort(), replica=1)
        evidence, ledger = loop.play(), loop.ledger
        if ledger.first is None:
            return Measured({"status": "aborted", "reason": ledger.aborts[0]})
        round, result = ledger.first
        if isinstance(servers := at_server(round, result), str):
            raise NotApplicable(f"The server's view has no linear model. {servers}")
        inside = np.isin(np.arange(len(result.sent)), result.contributors)
        row = MeanErrors.of(servers, result.sent, inside / inside.sum()).errors("server")
        # Its errors on the mean are those of a rough decoder, which nobody asked for here.
        costs = server_scores(round, result, loop.public.disclosure)
        costs = {
            name: one for name, one in costs.items() if "nmse" not in name and "error" not in name
        }
        if evidence.targets:
            for view in evidence.views:
                trial.attack.check_applies(view)
            if (seen := trial.attack.observe(evidence)) is None:
                raise NotApplicable("The attacker holds no equation.")
            sent, shares = np.zeros(updates.shape), np.zeros(size.clients)
            for client in ledger.sent.keys() - loop.access.colluders:
                sent[client], shares[client] = ledger.sent[client], 1
            errors = MeanErrors.of(seen, sent, shares / shares.sum())
            row |= errors.errors("attacker") | {"mse_gap_db": errors.mse_db - row["server_mse_db"]}
            row.update(gaussian_bits_mean=errors.bits_mean, gaussian_bits_client=errors.bits_client)
            if (information := evidence.information()) is not None:
                costs["epsilon_analytic"] = analytic_epsilon(Facts(loop, ()), information)
        return Measured(costs | row | {"warnings": joined(ledger.warnings)})
