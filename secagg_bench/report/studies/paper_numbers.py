"""Every number that section IV of the paper derives, beside ours."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from secagg_bench.base.column import Column, number
from secagg_bench.ota.feasibility import feasibility_bound
from secagg_bench.report.document import Block, Entry, Number, Paragraph, Table, TableCell, Tone
from secagg_bench.report.frames import listed, where
from secagg_bench.report.studies.paper_outcomes import FITTED, NO, Finding, outcome

D, S, T = 7850, 3925, 10
SIGMA = 0.1  # not stated in the paper
A, W = "A", "W* (paper)"
FITTING = (
    "That agreement is no evidence: the paper does not give W*, so we scaled ours to have its "
    "singular values, and these numbers follow from those."
)
TONES: dict[str, Tone] = {"yes": "calm", "within 1%": "mild", "no": "severe", "not run": "muted"}


@dataclass(frozen=True)
class Claim:
    name: str
    matrix: str
    column: str
    relation: Literal["≈", "<", "σ <"]
    stated: str  # with the paper's digits
    clients: int | None = None

    def ours(self, draws: pd.DataFrame) -> float:
        rows = where(draws, matrix=self.matrix, dimension=D, symbols=S)
        if self.clients:
            rows = where(rows, clients=self.clients, sigma=SIGMA, measure__t=T)
            rows = rows.dropna(subset="sigma_limit")  # which only unit gains have
        return float(rows[self.column].mean())

    def verdict(self, ours: float) -> str:
        """The paper rounds to the nearest digit, or towards the side on which its claim holds."""
        if math.isnan(ours):
            return "not run"
        stated, digit = float(self.stated), 10.0 ** -len(self.stated.partition(".")[2])
        low = stated - digit * {"≈": 0.5, "<": 1, "σ <": 0}[self.relation]
        if low <= ours < low + digit:
            return "yes"
        return "within 1%" if abs(ours / stated - 1) <= 0.01 else "no"


CLAIMS = (
    Claim("σ₁(A)", A, "sigma_max", "≈", "151"),
    Claim("σₛ(A)", A, "sigma_min", "≈", "26"),
    Claim("cond(A)", A, "cond_server", "≈", "5.8"),
    Claim("Remark 3's limit on σ for A", A, "sigma_limit", "σ <", "0.28", 1000),
    Claim("σ₁(W*)", W, "sigma_max", "≈", "141.47"),
    Claim("σₛ(W*)", W, "sigma_min", "≈", "141.42"),
    Claim("cond(W*)", W, "cond_server", "≈", "1.00"),
    Claim("Remark 3's limit on σ for W*", W, "sigma_limit", "σ <", "1.55", 1000),
    Claim("F₁₀ for A at M = 1,000", A, "cond_bound", "<", "9.43", 1000),
    Claim("F₁₀ for A at M = 10,000", A, "cond_bound", "<", "9.33", 10_000),
    Claim("F₁₀ for W* at M = 1,000", W, "cond_bound", "<", "1.14", 1000),
    Claim("F₁₀ for W* at M = 10,000", W, "cond_bound", "<", "1.14", 10_000),
)


def findings(draws: pd.DataFrame) -> Iterator[Finding]:
    for matrix in (A, W):
        own = (claim for claim in CLAIMS if claim.matrix == matrix)
        verdicts = {claim.name: claim.verdict(claim.ours(draws)) for claim in own}
        if not (checked := [verdict for verdict in verdicts.values() if verdict != "not run"]):
            continue
        text = (
            f"Of the {len(checked)} numbers that section IV gives for {matrix.split()[0]}, "
            f"{checked.count('yes')} agree with ours to the paper's digits."
        )
        for verdict, words in (("within 1%", "Within 1%"), ("no", "Further off")):
            if names := [name for name, found in verdicts.items() if found == verdict]:
                text += f" {words}: {listed(names)}."
        if matrix == W:
            yield NO if "no" in checked else FITTED, f"{text} {FITTING}"
        else:
            cause = "" if set(checked) == {"yes"} else " Our A is another random draw than theirs."
            yield outcome(verdict != "no" for verdict in checked), text + cause


def blocks(draws: pd.DataFrame) -> list[Block]:
    if draws.empty:
        return []
    rows: list[list[Entry]] = []
    for claim in CLAIMS:
        ours = claim.ours(draws)
        verdict = claim.verdict(ours)
        rows.append(
            [
                claim.name,
                f"{claim.relation} {claim.stated}",
                Number(ours, Column("", "", digits=4)),
                TableCell(verdict, note="fitted" if claim.matrix == W else "", tone=TONES[verdict]),
            ]
        )
    caption = (
        f"At d = {D:,}, s = {S:,}, t = {T}, σ = {SIGMA} and unit gains. “Yes” means to the paper's "
        "digits, and on the same side of an inequality. Remark 3 is taken at M = 1,000, and "
        "the paper's “≈ 1” is read as 1.00."
    )
    from_rounded = (
        feasibility_bound(sigma_max=151, sigma_min=26, gains=[1] * m, d=D, s=S, sigma=SIGMA, t=T)
        for m in (1000, 10_000)
    )
    return [
        Table("section-iv", caption, ["Quantity", "Paper", "Ours", "Agrees"], rows),
        Paragraph(
            "F₁₀ for A is sensitive to the draw of A. The paper's own rounded singular values, 151 "
            f"and 26, give {listed(map(number, from_rounded))}."
        ),
    ]
