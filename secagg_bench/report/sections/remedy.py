"""What would help: the smallest change among the cells that ran which stops a leak."""

import itertools
import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from secagg_bench.base.dotted import flatten
from secagg_bench.report.frames import given, listed, mean_of, value_text
from secagg_bench.report.sections.answer import judged_cells
from secagg_bench.report.sections.exposure import LISTENING, limit_text, outcome
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.outcome import Level, RecordsVerdict
from secagg_bench.scoring.shares import BOUND

COSTS = ("accuracy", "uplink_bytes", "mean_nmse_db")
RADIO_COSTS = ("channel_uses", "energy")
SEARCH = "scheme={},local_dp scheme.epsilon=1,4,16"


@dataclass
class Setting:
    """What a defender chooses, and the cell of each attack that met it."""

    scheme: str
    options: Mapping[str, str]  # those that some cell of the run was given
    asked: Mapping[str, str]  # those that this one was given
    cells: dict[str, pd.DataFrame] = field(default_factory=dict)
    levels: dict[str, Level] = field(default_factory=dict)

    @property
    def level(self) -> Level:
        return max(self.levels.values())

    @property
    def leaks_to(self) -> list[str]:
        """With the active attacks that could listen instead."""
        found = {attack for attack, level in self.levels.items() if level > Level.MEAN}
        return [attack for attack in self.levels if found & {attack, LISTENING.get(attack)}]

    @property
    def usual(self) -> pd.DataFrame:
        """A cell whose attack leaves the round alone, if there is one."""
        return self.cells[min(self.cells, key=LISTENING.__contains__)]

    @property
    def loss(self) -> float:
        """Lower is better for the server."""
        losses = -self.usual["accuracy"].mean(), self.usual["mean_nmse_db"].mean()
        return float(next((one for one in losses if not math.isnan(one)), math.inf))

    @property
    def is_proved(self) -> bool:
        return all(outcome(rows).records is RecordsVerdict.LIMITED for rows in self.cells.values())

    @property
    def met_a_listener(self) -> bool:
        return any(attack not in LISTENING for attack in self.levels)

    def changes(self, before: "Setting") -> list[str]:
        """As one would type them."""
        other = self.scheme != before.scheme
        return [f"scheme={self.scheme}"] * other + [
            f"{key}={value}"
            for key, value in self.options.items()
            if before.options.get(key) != value
            and (key in self.asked or not (other and key.startswith("scheme.")))
        ]


def remedies(results: StoredRun, frame: pd.DataFrame, search: bool = True) -> Iterator[str]:
    """One for each workload that leaked. If nothing helped, `search` adds a command to try."""
    workloads = _settings(results, frame)
    for workload, settings in workloads.items():
        if any(one.level > Level.MEAN for one in settings):
            yield f"{workload}: " * (len(workloads) > 1) + _remedy(workload, settings, search)


def _settings(results: StoredRun, frame: pd.DataFrame) -> dict[str, list[Setting]]:
    shown = set(zip(frame["cell"], frame["part"], strict=True))
    entries = {one.key: one for one in results.manifest.cells if (one.key, one.part) in shown}
    keys = sorted({key for one in entries.values() for key in given(one)} - {"scheme.name"})
    keys = [key for key in keys if not key.startswith("attack.")]
    found: dict[str, dict[object, Setting]] = {}
    for rows in judged_cells(frame):
        cell, workload, scheme, attack = (
            rows[name].iloc[0] for name in ("cell", "workload", "scheme", "attack")
        )
        config = flatten(entries[cell].config)
        options = {key: value_text(config[key]) for key in keys if key in config}
        setting = Setting(scheme, options, given(entries[cell]))
        setting = found.setdefault(workload, {}).setdefault((scheme, *options.items()), setting)
        if (level := outcome(rows).level) > setting.levels.get(attack, Level.NOT_APPLICABLE):
            setting.cells[attack], setting.levels[attack] = rows, level
    return {workload: list(settings.values()) for workload, settings in found.items()}


