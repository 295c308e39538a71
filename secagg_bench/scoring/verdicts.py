"""Did aggregation hold? A cell's verdict, and why. No rule concludes that a scheme is safe."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from secagg_bench.scoring.intervals import Interval, mean_interval, pooled_share
from secagg_bench.scoring.same_sum import LOST, NOT_NEEDED, PASSED, WON
from secagg_bench.scoring.updates import EXPOSED_DB, MARGIN_DB

MEAN_DB = -1.0  # an estimate this good holds a fifth of the mean's energy
MISLED_DB = 3.0  # an estimate this much worse than zero, and than the mean, shows a wrong model
MOST_RECORDS = 0.5  # of the records identified
SUSPICIOUS = 0.2  # a lead over the honest mean that too few records may fail to prove
FEWEST_TRIALS = 3  # for an interval over trials
# Her best test, and her reconstructions alone. Each has its own controls.
TESTS = ("records", "images")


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
    Verdict.DATA: "She copied records, if only out of the mean, or learnt more of them than the "
    "mean tells.",
    Verdict.UPDATE: "Aggregation failed: she estimates some client's own update closely.",
    Verdict.MORE: "Her view depends on more than the sum, though no client was exposed.",
    Verdict.INCONCLUSIVE: "The attack failed, and so did a check on the attack. Do not trust it.",
    Verdict.MEAN: "Aggregation held, as far as the attack and its checks can tell.",
    Verdict.NOTHING: "She did not even get the mean. A stronger attack might.",
    Verdict.NOT_APPLICABLE: "This attack has no meaning against this scheme or model.",
    Verdict.FAILED: "The cell ended in an error.",
}
RULES = (
    f"{Verdict.DATA}: a record was copied exactly; or more were identified than by the same test "
    "on the exact mean of the honest clients; or more were tied to their client than by chance; or "
    "a client's update was exposed and most records were identified. More means beyond the 95% "
    f"intervals over records and, with {FEWEST_TRIALS} trials or more, over trials.",
    f"{Verdict.UPDATE}: her estimate of what some client sent, whole, in one tensor or without its "
    f"largest entries, has an error under −{-EXPOSED_DB:g} dB, and at least {MARGIN_DB:g} dB "
    "under what the mean alone gives, in every trial or at the upper end of its 95% interval.",
    f"{Verdict.MORE}: she won the same-sum game, so her view depends on more than the sum. A swap "
    "of updates between clients shows that she tells clients apart. A shift between them may show "
    "no more than their total energy. Masks of finite width count from an advantage of "
    f"{WON:.0%}.",
    f"{Verdict.INCONCLUSIVE}: the same attack failed on clear uploads; or her model of the view "
    "failed its check, as it does when an encoding loses updates; or the game could not be played; "
    "or the trials disagree, or are too few to judge a lead over the honest mean.",
    f"{Verdict.MEAN}: her error on the mean averages under −{-MEAN_DB:g} dB, or she identified "
    "more records than chance, as the mean alone also does.",
    f"{Verdict.NOTHING}: none of these. The checks cannot see a weak seed of 32 bits, or a flaw "
    "that needs a large cohort, and a stronger attack may yet succeed.",
)
GAMES = {
    "swap": "She won the same-sum game by a swap: she tells clients apart.",
    "shift": "She won the same-sum game by a shift, which may show no more than the clients' "
    "total energy.",
}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    why: str = ""


def has_verdict(trials: pd.DataFrame) -> bool:
    """Whether this is a cell in which somebody tried to recover updates."""
    if trials["client_nmse_db"].notna().any():
        # Training runs no controls and no checks, so it can show an exposure and nothing else.
        return bool(trials["accuracy"].isna().all()) or _exposure(trials) is not None
    tried = (trials["measure"] == "leakage") & ~trials["attack"].isin(["none", "audit"])
    return bool((tried & trials["status"].isin(["failed", "not_applicable"])).any())


def needs_checks(trials: pd.DataFrame) -> bool:
    """Whether an attack ran, and exposed nobody."""
    ran = trials["client_nmse_db"].notna().any() and not (trials["status"] == "failed").any()
    return bool(ran) and _exposure(trials) is None


def is_old(trials: pd.DataFrame) -> bool:
    """Whether these rows were stored before the checks existed."""
    return bool(trials["model_check"].isna().all())


def verdict(trials: pd.DataFrame) -> Verdict:
    return judge(trials).verdict


def judge(trials: pd.DataFrame) -> Judgement:
    """Apply `RULES` to the rows of one cell."""
    if (trials["status"] == "failed").any():
        return Judgement(Verdict.FAILED)
    if (trials["status"] == "not_applicable").all():
        return Judgement(Verdict.NOT_APPLICABLE)
    if is_old(trials):
        return Judgement(_first_release(trials))
    if exposure := _exposure(trials):
        return exposure
    checked = trials[trials["model_check"] != NOT_NEEDED]
    if (checked["same_sum_advantage"] > 0).any():
        game = checked.nlargest(1, "same_sum_advantage")["same_sum_game"].iloc[0]
        return Judgement(Verdict.MORE, GAMES.get(str(game), ""))
    if doubts := list(dict.fromkeys(_doubts(trials))):
        return Judgement(Verdict.INCONCLUSIVE, " ".join(doubts))
    identified = any(leads(trials, test, "identified", "identified_chance") for test in TESTS)
    if identified or trials["attacker_mean_nmse_db"].mean() < MEAN_DB:
        return Judgement(Verdict.MEAN)
    return Judgement(Verdict.NOTHING)


def exposure_db(trials: pd.DataFrame) -> "pd.Series[float]":
    """Each trial's margin to the exposure of an update or of a part of one."""
    return trials[["client_exposure_db", "client_part_exposure_db"]].min(axis=1)


