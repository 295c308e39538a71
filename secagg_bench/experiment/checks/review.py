"""Run a cell's checks, once for all its trials, unless it has exposed a client anyway."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from secagg_bench.base.updates import check_weights
from secagg_bench.experiment.checks.game import Game, power_of_two
from secagg_bench.experiment.checks.model import model_fault
from secagg_bench.experiment.trial import Trial
from secagg_bench.federation.loop import Played
from secagg_bench.results.measured import Row
from secagg_bench.scoring.catalogue import as_table
from secagg_bench.scoring.errors import sampled
from secagg_bench.scoring.same_sum import LOST, NOT_NEEDED, PASSED
from secagg_bench.scoring.verdicts import needs_checks
from secagg_bench.wire.findings import words_of
from secagg_bench.workloads.base import Cohort, Size

Replay = Callable[[Trial, Cohort, int], Iterable[Played]]
UNPLAYED = "The same-sum game could not be played."
DECIDED = 0.5  # with this advantage at the real size, the small game has nothing to add


def review(trials: Sequence[Trial], rows: Sequence[Row], replay: Replay) -> list[Row]:
    """The rows, with the checks' columns. `replay` plays a trial again as this replica."""
    table = as_table(rows)
    if not needs_checks(table):
        return [row | {"model_check": NOT_NEEDED} for row in rows]
    # Whatever an encoding lost, it lost most where the server's error is largest.
    played = table[table["client_nmse_db"].notna()]
    trial = trials[played.index[int(played["decode_nmse_db"].fillna(-np.inf).argmax())]]
    cohort = trial.draw_cohort()
    doubt = next(iter(table["model_check"].dropna()), None)  # that a view raised by itself
    try:
        fault = doubt or model_fault(lambda replica: replay(trial, cohort, replica), trial.scheme)
    except Exception as error:  # noqa: BLE001  a plug-in can raise anything
        fault = f"The model could not be checked: {words_of(error)}"
    # The advantage at the real size follows from the model, and falls with it.
    computed = [0.0 if fault else row.get("same_sum_advantage") or 0.0 for row in rows]
    won, bound = "swap" if any(computed) else LOST, 0.0
    if max(computed) < DECIDED:
        try:
            found = _game(trials[0], cohort, int(played["rounds"].max()))
        except Exception as error:  # noqa: BLE001
            won = won if any(computed) else f"{UNPLAYED} {words_of(error)}"
        else:
            bound = max(found.values())
            if bound and not any(computed):
                won = next(game for game in found if found[game])
    checks = {"model_check": fault or PASSED, "same_sum_game": won}
    return [
        row | checks | {"same_sum_advantage": max(own, bound)}
        for row, own in zip(rows, computed, strict=True)
    ]


def _game(trial: Trial, cohort: Cohort, rounds: int) -> dict[str, float]:
    updates = cohort.updates(range(min(cohort.clients, 2)))
    floats = slice(None) if cohort.integers is None else ~cohort.integers
    sizes = np.abs([sampled(one[floats]) for one in updates])
    game = Game(
        trial.scheme.miniature(check_weights(cohort.weights, cohort.clients)),
        trial.attack.access(cohort.clients),
        replace(trial.federation, group_size=1),
        Size(cohort.clients, cohort.dimension),
        rounds,
        power_of_two(np.quantile(sizes[sizes > 0], 0.9) if sizes.any() else 0.1),
        math.sqrt(np.mean(np.square(sizes, dtype=float)) * cohort.dimension),
        trial.seed,
    )
    return game.play()
