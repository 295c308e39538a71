"""The membership test on a finished run, from its saved models. See docs/own-training.md."""

import itertools
import math
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import logsumexp
from torch import nn

from secagg_bench.aggregators.plain import Plain
from secagg_bench.attacks.history import PastRound
from secagg_bench.attacks.membership.tally import Tally
from secagg_bench.attacks.passive import CuriousClient
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count, user_path
from secagg_bench.base.column import Column
from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import listening, step
from secagg_bench.base.seeds import derive_rng
from secagg_bench.base.terminal import complain
from secagg_bench.federation.loop import Loop
from secagg_bench.results.measured import Measured, Row
from secagg_bench.results.store import Entry, Manifest, Store
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.line_ups import LineUps
from secagg_bench.scoring.records import line_up_scores
from secagg_bench.scoring.score import Facts
from secagg_bench.scoring.warnings import joined
from secagg_bench.workloads.base import Truth
from secagg_bench.workloads.checkpoints import Checkpoints, vector_of
from secagg_bench.workloads.cohort import TrainingCohort
from secagg_bench.workloads.own_dataset import read_records
from secagg_bench.workloads.saved import SavedTask, as_trained, divided
from secagg_bench.workloads.training import LocalTraining

TITLE = "What a finished run gave away"
CLIENT_SIZE, CONTROL_RECORDS = 100, 1000
LUCK = 3  # standard errors of an AUC
AUC = COLUMNS["member_auc"]
OWN_COLUMNS = (
    replace(AUC, heading="AUC"),
    Column("member_auc_others", "AUC of others", "for records that nobody held", heading="others"),
    Column(
        "member_auc_rehearsed",
        "AUC of the control",
        "for members that a rehearsed round left out; above 0.5, they differ from the others",
        heading="control",
    ),
)
VIEWS = {
    "curious_client": "A participant, who saw only the global models.",
    "curious_server": "A server without secure aggregation, which saw each client's weights.",
}
AS_RUN = "The run as it was saved. Its options are those of the simulation that comes closest."
GUESSED = (
    "Without client_train, a round is taken for one step of SGD. That weakens the test, so finding "
    "nothing is no sign of privacy."
)
ASSUMED = (
    "The server is taken to average the clients' weights, at any rate and with any white noise. An "
    "optimiser of its own weakens the test. No reconstruction was tried."
)


