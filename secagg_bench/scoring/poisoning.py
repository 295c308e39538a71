"""What poisoners, and the rules against them, did to the trained model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.base.column import Column
from secagg_bench.scoring.score import Facts, Score

if TYPE_CHECKING:
    import pandas as pd

    from secagg_bench.federation.loop import Loop
    from secagg_bench.federation.poisoner import Poisoner

MOST_HARM = 0.1  # of accuracy lost or backdoor success gained, in a run that holds


class PoisonScore(Score):
    title = "Poisoning"
    columns = (
        Column("poisoners", "Poisoners", "clients that lie", "count", tabled=False),
        Column(
            "accuracy_unpoisoned",
            "Without poisoners",
            "the accuracy of the same run with every client honest",
            "%",
            4,
        ),
        Column(
            "accuracy_worst_client",
            "Worst-served client",
            "the held-out accuracy on the mix of classes of the honest client that fares worst",
            "%",
            4,
        ),
        Column(
            "backdoor_success",
            "Backdoor success",
            "the share of triggered test records of other classes that get the target label",
            "%",
            heading="backdoor",
        ),
        Column(
            "backdoor_success_unpoisoned",
            "Backdoor without poisoners",
            "the backdoor's success with every client honest",
            "%",
        ),
    )


def harms(trials: pd.DataFrame, reference: float = -np.inf) -> list[str]:
    """The scores of a cell that its poisoners spoil. Accuracy is also held to the `reference`."""
    lost = max(trials["accuracy_unpoisoned"].mean(), reference) - trials["accuracy"].mean()
    gained = (trials["backdoor_success"] - trials["backdoor_success_unpoisoned"]).mean()
    found = {"accuracy": lost, "backdoor_success": gained}
    return [name for name, harm in found.items() if harm > MOST_HARM]


def backdoor_success(loop: Loop, poison: Poisoner) -> float | None:
    truth, task = Facts(loop, ()).data()
    if (triggered := poison.triggered(truth.test, task)) is None:
        return None
    others = np.flatnonzero(triggered.labels != truth.test.labels)
    return task.evaluate(loop.model or task.model, triggered.take(others)) if len(others) else None


def worst_client(loop: Loop) -> float | None:
    """Each class's held-out accuracy, weighted by a client's records of that class."""
    truth, task = Facts(loop, ()).data()
    if task.classes < 2:
        return None
    right, tested = np.zeros((2, task.classes))
    for label in np.unique(truth.test.labels):
        records = truth.test.take(np.flatnonzero(truth.test.labels == label))
        right[label], tested[label] = task.evaluate(loop.model or task.model, records), 1
    honest = (one for client, one in enumerate(truth.private) if client not in loop.poisoners)
    mixes = (np.bincount(one.labels, minlength=task.classes) * tested for one in honest)
    return min((float(mix @ right / mix.sum()) for mix in mixes if mix.any()), default=None)
