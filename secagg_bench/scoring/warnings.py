"""Whatever may make a cell's rows mislead, in words."""

from collections.abc import Iterable, Iterator

import pandas as pd

from secagg_bench.scoring.intervals import mean_interval, pooled_share
from secagg_bench.scoring.verdicts import FEWEST_TRIALS, REASSURING, Verdict, is_old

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
    if verdict not in (None, Verdict.FAILED, Verdict.NOT_APPLICABLE) and is_old(trials):
        yield (
            "This run was stored before the model check, the same-sum game and the test of records "
            "against the view. Run it again before you rely on its verdict."
        )
    elif verdict in REASSURING and len(trials) < FEWEST_TRIALS:
        yield f"With fewer than {FEWEST_TRIALS} trials, chance between trials is not allowed for."
    yield from _contradictions(trials)


def _contradictions(trials: pd.DataFrame) -> Iterator[str]:
    # A bound at a smaller δ may rightly be larger.
    audits = trials[
        ~(trials["audit_delta"] < trials["dp_delta"].fillna(trials.get("scheme.dp_delta", 0)))
    ]
    if (audits["epsilon_lower"] > audits["epsilon_analytic"]).any():
        yield "The audit exceeds the analytic ε for this view, so the scheme's accounting is wrong."
    elif (audits["epsilon_lower"] > audits["epsilon"]).any():
        yield "The audit exceeds the ε that the scheme claims, which does not hold against her."
    found, bound = trials["records_identified"], trials["records_identified_bound"].mean()
    if pooled_share(found, trials["records_scored"]).low > bound and not (
        mean_interval(found).low <= bound
    ):
        yield "She identified more records than the proven limit allows, so its assumptions fail."
