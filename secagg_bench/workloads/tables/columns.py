"""One column as numbers or as categories. Text is examined once for each distinct value."""

import functools
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.errors import InputError
from secagg_bench.base.seeds import derive_rng
from secagg_bench.workloads.file.delimited import tidy
from secagg_bench.workloads.tables.numbers import CURRENCY, GAPS, LARGEST, marks_of, number, unit

SAMPLE = 200  # rows that say whether a column of text holds numbers
FEW = 10  # up to so many values such as 1st and 2nd are categories
OTHERWISE = "or list the column in workload.categorical or workload.ignore."


@dataclass(frozen=True)
class Column:
    path: Path
    name: str
    cells: "pd.Series[Any]"  # by the row's number
    missing: Collection[str]  # the words that the user says are gaps

    @property
    def parsed(self) -> bool:
        """Whether the cells are numbers already."""
        return pd.api.types.is_any_real_numeric_dtype(self.cells)

    @functools.cached_property
    def numeric(self) -> bool:
        """Whether it holds more amounts than other text."""
        if self.parsed:
            return True
        filled = np.flatnonzero(self.cells.notna())
        rows = derive_rng(0, "sample").choice(filled, min(SAMPLE, len(filled)), replace=False)
        sizes = self.cells.iloc[rows].astype(str).value_counts()
        numbers, others, units = [], [], set()
        for text, size in zip(map(self._text, sizes.index), sizes, strict=True):
            if marks_of(text):
                numbers.append(size)
                units.add(unit(text))
            elif text.casefold() not in GAPS:
                others.append(size)
        coded = len(sizes) <= FEW and "" not in units and len(units) > 1
        # Many different numbers are amounts, even if a word such as "unknown" outnumbers them.
        return not coded and (sum(numbers) > sum(others) or len(numbers) > FEW * len(others) > 0)

    @functools.cached_property
    def distinct(self) -> tuple[Integers, "pd.Index[Any]"]:
        """Each row's code, and the cell that each code stands for."""
        try:
            codes, cells = pd.factorize(self.cells, use_na_sentinel=False)
        except TypeError:  # Parquet can hold lists
            codes, cells = pd.factorize(self.cells.map(str))
        return codes, pd.Index(cells)

    def written(self) -> list[str]:
        """The distinct cells that are text."""
        cells = () if self.parsed else self.distinct[1].tolist()
        return [cell for cell in cells if isinstance(cell, str)]

    def categories(self, spellings: str | None) -> tuple[list[str], Integers]:
        """The sorted names, of which "" is a gap, and each row's place among them."""
        codes, cells = self.distinct
        names = [self._text(cell) for cell in cells.tolist()]
        if spellings != "apart":
            # A gap in a column of whole numbers makes pandas and spreadsheets write 1 as 1.0.
            names = [re.sub(r"^(-?\d+)[.,](0|00|0000+)$", r"\1", name) for name in names]
            first: dict[str, str] = {}
            usual = {name: first.setdefault(_spelling(name), name) for name in sorted(set(names))}
            for name in (name for name in usual if usual[name] != name and spellings is None):
                self.refuse(
                    np.array([one == name for one in names])[codes],
                    f"and another row has {usual[name][:40]!r}. If such values are one, set "
                    "workload.spellings=join, and if not, workload.spellings=apart.",
                )
            names = [usual[name] for name in names]
        distinct, places = np.unique(np.array(names, object), return_inverse=True)
        return distinct.tolist(), places[codes]

    def numbers(self, mark: str | None) -> Floats:
        """NaN for a gap. `mark` is None if nothing has settled the decimal mark."""
        values = self.cells.to_numpy(float, na_value=np.nan) if self.parsed else self._parse(mark)
        if (huge := np.abs(values) >= LARGEST).any():
            self.refuse(huge, f"which is too large. Correct it, {OTHERWISE}")
        if gaps := [number(word, mark or ".") for word in self.missing]:
            values = np.where(np.isin(values, gaps), np.nan, values)
        return values

    def refuse(self, rows: Flags, reason: str) -> NoReturn:
        """Name the first of the `rows`, and no other value."""
        at = int(rows.argmax())
        cell = "nothing" if pd.isna(cell := self.cells.iloc[at]) else repr(str(cell)[:40])
        raise InputError(
            f"{self.path}, data row {self.cells.index[at]}, has {cell} as its {self.name!r}, "
            f"{reason}"
        )

    def _text(self, cell: Any) -> str:
        text = "" if pd.isna(cell) is True else tidy(str(cell))
        return "" if text in self.missing or text.removesuffix(".0") in self.missing else text

    def _parse(self, mark: str | None) -> Floats:
        codes, cells = self.distinct
        values, units = np.full(len(cells), np.nan), np.full(len(cells), None, object)
        digits = rf"-?\d+(?:[{mark}]\d+)?" if mark else r"-?\d+"
        texts = cells.astype("string")
        plain = np.asarray(texts.str.fullmatch(digits, na=False), bool)
        values[plain], units[plain] = texts[plain].str.replace(",", ".").astype(float), ""
        for at, cell in zip(np.flatnonzero(~plain), cells[~plain].tolist(), strict=True):
            if (text := self._text(cell)).casefold() in GAPS:
                continue
            typed = isinstance(cell, float | Decimal)  # as a workbook's are, among its text
            values[at], units[at] = float(cell) if typed else number(text, mark or "."), unit(text)
            if np.isnan(values[at]):
                fix = "workload.decimal" if marks_of(text) else "workload.missing"
                self.refuse(codes == at, f"among numbers. Correct it, set {fix}, {OTHERWISE}")
            if mark is None and not typed and re.search(r"\d[.,]\d", text):
                self.refuse(
                    codes == at, "which reads two ways. Set workload.decimal to point or comma."
                )
        sizes = pd.Series(np.bincount(codes)).groupby(units).sum().sort_values(ascending=False)
        # One currency's sign may be left off. Any other unit changes what a number means.
        kinds = [one for one in sizes.index if not re.fullmatch(CURRENCY, one)]
        if len(sizes) > 1 and (len(sizes), kinds) != (2, [""]):
            odd = units == sizes.index[-1]
            self.refuse(
                odd[codes], f"unlike the other numbers or their unit. Correct it, {OTHERWISE}"
            )
        return values[codes]


def _spelling(name: str) -> str:
    """Without what a typist varies. The signs of codes such as AB+ and AB- are kept."""
    if re.fullmatch(r"[-+]?[0-9]+(\.[0-9]*)?", name):
        return str(Decimal(name).normalize())
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<=[^\W\d])([ ._'’-]+(?=\w)|[.!]+$)", "", folded)
