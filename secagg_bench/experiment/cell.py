"""One cell of the grid: its resolved config, the key that it is stored under, and its trials."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from secagg_bench.aggregators.base import NO_EXTREMES, Aggregator
from secagg_bench.attacks.base import Attack
from secagg_bench.base.arrays import is_large
from secagg_bench.base.checks import check_count, check_memory, resolve
from secagg_bench.base.errors import InputError, describe
from secagg_bench.base.options import configure, labels_of, summary
from secagg_bench.base.progress import counted, step
from secagg_bench.base.seeds import derive_seed
from secagg_bench.experiment.trial import Measure, Trial, attempt
from secagg_bench.federation.poisoner import Poisoner
from secagg_bench.federation.settings import Dropout, Federation
from secagg_bench.results.measured import Measured, Row
from secagg_bench.results.provenance import installed
from secagg_bench.scoring.catalogue import COLUMNS, LABELS, TEXTS
from secagg_bench.scoring.score import Score
from secagg_bench.workloads.base import Size, Workload

GROUPS: dict[str, type] = {
    "scheme": Aggregator,
    "attack": Attack,
    "workload": Workload,
    "measure": Measure,
    "score": Score,
    "poison": Poisoner,
}
SETTINGS: dict[str, type] = {"dropout": Dropout, "federation": Federation}
TAKEN = (*LABELS, *TEXTS, *COLUMNS, *GROUPS, "cell", "control", "seed", "trials")
# Copies of the (clients, d) updates that a cell holds at its peak, in float64.
COPIES_WITH_ATTACK, COPIES_WITHOUT = 8, 3
# Where nothing copies them, it holds them in float32, and the room of this many more.
WORKING_UPDATES = 24
MODEL_BYTES = 2.5e9  # for a large model's activations, and the membership test's gradients

# Controls by setting, so that a process computes them once for all schemes.
_CONTROLS: dict[str, dict[Any, Row]] = {}


@dataclass(frozen=True)
class Cell:
    """`template` is its first trial, but for the seed, which here is the run's."""

    template: Trial
    measure: Measure
    trials: int

    @classmethod
    def from_config(
        cls, config: Mapping[str, Any], built: Mapping[str, Any] | None = None
    ) -> "Cell":
        """Build every part that is not `built` already, which checks its options."""
        check_count("trials", config["trials"])
        check_count("seed", config["seed"], at_least=0)
        scheme, attack, workload, measure, score, poison = (
            built[group] if built and group in built else build(group, config[group])
            for group in GROUPS
        )
        template = Trial(
            scheme,
            attack,
            workload,
            config["seed"],
            configure(Dropout, config["dropout"], "dropout"),
            configure(Federation, config["federation"], "federation"),
            config["device"],
            score,
            poison=poison,
        )
        return cls(template, measure, config["trials"])

    def check(self, size: Size) -> None:
        """Refuse a cell whose parts do not fit together, or in memory."""
        trial = self.template
        for column in trial.score.with_controls():
            if column.name in TAKEN:
                raise InputError(f"The column name {column.name!r} is taken. Choose another.")
        if trial.scheme.traits.needs_extremes and not trial.workload.has_extremes:
            raise InputError(NO_EXTREMES)
        trial.check()
        trial.scheme.check(size.clients, size.dimension)
        trial.poison.check(trial.scheme, size)
        check_memory(
            f"A cell of {size.clients:,} clients and {size.dimension:,} entries",
            self.memory(size),
            "Use fewer clients, entries, antennas, subcarriers, rounds or canaries. With a model, "
            "workload.train and workload.lora_rank give fewer entries.",
        )
        self.measure.check(trial)

    def memory(self, size: Size) -> float:
        """About the bytes that it holds at its peak."""
        trial, attack = self.template, self.template.attack
        attacked = attack.targets(size.clients) or trial.poison.clients
        copies = COPIES_WITH_ATTACK if attacked else COPIES_WITHOUT
        updates = 2 * copies * size.clients
        if (
            trial.scheme.traits.lean
            and attack.lean
            and not trial.poison.clients
            and self.measure.lean
            and is_large(size.dimension)
        ):
            # Rows that are not consecutive, or not weighted alike, are copied after all.
            whole = trial.workload.lean and size.weights is None and not trial.dropout.rate
            updates = min(updates, (1 if whole else 4) * size.clients + WORKING_UPDATES)
        own = trial.scheme.memory(size.clients, size.dimension) + attack.memory(size)
        if trial.workload.uses_torch and is_large(size.dimension):
            own += MODEL_BYTES
        return 4.0 * updates * size.dimension + own

    def described(self, reading: Sequence[str]) -> dict[str, Any]:
        """What its entry in a manifest says beyond the config."""
        columns = [asdict(column) for column in self.template.score.with_controls()]
        groups = "scheme", "attack", *["poison"] * bool(self.template.poison.clients)
        about = {one: summary(type(getattr(self.template, one))) for one in groups}
        for name, version in installed(self.template.scheme.packages).items():
            about["scheme"] += f" It ran {name} {version}."
        labels = {
            f"{group}.{option}": label
            for group in ("scheme", "attack", "workload", "poison")
            for option, label in labels_of(type(getattr(self.template, group))).items()
        }
        words = {"reading": reading, "columns": columns, "about": about, "labels": labels}
        return words | {"private": not self.template.workload.public_data}

    def run(self, setting: str, threads: int = 1) -> list[Measured]:
        """All trials. Cells with equal `setting` differ in scheme and attack at most."""
        trials = [
            replace(
                self.template,
                seed=derive_seed(self.template.seed, "trial", number),
                controls=_CONTROLS.setdefault(f"{setting} {number}", {}),
            )
            for number in range(self.trials)
        ]
        with limited_threads(threads, uses_torch=self.template.workload.uses_torch):
            measured = [attempt(self.measure, trial) for trial in counted(trials, "trial")]
            with step("checking the attack"):
                rows = self.measure.review(trials, [one.row for one in measured])
        return [replace(one, row=row) for one, row in zip(measured, rows, strict=True)]


@contextlib.contextmanager
def limited_threads(threads: int, uses_torch: bool) -> Iterator[None]:
    """A fixed number of threads keeps sums in one order, and workers off each other's cores."""
    import scipy.linalg  # noqa: F401  its BLAS can be limited only once it is loaded

    with contextlib.ExitStack() as stack:
        if uses_torch:
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        stack.enter_context(threadpool_limits(threads))
        yield


def locate(group: str, config: Mapping[str, Any]) -> type:
    """The class that a config's `_target_` names."""
    target = config.get("_target_")
    if not isinstance(target, str):
        raise InputError(f"The {group}'s config needs a line such as `_target_: my_file.MyClass`.")
    try:
        found = resolve(target)
    except Exception as error:  # noqa: BLE001  importing a user's file runs it
        raise InputError(
            f"Cannot import the {group} {target}: {describe(error)}. Its file must be in the "
            "working directory or in --config-dir."
        ) from None
    if not (isinstance(found, type) and issubclass(found, GROUPS[group])):
        raise InputError(f"{target} must be a subclass of {GROUPS[group].__name__}.")
    if inspect.isabstract(found):
        missing = ", ".join(sorted(found.__abstractmethods__))  # type: ignore[attr-defined]
        raise InputError(f"{target} must implement {missing}.")
    return found


def build(group: str, config: Mapping[str, Any]) -> Any:
    options = {key: value for key, value in config.items() if key not in ("_target_", "name")}
    return configure(locate(group, config), options, f"{group} {config['name']}")
