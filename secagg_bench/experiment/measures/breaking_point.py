"""The least adversary who exposes a client."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from secagg_bench.base.errors import InputError
from secagg_bench.base.options import Options, option, options_of
from secagg_bench.experiment.checks.judging import placed
from secagg_bench.experiment.measures.leakage import score_attack
from secagg_bench.experiment.trial import Measure, Trial
from secagg_bench.results.measured import Measured
from secagg_bench.scoring.verdicts import MOST_RECORDS

LEAST = {"antennas": 1, "rounds": 1, "colluders": 0}


@dataclass(frozen=True, kw_only=True)
class BreakingPoint(Options, Measure):
    """Searches one option of the attack for the least value that exposes a client.

    That is some client's update, by the verdicts' rule, or most images attributed to their clients.
    """

    resource: str = option("antennas", "The attack's option to search.", choices=LEAST)
    limit: int = option(32, "The most that is tried.", at_least=1)

    def check(self, trial: Trial) -> None:
        if self.resource not in options_of(type(trial.attack)):
            raise InputError(
                f"The attack has no option {self.resource!r} to search. Choose another "
                "measure.resource or attack."
            )

    def run(self, trial: Trial) -> Measured:
        cohort = trial.draw_cohort()
        if cohort.task is not None and cohort.task.folder != "images":  # whose records alone count
            trial = replace(trial, attack=replace(trial.attack, iterations=1))
        most = {"colluders": cohort.clients - 1, "rounds": cohort.rounds}.get(self.resource)
        limit = self.limit if most is None else min(self.limit, most)
        probes, media, epsilons = [], [], {}

        def exposes(amount: int) -> bool:
            attack = replace(trial.attack, **{self.resource: amount})  # type: ignore[arg-type]
            probe = placed(replace(trial, attack=attack), cohort)
            loop = probe.loop(cohort)
            attack.check_applies(loop.play().views[0])
            media.append(loop.ledger.analogue)
            row = score_attack(probe, loop, line_ups=False).row
            exposure = min(row.get(f"client{part}_exposure_db", math.inf) for part in ("", "_part"))
            attributed = row.get("images_attributed") or 0
            epsilons[amount] = row.get("epsilon_analytic")
            probes.append(
                {"amount": amount, "exposure_db": exposure, "images_attributed": attributed}
            )
            return bool(exposure < 0 or attributed >= MOST_RECORDS)

        found = least(exposes, LEAST[self.resource], limit)
        row = {"breaking_point": found, "searched_up_to": limit, "probes": len(probes)}
        spent = epsilons[limit if found is None else found]
        return Measured(row | {"analogue": media[0], "epsilon_analytic": spent}, {"probes": probes})


def least(succeeds: Callable[[int], bool], first: int, last: int) -> int | None:
    """By bisection. More antennas, rounds or colluders only add to what it held with fewer."""
    if not succeeds(last):
        return None
    return first + bisect.bisect_left(range(first, last), True, key=succeeds)
