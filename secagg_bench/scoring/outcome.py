"""A cell's two answers, and the one scale on which the worse of them leads."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING

from secagg_bench.scoring import shares, warnings
from secagg_bench.scoring.verdicts import Verdict, crashed, has_verdict, judge

if TYPE_CHECKING:
    import pandas as pd


class RecordsVerdict(enum.StrEnum):
    COPIED = "copied"
    LIMITED = "limited"
    IDENTIFIED = "identified"
    NONE_FOUND = "none found"
    NOT_TESTED = "not tested"


class Level(enum.IntEnum):
    """From the best to the worst."""

    NOT_APPLICABLE = 0
    NOTHING = 1
    LIMITED = 2
    MEAN = 3
    INCONCLUSIVE = 4
    MORE = 5
    IDENTIFIED = 6
    UPDATE = 7
    DATA = 8


_VERDICT_LEVELS = {one: Level[one.name] for one in Verdict if one is not Verdict.FAILED} | {
    Verdict.FAILED: Level.INCONCLUSIVE
}
_RECORDS_LEVELS = {
    RecordsVerdict.COPIED: Level.DATA,
    RecordsVerdict.IDENTIFIED: Level.IDENTIFIED,
    RecordsVerdict.NOT_TESTED: Level.MEAN,
    RecordsVerdict.LIMITED: Level.LIMITED,
    RecordsVerdict.NONE_FOUND: Level.NOTHING,
}


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict | None  # None where nobody tried to recover updates, or no check ran
    records: RecordsVerdict
    why: str = ""  # the verdict's reason

    @classmethod
    def of(cls, trials: pd.DataFrame, copies_count: bool = True) -> Outcome:
        records = records_verdict(trials, copies_count)
        if not has_verdict(trials):
            return cls(None, records)
        found = judge(trials, copies_count)
        return cls(found.verdict, records, found.why)

    @property
    def level(self) -> Level:
        """The worse of the two answers. Colours, the terminal, summaries and the gate follow it."""
        if self.verdict is Verdict.NOT_APPLICABLE:
            return Level.NOT_APPLICABLE
        records = _RECORDS_LEVELS[self.records]
        if self.verdict is None:  # with no controls, finding nothing shows nothing
            return Level.MEAN if records is Level.NOTHING else records
        if self.verdict is Verdict.MORE and records is Level.LIMITED:
            return records
        return max(_VERDICT_LEVELS[self.verdict], records)

    @property
    def answers(self) -> list[str]:
        """In words, the one that leads first."""
        if self.verdict is Verdict.NOT_APPLICABLE:
            return [self.verdict]
        records = f"records {self.records}"
        if self.records is RecordsVerdict.NONE_FOUND:
            records = "no records found"
        if self.verdict is None:
            return [records]
        leads = _VERDICT_LEVELS[self.verdict] is self.level
        if leads and self.records is not RecordsVerdict.COPIED:
            return [self.verdict, records]
        return [records, self.verdict]


def records_verdict(trials: pd.DataFrame, copies_count: bool = True) -> RecordsVerdict:
    """What became of the records, from the rows of one cell."""
    if copies_count and shares.are_copied(trials):
        return RecordsVerdict.COPIED
    if shares.are_limited(trials):
        return RecordsVerdict.LIMITED
    if shares.are_identified(trials):
        return RecordsVerdict.IDENTIFIED
    untested = crashed(trials) or shares.are_too_few(trials)
    return RecordsVerdict.NOT_TESTED if untested else RecordsVerdict.NONE_FOUND


def derived(trials: pd.DataFrame) -> dict[str, str]:
    """The columns of words that follow from the rows of one cell, whenever a run is read."""
    found = Outcome.of(trials)
    said = [*warnings.listed_in(trials["warnings"]), *warnings.of_cell(trials, found.verdict)]
    return {
        "verdict": str(found.verdict or ""),
        "verdict_reason": found.why,
        "records_verdict": str(found.records),
        "warnings": warnings.joined(said),
    }