def _remedy(workload: str, settings: Sequence[Setting], search: bool) -> str:
    if pair := _smallest_change(settings, Level.MEAN):
        before, after = pair
        effect = "stops the leak that was found, with no proof"
        if after.is_proved:
            limit = max(rows[BOUND].max() for rows in after.cells.values())
            effect = f"limits the records identified to {limit_text(limit)}"
        return _change(before, after, effect)
    if all(one.level <= Level.INCONCLUSIVE for one in settings):
        return "Mend what makes the result inconclusive, which the warnings name, and run again."
    said = "No tested change stops the leak."
    if partly := _smallest_change(settings, Level.IDENTIFIED):
        rest = f"No tested change stops what still leaks to {listed(partly[1].leaks_to, 2)}."
        said = f"{_change(*partly, 'exposes no single client')} {rest}"
    command = _search(workload, max(settings, key=lambda one: one.level))
    return f"{said} To search for one: {command}" if search else said


def _search(workload: str, worst: Setting) -> str:
    groups = "workload.", "measure."
    own = [f"{key}={value}" for key, value in worst.asked.items() if key.startswith(groups)]
    own = [re.sub(r'"(\w+)":', r"\1:", word) for word in own]  # Hydra takes no quoted keys
    if worst.usual["measure"].iloc[0] == "training":
        own += ["measure=training", f"scheme.rounds={worst.usual['rounds'].max():.0f}"]
    # Owners of unequal size need record_dp, which takes no training but its own.
    trains = {"workload.client_train", "workload.optimiser"} & worst.asked.keys()
    search = SEARCH.format(
        "record_dp" if "workload.client" in worst.asked and not trains else "secagg_dp"
    )
    words = shlex.join([f"attack={','.join(worst.leaks_to)}", f"workload={workload}", *own])
    return f"secagg-bench {search} {words}"


def _smallest_change(settings: Sequence[Setting], goal: Level) -> tuple[Setting, Setting] | None:
    """From a setting that is past `goal` against some attack, to one that met it and never is.

    A proof comes first, then meeting more attacks and leaking to fewer, then fewer changes, then a
    lower cost.
    """
    leak = max(goal, Level.INCONCLUSIVE)
    pairs = [
        (before, after)
        for before, after in itertools.permutations(settings, 2)
        if after.level <= goal
        and after.met_a_listener >= before.met_a_listener
        and not (after.met_a_listener and (after.usual["status"] != "ok").any())
        and any(before.levels.get(attack, goal) > leak for attack in after.levels)
    ]

    def size(pair: tuple[Setting, Setting]) -> tuple[float | str, ...]:
        before, after = pair
        tested = not after.is_proved, -len(after.levels), len(after.leaks_to)
        start = before.level, before.loss, before.scheme
        return *tested, len(after.changes(before)), after.loss, *start

    return min(pairs, key=size, default=None)


def _change(before: Setting, after: Setting, effect: str) -> str:
    on_air = before.usual["analogue"].max() == after.usual["analogue"].max() == 1
    costs = [
        f"{COLUMNS[name].label.lower()} from {old} to {new}"
        for name in RADIO_COSTS * bool(on_air) + COSTS
        if after.usual[name].notna().any() and before.usual[name].notna().any()
        if (old := mean_of(before.usual, name)) != (new := mean_of(after.usual, name))
    ]
    if costs and after.usual["mean_nmse_db"].mean() > -0.05:  # which is written as 0.0
        costs[-1] += ", which is no better than guessing zero"
    where = "On" if after.scheme == before.scheme else "In place of"
    met = listed(after.levels) if len(after.levels) < 4 else f"{len(after.levels)} attacks"
    untried = [attack for attack in before.levels if attack not in after.levels]
    return (
        f"{where} {before.scheme}, {' '.join(after.changes(before))} {effect}, against {met}"
        + (f" (it was not run against {listed(untried, 2)})." if untried else ".")
        + (f" It takes the {listed(costs)}." if costs else "")
    )
