"""What leaked to whom: the matrix of verdicts, its findings and the scores behind it."""

from collections.abc import Iterator

import pandas as pd

from secagg_bench.report.document import Plot, Series, Table, TableCell, Tone
from secagg_bench.report.frames import (
    groups,
    labels,
    listed,
    mean_of,
    score_table,
    span_of,
    varying,
    wide,
)
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.column import NOTHING
from secagg_bench.scoring.images import ImageScore
from secagg_bench.scoring.updates import EXPOSED_DB, UpdateScore
from secagg_bench.scoring.verdicts import EXPOSED, MOST_IMAGES, Verdict, has_verdict, verdict

# From the least exposure to the most.
TONES: dict[Verdict, Tone] = {
    Verdict.NOT_APPLICABLE: "muted",
    Verdict.NOTHING: "calm",
    Verdict.MEAN: "calm",
    Verdict.INCONCLUSIVE: "mild",
    Verdict.FAILED: "mild",
    Verdict.UPDATE: "severe",
    Verdict.DATA: "severe",
}
MOST_ROWS, MOST_COLUMNS = 16, 11


def attacked(frame: pd.DataFrame) -> pd.DataFrame:
    """The cells that get a verdict."""
    return frame[
        frame["cell"].isin([key for key, rows in groups(frame, "cell") if has_verdict(rows)])
    ]


def severity(rows: pd.DataFrame) -> float:
    identified = rows["images_identified"].mean()
    return list(TONES).index(verdict(rows)) + (0 if pd.isna(identified) else 0.9 * identified)


def verdict_cell(rows: pd.DataFrame) -> TableCell:
    found, note = verdict(rows), ""
    tone, identified = TONES[found], rows["images_identified"].mean()
    if found is Verdict.UPDATE:
        note = mean_of(rows, "client_sent_nmse_worst_db")
    elif found is not Verdict.DATA and (rows["status"] == "aborted").all():
        note = "round aborted"
    elif pd.notna(identified):
        note = f"{mean_of(rows, 'images_identified')} identified"
    if found is Verdict.DATA and rows["images_scored"].notna().any():
        kinds = rows[["images_exact", "images_attributed"]].mean().fillna(0)
        if kinds.max() > 0:
            word = "exact" if kinds.idxmax() == "images_exact" else "tied"
            note += f", {mean_of(rows, str(kinds.idxmax()))} {word}"
        # More than the mean gives away, but neither whole images nor most clients' own.
        tied = kinds["images_attributed"] if rows["images_attributed"].notna().any() else identified
        if not kinds["images_exact"] and tied < MOST_IMAGES:
            tone = "warning"
    return TableCell(str(found), severity(rows), note, tone)


def worst_cells(
    results: StoredRun, frame: pd.DataFrame
) -> tuple[dict[tuple[str, str], pd.DataFrame], bool]:
    """Trials by scheme and attack. Of a sweep too large to show, the worst setting; then True."""
    schemes, attacks = labels(frame, varying(results, frame))
    cells = dict(groups(frame, schemes, attacks))
    if schemes.nunique() <= MOST_ROWS and attacks.nunique() <= MOST_COLUMNS:
        return cells, False
    ranked = sorted(cells.values(), key=severity)
    worst = {(rows["scheme"].iloc[0], rows["attack"].iloc[0]): rows for rows in ranked}
    return {key: worst[key] for key, _ in groups(frame, "scheme", "attack")}, True


def matrix(results: StoredRun, frame: pd.DataFrame, name: str, caption: str) -> list[Table]:
    if (frame := attacked(frame)).empty:
        return []
    cells, collapsed = worst_cells(results, frame)
    schemes, attacks = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    rows: list[list[TableCell | str]] = [
        [scheme]
        + [
            verdict_cell(cells[scheme, one]) if (scheme, one) in cells else NOTHING
            for one in attacks
        ]
        for scheme in schemes
    ]
    # Scores on a lone target rest on too few images to quote.
    widest = frame[frame["images_scored"] == frame["images_scored"].max()]
    if widest["images_identified_honest"].notna().any():
        honest = mean_of(widest, "images_identified_honest")
        caption += (
            f" The exact mean of an honest round identifies {honest} of the images by itself, "
            f"and chance {mean_of(widest, 'images_identified_chance')}. Tied images are also "
            "traced to their client."
        )
    if collapsed:
        caption += " Each entry is the worst over the sweep."
    return [Table(name, caption, ["Scheme", *attacks], rows)]


