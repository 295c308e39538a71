"""The first screen: a question, its answer in three sentences, one exhibit, and what would help."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from secagg_bench.report.document import Block, Paragraph, Section
from secagg_bench.report.frames import groups, listed, span_of
from secagg_bench.report.sections.exposure import (
    IDENTIFIED,
    LISTENING,
    attacked,
    gets_more,
    hidden_text,
    limit_text,
    outcome,
)
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.outcome import Level, RecordsVerdict
from secagg_bench.scoring.shares import BOUND
from secagg_bench.scoring.verdicts import Verdict

MOST_SENTENCES, MOST_NAMES = 3, 4
DEFENDERS = r"^(scheme|workload|federation|dropout|measure)(\.|$)"  # the columns of a setting
NO_VERDICT = "No attack reached a verdict, so this run shows nothing about privacy."


def first_screen(
    question: str, answer: Iterable[str], exhibit: Sequence[Block], remedy: Iterable[str]
) -> Section:
    said = Paragraph(" ".join(list(answer)[:MOST_SENTENCES]), lead="Answer.")
    helps = (Paragraph(one, "" if at else "What would help.") for at, one in enumerate(remedy))
    return Section(question, [said, *exhibit, *helps])


def judged_cells(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """The cells that an attack applied to, without the control's unless there is no other."""
    protected = frame[~frame["control"].astype(bool)]
    frame = attacked(protected if len(protected) else frame)
    frame = frame[frame["verdict"] != Verdict.NOT_APPLICABLE]
    return [rows for _, rows in groups(frame, "cell", "part")]


def leaks(frame: pd.DataFrame) -> list[str]:
    """A sentence for each of the two worst kinds of outcome that occur, and one for the best."""
    cells = judged_cells(frame)
    said = list(_sentences([*_as_in_matrix(cells)]))
    said[1:1] = hidden_text(cells)
    return [*said[: MOST_SENTENCES - 1], *said[MOST_SENTENCES - 1 :][-1:]] or [NO_VERDICT]


def _as_in_matrix(cells: Sequence[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """An active attack counts as listening in the same setting, where that gets more."""
    settings = [repr(rows.filter(regex=DEFENDERS).iloc[0].tolist()) for rows in cells]
    attacks = [rows["attack"].iloc[0] for rows in cells]
    found = dict(zip(zip(settings, attacks, strict=True), cells, strict=True))
    for setting, attack, rows in zip(settings, attacks, cells, strict=True):
        listening = found.get((setting, LISTENING.get(attack)), rows)
        yield listening if gets_more(listening, rows) else rows


def _sentences(cells: Sequence[pd.DataFrame]) -> Iterator[str]:
    found = [(outcome(rows), rows) for rows in cells]

    def at(*levels: Level) -> tuple[list[pd.DataFrame], str]:
        own = [rows for one, rows in found if one.level in levels]
        return own, _where(own, cells) if own else ""

    own, where = at(Level.DATA, Level.UPDATE)
    if copied := [rows for one, rows in found if one.records is RecordsVerdict.COPIED]:
        most = max(rows["records_exact"].mean() for rows in copied)
        where += f"; up to {COLUMNS['records_exact'].fine_text(most)} of the records are copied"
    if own:
        yield f"Clients' own records or updates leak {where}."
    own, where = at(Level.IDENTIFIED)
    if own:
        alone = all(outcome(rows).verdict is Verdict.MEAN for rows in own)
        yield (
            f"{'The mean alone' if alone else 'The attacker'} identifies "
            f"{span_of(pd.concat(own), IDENTIFIED)} of the records {where}."
        )
    if where := at(Level.MORE)[1]:
        yield f"More than the mean leaks {where}."
    if where := at(Level.INCONCLUSIVE)[1]:
        yield f"The result is inconclusive {where}."
    own, where = at(Level.MEAN, Level.NOTHING)
    if own:
        untested = all(outcome(rows).records is RecordsVerdict.NOT_TESTED for rows in own)
        ending = "but the records were not tested" if untested else "which proves no privacy"
        yield f"Nothing beyond the mean was found {where}, {ending}."
    if own := at(Level.LIMITED)[0]:
        # Schemes that leak to no attack are the ones to name, if there are any.
        leaking = {rows["scheme"].iloc[0] for one, rows in found if one.level > Level.MEAN}
        own = [rows for rows in own if rows["scheme"].iloc[0] not in leaking] or own
        limit = limit_text(max(rows[BOUND].max() for rows in own))
        yield f"A proof limits the records identified to {limit} {_where(own, cells)}."


def _where(cells: Sequence[pd.DataFrame], among: Sequence[pd.DataFrame]) -> str:
    """Which schemes and attacks these cells are of. If not all pairs of them, the main attack."""
    pairs, every = (
        [(rows["scheme"].iloc[0], rows["attack"].iloc[0]) for rows in own] for own in (cells, among)
    )
    schemes, attacks = (Counter(names) for names in zip(*pairs, strict=True))
    spared = dict.fromkeys(scheme for scheme, _ in every if scheme not in schemes)
    under = f"under {listed(schemes, MOST_NAMES)}"
    if len(schemes) > len(spared) + 1 and len(schemes) >= MOST_NAMES:
        under = "under every scheme" + (f" but {listed(spared, MOST_NAMES)}" if spared else "")
    if len(cells) == sum(scheme in schemes and attack in attacks for scheme, attack in every):
        return f"{under} against {listed(attacks, MOST_NAMES)}"
    main = f"{'most often ' * (len(attacks) > 1)}against {attacks.most_common(1)[0][0]}"
    targets, tried = (
        pd.concat(rows["epsilon_target"] for rows in own if rows["scheme"].iloc[0] in schemes)
        for own in (cells, among)
    )
    if targets.notna().all() and targets.nunique() < tried.nunique():
        under += f" at a target ε of {listed(f'{one:.3g}' for one in sorted(targets))}"
    return f"in {len(cells)} of {len(among)} cells, {under}, {main}"
