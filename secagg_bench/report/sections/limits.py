"""Guarantees, audited ε, breaking points and condition numbers."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from secagg_bench.base.column import NOTHING, number
from secagg_bench.base.intervals import mean_interval
from secagg_bench.report.document import Entry, Number, Table, TableCell
from secagg_bench.report.frames import groups, labels, listed, named, score_table, span_of, varying
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.measures import ConditionScore
from secagg_bench.scoring.privacy import AuditScore

TERMS = {"privacy_unit": "Protects", "trusts": "Trusts"}


def guarantees(
    results: StoredRun, frame: pd.DataFrame, keys: list[str] | None = None
) -> list[Table]:
    """What each private scheme was asked for, and spent. `keys` tell its settings apart."""
    frame = frame.dropna(subset="epsilon_target")
    schemes = named(frame, "scheme", varying(results, frame) if keys is None else keys)
    columns = [
        COLUMNS[name] for name in ("epsilon_target", "epsilon", "dp_delta", "noise_multiplier")
    ]
    rows: list[list[Entry]] = []
    for scheme, own in groups(frame, schemes):
        worst = own.loc[own["epsilon"] == own["epsilon"].max()].iloc[0]
        numbers = [Number(worst[column.name], column) for column in columns]
        if worst["epsilon"] > worst["epsilon_target"]:
            numbers[1] = replace(numbers[1], note=f"against {worst['attack']}")
        words = (
            listed(own[name].dropna()) if own[name].notna().any() else NOTHING for name in TERMS
        )
        rows.append([scheme, *numbers, *words])
    header = ["Scheme", *(column.label for column in columns), *TERMS.values()]
    caption = "What each private scheme was asked for, and the most that any attack made it spend."
    return [Table("guarantees", caption, header, rows)] if rows else []


def audit(results: StoredRun, frame: pd.DataFrame, keys: list[str] | None = None) -> list[Table]:
    frame = frame.dropna(subset="epsilon_lower")
    if frame.empty:
        return []
    schemes, attacks = labels(frame, varying(results, frame) if keys is None else keys)
    first, span = frame.iloc[0], "one round's client-level ε"
    if "attack.rounds" in frame and frame["attack.rounds"].max() > 1:
        span = "the client-level ε"
        attacks += frame["attack.rounds"].map(", {:.0f} of a client's turns".format)
    if frame["privacy_unit"].fillna("").str.startswith("a record").any():
        span += " (record-level, if that is what a scheme protects)"
    caption = (
        f"Lower bounds on {span} at δ = {first['audit_delta']:g} and "
        f"{first['audit_confidence']:.0%} confidence, from {first['canaries']:,.0f} canaries. A "
        "bound at the ceiling means that every guess was right, and the true ε may be infinite. "
        "The analytic ε is for that adversary's view."
    )
    if frame["epsilon_lower_gaussian"].notna().any():
        caption += (
            " The audited ε assumes nothing. The Gaussian bound assumes a Gaussian trade-off curve "
            "between false alarms and misses, and independent guesses. It can pass the ceiling "
            "and, under other noise, the true ε."
        )
    columns = [one for one in AuditScore.columns if one.tabled]
    return score_table("audit", caption, frame, {"Scheme": schemes, "Adversary": attacks}, columns)


def audit_findings(frame: pd.DataFrame) -> Iterator[str]:
    frame = frame.dropna(subset="epsilon_lower")
    full = frame["epsilon_lower"] >= frame["epsilon_ceiling"]
    if len(rows := frame[full.groupby(frame["scheme"]).transform("all")]):
        yield (
            f"The audit told every canary apart on {listed(rows['scheme'])}, so their ε is at "
            f"least {number(rows['epsilon_lower'].min())}, the most that it could show."
        )
    private = frame.dropna(subset="epsilon_analytic")
    if "scheme.dp_delta" in private:  # a bound at a smaller δ may rightly be larger
        private = private[~(private["audit_delta"] < private["scheme.dp_delta"])]
    if private.empty:
        return
    beaten = private[private["epsilon_lower"] > private["epsilon_analytic"]]
    yield (
        f"On {listed(private['scheme'])} the audit shows an ε of at least "
        f"{span_of(private, 'epsilon_lower')}, which "
        + (f"EXCEEDS the analytic ε of {listed(beaten['scheme'])}." if len(beaten) else "")
        + ("" if len(beaten) else "is within the analytic ε of each view.")
    )
    if len(rows := private.dropna(subset="epsilon_lower_gaussian")):
        yield (
            f"If the trade-off curve of {listed(rows['scheme'])} is Gaussian, the same guesses "
            f"show an ε of at least {span_of(rows, 'epsilon_lower_gaussian')}."
        )
    for scheme, rows in groups(private, "scheme"):
        if len(above := rows[rows["epsilon"] > 1.01 * rows["epsilon_target"]]):
            yield (
                f"{scheme} aims at ε = {above['epsilon_target'].iloc[0]:g}, but spends "
                f"{span_of(above, 'epsilon')} against an adversary outside its assumptions, and "
                f"the audit shows {span_of(above, 'epsilon_lower')}."
            )


def breaking_cell(rows: pd.DataFrame) -> Entry:
    if rows["searched_up_to"].isna().all():
        return TableCell(rows["status"].iloc[0].replace("_", " "), tone="muted")
    limit, found = rows["searched_up_to"].max(), rows["breaking_point"].dropna()
    if found.empty:
        return TableCell(f"not up to {limit:.0f}", math.inf)
    mean = mean_interval(found, 0, limit)
    note = f"in {len(found)} of {len(rows)} trials" if len(found) < len(rows) else ""
    interval = (mean.low, mean.high) if mean.low < mean.high else None
    return Number(mean.value, COLUMNS["breaking_point"], interval, note)


def breaking_finding(frame: pd.DataFrame) -> Iterator[str]:
    if len(searches := frame.dropna(subset="searched_up_to")):
        broken = searches.dropna(subset="breaking_point")
        yield f"A client was exposed in {len(broken)} of {len(searches)} searches" + (
            f", with {span_of(broken, 'breaking_point')} {listed(broken['measure.resource'])}."
            if len(broken)
            else "."
        )


def breaking_points(results: StoredRun, frame: pd.DataFrame) -> list[Table]:
    frame = frame[frame["measure"] == "breaking_point"]
    if frame.empty:
        return []
    # Searches of different resources may differ in other settings, and have a column each anyway.
    keys = [
        key
        for _, rows in groups(frame, "measure.resource")
        for key in varying(results, rows)
        if key != "measure.limit"
    ]
    schemes, attacks = labels(frame, list(dict.fromkeys(keys)))
    searches = frame["measure.resource"].str.capitalize() + ": " + attacks
    cells = {key: breaking_cell(rows) for key, rows in groups(frame, schemes, searches)}
    rows: list[list[Entry]] = [
        [scheme, *(cells.get((scheme, search), NOTHING) for search in searches.unique())]
        for scheme in schemes.unique()
    ]
    caption = (
        "The least adversary who exposes some client's update, or attributes half of the records "
        "to their clients: the mean over trials, with its 95% interval."
    )
    return [Table("breaking-points", caption, ["Scheme", *searches.unique()], rows)]


def conditioning(results: StoredRun, frame: pd.DataFrame) -> list[Table]:
    frame = frame.dropna(subset="cond_true")
    schemes = named(frame, "scheme", varying(results, frame))
    caption = "Exact draws of the paper's condition numbers, beside their bounds."
    return score_table("conditioning", caption, frame, {"Scheme": schemes}, ConditionScore.tabled())
