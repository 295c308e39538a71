"""The least adversary who exposes a client."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace

from secagg_bench.checks import check_choice, check_count
from secagg_bench.errors import InputError
from secagg_bench.experiment.encounter import Encounter
from secagg_bench.experiment.measures.leakage import score_attack
from secagg_bench.experiment.trial import Measure, Measured, Trial
from secagg_bench.options import options_of
from secagg_bench.scoring.verdicts import update_exposed
from secagg_bench.seeds import derive_seed

LEAST = {"antennas": 1, "rounds": 1, "colluders": 0}


@dataclass(frozen=True, kw_only=True)
class BreakingPoint(Measure):
    """Searches one option of the attack for the least value that exposes some client's update."""

    resource: str = "antennas"
    limit: int = 32

    def __post_init__(self) -> None:
        check_choice("resource", self.resource, LEAST)
        check_count("limit", self.limit)

    def check(self, trial: Trial) -> None:
        if self.resource not in options_of(type(trial.attack)):
            raise InputError(
                f"The attack has no option {self.resource!r} to search. Choose another "
                "measure.resource or attack."
            )

    def run(self, trial: Trial) -> Measured:
        cohort = trial.workload.draw(derive_seed(trial.seed, "workload"), trial.device)
        limit = min(self.limit, cohort.clients - 1) if self.resource == "colluders" else self.limit
        probes = []

        def exposes(amount: int) -> bool:
            attack = replace(trial.attack, **{self.resource: amount})  # type: ignore[arg-type]
            encounter = Encounter(replace(trial, attack=attack), cohort)
            evidence = encounter.play()
            attack.check_applies(evidence.views[0])
            # The rule reads updates only, so she is spared the search for images.
            evidence = replace(evidence, public=replace(evidence.public, task=None))
            row = score_attack(encounter, evidence).row
            probes.append({"amount": amount, "nmse_db": row.get("client_sent_nmse_worst_db")})
            return bool(evidence.targets) and update_exposed(
                row["client_sent_nmse_worst_db"], row["client_sent_nmse_from_mean_db"]
            )

        found = least(exposes, LEAST[self.resource], limit)
        row = {"breaking_point": found, "searched_up_to": limit, "probes": len(probes)}
        return Measured(row, {"probes": probes})


def least(succeeds: Callable[[int], bool], first: int, last: int) -> int | None:
    """By bisection. More antennas, rounds or colluders only add to what she held with fewer."""
    amounts = range(first, last + 1)
    at = bisect.bisect_left(amounts, True, key=succeeds)
    return amounts[at] if at < len(amounts) else None