def evaluate_run(
    model: nn.Module,
    rounds: str | os.PathLike[str] | Iterable[Any],
    *,
    members: Any,
    others: Any,
    client_train: Callable[..., object] | None = None,
    client_size: int | None = None,
    loss: Callable[[Any, Any], Any] | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Whether a run's models show which records it trained on, as the table of results.csv.

    `rounds` are the global models in order, the initial one first: state dicts, files, or a folder
    such as `flower.record` writes. `members` and `others` are Datasets of (input, target) that the
    clients trained on, and that nobody did. The attacker rehearses `client_train(model, dataset)`
    on `client_size` records at a time. `loss(outputs, targets)` is by default cross-entropy for
    whole numbers, and otherwise squared error. With `out`, the report is written there.
    """
    with listening(complain, "evaluating"):
        results = stored_run(model, rounds, members, others, client_train, client_size, loss, seed)
    if out is not None:
        from secagg_bench.report.publish import publish

        results.save(store := Store(user_path(out)))
        publish(results, store)
    table = results.table
    table.attrs = {"columns": results.manifest.cells[0].columns}
    return table


def stored_run(
    model: nn.Module,
    rounds: Any,
    members: Any,
    others: Any,
    client_train: Callable[..., object] | None = None,
    client_size: int | None = None,
    loss: Callable[[Any, Any], Any] | None = None,
    seed: int = 0,
    names: Mapping[str, str] | None = None,
) -> StoredRun:
    """`names` are the options of `workload=torch` that stand for the model and the data."""
    check_count("seed", seed, at_least=0)
    check_count("client_size", 1 if client_size is None else client_size)
    for name, code in {"client_train": client_train, "loss": loss}.items():
        if not (code is None or callable(code)):
            raise InputError(f"{name} must be a function, not {code!r}.")
    saved = Checkpoints.of(rounds)
    states = iter(saved.models)
    if (initial := next(states, None)) is None:
        raise InputError("rounds holds no global model. Check the path.")
    model, held = as_trained(model, initial), read_records(members, "members")
    truth, public = divided(held, read_records(others, "others"), derive_rng(seed, "others"))
    size = client_size or saved.client_size or min(CLIENT_SIZE, len(held))
    trains = None if client_train is None else _name(client_train)
    task = SavedTask(
        *(model, public, 1 + int(max(public.strata.max(), truth.private[0].strata.max())), size),
        LocalTraining(client_train=trains),
        targets=torch.as_tensor(held.labels[:1]).dtype,
        criterion=loss,
        function=client_train,
    )
    task.tried(public)
    clients = max(1, round(len(held) / size))
    rows = _followed(_Test.of(task, truth, seed), clients, saved, states)
    reading = [
        f"There are {len(held):,} members. Of the others, {len(public):,} are public and "
        f"{len(truth.decoys):,} are decoys.",
        *([task.training.describe_training()] if trains else []),
        f"A client is taken to hold {size:,} records.",
        ASSUMED,
    ]
    # As the options of the simulation that comes closest, for the report's advice.
    workload = {"source": "MODULE.DATASET", "model": "{_target_: MODULE.MODEL}", **(names or {})}
    workload |= {"client_train": trains} if trains else {}
    config: dict[str, Any] = {
        "workload": {**workload, "samples": size, "clients": clients, "fewer_clients": True},
        "measure": {
            "rounds": rows["curious_client"]["rounds"],
            "optimiser": "sgd",
            "learning_rate": 1.0 if trains else 0.1,
        },
    }
    given = [f"{group}.{key}" for group, options in config.items() for key in options]
    entries = []
    for attack in rows:
        named = {"scheme": "as_run", "attack": attack, "workload": "torch", "measure": "training"}
        whole = {group: {"name": name, **config.get(group, {})} for group, name in named.items()}
        about = {"scheme": AS_RUN, "attack": VIEWS[attack]}
        words: dict[str, Any] = {
            "reading": reading,
            "columns": [*map(asdict, OWN_COLUMNS)],
            "about": about,
        }
        entries.append(Entry(uuid.uuid4().hex, "run", whole, given, [], private=True, **words))
    manifest = Manifest(TITLE, "comparison", [], entries, date=date.today().isoformat())
    trials = {one.key: [Measured(row)] for one, row in zip(entries, rows.values(), strict=True)}
    return StoredRun(manifest, trials)


def _name(code: object) -> str:
    named: Any = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}.{named.__qualname__}"


@dataclass(frozen=True)
class _Test:
    """Line-ups of members. Nobody says which client held which, so they count as one client's."""

    facts: Facts
    line_ups: LineUps

    @classmethod
    def of(cls, task: SavedTask, truth: Truth, seed: int) -> "_Test":
        cohort = TrainingCohort(clients=1, dimension=task.dimension, task=task, truth=truth, seed=0)
        loop = Loop(Plain(), CuriousClient(), cohort, seed)
        loop.ledger.record(0, np.zeros(0), np.zeros(0))  # it has sent an update
        return cls(facts := Facts(loop, [0]), LineUps.draw(facts))

    def tally(self, clients: int, apart: bool = False) -> Tally:
        """For a view of their mean, or of each `apart`."""
        public = replace(self.facts.loop.public, clients=clients, weights=np.ones(clients))
        question = replace(self.line_ups.question, clients=range(clients if apart else 1))
        return Tally(public, question, unscaled=True)

    def scores(self, scores: Floats) -> Row:
        """From the log odds (clients, candidates) that each client holds each."""
        scores, line_ups = logsumexp(scores, axis=0, keepdims=True), self.line_ups
        row = line_up_scores(scores, line_ups, self.facts)
        others = line_up_scores(scores, replace(line_ups, private=line_ups.strangers), self.facts)
        row["member_auc_others"] = others["member_auc"]
        return {name: float(value) for name, value in row.items() if "attributed" not in name}

    @property
    def by_luck(self) -> float:
        """The AUC that a guess hardly ever exceeds, from the variance of Mann and Whitney's U."""
        rivals = self.line_ups.private.rivals
        counts = len(rivals), len(np.unique(rivals[rivals >= 0]))
        return 0.5 + LUCK * math.sqrt(sum(1 / count for count in counts) / 12)


def _followed(
    test: _Test, clients: int, saved: Checkpoints, later: Iterator[Any]
) -> dict[str, Row]:
    """Each view's row. Only two global models and one round's uploads are held at a time."""
    task = test.facts.data()[1]
    senders = sorted({file.name for files in saved.uploads for file in files})
    tallies = {"curious_client": test.tally(clients)}
    if senders:
        tallies["curious_server"] = test.tally(len(senders), apart=True)
    model, before, rounds = task.model, task.parameters(task.model), 0
    uploads = itertools.chain(saved.uploads, itertools.repeat(()))
    for number, (state, files) in enumerate(zip(later, uploads, strict=False), 1):
        after = vector_of(state, model, f"Global model {number}")
        if np.array_equal(before, after):
            continue
        with step(f"round {number}"):
            mean = np.full((1, clients), 1 / clients)
            tallies["curious_client"].follow(PastRound.saved(model, (before - after)[None], mean))
            if files:
                changes = np.stack([before - vector_of(file, model, "") for file in files])
                mixing = np.equal.outer([file.name for file in files], senders).astype(float)
                tallies["curious_server"].follow(PastRound.saved(model, changes, mixing))
        model, before, rounds = task.with_parameters(after), after, rounds + 1
    if not rounds:
        raise InputError("rounds needs two global models that differ, the initial one first.")
    control, by_luck = _control(test)
    rows = {}
    for view, tally in tallies.items():
        found, guessed = tally.membership(), task.training.client_train is None
        # Log odds need the size of a record's effect, which a guess at the training gets wrong.
        row = test.scores(tally.deviates() if guessed else found.scores)
        failures, said = [*found.failures, *[GUESSED] * guessed], []
        if control > by_luck:
            row |= {"records_scored": 0, "records_identified": None}
            failures.append(
                f"Members that a rehearsed round left out get an AUC of {control:.2f}, so they "
                f"differ in kind from the others, and the run's {row['member_auc']:.2f} need not "
                "be a leak. Draw both from one source, and prepare them alike."
            )
        elif row["member_auc"] > test.by_luck:
            said.append(
                f"Members stand out with an AUC of {row['member_auc']:.2f}, where luck gives up "
                f"to {test.by_luck:.2f}."
            )
        row |= {"status": "ok", "reason": "", "warnings": joined([*failures, *said])}
        row |= {"analysis_failed": int(bool(failures)), "member_auc_rehearsed": control}
        rows[view] = row | {"rounds": rounds, "clients": clients, "dimension": task.dimension}
    return rows


def _control(test: _Test) -> tuple[float, float]:
    """The AUC of half the members in a round rehearsed on the other half, and what luck gives."""
    truth, task = test.facts.data()
    assert isinstance(task, SavedTask)
    left_out, used = (truth.private[0].take(slice(start, None, 2)) for start in (0, 1))
    clients = max(1, min(len(used), CONTROL_RECORDS) // task.samples)
    shares = np.resize(np.arange(len(used)), (clients, task.samples))
    mean = task.updates(task.model, map(used.take, shares), range(clients)).mean(axis=0)
    control = _Test.of(task, replace(truth, private=[left_out]), test.facts.loop.seed)
    tally = control.tally(clients)
    tally.follow(PastRound.saved(task.model, mean[None], np.full((1, clients), 1 / clients)))
    return control.scores(tally.deviates())["member_auc"], control.by_luck
