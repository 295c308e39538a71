"""The paper's Figure 1: the server's error against the number of nodes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from secagg_bench.base.arrays import Flags
from secagg_bench.report.document import Block, Plot
from secagg_bench.report.frames import (
    curve,
    groups,
    listed,
    named,
    score_table,
    span_of,
    where,
)
from secagg_bench.report.studies.paper_outcomes import PARTLY, YES, Finding, outcome
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS

ERROR = "decode_nmse_db"
DECIBELS = COLUMNS[ERROR]
DECODERS = {"lasso": "the lasso", "message_passing": "message passing"}
# A plot's name, the matrix that it shows beside A, and its words for that.
SCALINGS = (
    ("paper-scaling", "W* (paper)", "at the paper's scaling"),
    ("equal-power", "W*", "at the power of A"),
)
INSIGNIFICANT_DB = 1.0


def findings(rounds: pd.DataFrame) -> Iterator[Finding]:
    if rounds.empty:
        return
    plain, perturbed = rounds[rounds["sigma"] == 0], rounds[rounds["sigma"] > 0]
    if costs := list(_perturbation(plain, perturbed)):
        words, small = zip(*costs, strict=True)
        claim = "The paper finds that perturbation costs the server little."
        yield outcome(np.concatenate(small)), " ".join([claim, *words])
    if gains := list(_matrices(rounds)):
        words, better = zip(*gains, strict=True)
        yield outcome(better), " ".join(["The paper finds that W* decodes better than A.", *words])
    last = plain[(plain["clients"] == plain["clients"].max()) & (plain["matrix"] != "A")]
    lasso, passing = (where(last, scheme__decoder=decoder) for decoder in DECODERS)
    if len(lasso) and len(passing):
        alone = passing[ERROR].max() < lasso[ERROR].min() - 6
        cause = ", so the floor is due to the lasso and not to the noise" if alone else ""
        text = (
            "The paper puts W*'s error floor down to the lasso and the noise. At M = "
            f"{last['clients'].max():,.0f} the lasso reaches {span_of(lasso, ERROR)} and "
            f"message passing {span_of(passing, ERROR)} on the same signals{cause}."
        )
        yield PARTLY if alone else YES, text


def _excess(rows: pd.DataFrame, base: pd.DataFrame, *same: str) -> "pd.Series[float]":
    """The error of `rows` over that of `base` in the same rounds, by M and `same`."""
    keys = ["clients", *same]
    first, second = (one.groupby([*keys, "trial"])[ERROR].mean() for one in (rows, base))
    return (first - second).dropna().groupby(keys).mean()


def _perturbation(plain: pd.DataFrame, perturbed: pd.DataFrame) -> Iterator[tuple[str, Flags]]:
    """For each decoder and σ: the cost in words, and whether it is small at each M."""
    for (decoder, sigma), rows in groups(perturbed, "scheme.decoder", "sigma"):
        costs = _excess(rows, where(plain, scheme__decoder=decoder), "matrix")
        if costs.empty:
            continue
        sizes = costs.groupby("clients").max()
        ends = listed(
            f"{DECIBELS.span(costs[costs.index.get_level_values(0) == at])} at M = {at:,.0f}"
            for at in sizes.index[sorted({int(sizes.argmax()), len(sizes) - 1})]
        )
        small = sizes[sizes[::-1].cummax()[::-1] < INSIGNIFICANT_DB]
        since = f"; under {INSIGNIFICANT_DB:g} dB from M = {small.index.min():,.0f} on"
        text = f"With {DECODERS[decoder]}, σ = {sigma:g} costs {ends}{since if len(small) else ''}."
        yield text, (sizes < INSIGNIFICANT_DB).to_numpy()


def _matrices(rounds: pd.DataFrame) -> Iterator[tuple[str, bool]]:
    """For each decoder: W*'s gains in words, and whether it gains on average at each scaling."""
    for decoder, rows in groups(rounds, "scheme.decoder"):
        gains = {
            words: gain
            for _, matrix, words in SCALINGS
            if len(gain := _excess(where(rows, matrix="A"), where(rows, matrix=matrix), "sigma"))
        }
        if gains:
            spans = ", and ".join(f"{DECIBELS.span(gain)} {words}" for words, gain in gains.items())
            better = all(gain.mean() > 0 for gain in gains.values())
            yield f"With {DECODERS[decoder]}, it gains {spans}.", better


def blocks(results: StoredRun, rounds: pd.DataFrame) -> list[Block]:
    if rounds.empty:
        return []
    keys = [key for key in results.swept if key not in ("workload.clients", "scheme.decoder")]
    rounds = rounds.assign(model=named(rounds, "model", keys))
    shown: list[Block] = []
    for decoder, own in groups(rounds, "scheme.decoder"):
        for name, matrix, words in SCALINGS:
            if not (own["matrix"] == matrix).any():
                continue
            rows = own[own["matrix"].isin(["A", matrix])]
            series = [curve(model, one, "clients", ERROR) for model, one in groups(rows, "model")]
            caption = (
                f"The server's error on the mean of the sparsified gradients, by "
                f"{DECODERS[decoder]}, with W* {words}. “+ G” marks the perturbed model (12). "
                "Bars are 95% intervals over trials. In each, all models meet the same gradients."
            )
            title = f"figure-1-{decoder}-{name}"
            shown.append(Plot(title, caption, "Nodes M", DECIBELS.axis, series, x_log=True))
    sparsity = score_table(
        "sparsity",
        "How sparse the mean is, and what sparsifying costs before anything is sent.",
        rounds.drop_duplicates(["clients", "trial", "union_support"]),
        {"Nodes M": "clients"},
        ["union_support", "sent_nmse_db"],
        folded=True,
    )
    return [*shown, *sparsity]
