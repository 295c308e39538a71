"""Did aggregation hold? A cell's verdict, and why. No rule concludes that a scheme is safe."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

from secagg_bench.base.intervals import mean_interval
from secagg_bench.scoring.same_sum import LOST, NOT_NEEDED, PASSED, WON
from secagg_bench.scoring.shares import (
    BOUND,
    FEWEST_TRIALS,
    SUSPICIOUS,
    TESTS,
    are_copied,
    are_identified,
    leads,
)
from secagg_bench.scoring.updates import EXPOSED_DB, MARGIN_DB

if TYPE_CHECKING:
    import pandas as pd

MEAN_DB = -1.0  # an estimate this good holds a fifth of the mean's energy
MISLED_DB = 3.0  # an estimate this much worse than zero, and than the mean, shows a wrong model
MOST_RECORDS = 0.5  # of the records identified


class Verdict(enum.StrEnum):
    DATA = "a client's data"
    UPDATE = "a client's update"
    MORE = "more than the mean"
    INCONCLUSIVE = "inconclusive"
    MEAN = "only the mean"
    NOTHING = "nothing found"
    NOT_APPLICABLE = "not applicable"
    FAILED = "failed"


EXPOSED = (Verdict.DATA, Verdict.UPDATE)
REASSURING = (Verdict.MEAN, Verdict.NOTHING)

MEANINGS = {
    Verdict.DATA: "The attacker copied records, if only out of the mean, or learnt more of them "
    "than the mean tells.",
    Verdict.UPDATE: "Aggregation failed: the attacker estimates some client's own update closely.",
    Verdict.MORE: "The attacker's view depends on more than the sum.",
    Verdict.INCONCLUSIVE: "The attack or a check on it failed to work. Do not trust the cell.",
    Verdict.MEAN: "Aggregation held, as far as the attack and its checks can tell.",
    Verdict.NOTHING: "The attacker did not even get the mean. A stronger attack might.",
    Verdict.NOT_APPLICABLE: "This attack has no meaning against this scheme or model.",
    Verdict.FAILED: "The cell ended in an error.",
}
RULES = (
    f"{Verdict.DATA}: more records were copied than by chance; or more were identified than by the "
    "same test on the exact mean of the honest clients; or more were attributed to their client "
    "than by chance; or an update was exposed and most records were identified. More means beyond "
    f"the 95% intervals over records and, with {FEWEST_TRIALS} trials or more, over trials.",
    f"{Verdict.UPDATE}: the estimate of what some client sent, whole, in one tensor or without its "
    f"largest entries, has an error under −{-EXPOSED_DB:g} dB, and at least {MARGIN_DB:g} dB "
    "under what the mean alone gives, in every trial or at the upper end of its 95% interval.",
    f"{Verdict.MORE}: the attacker won the same-sum game, in which it must tell apart cohorts that "
    f"have one sum (masks of finite width count from an advantage of {WON:.0%}); or the replay of "
    "a protocol's messages found a leak.",
    f"{Verdict.INCONCLUSIVE}: the analysis crashed or does not support the model; or the same "
    "attack failed on clear uploads; or its model of the view failed its check, as it does when an "
    "encoding loses updates; or the game or the replay could not decide; or its estimates are "
    f"{MISLED_DB:g} dB worse than both zero and the mean; or the trials disagree, or are too few "
    "to judge a lead over the honest mean.",
    f"{Verdict.MEAN}: the attacker's error on the mean averages under −{-MEAN_DB:g} dB, or it "
    "identified more records than chance, as the mean alone also does.",
    f"{Verdict.NOTHING}: none of these. The checks cannot see a weak seed of 32 bits, and a "
    "stronger attack may yet succeed.",
)
GAMES = {
    "swap": "The attacker won the same-sum game by a swap: it tells clients apart.",
    "shift": "The attacker won the same-sum game by a shift, which may show no more than the "
    "clients' total energy.",
}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    why: str = ""


def has_verdict(trials: pd.DataFrame) -> bool:
    """Whether this is a cell in which somebody tried to recover updates."""
    if trials["client_nmse_db"].notna().any():
        # Training runs no controls and no checks, so it can never reassure.
        alone = trials["accuracy"].isna().all()
        return bool(alone) or crashed(trials) or _exposure(trials) is not None
    tried = (trials["measure"] == "leakage") & ~trials["attack"].isin(["none", "audit"])
    return crashed(trials) or bool(
        (tried & trials["status"].isin(["failed", "not_applicable"])).any()
    )


def needs_checks(trials: pd.DataFrame) -> bool:
    """Whether an attack ran, and exposed nobody."""
    ran = trials["client_nmse_db"].notna().any() and not (trials["status"] == "failed").any()
    return bool(ran) and _exposure(trials) is None


def verdict(trials: pd.DataFrame) -> Verdict:
    return judge(trials).verdict


def judge(trials: pd.DataFrame, copies_count: bool = True) -> Judgement:
    """Apply `RULES` to the rows of one cell, or all of them but that on copies."""
    if (trials["status"] == "failed").any():
        return Judgement(Verdict.FAILED)
    if (trials["status"] == "not_applicable").all():
        return Judgement(Verdict.NOT_APPLICABLE)
    leak = _protocol(trials, "leaks")
    if exposure := _exposure(trials, copies_count):
        return Judgement(exposure.verdict, f"{exposure.why} {leak}".strip())
    if leak:
        return Judgement(Verdict.MORE, leak)
    if trials[["client_nmse_db", "model_check"]].isna().all(axis=None) and crashed(trials):
        why = "The test of the records could not run in full, or failed its control."
        return Judgement(Verdict.INCONCLUSIVE, why)
    # Copies spare a cell its checks, so whoever allows them cannot ask for those.
    checked = trials if copies_count else trials[trials["model_check"] != NOT_NEEDED]
    faults = [*filter(None, [_protocol(trials, "unsure")]), *_failed_checks(checked)]
    won = trials[trials["same_sum_advantage"] > 0]
    if copies_count:
        won = won[won["model_check"] != NOT_NEEDED]
    # A proven limit can excuse this verdict, but the proof rests on the checks.
    if len(won) and not crashed(trials) and not (faults and trials[BOUND].max() < 1):
        game = won.nlargest(1, "same_sum_advantage")["same_sum_game"].iloc[0]
        return Judgement(Verdict.MORE, GAMES.get(str(game), ""))
    if doubts := " ".join(dict.fromkeys([*faults, *_doubts(trials)])):
        return Judgement(Verdict.INCONCLUSIVE, doubts)
    heard = are_identified(trials) or trials["attacker_mean_nmse_db"].mean() < MEAN_DB
    return Judgement(Verdict.MEAN if heard else Verdict.NOTHING, _protocol(trials, "holds"))


def _protocol(trials: pd.DataFrame, result: str) -> str:
    """Why the replay of a protocol's messages gave this result, if it did in any trial."""
    reasons = trials["protocol_reason"][trials["protocol_check"] == result]
    return " ".join(reasons.fillna(f"The replay of the protocol says: {result}.").unique())


