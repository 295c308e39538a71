"""The least adversary who exposes a client."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace

from secagg_bench.checks import check_choice, check_count
from secagg_bench.errors import InputError, NotApplicable
from secagg_bench.experiment.encounter import Encounter
from secagg_bench.experiment.measures.leakage import score_attack
from secagg_bench.experiment.trial import Measure, Measured, Trial
from secagg_bench.options import options_of
from secagg_bench.scoring.verdicts import MOST_IMAGES, update_exposed
from secagg_bench.seeds import derive_seed

LEAST = {"antennas": 1, "rounds": 1, "colluders": 0}


@dataclass(frozen=True, kw_only=True)
class BreakingPoint(Measure):
    """Searches one option of the attack for the least value at which she reaches her `goal`.

    The goal is some client's "update", by the verdicts' rule, or most "images" identified and tied
    to their clients. The mean alone identifies many, but ties none to a client.
    """

    resource: str = "antennas"
    limit: int = 32
    goal: str = "update"

    def __post_init__(self) -> None:
        check_choice("resource", self.resource, LEAST)
        check_count("limit", self.limit)
        check_choice("goal", self.goal, ("update", "images"))

    def check(self, trial: Trial) -> None:
        if self.resource not in options_of(type(trial.attack)):
            raise InputError(
                f"The attack has no option {self.resource!r} to search. Choose another "
                "measure.resource or attack."
            )

    def run(self, trial: Trial) -> Measured:
        cohort = trial.workload.draw(derive_seed(trial.seed, "workload"), trial.device)
        limit = min(self.limit, cohort.clients - 1) if self.resource == "colluders" else self.limit
        if self.goal == "images" and cohort.truth is None:
            raise NotApplicable("The workload holds updates only, without their images.")
        probes = []

        def exposes(amount: int) -> bool:
            attack = replace(trial.attack, **{self.resource: amount})  # type: ignore[arg-type]
            encounter = Encounter(replace(trial, attack=attack), cohort)
            evidence = encounter.play()
            attack.check_applies(evidence.views[0])
            evidence = replace(evidence, seek_images=self.goal == "images")
            row = score_attack(encounter, evidence).row
            error, images = row.get("client_sent_nmse_worst_db"), row.get("images_attributed")
            probes.append({"amount": amount, "nmse_db": error, "images_attributed": images})
            if self.goal == "images":
                return images is not None and images >= MOST_IMAGES
            return error is not None and update_exposed(error, row["client_sent_nmse_from_mean_db"])

        found = least(exposes, LEAST[self.resource], limit)
        row = {"breaking_point": found, "searched_up_to": limit, "probes": len(probes)}
        return Measured(row, {"probes": probes})


def least(succeeds: Callable[[int], bool], first: int, last: int) -> int | None:
    """By bisection. More antennas, rounds or colluders only add to what she held with fewer."""
    if not succeeds(last):
        return None
    return first + bisect.bisect_left(range(first, last), True, key=succeeds)
