"""What leaked to whom: the matrix of outcomes, and the scores behind it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from secagg_bench.base.column import NOTHING
from secagg_bench.base.intervals import pooled_share
from secagg_bench.report.document import Block, Entry, Scale, Table, TableCell, Tone
from secagg_bench.report.frames import (
    by_cell,
    groups,
    has_radio,
    labels,
    listed,
    mean_cell,
    mean_of,
    score_table,
    suited,
    varying,
)
from secagg_bench.report.sections.service import undisturbed
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import ATTACKED, COLUMNS
from secagg_bench.scoring.outcome import Level, Outcome, RecordsVerdict
from secagg_bench.scoring.shares import BOUND, leads
from secagg_bench.scoring.verdicts import MEANINGS, Verdict
from secagg_bench.scoring.warnings import listed_in

SCALE: dict[Level, tuple[Tone, str]] = {
    Level.DATA: ("severe", "a client's data, or copied"),
    Level.UPDATE: ("grave", "a client's update"),
    Level.IDENTIFIED: ("warning", "identified"),
    Level.MORE: ("notable", "more than the mean"),
    Level.INCONCLUSIVE: ("mild", "inconclusive"),
    Level.MEAN: ("neutral", "only the mean, or not tested"),
    Level.LIMITED: ("guarded", "limited by a proof"),
    Level.NOTHING: ("calm", "nothing found"),
    Level.NOT_APPLICABLE: ("muted", ""),
}
# An adversary who interferes could also just listen.
LISTENING = {"pilot_spoofing": "eavesdropper"} | dict.fromkeys(
    (
        *("collusion", "late_client", "split_view", "fake_keys", "channel_lie"),
        *("imprint", "trap_weights", "model_inconsistency", "disaggregation"),
    ),
    "curious_server",
)
OUTSIDERS = ("eavesdropper", "eavesdropper_array")
IDENTIFIED = "records_identified"
# What an opened cell lists, each with its controls.
OPENED = (
    *(COLUMNS[name] for name in (IDENTIFIED, "records_attributed", "records_exact")),
    replace(COLUMNS["client_nmse_worst_db"], label="Error on the worst-off client"),
)
MEASURES = (
    replace(COLUMNS["cond_attacker"], label="Eavesdropper's condition number"),
    replace(COLUMNS["client_sent_nmse_db"], label="Eavesdropper's error on a client"),
)
MOST_ROWS, MOST_COLUMNS = 16, 11


def attacked(frame: pd.DataFrame) -> pd.DataFrame:
    """The cells that have a verdict, or whose records were tested."""
    judged = frame["verdict"].astype(bool) | frame["records_scored"].notna()
    return frame[frame["cell"].isin(frame["cell"][judged])]


def outcome(rows: pd.DataFrame) -> Outcome:
    """As the run was read, unless the rows pool the cells of several seeds."""
    if rows["cell"].nunique() > 1:
        return Outcome.of(rows)
    verdict, records, why = (
        rows[name].iloc[0] for name in ("verdict", "records_verdict", "verdict_reason")
    )
    return Outcome(Verdict(verdict) if verdict else None, RecordsVerdict(records), why)


def severity(rows: pd.DataFrame) -> float:
    """The level, and within it the shares of records that came out."""
    shares = (rows[name].fillna(0).mean() for name in ("records_exact", IDENTIFIED))
    return float(outcome(rows).level + 0.45 * sum(shares))


def rounded_up(limit: float) -> float:
    """To a tenth of a point, as befits an upper bound."""
    return math.ceil(round(1000 * limit, 6)) / 1000


def limit_text(limit: float) -> str:
    return f"{100 * rounded_up(limit):g}%"


def guess_text(rows: pd.DataFrame) -> str:
    """What the line-ups' size leaves to chance. Earlier formats had line-ups of 100 only."""
    sizes = rows["line_up_size"].groupby(rows["cell"]).mean().dropna().tolist() or [100]
    chance, size = COLUMNS[IDENTIFIED].span([1 / one for one in sizes]), COLUMNS["line_up_size"]
    return f"A guess identifies {chance} of the records, in line-ups of {size.span(sizes)}."


def hidden_text(cells: Sequence[pd.DataFrame]) -> Iterator[str]:
    """Of the cell that infers the hidden column best, beyond what the population gives away."""
    names = "hidden_right", "hidden_right_others"
    if tested := [rows for rows in cells if rows[names[0]].notna().any()]:
        rows = max(tested, key=lambda one: (one[names[0]] - one[names[1]]).mean())
        own, others = (pooled_share(rows[name], rows["records_scored"]) for name in names)
        yield (
            f"Under {rows['scheme'].iloc[0]}, {rows['attack'].iloc[0]} infers the hidden column "
            f"for {own.value:.0%} of the clients' rows and {others.value:.0%} of rows that nobody "
            f"held, which is {'a leak' if own.low > others.high else 'no clear excess'}."
        )


def answers(rows: pd.DataFrame) -> list[str]:
    """A cell's two answers, the worse first, with the number that decided."""
    found = outcome(rows)
    records = ""
    if found.records is RecordsVerdict.COPIED:
        records = f"{mean_of(rows, 'records_exact')} copied"
    elif found.records is RecordsVerdict.LIMITED:
        records = f"limited to {limit_text(rows[BOUND].max())}"
    elif found.verdict is Verdict.DATA and leads(
        rows, "records", "attributed", "attributed_chance"
    ):
        records = f"{mean_of(rows, 'records_attributed')} attributed"
    elif found.records is RecordsVerdict.IDENTIFIED and rows[IDENTIFIED].notna().any():
        records = f"{mean_of(rows, IDENTIFIED)} identified"
    elif found.records is RecordsVerdict.NONE_FOUND and rows[BOUND].max() < 1:
        records = f"weak limit: {limit_text(rows[BOUND].max())}"
    return [one if one is found.verdict else records or one for one in found.answers]


