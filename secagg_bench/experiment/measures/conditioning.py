"""The paper's condition numbers, beside their bounds."""

from dataclasses import dataclass

from secagg_bench.base.options import Options, option
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.feasibility import forward_model
from secagg_bench.experiment.trial import Measure, Trial
from secagg_bench.linear.compression import welch_bound
from secagg_bench.ota import feasibility
from secagg_bench.results.measured import Measured


@dataclass(frozen=True, kw_only=True)
class Conditioning(Options, Measure):
    """Exact draws of cond(L) and cond(Y), the bounds (15) and (26), and the matrix's coherence."""

    t: float = option(10.0, "The bounds fail with probability at most 2 exp(-t²/2).", at_least=0)

    def run(self, trial: Trial) -> Measured:
        size = trial.workload.size()
        model = forward_model(trial.scheme, size.clients, size.dimension, trial.seed)
        matrix, rng = model.compression, derive_rng(trial.seed, "perturbations")
        largest, smallest = matrix.singular_range()
        shape = size.clients, matrix.columns, matrix.rows
        row = {
            "clients": size.clients,
            "dimension": matrix.columns,
            "symbols": matrix.rows,
            "sigma_max": largest,
            "sigma_min": smallest,
            "cond_server": matrix.condition(),
            "coherence": matrix.coherence(),
            "welch_bound": welch_bound(matrix.rows, matrix.columns),
            "cond_true": model.sample(rng),
            "cond_bound": feasibility.feasibility_bound(**model.arguments(), t=self.t),
        }
        if (model.gains == 1).all():  # Remark 3 and (26) assume power control
            row["sigma_limit"] = feasibility.sigma_limit(smallest, *shape, self.t)
            row["cond_mean"] = feasibility.sample_mean_condition(
                matrix, size.clients, model.sigma, rng
            )
            row["cond_mean_bound"] = feasibility.mean_operator_bound(
                largest, smallest, *shape, model.sigma, self.t
            )
        return Measured(row)
