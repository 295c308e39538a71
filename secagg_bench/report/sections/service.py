"""What the schemes give the server and what they cost: in one round, and over training."""

from collections.abc import Iterator

import pandas as pd

from secagg_bench.base.column import number
from secagg_bench.report.document import Block
from secagg_bench.report.frames import (
    By,
    groups,
    has_radio,
    listed,
    named,
    score_table,
    span_of,
    suited,
    varying,
    where,
)
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.server import CostScore, ServerScore

# The attacks that leave a round alone, so that its accuracy and cost are the scheme's own.
LISTENERS = (
    "none",
    "eavesdropper",
    "eavesdropper_array",
    "curious_server",
    "curious_client",
    "collusion",
)


def workload_text(frame: pd.DataFrame, size: bool = True) -> str:
    """Such as "20 clients of 4 records, d = 7,850"."""
    frame = frame.dropna(subset="clients") if frame["clients"].notna().any() else frame

    def span(column: str) -> str:
        values = frame[column].dropna() if column in frame else ()
        return COLUMNS["contributors"].span(list(map(float, values))) if len(values) else ""

    text = f"{span('population') or span('workload.clients') or span('clients') or 'the'} clients"
    if samples := span("workload.samples"):
        text += f" of {samples} record{'' if samples == '1' else 's'}"
    return f"{text}, d = {span('dimension')}" if size and span("dimension") else text


def undisturbed(frame: pd.DataFrame) -> pd.DataFrame:
    """For each scheme, one attack's rows. Trials are paired, so more would count them twice."""
    frame = where(frame, measure="leakage").dropna(subset="mean_nmse_db")
    listening = frame[frame["attack"].isin(LISTENERS)]
    frame = listening if len(listening) else frame
    attacks = frame.filter(regex=r"^attack(\.|$)").map(repr)
    return frame[(attacks == attacks.groupby(frame["scheme"]).transform("first")).all(axis=1)]


def accuracy_and_cost(results: StoredRun) -> list[Block]:
    """One table for all parts. An audit's updates are canaries, so it counts only if alone."""
    parts = {name: undisturbed(rows) for name, rows in groups(results.full, "part")}
    parts = {name: rows for name, rows in parts.items() if len(rows)}
    parts = {name: rows for name, rows in parts.items() if rows["canaries"].isna().all()} or parts
    if not parts:
        return []
    frame = pd.concat(parts.values())
    schemes = pd.concat(named(rows, "scheme", varying(results, rows)) for rows in parts.values())
    by: dict[str, By] = {"Scheme": schemes}
    sizes = workload_text(frame)
    if len(parts) > 1:
        by = {"Part": "part", **by}
        sizes = "; ".join(f"{workload_text(rows)} in “{name}”" for name, rows in parts.items())
    caption = f"Accuracy and cost of one round, with {sizes}."
    unlike = frame["snr_db"].max() - frame["snr_db"].min() > 1
    if unlike and has_radio(results) and "scheme.snr_db" not in results.swept:
        caption += " The SNRs differ: for costs that compare, set scheme.snr_db=20."
    columns = suited(results, [*ServerScore.tabled(), *CostScore.tabled()])
    name, folded = f"{next(iter(parts))}-cost", frame["cell"].nunique() > 16
    return [*score_table(name, caption, frame, by, columns, folded)]


def error_finding(frame: pd.DataFrame) -> Iterator[str]:
    if len(rows := undisturbed(frame)):
        errors = (
            f"{span_of(own, 'mean_nmse_db')} under {name}" for name, own in groups(rows, "scheme")
        )
        yield f"The server's error on the mean is {listed(errors, 4)}."


def findings(frame: pd.DataFrame) -> Iterator[str]:
    for _, part in groups(frame, "part"):
        rows = undisturbed(part)
        sparse = (rows["union_support"] < rows["dimension"]) & (rows["sent_nmse_db"] > -150)
        if len(rows := rows[sparse & rows["clipped"].isna()]):  # not those that add noise
            yield (
                f"With {workload_text(rows, size=False)} (union support "
                f"{span_of(rows, 'union_support')}), the server decodes {listed(rows['scheme'])} "
                f"to {span_of(rows, 'decode_nmse_db')}."
            )
    masked = frame[frame["attack"].isin(LISTENERS)].dropna(subset="quantisation_step")
    for scheme, rows in groups(masked, "scheme"):
        if (rows["mean_max_error"] <= rows["quantisation_step"]).all():
            sentence = (
                f"{scheme} returns the mean to within {number(rows['mean_max_error'].max(), 2)}, "
                f"with a quantisation step of {number(rows['quantisation_step'].max(), 2)}."
            )
            own = where(frame, scheme=scheme)
            gain = (own["client_nmse_ideal_db"] - own["client_nmse_db"]).max()
            if pd.notna(gain):
                sentence += (
                    " On single clients, the most that an attack gains over the ideal aggregator "
                    f"is {COLUMNS['client_nmse_db'].text(max(gain, 0))}."
                )
            yield sentence
