"""How a claim of the paper came out."""

from collections.abc import Iterable
from typing import TypeAlias

from secagg_bench.report.document import Key, TableCell, Tone

YES, PARTLY, FITTED, NO = "reproduces", "reproduces in part", "fitted", "does not reproduce"
TONES: dict[str, Tone] = {YES: "calm", PARTLY: "mild", FITTED: "muted", NO: "severe"}
TALLIED = {YES: YES, PARTLY: "partly reproduces", FITTED: "can only fit", NO: "contradicts"}

Finding: TypeAlias = tuple[str, str]  # the outcome, and the claim with our reasons


def outcome(held: Iterable[object]) -> str:
    each = [bool(one) for one in held]
    return YES if all(each) else PARTLY if any(each) else NO


def summary(findings: Iterable[Finding]) -> list[Key]:
    ranked = sorted(findings, key=lambda finding: list(TONES).index(finding[0]))
    entries = [(TableCell(word, tone=TONES[word]), text) for word, text in ranked]
    return [Key(entries)] if entries else []
