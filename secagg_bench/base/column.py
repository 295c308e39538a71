"""How a column of results is named and written."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.base.checks import check_choice
from secagg_bench.base.intervals import Interval, mean_interval

if TYPE_CHECKING:
    import pandas as pd

NOTHING = "–"
FEW = 10
SMALL_SHARE = 0.005  # which a whole percentage would round to nothing
CONTROLS = {
    "ideal": "On the ideal aggregator",
    "plain": "With no protection",
    "honest": "From an honest mean",
}


def number(value: float, digits: int = 3) -> str:
    """`digits` significant figures, with separators and a true minus sign."""
    if math.isnan(value):
        return NOTHING
    if math.isinf(value):
        return "∞"
    rounded = float(f"{value:.{digits}g}")
    text = f"{rounded:,.0f}" if 1000 <= abs(rounded) < 1e9 else f"{rounded + 0:.{digits}g}"
    return text.replace("-", "−")


@dataclass(frozen=True)
class Column:
    """A column of results.csv. Tables, plots and the manual's list come from this alone."""

    name: str
    label: str
    meaning: str = ""
    unit: str = ""  # "dB", "%" (of a fraction), "count", "signed" or "" (any positive quantity)
    digits: int = 3
    controls: Sequence[str] = ()  # on which it is measured again
    heading: str = ""  # a short label, which puts it in the terminal's table and in sweeps' plots
    tabled: bool = True  # in the report's table of its score
    of: str = ""  # for a share, the column that counts the whole
    least: float = 0  # that a positive quantity can be, and so its interval
    most: float | None = None  # likewise

    def __post_init__(self) -> None:
        check_choice("unit", self.unit, ("dB", "%", "count", "signed", ""))
        for control in self.controls:
            check_choice("control", control, CONTROLS)

    @property
    def axis(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit in ("dB", "%") else self.label

    @property
    def scale(self) -> float:
        return 100 if self.unit == "%" else 1

    @property
    def suffix(self) -> str:
        return {"dB": " dB", "%": "%"}.get(self.unit, "")

    @property
    def places(self) -> int | None:
        """After the decimal point. None where `digits` counts significant figures."""
        if self.unit in ("", "signed"):
            return None
        return 1 if self.unit == "dB" else max(self.digits - 3, 0)

    def bare(self, value: float) -> str:
        if not math.isfinite(value) or (places := self.places) is None:
            return number(value, self.digits)
        return f"{round(value * self.scale, places) + 0:,.{places}f}".replace("-", "−")

    def text(self, value: float) -> str:
        return self.bare(value) + self.suffix * math.isfinite(value)

    def fine_text(self, value: float) -> str:
        """`text`, except that a small share is not rounded to nothing."""
        if self.unit == "%" and 0 < value < SMALL_SHARE:
            return f"{number(100 * value, 1)}%"
        return self.text(value)

    def few(self, trials: pd.DataFrame) -> str:
        """A share of few records as a count, which no rounding hides. Otherwise empty."""
        if self.of not in trials:
            return ""
        shares, counts = (trials[name].to_numpy(float) for name in (self.name, self.of))
        known = ~np.isnan(shares * counts)
        hits = shares[known] @ counts[known]
        return f"{hits:.0f} of {counts[known].sum():,.0f}" if known.any() and hits < FEW else ""

    def mean_text(self, trials: pd.DataFrame) -> str:
        return self.few(trials) or self.fine_text(trials[self.name].mean())

    def span(self, values: pd.Series[float] | list[float]) -> str:
        """One value, or the range of several."""
        low, high = min(values), max(values)
        return (
            self.text(low)
            if self.bare(low) == self.bare(high)
            else (f"{self.bare(low)} to {self.text(high)}")
        )

    def interval(self, values: pd.Series[float]) -> Interval:
        least = -math.inf if self.unit in ("dB", "signed") else self.least
        return mean_interval(values, least, 1 if self.unit == "%" else self.most or math.inf)

    def on(self, control: str) -> Column:
        """The column that holds this one's value on a control."""
        stem = self.name.removesuffix("_db")
        return replace(
            self,
            name=f"{stem}_{control}{self.name.removeprefix(stem)}",
            label=CONTROLS[control],
            meaning=f"{self.name}, {CONTROLS[control].lower()}",
            controls=(),
            heading="",
            tabled=bool(self.heading),
        )
