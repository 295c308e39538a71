"""What leaked to whom: the matrix of verdicts, its findings, galleries and the scores behind it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from secagg_bench.experiment.results import Results
from secagg_bench.report.document import Cell, Gallery, GalleryRow, Plot, Series, Table, Tone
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
from secagg_bench.report.metrics import METRICS, NOTHING
from secagg_bench.scoring.verdicts import Verdict, has_verdict, verdict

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
MOST_ROWS, MOST_COLUMNS = 14, 11


def attacked(frame: pd.DataFrame) -> pd.DataFrame:
    """The cells that get a verdict."""
    return frame[
        frame["cell"].isin([key for key, rows in groups(frame, "cell") if has_verdict(rows)])
    ]


def severity(rows: pd.DataFrame) -> float:
    identified = rows["images_identified"].mean()
    return list(TONES).index(verdict(rows)) + (0 if pd.isna(identified) else 0.9 * identified)


def verdict_cell(rows: pd.DataFrame) -> Cell:
    found, note = verdict(rows), ""
    tone = TONES[found]
    if found is Verdict.DATA:
        note = f"{mean_of(rows, 'images_identified')} of images"
        # More than the mean gives away, but no update and not most of the images.
        tone = tone if rows["images_identified"].mean() >= 0.5 else "warning"
    elif found is Verdict.UPDATE:
        note = mean_of(rows, "client_sent_nmse_worst_db")
    elif (rows["status"] == "aborted").all():
        note = "round aborted"
    elif rows["images_identified"].notna().any():
        note = f"{mean_of(rows, 'images_identified')} of images"
    return Cell(str(found), severity(rows), note, tone)


def worst_cells(
    results: Results, frame: pd.DataFrame
) -> tuple[dict[tuple[str, str], pd.DataFrame], bool]:
    """Trials by scheme and attack. Of a sweep too large to show, the worst setting; then True."""
    schemes, attacks = labels(frame, varying(results, frame))
    cells = dict(groups(frame, schemes, attacks))
    if schemes.nunique() <= MOST_ROWS and attacks.nunique() <= MOST_COLUMNS:
        return cells, False
    ranked = sorted(cells.values(), key=severity)
    worst = {(rows["scheme"].iloc[0], rows["attack"].iloc[0]): rows for rows in ranked}
    return {key: worst[key] for key, _ in groups(frame, "scheme", "attack")}, True


def matrix(results: Results, frame: pd.DataFrame, name: str, caption: str) -> list[Table]:
    if (frame := attacked(frame)).empty:
        return []
    cells, collapsed = worst_cells(results, frame)
    schemes, attacks = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    rows: list[list[Cell | str]] = [
        [scheme]
        + [
            verdict_cell(cells[scheme, one]) if (scheme, one) in cells else NOTHING
            for one in attacks
        ]
        for scheme in schemes
    ]
    if frame["images_identified_honest"].notna().any():
        caption += (
            f" The exact mean of an honest round identifies {span_of(frame, 'images_identified_honest')} "
            f"of the images by itself, and chance {mean_of(frame, 'images_identified_chance')}."
        )
    if collapsed:
        caption += " Each entry is the worst over the sweep."
    return [Table(name, caption, ["Scheme", *attacks], rows)]


def findings(results: Results, frame: pd.DataFrame) -> Iterator[str]:
    """One sentence for each adversary who exposed a client of a scheme that should protect it."""
    if (frame := attacked(frame)).empty:
        return
    quiet = []
    cells = worst_cells(results, frame)[0]
    for attack in dict.fromkeys(attack for _, attack in cells):
        hers = {
            scheme: rows
            for (scheme, one), rows in cells.items()
            if one == attack and scheme != "plain" and rows["client_nmse_db"].notna().any()
        }
        hit = {
            s: rows for s, rows in hers.items() if verdict(rows) in (Verdict.DATA, Verdict.UPDATE)
        }
        if not hit:
            quiet += [attack] * bool(hers)
            continue
        rows = pd.concat(hit.values())
        who = "every scheme" if len(hit) == len(hers) > 2 else listed(hit)
        facts = [f"her error on a client is {span_of(rows, 'client_sent_nmse_db')}"]
        if rows["images_identified"].notna().any():
            facts.insert(0, f"she identifies {span_of(rows, 'images_identified')} of the images")
        sentence = f"{attack} exposes clients of {who}: {listed(facts)}."
        if (rows["client_nmse_db"] - rows["client_nmse_ideal_db"]).mean() > -0.5 and (
            rows["images_identified_ideal"].mean() >= rows["images_identified"].mean() - 0.02
        ):
            sentence += " The ideal aggregator does no better."
        yield sentence
    if quiet:
        yield f"{listed(quiet)} exposed no client of a protected scheme. That is no proof of privacy."


def galleries(results: Results, frame: pd.DataFrame, name: str, caption: str = "") -> list[Gallery]:
    """For each adversary, private images above her reconstructions under each scheme."""
    if (frame := attacked(frame)).empty:
        return []
    shown: dict[str, list[GalleryRow]] = {}
    private: dict[str, np.ndarray] = {}
    for (scheme, attack), rows in worst_cells(results, frame)[0].items():
        if not (images := results.trials[rows["cell"].iloc[0]][0].images):
            continue
        if attack not in private or not np.array_equal(private[attack], images["private"]):
            private[attack] = images["private"]
            shown.setdefault(attack, []).append(GalleryRow("private", images["private"]))
        label = f"{scheme} ({mean_of(rows, 'images_identified')})"
        shown[attack].append(GalleryRow(label, images["recovered"]))
    words = "The first trial's first images, each above the reconstruction matched to it."
    return [
        Gallery(f"{name}-{attack}", f"{attack}. {caption or words} In brackets: identified.", rows)
        for attack, rows in shown.items()
    ]


def error_against_condition(results: Results, frame: pd.DataFrame) -> list[Plot]:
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
    axes = METRICS["cond_attacker"].axis, METRICS["client_sent_nmse_db"].axis
    return [Plot("condition", caption, *axes, series, wide(frame["cond_attacker"]))] * bool(series)


def details(results: Results, frame: pd.DataFrame, name: str) -> list[Table]:
    frame = attacked(frame)
    by = dict(zip(("Scheme", "Attack"), labels(frame, varying(results, frame)), strict=True))
    updates = ["cond_server", "cond_attacker", "attacker_rank", "attacker_mean_nmse_db"]
    updates += ["client_sent_nmse_db", "client_sent_nmse_worst_db"]
    updates += ["client_nmse_db", "client_nmse_ideal_db"]
    images = [f"images_identified{control}" for control in ("", "_plain", "_ideal", "_chance")]
    images += ["images_attributed", "images_exact", "psnr_db", "psnr_baseline_db"]
    images += ["label_overlap", "label_overlap_baseline"]
    return [
        *score_table(f"{name}-updates", "Scores on updates.", frame, {**by}, updates, folded=True),
        *score_table(f"{name}-images", "Scores on images.", frame, {**by}, images, folded=True),
    ]
