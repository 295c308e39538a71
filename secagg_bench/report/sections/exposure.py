"""What leaked to whom: the matrix of verdicts, its findings and the scores behind it."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from secagg_bench.report.document import Plot, Series, Table, TableCell, Tone
from secagg_bench.report.frames import (
    best_test,
    by_cell,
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
from secagg_bench.scoring.catalogue import ATTACKED, COLUMNS
from secagg_bench.scoring.column import NOTHING
from secagg_bench.scoring.shares import SUSPICIOUS, TESTS, leads
from secagg_bench.scoring.updates import EXPOSED_DB
from secagg_bench.scoring.verdicts import (
    EXPOSED,
    REASSURING,
    Verdict,
    has_verdict,
    judge,
    verdict,
)
from secagg_bench.scoring.warnings import listed_in

# From the least exposure to the most.
TONES: dict[Verdict, Tone] = {
    Verdict.NOT_APPLICABLE: "muted",
    Verdict.NOTHING: "calm",
    Verdict.MEAN: "calm",
    Verdict.INCONCLUSIVE: "mild",
    Verdict.FAILED: "mild",
    Verdict.MORE: "warning",
    Verdict.UPDATE: "severe",
    Verdict.DATA: "severe",
}
HELD_BUT_LEAKED: Tone = "warning"
UNSETTLED = {
    Verdict.MORE: "gets more than the mean from",
    Verdict.INCONCLUSIVE: "is inconclusive on",
    Verdict.FAILED: "failed to run on",
}
JUDGED = (*EXPOSED, *UNSETTLED, *REASSURING)
MOST_ROWS, MOST_COLUMNS = 16, 11


def attacked(frame: pd.DataFrame) -> pd.DataFrame:
    """The cells that get a verdict."""
    return frame[
        frame["cell"].isin([key for key, rows in groups(frame, "cell") if has_verdict(rows)])
    ]


def severity(rows: pd.DataFrame) -> float:
    identified = rows[f"{best_test(rows)}_identified"].mean()
    return list(TONES).index(verdict(rows)) + (0 if pd.isna(identified) else 0.9 * identified)


def what_came_out(rows: pd.DataFrame) -> list[str]:
    """The second of a cell's two answers."""
    test, found = best_test(rows), []
    if pd.notna(rows[f"{test}_identified"].mean()):
        found.append(f"{mean_of(rows, f'{test}_identified')} identified")
        if (bound := rows["records_identified_bound"].mean()) < 1:
            found[-1] += f" (at most {math.ceil(1000 * bound) / 10:g}%)"
        elif pd.notna(bound):
            found[-1] += " (no limit proved)"
    if leads(rows, test, "attributed", "attributed_chance"):
        found.append(f"{mean_of(rows, f'{test}_attributed')} tied")
    if rows[f"{test}_exact"].sum() > 0:
        found.append(f"{mean_of(rows, f'{test}_exact')} copied")
    return found


def verdict_cell(rows: pd.DataFrame, notes: Sequence[int] = ()) -> TableCell:
    found, facts, test = verdict(rows), what_came_out(rows), best_test(rows)
    tone = TONES[found]
    if found is Verdict.UPDATE:
        worst = rows[["client_sent_nmse_worst_db", "client_part_nmse_worst_db"]].mean()
        facts.insert(0, mean_of(rows, str(worst.idxmin())))
    elif found is Verdict.MEAN and leads(rows, test, "identified", "identified_chance"):
        tone = HELD_BUT_LEAKED
    if (rows["status"] == "aborted").all():
        facts.insert(0, "round aborted")
    if notes:
        facts.append(f"note{'s' if notes[1:] else ''} {', '.join(map(str, notes))}")
    return TableCell(str(found), severity(rows), "; ".join(facts), tone)


def remarks(rows: pd.DataFrame) -> list[str]:
    """Why a cell that exposed nobody does not reassure, and its warnings."""
    found = judge(rows)
    reasons = [found.why] if found.why and found.verdict is not Verdict.DATA else []
    return [*reasons, *listed_in(rows["warnings"])]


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
    said = {key: remarks(trials) for key, trials in cells.items()}
    notes = list(dict.fromkeys(one for own in said.values() for one in own))
    shown = {
        key: verdict_cell(trials, sorted(notes.index(one) + 1 for one in said[key]))
        for key, trials in cells.items()
    }
    rows: list[list[TableCell | str]] = [
        [scheme, *(shown.get((scheme, one), NOTHING) for one in attacks)] for scheme in schemes
    ]
    caption += " Each entry says whether aggregation held, and under that what came out."
    caption += _baselines(results, frame)
    if frame["records_identified_bound"].notna().any():
        caption += " In brackets is the proven limit on any attack with that view."
    if collapsed:
        caption += " Each entry is the worst over the sweep."
    tables = [Table(name, caption, ["Scheme", *attacks], rows)]
    if notes:
        numbered = [[str(number), note] for number, note in enumerate(notes, 1)]
        tables.append(Table(f"{name}-notes", "Reasons and warnings.", ["Note", "Says"], numbered))
    return tables


