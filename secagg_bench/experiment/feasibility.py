"""The paper's Definition 1, for any scheme."""

from collections.abc import Callable

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Round
from secagg_bench.base.checks import check_count
from secagg_bench.base.errors import InputError
from secagg_bench.base.seeds import derive_rng
from secagg_bench.ota import feasibility
from secagg_bench.ota.forward import ForwardModel


def forward_model(scheme: Aggregator, clients: int, dimension: int, seed: int) -> ForwardModel:
    """From one round on a placeholder input, which L does not depend on."""
    updates = np.full((clients, dimension), 1 / dimension, np.float32)
    round = Round(updates=updates, weights=np.ones(clients), record=False, decode=False)
    return scheme.start(seed).play(round).transcript.forward_model(dimension)


def check_feasibility(
    scheme: Aggregator,
    bound: float | Callable[..., float],
    *,
    clients: int,
    dimension: int,
    form: str = "sure",
    probability: float | None = None,
    draws: int = 100,
    seed: int = 0,
) -> feasibility.Feasibility:
    """Test by Monte Carlo whether cond(L) ≤ F: surely, in the `mean`, or with a `probability`.

    `bound` is F: a number, or a function of `sigma_max`, `sigma_min`, `gains`, `d`, `s` and
    `sigma`. The seed fixes the channel, and so p; the draws are over the perturbations.
    """
    if not isinstance(scheme, Aggregator):
        raise InputError(f"scheme must be a scheme, as load_scheme returns, not {scheme!r}.")
    check_count("clients", clients)
    check_count("dimension", dimension)
    model = forward_model(scheme, clients, dimension, seed)
    return feasibility.check_feasibility(
        model.sample,
        bound(**model.arguments()) if callable(bound) else bound,
        form=form,
        probability=probability,
        draws=draws,
        rng=derive_rng(seed, "feasibility"),
    )