def _exposure(trials: pd.DataFrame) -> Judgement | None:
    margins = exposure_db(trials).dropna()
    update = len(margins) and ((margins < 0).all() or mean_interval(margins).high < 0)
    if trials[["records_exact", "images_exact"]].sum().sum() > 0:
        return Judgement(Verdict.DATA, "Records were copied exactly.")
    for test in TESTS:
        if leads(trials, test, "attributed", "attributed_chance", over_trials=True):
            return Judgement(Verdict.DATA, "Records were tied to their clients.")
        if leads(trials, test, "identified", "identified_honest", over_trials=True):
            return Judgement(Verdict.DATA, "More records were identified than from an honest mean.")
        if update and trials[f"{test}_identified"].mean() >= MOST_RECORDS:
            return Judgement(Verdict.DATA, "An update was exposed, and most records identified.")
    if not update:
        return None
    whole = trials["client_exposure_db"].mean() < 0
    return Judgement(Verdict.UPDATE, "" if whole else "Only a part of the update was exposed.")


def _doubts(trials: pd.DataFrame) -> Iterator[str]:
    for check, game in zip(trials["model_check"], trials["same_sum_game"], strict=True):
        if pd.isna(check) or check == NOT_NEEDED:
            yield "Some of these trials were not checked."
        elif check != PASSED:
            yield f"Her model of the view is wrong. {check}"
        elif game != LOST:
            yield str(game)
    if not trials["client_nmse_worst_plain_db"].mean() < EXPOSED_DB:
        yield "On clear uploads the same attack exposed no update."
    tests = [test for test in TESTS if trials[f"{test}_identified"].notna().any()]
    if tests and not any(leads(trials, t, "identified_plain", "identified_chance") for t in tests):
        yield "On clear uploads the same attack identified no more records than chance."
    errors = trials[["client_nmse_db", "client_nmse_ideal_db"]].mean().fillna(0)
    if errors.iloc[0] > max(errors.iloc[1], 0) + MISLED_DB:
        yield "Her estimates are far worse than a guess of zero, so her view misled her."
    if (exposure_db(trials) < 0).any():
        yield "An update was exposed in some trials only."
    for test in tests:
        lead = (trials[f"{test}_identified"] - trials[f"{test}_identified_honest"]).mean()
        if (
            lead > SUSPICIOUS
            or leads(trials, test, "identified", "identified_honest")
            or leads(trials, test, "attributed", "attributed_chance")
        ):
            yield "She did better than from an honest mean, in too few trials to be sure."


def leads(trials: pd.DataFrame, test: str, one: str, other: str, over_trials: bool = False) -> bool:
    """Whether one share exceeds another. The records of one round are not independent."""
    rival = _share(trials, test, other)
    # The chance of naming the right client is known, not measured.
    if not _share(trials, test, one).low > (rival.value if "attributed" in other else rival.high):
        return False
    leads = (trials[f"{test}_{one}"] - trials[f"{test}_{other}"]).dropna()
    return not over_trials or len(leads) < FEWEST_TRIALS or mean_interval(leads).low > 0


def _share(trials: pd.DataFrame, test: str, name: str) -> Interval:
    return pooled_share(trials[f"{test}_{name}"], trials[f"{test}_scored"])


def _first_release(trials: pd.DataFrame) -> Verdict:
    """The verdict that these rows were given when they were stored."""
    exposed = trials["client_exposure_db"] < 0
    update = exposed.all() or mean_interval(trials["client_exposure_db"]).high < 0
    found = _share(trials, "images", "identified").value
    if (
        trials["images_exact"].sum() > 0
        or leads(trials, "images", "identified", "identified_honest")
        or leads(trials, "images", "attributed", "attributed_chance")
        or (update and found >= MOST_RECORDS)
    ):
        return Verdict.DATA
    if update:
        return Verdict.UPDATE
    control_works = trials["client_nmse_worst_plain_db"].mean() < EXPOSED_DB
    if pd.notna(found):
        control_works &= leads(trials, "images", "identified_plain", "identified_chance")
    honest = _share(trials, "images", "identified_honest").value
    if exposed.any() or not control_works or found > honest + SUSPICIOUS:
        return Verdict.INCONCLUSIVE
    identified = leads(trials, "images", "identified", "identified_chance")
    if identified or trials["attacker_mean_nmse_db"].mean() < MEAN_DB:
        return Verdict.MEAN
    return Verdict.NOTHING