def _baselines(results: StoredRun, frame: pd.DataFrame) -> str:
    """What the mean and chance identify, as a range if a sweep changes it."""
    test = best_test(frame)
    scored = frame.dropna(subset=f"{test}_identified_honest")
    # Scores on a lone target rest on too few records, so each setting quotes its widest cell.
    ranked = scored.sort_values(f"{test}_scored", ascending=False, kind="stable")
    keys = varying(results, frame)
    widest = ranked.drop_duplicates(keys) if keys else ranked.iloc[:1]
    if (quoted := scored[scored["cell"].isin(widest["cell"])]).empty:
        return ""
    honest, chance = (span_of(quoted, f"{test}_identified_{one}") for one in ("honest", "chance"))
    records = "records" if " of " in honest else "of the records"
    return (
        f" The exact mean of an honest round identifies {honest} {records} by itself, and chance "
        f"{chance}. Tied records are also traced to their client."
    )


def findings(results: StoredRun, frame: pd.DataFrame) -> Iterator[str]:
    """What each adversary got from the schemes that should protect their clients."""
    if (frame := attacked(frame)).empty:
        return
    quiet, held = [], []
    cells = worst_cells(results, frame)[0]
    for attack in dict.fromkeys(attack for _, attack in cells):
        hers = {
            scheme: rows
            for (scheme, one), rows in cells.items()
            if one == attack and not rows["control"].any() and verdict(rows) in JUDGED
        }
        found = {scheme: verdict(rows) for scheme, rows in hers.items()}
        held += [hers[scheme] for scheme in hers if found[scheme] is Verdict.MEAN]
        if hit := {scheme: hers[scheme] for scheme in hers if found[scheme] in EXPOSED}:
            yield _exposes(attack, hit, [scheme for scheme in hers if scheme not in hit])
        for kind, words in UNSETTLED.items():
            if who := [scheme for scheme in hers if found[scheme] is kind]:
                yield f"{attack} {words} {listed(who)}."
        if hers and set(found.values()) <= set(REASSURING):
            quiet.append(attack)
    if quiet:
        yield f"{listed(quiet)} exposed no client of a protected scheme, which proves no privacy."
    test = best_test(frame)
    if held := [rows for rows in held if leads(rows, test, "identified", "identified_chance")]:
        yield (
            "The mean is not private: in cells that gave away only the mean, it identifies "
            f"{span_of(pd.concat(held), f'{test}_identified')} of the records."
        )


def _exposes(attack: str, hit: dict[str, pd.DataFrame], spared: Sequence[str]) -> str:
    rows, who = pd.concat(hit.values()), listed(hit)
    if len(hit) > len(spared) + 2:
        who = "every scheme that it ran on" + (f" but {listed(spared)}" if spared else "")
    facts, test = [], best_test(rows)
    if rows[f"{test}_identified"].notna().any():
        facts.append(f"she identifies {span_of(rows, f'{test}_identified')} of the records")
    if leads(rows, test, "attributed", "attributed_chance"):
        facts.append(f"ties {span_of(rows, f'{test}_attributed')} to their clients")
    if rows[f"{test}_exact"].max() > 0:
        facts.append(f"copies {span_of(rows, f'{test}_exact')} exactly")
    facts.append(f"her error on a client is {span_of(rows, 'client_sent_nmse_db')}")
    sentence = f"{attack} exposes clients of {who}: {'; '.join(facts)}."
    gains = (rows[f"{one}_identified_ideal"] - rows[f"{one}_identified_honest"] for one in TESTS)
    ideal = any(gain.mean() > SUSPICIOUS for gain in gains)
    if ideal or rows["client_nmse_ideal_db"].max() < EXPOSED_DB:
        sentence += " It defeats the ideal aggregator too."
    return sentence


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
    by = by_cell(results, frame)
    under = f", under {listed(frame['scheme'])}." if len(frame) else ""
    return [
        table
        for score in ATTACKED
        for table in score_table(
            f"{name}-{score.title.split()[-1]}",
            score.title + under,
            frame,
            by,
            score.tabled(),
            folded=True,
        )
    ]


def own_scores(results: StoredRun, frame: pd.DataFrame, name: str) -> list[Table]:
    """The columns that a plug-in declared."""
    by = by_cell(results, frame)
    shown = [one for one in results.columns if one.tabled and one.name not in COLUMNS]
    caption = " ".join(f"{one.label}: {one.meaning}." for one in shown if one.meaning)
    return score_table(f"{name}-own-scores", caption, frame, by, shown)
