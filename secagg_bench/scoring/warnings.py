"""Whatever may make a cell's rows mislead, in words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from secagg_bench.scoring.same_sum import PASSED
from secagg_bench.scoring.shares import FEWEST_TRIALS, exceeds_limit
from secagg_bench.scoring.verdicts import REASSURING, Verdict

if TYPE_CHECKING:
    import pandas as pd

SEPARATOR = " | "


def joined(sentences: Iterable[str]) -> str:
    """The form of the `warnings` column."""
    return SEPARATOR.join(dict.fromkeys(sentences))


def listed_in(column: Iterable[object]) -> list[str]:
    """The distinct warnings in some rows."""
    texts = (text.split(SEPARATOR) for text in column if isinstance(text, str) and text)
    return list(dict.fromkeys(one for text in texts for one in text))


def of_cell(trials: pd.DataFrame, verdict: Verdict | None) -> Iterator[str]:
    """Those that follow from the columns. A trial stores the others."""
    for status in ("failed", "aborted"):
        if count := (trials["status"] == status).sum():
            yield f"{count} of {len(trials)} trials {status}."
    if ((trials["aborted_rounds"] > 0) & (trials["status"] == "ok")).any():
        yield "Some rounds aborted."
    if (trials["saturated"] > 0).any():
        yield "Some entries were cut to the encoding's range, which is no protection."
    if (trials["clipped"] > 0).any():
        yield "Updates were clipped to the scheme's norm, which raises errors against raw ones."
    if verdict in REASSURING and len(trials) < FEWEST_TRIALS:
        yield f"With fewer than {FEWEST_TRIALS} trials, chance between trials is not allowed for."
    yield from contradictions(trials)


def contradictions(trials: pd.DataFrame) -> Iterator[str]:
    """Measurements that refute what the scheme claims."""
    # A bound at a smaller δ may rightly be larger.
    smaller = trials["audit_delta"] < trials["dp_delta"].fillna(trials.get("scheme.dp_delta", 0))
    audited = trials["epsilon_lower"].mask(smaller)
    if (audited > trials["epsilon_analytic"]).any():
        yield "The audit exceeds the analytic ε for this view, so the scheme's accounting is wrong."
    elif (audited > trials["epsilon_target"]).any():
        yield "The audit exceeds the ε that the scheme claims, which fails against this adversary."
    yield from (one for one in trials["epsilon_check"].dropna().unique() if one not in ("", PASSED))
    if exceeds_limit(trials):
        yield "More records were identified than the proven limit allows, so its assumptions fail."