def findings(results: StoredRun, frame: pd.DataFrame) -> Iterator[str]:
    """One sentence for each adversary who exposed a client of a scheme that should protect it."""
    if (frame := attacked(frame)).empty:
        return
    quiet = []
    cells = worst_cells(results, frame)[0]
    for attack in dict.fromkeys(attack for _, attack in cells):
        hers = {
            scheme: rows
            for (scheme, one), rows in cells.items()
            if one == attack and not rows["control"].any() and rows["client_nmse_db"].notna().any()
        }
        hit = {scheme: rows for scheme, rows in hers.items() if verdict(rows) in EXPOSED}
        if not hit:
            if hers:
                quiet.append(attack)
            continue
        rows = pd.concat(hit.values())
        who, spared = listed(hit), [scheme for scheme in hers if scheme not in hit]
        if len(hit) > len(spared) + 2:
            who = "every scheme that it ran on" + (f" but {listed(spared)}" if spared else "")
        facts = []
        if rows["images_identified"].notna().any():
            facts.append(f"she identifies {span_of(rows, 'images_identified')} of the images")
            if rows["images_attributed"].max() > 0:
                facts.append(f"ties {span_of(rows, 'images_attributed')} to their clients")
            elif rows["images_exact"].max() > 0:
                facts.append(f"copies {span_of(rows, 'images_exact')} exactly")
        facts.append(f"her error on a client is {span_of(rows, 'client_sent_nmse_db')}")
        sentence = f"{attack} exposes clients of {who}: {'; '.join(facts)}."
        ideal = rows[["images_identified_ideal", "images_identified_honest"]].mean()
        if rows["client_nmse_ideal_db"].max() < EXPOSED_DB or ideal.iloc[0] > ideal.iloc[1] + 0.2:
            sentence += " It defeats the ideal aggregator too."
        yield sentence
    if quiet:
        yield f"{listed(quiet)} exposed no client of a protected scheme, which proves no privacy."


def error_against_condition(results: StoredRun, frame: pd.DataFrame) -> list[Plot]:
    frame = frame.dropna(subset=["cond_attacker", "client_sent_nmse_db"])
    series = [
        Series(
            attack,
            rows["cond_attacker"].tolist(),
            rows["client_sent_nmse_db"].tolist(),
            style="points",
        )
        for attack, rows in groups(frame[frame["client_sent_nmse_db"] > -150], "attack")
    ]
    caption = (
        "Her error on a client against the condition number of her operator, one point per scheme "
        "and trial. Exact recoveries, under −150 dB, are left out."
    )
    axes = COLUMNS["cond_attacker"].axis, COLUMNS["client_sent_nmse_db"].axis
    return (
        [Plot("condition", caption, *axes, series, wide(frame["cond_attacker"]))] if series else []
    )


def details(results: StoredRun, frame: pd.DataFrame, name: str) -> list[Table]:
    frame = attacked(frame)
    by = dict(zip(("Scheme", "Attack"), labels(frame, varying(results, frame)), strict=True))
    return [
        table
        for suffix, score in (("updates", UpdateScore), ("images", ImageScore))
        for table in score_table(
            f"{name}-{suffix}", f"{score.title}.", frame, {**by}, score.tabled(), folded=True
        )
    ]


def own_scores(results: StoredRun, frame: pd.DataFrame, name: str) -> list[Table]:
    """The columns that a plug-in declared."""
    by = dict(zip(("Scheme", "Attack"), labels(frame, varying(results, frame)), strict=True))
    shown = [one for one in results.columns if one.tabled and one.name not in COLUMNS]
    caption = " ".join(f"{one.label}: {one.meaning}." for one in shown if one.meaning)
    return score_table(f"{name}-own-scores", caption, frame, {**by}, shown)
