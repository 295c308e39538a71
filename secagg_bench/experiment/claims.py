"""What each adversary gets from a scheme, held against what the scheme claims."""

import bisect
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.attacks import load_attack
from secagg_bench.attacks.base import Attack
from secagg_bench.experiment.cell import Cell
from secagg_bench.experiment.checks.judging import is_plug_in
from secagg_bench.experiment.contract import CLIENTS, DIMENSION, Check, dense_updates
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import Trial
from secagg_bench.federation.settings import Dropout
from secagg_bench.scoring.catalogue import as_table
from secagg_bench.scoring.same_sum import PASSED
from secagg_bench.scoring.verdicts import EXPOSED, REASSURING, Judgement, Verdict, judge
from secagg_bench.workloads.file import ArrayWorkload

if TYPE_CHECKING:
    import pandas as pd

MOST_COLLUDERS = CLIENTS - 2  # beyond that, the sum is one client's
DROPOUTS = {
    "": Dropout(),
    ", with dropouts before the upload": Dropout(0.1),
    ", with dropouts after the upload": Dropout(0.1, "unmasking"),
}
BROKEN = (*EXPOSED, Verdict.MORE)


@dataclass(frozen=True)
class _Result:
    found: Judgement
    when: str = ""
    false_epsilon: str = ""


def run_claims(scheme: Aggregator, colluders: int | None = None) -> Iterator[Check]:
    """To ask for a number of `colluders` is to claim that the scheme bears them."""
    guarantee, setting = scheme.guarantee(CLIENTS, DIMENSION), uuid.uuid4().hex
    claimed = {*guarantee.hides_from, *["colluders"] * (colluders is not None)}
    count = CLIENTS // 2 if colluders is None else colluders
    adversaries = {
        "outsider": ("eavesdropper_array", load_attack("eavesdropper_array")),
        "server": ("curious_server", load_attack("curious_server")),
        "colluders": (f"collusion of {count}", load_attack("collusion", colluders=count)),
    }
    results = {}
    for adversary, (name, attack) in adversaries.items():
        result = results[adversary] = _worst(scheme, attack, setting)
        said = f"{name}{result.when}: {result.found.verdict}."
        if adversary not in claimed:
            yield Check(f"{said} {result.found.why}".rstrip(), "verdict")
        else:
            holds = result.found.verdict in REASSURING
            yield Check(f"Hides clients from {said}", "ok" if holds else "FAILED", result.found.why)
    if guarantee.epsilon is not None and is_plug_in(scheme):
        fault = next(filter(None, (one.false_epsilon for one in results.values())), "")
        yield Check(f"Keeps its ε of {guarantee.epsilon:g}.", "FAILED" if fault else "ok", fault)
    if results["server"].found.verdict in REASSURING:
        yield _fewest_colluders(scheme, setting, count, results["colluders"].found)


def _worst(scheme: Aggregator, attack: Attack, setting: str) -> _Result:
    """Without dropouts and then with them, until something fails. A scheme may abort at those."""
    results = []
    for when, dropout in DROPOUTS.items():
        table = _cell(scheme, attack, dropout, setting)
        if when and table["client_nmse_db"].isna().all() and (table["status"] == "aborted").all():
            continue
        false = (f"{one}{when and f' That is{when[1:]}.'}" for one in _false_epsilons(table))
        results.append(_Result(judge(table), when, next(false, "")))
        if results[-1].found.verdict not in REASSURING and not _claims_epsilon(table):
            break
    worst = next((one for one in results if one.found.verdict not in REASSURING), results[0])
    return replace(worst, false_epsilon=next(filter(None, (r.false_epsilon for r in results)), ""))


def _fewest_colluders(scheme: Aggregator, setting: str, count: int, known: Judgement) -> Check:
    """By bisection, since more colluders never know less. Nobody drops out."""
    found = {count: known} if known.verdict in REASSURING else {}

    def fails(colluders: int) -> bool:
        if colluders not in found:
            attack = load_attack("collusion", colluders=colluders)
            found[colluders] = judge(_cell(scheme, attack, Dropout(), setting))
        return found[colluders].verdict not in REASSURING

    if not fails(MOST_COLLUDERS):
        return Check(
            f"Not even {MOST_COLLUDERS} colluders of {CLIENTS} clients break it.", "verdict"
        )
    borne = count if known.verdict in REASSURING else 0
    fewest = bisect.bisect_left(range(MOST_COLLUDERS), True, borne + 1, key=fails)
    does = "break it" if found[fewest].verdict in BROKEN else "leave it inconclusive"
    said = f"The fewest colluders that {does}: {fewest} of {CLIENTS}. {found[fewest].why}"
    return Check(said.rstrip(), "verdict")


def _cell(scheme: Aggregator, attack: Attack, dropout: Dropout, setting: str) -> "pd.DataFrame":
    trial = Trial(scheme, attack, ArrayWorkload(dense_updates()), 0, dropout)
    return as_table([one.row for one in Cell(trial, Leakage(), 1).run(f"{setting} {dropout}")])


def _claims_epsilon(table: "pd.DataFrame") -> bool:
    return bool(table["epsilon_check"].notna().any())


def _false_epsilons(table: "pd.DataFrame") -> list[str]:
    return [one for one in table["epsilon_check"].dropna() if one != PASSED]
