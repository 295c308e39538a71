"""What a cell's trials show to have been exposed. No rule concludes that a scheme is safe."""

import enum
import math

import pandas as pd

from secagg_bench.scoring.intervals import Interval, mean_interval, rate_interval
from secagg_bench.scoring.updates import EXPOSED_DB, MARGIN_DB

MEAN_DB = -1.0  # an estimate this good holds a fifth of the mean's energy
MOST_IMAGES = 0.5  # of the images identified
SUSPICIOUS_IMAGES = 0.2  # a lead over the honest mean that too few images may fail to prove


class Verdict(enum.StrEnum):
    DATA = "a client's data"
    UPDATE = "a client's update"
    MEAN = "only the mean"
    NOTHING = "nothing found"
    INCONCLUSIVE = "inconclusive"
    NOT_APPLICABLE = "not applicable"
    FAILED = "failed"


EXPOSED = (Verdict.DATA, Verdict.UPDATE)

RULES = (
    f"{Verdict.DATA}: an image was reproduced exactly; or more were identified than from the exact "
    "mean of the honest clients; or more were tied to their client than by chance; or a client's "
    "update was exposed and most images were identified. More means that the 95% intervals "
    "(Wilson's, over all images of all trials) do not meet.",
    f"{Verdict.UPDATE}: her estimate of what some client sent has an error under "
    f"{EXPOSED_DB:g} dB, and at least {MARGIN_DB:g} dB under what the mean alone gives, at the "
    "upper end of the 95% interval over trials or in every trial.",
    f"{Verdict.INCONCLUSIVE}: the same attack on the unprotected scheme exposed no update, or "
    "identified no more images than chance; or the trials disagree on whether an update was "
    f"exposed; or she leads the honest mean by {SUSPICIOUS_IMAGES:.0%} of the images, on too few "
    "to be sure.",
    f"{Verdict.MEAN}: her error on the mean averages under {MEAN_DB:g} dB, or she identified more "
    "images than chance, as the mean alone also does.",
    f"{Verdict.NOTHING}: none of these. A stronger attack may yet succeed.",
)


def has_verdict(trials: pd.DataFrame) -> bool:
    """Whether this is a cell in which somebody tried to recover updates."""
    if trials["client_nmse_db"].notna().any():
        return True
    tried = (trials["measure"] == "leakage") & ~trials["attack"].isin(["none", "audit"])
    return bool((tried & trials["status"].isin(["failed", "not_applicable"])).any())


def verdict(trials: pd.DataFrame) -> Verdict:
    """Apply `RULES` to the rows of one cell."""
    if (trials["status"] == "failed").any():
        return Verdict.FAILED
    if (trials["status"] == "not_applicable").all():
        return Verdict.NOT_APPLICABLE

    exposed = trials["client_exposure_db"] < 0
    update = exposed.all() or mean_interval(trials["client_exposure_db"]).high < 0
    found, chance = _share(trials, "images_identified"), _share(trials, "images_identified_chance")
    honest = _share(trials, "images_identified_honest")
    if (
        trials["images_exact"].sum() > 0
        or found.low > honest.high
        or _share(trials, "images_attributed").low > trials["images_attributed_chance"].mean()
        or (update and found.value >= MOST_IMAGES)
    ):
        return Verdict.DATA
    if update:
        return Verdict.UPDATE

    control_works = trials["client_nmse_worst_plain_db"].mean() < EXPOSED_DB
    if not math.isnan(found.value):
        control_works &= _share(trials, "images_identified_plain").low > chance.high
    if exposed.any() or not control_works or found.value > honest.value + SUSPICIOUS_IMAGES:
        return Verdict.INCONCLUSIVE
    if trials["attacker_mean_nmse_db"].mean() < MEAN_DB or found.low > chance.high:
        return Verdict.MEAN
    return Verdict.NOTHING


def _share(trials: pd.DataFrame, column: str) -> Interval:
    """The fraction over all images of all trials."""
    scored = trials.dropna(subset=[column, "images_scored"])
    count = int(scored["images_scored"].sum())
    hits = round(float((scored[column] * scored["images_scored"]).sum()))
    return rate_interval(hits, count) if count else Interval(math.nan)