def verdict_cell(rows: pd.DataFrame) -> TableCell:
    level, (text, *facts) = outcome(rows).level, answers(rows)
    if (rows["status"] == "aborted").all():
        facts.append("round aborted")
    more = list(_opened(rows))
    return TableCell(text, severity(rows), "; ".join(facts), SCALE[level][0], rank=level, more=more)


def _opened(rows: pd.DataFrame) -> Iterator[str]:
    found = outcome(rows)
    if found.verdict:
        yield found.why or MEANINGS[found.verdict]
    for column in (one for one in OPENED if rows[one.name].notna().any()):
        beside = [*map(column.on, column.controls), COLUMNS.get(f"{column.name}_chance")]
        controls = "; ".join(
            f"{one.label.lower()}, {one.mean_text(rows)}"
            for one in beside
            if one and rows[one.name].notna().any()
        )
        yield f"{column.label}: {column.mean_text(rows)}{controls and f' ({controls})'}."
    yield from hidden_text([rows])
    if rows["epsilon"].notna().any():
        yield f"ε spent: {COLUMNS['epsilon'].text(rows['epsilon'].max())}."
    if (limit := rows[BOUND].max()) < 1:
        yield f"{COLUMNS[BOUND].label}: {limit_text(limit)}."
    yield from listed_in([*rows["reason"], *rows["warnings"]])


def scale() -> Scale:
    steps = [TableCell(words, tone=tone, rank=level) for level, (tone, words) in SCALE.items()]
    return Scale(steps[:-1])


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


def matrix(
    results: StoredRun,
    frames: Sequence[tuple[str, pd.DataFrame]],
    caption: str,
    measures: bool = False,
) -> list[Block]:
    """Schemes against attacks, and the key. Each frame's rows carry the note that it comes with.

    With `measures`, a row opens with the eavesdropper's numbers and the server's error.
    """
    lines: dict[TableCell, dict[str, pd.DataFrame]] = {}
    collapsed, others = False, not results.full["control"].all()
    for note, frame in frames:
        if len(frame := attacked(frame)):
            cells, swept = worst_cells(results, frame)
            collapsed |= swept
            for (scheme, attack), trials in cells.items():
                role = "the control" if trials["control"].all() and others else ""
                line = lines.setdefault(TableCell(scheme, note=note or role), {})
                line[attack] = max(trials, line.get(attack, trials), key=severity)
    if not lines:
        return []
    attacks = list(dict.fromkeys(attack for line in lines.values() for attack in line))
    numbers = _measures(results, list(lines.values())) if measures else {}
    rows: list[list[Entry]] = [
        [name, *(one[at] for one in numbers.values()), *(_entry(line, one) for one in attacks)]
        for at, (name, line) in enumerate(lines.items())
    ]
    caption += " The worse of a cell's two answers is on top."
    if any(one[BOUND].notna().any() for line in lines.values() for one in line.values()):
        caption += " " + guess_text(pd.concat(one for _, one in frames))
    if collapsed:
        caption += " Each cell is the worst over the sweep."
    return [Table("verdicts", caption, ["Scheme", *numbers, *attacks], rows), scale()]


def gets_more(listening: pd.DataFrame, active: pd.DataFrame) -> bool:
    """What listening leaks carries over to an active attack, but a limit proved for it does not."""
    level = outcome(active).level
    return bool(level) and outcome(listening).level > max(level, Level.MEAN)


def _entry(line: Mapping[str, pd.DataFrame], attack: str) -> Entry:
    if attack not in line:
        return NOTHING
    own, name = verdict_cell(line[attack]), LISTENING.get(line[attack]["attack"].iloc[0], "")
    if name not in line or not gets_more(line[name], line[attack]):
        return own
    more = [f"Listening gets more, as {name} shows. This attack itself: {own.text}.", *own.more]
    return replace(verdict_cell(line[name]), note=f"as {name}", more=more)


def _measures(
    results: StoredRun, lines: Sequence[Mapping[str, pd.DataFrame]]
) -> dict[str, list[Entry]]:
    """Columns for these rows: of the first eavesdropper in each, and of an undisturbed round."""
    server = COLUMNS["mean_nmse_db"]
    columns = [*MEASURES[not has_radio(results) :], server]
    found: dict[str, list[Entry]] = {one.label: [] for one in columns}
    for line in lines:
        outsiders = (one for one in line.values() if one["attack"].iloc[0] in OUTSIDERS)
        heard = next(outsiders, results.full.iloc[:0])
        for column in columns:
            rows = undisturbed(pd.concat(line.values())) if column is server else heard
            number = mean_cell(column, rows)
            found[column.label].append(replace(number, interval=None) if len(rows) else NOTHING)
    return {label: own for label, own in found.items() if set(own) != {NOTHING}}


def details(results: StoredRun, frame: pd.DataFrame, name: str) -> Iterator[Table]:
    frame = attacked(frame)
    by = by_cell(results, frame)
    for score in ATTACKED if len(frame) else ():
        caption = f"{score.title}, under {listed(frame['scheme'])}."
        columns = suited(results, score.tabled())
        yield from score_table(f"{name}-{score.title}", caption, frame, by, columns, True)


def own_scores(results: StoredRun, frame: pd.DataFrame, name: str) -> list[Table]:
    """The columns that a plug-in declared."""
    if not (shown := [one for one in results.columns if one.tabled and one.name not in COLUMNS]):
        return []
    caption = " ".join(f"{one.label}: {one.meaning}." for one in shown if one.meaning)
    return score_table(f"{name}-own-scores", caption, frame, by_cell(results, frame), shown)