def crashed(trials: pd.DataFrame) -> bool:
    """Whether an analysis of records ended in an error, or does not support the model."""
    return bool((trials["analysis_failed"] > 0).any())


def exposure_db(trials: pd.DataFrame) -> pd.Series[float]:
    """Each trial's margin to the exposure of an update or of a part of one."""
    return trials[["client_exposure_db", "client_part_exposure_db"]].min(axis=1)


def _exposure(trials: pd.DataFrame, copies_count: bool = True) -> Judgement | None:
    margins = exposure_db(trials).dropna()
    update = len(margins) and ((margins < 0).all() or mean_interval(margins).high < 0)
    if copies_count and are_copied(trials):
        return Judgement(Verdict.DATA, "Records were copied exactly.")
    for test in TESTS:
        if leads(trials, test, "attributed", "attributed_chance", over_trials=True):
            return Judgement(Verdict.DATA, "Records were attributed to their clients.")
        if leads(trials, test, "identified", "identified_honest", over_trials=True):
            return Judgement(Verdict.DATA, "More records were identified than from an honest mean.")
        if update and trials[f"{test}_identified"].mean() >= MOST_RECORDS:
            return Judgement(Verdict.DATA, "An update was exposed, and most records identified.")
    if not update:
        return None
    whole = trials["client_exposure_db"].mean() < 0
    return Judgement(Verdict.UPDATE, "" if whole else "Only a part of the update was exposed.")


def _failed_checks(trials: pd.DataFrame) -> Iterator[str]:
    for check, game in zip(trials["model_check"], trials["same_sum_game"], strict=True):
        if not isinstance(check, str) or check == NOT_NEEDED:
            yield "Some of these trials were not checked."
        elif check != PASSED:
            yield f"The attacker's model of the view is wrong. {check}"
        elif game not in (LOST, *GAMES):
            yield str(game)


def _doubts(trials: pd.DataFrame) -> Iterator[str]:
    if crashed(trials):
        yield "Part of the analysis crashed, was too costly to run, or does not support this model."
    if not trials["client_nmse_worst_plain_db"].mean() < EXPOSED_DB:
        yield "On clear uploads the same attack exposed no update."
    tests = [test for test in TESTS if trials[f"{test}_identified"].notna().any()]
    if tests and not any(leads(trials, t, "identified_plain", "identified_chance") for t in tests):
        yield "On clear uploads the same attack identified no more records than chance."
    errors = trials[["client_nmse_db", "client_nmse_ideal_db"]].mean().fillna(0)
    # Under noise that was measured, a poor estimate is the noise's doing and no wrong model's.
    measured = (trials["epsilon_check"] == PASSED).all() and trials["epsilon_analytic"].max() < inf
    if errors.iloc[0] > max(errors.iloc[1], 0) + MISLED_DB and not measured:
        yield "The estimates are far worse than a guess of zero, so the view misled the attack."
    if (exposure_db(trials) < 0).any():
        yield "An update was exposed in some trials only."
    for test in tests:
        lead = (trials[f"{test}_identified"] - trials[f"{test}_identified_honest"]).mean()
        if (
            lead > SUSPICIOUS
            or leads(trials, test, "identified", "identified_honest")
            or leads(trials, test, "attributed", "attributed_chance")
        ):
            yield "The attack did better than on an honest mean, in too few trials to be sure."
