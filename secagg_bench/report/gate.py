"""Whether a stored run passes, for CI."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

import pandas as pd

from secagg_bench.base.checks import suggest
from secagg_bench.base.dotted import flatten
from secagg_bench.base.errors import InputError
from secagg_bench.report.frames import mean_of, value_text
from secagg_bench.report.render.text import one_line
from secagg_bench.results.store import Entry
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import LABELS, TEXTS
from secagg_bench.scoring.outcome import Level, Outcome, RecordsVerdict
from secagg_bench.scoring.poisoning import harms
from secagg_bench.scoring.shares import BOUND, are_copied, are_identified, are_limited
from secagg_bench.scoring.verdicts import REASSURING, Verdict, crashed
from secagg_bench.scoring.warnings import contradictions, listed_in

OUTCOMES = ("passed", "FAILED", "skipped")
SPENT = ("epsilon", "epsilon_analytic")  # a guarantee is as weak as its worst trial
NOTHING_JUDGED = "No cell was judged. Run an attack on a scheme other than the control."


@dataclass(frozen=True)
class Limit:
    side: str  # "max" or "min"
    column: str
    value: float

    def __str__(self) -> str:
        return f"{self.side}.{self.column}={self.value:.10g}"

    def is_passed_by(self, mean: float) -> bool:
        """The mean of equal trials may be off in its last digit."""
        beyond = mean > self.value if self.side == "max" else mean < self.value
        return beyond and not math.isclose(mean, self.value, rel_tol=1e-12)


@dataclass(frozen=True)
class Ruling:
    cell: str
    outcome: Literal["passed", "FAILED", "skipped"]
    why: str = ""
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Gate:
    rulings: Sequence[Ruling]
    notes: Sequence[str]

    def count(self, outcome: str) -> int:
        return sum(one.outcome == outcome for one in self.rulings)

    @property
    def passed(self) -> bool:
        return self.count("passed") > 0 and not self.count("FAILED")

    @property
    def is_empty(self) -> bool:
        return self.count("skipped") == len(self.rulings)

    def lines(self) -> Iterator[str]:
        for outcome in ("skipped", "FAILED"):
            for one in self.rulings:
                if one.outcome == outcome:
                    yield one_line(f"{outcome} {one.cell}: {one.why}")
        yield from (one_line(f"Note: {note}") for note in self.notes)
        yield self.line

    @property
    def line(self) -> str:
        counts = ", ".join(f"{self.count(one)} {one.lower()}" for one in OUTCOMES)
        ending = f" {NOTHING_JUDGED}" if self.is_empty else ""
        return f"The gate {'passes' if self.passed else 'fails'}: {counts}.{ending}"

    def junit(self) -> bytes:
        rulings = [*self.rulings]
        if self.is_empty:
            rulings.append(Ruling("the run", "FAILED", NOTHING_JUDGED))
        root = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(root, "testsuite", name="secagg-bench gate", errors="0")
        suite.set("tests", str(len(rulings)))
        suite.set("failures", str(self.count("FAILED") + self.is_empty))
        suite.set("skipped", str(self.count("skipped")))
        for one in rulings:
            case = ElementTree.SubElement(suite, "testcase", classname="gate", name=_xml(one.cell))
            if one.outcome != "passed":
                tag = "failure" if one.outcome == "FAILED" else "skipped"
                ElementTree.SubElement(case, tag, message=_xml(one.why))
            if one.warnings:
                ElementTree.SubElement(case, "system-out").text = "\n".join(map(_xml, one.warnings))
        ElementTree.indent(root)
        return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def gate(results: StoredRun, limits: Sequence[Limit] = ()) -> Gate:
    frame = results.full
    _check_columns(results, limits)
    rulings, notes = [], list(_idle(results, limits))
    for entry in {entry.key: entry for entry in results.manifest.cells}.values():
        rows = frame[(frame["cell"] == entry.key) & (frame["part"] == entry.part)]
        ruling = _rule(_name(results, entry), entry, rows, limits)
        rulings.append(ruling)
        if ruling.outcome != "passed":
            continue
        if ruling.why:
            notes.append(f"{ruling.cell}: {ruling.why}")
        if absent := [one.column for one in limits if rows[one.column].isna().all()]:
            notes.append(f"{ruling.cell} has no {', '.join(dict.fromkeys(absent))} to limit.")
    return Gate(rulings, list(dict.fromkeys(notes)))


def _rule(name: str, entry: Entry, rows: pd.DataFrame, limits: Sequence[Limit]) -> Ruling:
    if entry.control:
        return Ruling(name, "skipped", "It is the control.")
    if rows.empty:
        return Ruling(name, "FAILED", "It is missing. Repeat the run's command.")
    if (rows["status"] == "not_applicable").all():
        return Ruling(name, "skipped", f"It is not applicable. {rows['reason'].iloc[0]}")
    warnings = listed_in(rows["warnings"])
    # Whether a limit is met is the business of the limit itself.
    allowed = {one.column for one in limits if one.side == "max" and rows[one.column].notna().any()}
    found = Outcome.of(rows, copies_count="records_exact" not in allowed or not are_copied(rows))
    if faults := [*_leaks(rows, found, allowed), *_poisoned(rows, limits), *_faults(rows, limits)]:
        return Ruling(name, "FAILED", " ".join(faults), warnings)
    untested = found.records is RecordsVerdict.NOT_TESTED
    judged = (
        found.verdict
        or found.records is RecordsVerdict.LIMITED
        or entry.config["attack"]["name"] == "none"
        or rows[["epsilon_lower", *(one.column for one in limits)]].notna().any(axis=None)
    )
    if not judged:
        return Ruling(name, "skipped", "It has no verdict, and no limit applies to it.", warnings)
    return Ruling(name, "passed", "records not tested." if untested else "", warnings)


def _leaks(rows: pd.DataFrame, found: Outcome, allowed: set[str]) -> Iterator[str]:
    """Each answer that is worse than "only the mean", unless the user set a limit for it."""
    if found.level > Level.MEAN:
        if found.verdict is Verdict.MORE:
            if BOUND not in allowed and not are_limited(rows):
                yield f'Its verdict is "{found.verdict}", which passes only within a max.{BOUND}.'
        elif found.verdict not in (None, *REASSURING, Verdict.FAILED):
            yield f'Its verdict is "{found.verdict}". {found.why}'.strip()
        for words, column, holds in (
            ("copied", "records_exact", found.records is RecordsVerdict.COPIED),
            ("identified", "records_identified", are_identified(rows) and not are_limited(rows)),
        ):
            if holds and column not in allowed:
                share = f" ({mean_of(rows, column)})" if rows[column].notna().any() else ""
                yield f"Records were {words}{share}, which passes only within a max.{column}."
    had_records = rows[["records_scored", "records_exact"]].notna().any(axis=None)
    if found.records is RecordsVerdict.NOT_TESTED and had_records:
        count = rows["records_scored"].sum()
        yield (
            f"{count:.0f} records are too few to tell a leak from chance. Run more trials."
            if count and not crashed(rows)
            else f"The test of its records could not run. {rows['warnings'].iloc[0]}".strip()
        )


def _poisoned(rows: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[str]:
    for column in harms(rows):
        side = "min" if column == "accuracy" else "max"
        if not any((one.side, one.column) == (side, column) for one in limits):
            yield (
                f"Poisoners took {column} from {mean_of(rows, f'{column}_unpoisoned')} to "
                f"{mean_of(rows, column)}, which passes only within a {side}.{column}."
            )


def _faults(rows: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[str]:
    yield from contradictions(rows)
    for status in ("failed", "aborted"):
        if len(hit := rows[rows["status"] == status]):
            yield f"{len(hit)} of {len(rows)} trials {status}: {hit['reason'].iloc[0]}"
    for limit in limits:
        worst = limit.column in SPENT and limit.side == "max"
        value = float(rows[limit.column].max() if worst else rows[limit.column].mean())
        if worst and rows[list(SPENT)].isna().all(axis=None):
            yield f"It has no guarantee, so its ε is past {limit}."
        elif limit.is_passed_by(value):
            yield f"Its {'' if worst else 'mean '}{limit.column} is {value:.4g}, past {limit}."
        elif worst and _may_lack_noise(rows):
            yield (
                "Poisoners and dropouts add no noise, and with no attack its ε is only the target. "
                "Run attack=curious_server, or curious_client if the server is trusted."
            )


def _may_lack_noise(rows: pd.DataFrame) -> bool:
    """Whether its ε relies on others, some of whom were absent, and no view was accounted."""
    absent = rows.reindex(columns=["poisoners", "dropout.rate"]).gt(0).any(axis=None)
    unaccounted = rows["epsilon_analytic"].isna().all()
    return bool(absent and unaccounted and rows["trusts"].ne("nobody").any())


def _check_columns(results: StoredRun, limits: Sequence[Limit]) -> None:
    """A limit that nothing could pass must not look as if it were met."""
    table, frame = results.table, results.full
    scores = [name for name in table if name not in (*LABELS, *TEXTS, *results.swept)]
    numeric = [str(name) for name in scores if pd.api.types.is_numeric_dtype(table[name])]
    finished = frame["status"] == "ok"
    judged = frame[~frame["control"].astype(bool)]
    for column in (one.column for one in limits):
        if column not in table:
            hint = suggest(column, numeric, [name for name in numeric if table[name].notna().any()])
            raise InputError(f"Unknown column {column!r}. {hint}")
        if column not in numeric:
            raise InputError(f"The column {column!r} holds no scores, so it can have no limit.")
        # Where nothing finished, the column is empty for that reason, which is the fault to name.
        for rows in (frame, judged):
            if finished[rows.index].any() and rows[column].isna().all():
                raise InputError(
                    f"The column {column!r} is empty in every cell to be judged, so its limit "
                    "would check nothing. Remove it, or run what fills it."
                )


def _idle(results: StoredRun, limits: Sequence[Limit]) -> Iterator[str]:
    shares = [column.name for column in results.columns if column.unit == "%"]
    for limit in limits:
        if limit.column in shares and limit.side == "max" and limit.value > 1:
            yield f"{limit} always holds, since the column is a fraction from 0 to 1."


def _name(results: StoredRun, entry: Entry) -> str:
    """With all that tells it from the run's other cells."""
    cells, settings = results.manifest.cells, flatten(entry.config)
    words = [f"{key}={value_text(settings[key])}" for key in results.swept if key in settings]
    for group in ("workload", "measure"):
        if len({one.config[group]["name"] for one in cells}) > 1:
            words.append(f"{group}={settings[f'{group}.name']}")
    if len({one.part for one in cells}) > 1:
        words.append(f"in {entry.part}")
    name = f"{settings['scheme.name']} against {settings['attack.name']}"
    return f"{name} ({', '.join(words)})" if words else name


def _xml(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "?", one_line(text))
