"""Text files and tables. pandas parses them as the options say, and nothing is guessed."""

from __future__ import annotations

import contextlib
import csv
import dataclasses
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from secagg_bench.base.checks import check_memory, suggest
from secagg_bench.base.errors import InputError, missing_extra
from secagg_bench.base.options import Options, option
from secagg_bench.base.progress import step
from secagg_bench.workloads.file.readers import reading

if TYPE_CHECKING:
    from pandas import DataFrame, Series

Form = TypeVar("Form", bound="TableFile")

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": r"\s+"}
TYPED = (".xlsx", ".xlsm", ".parquet", ".pq")  # their numbers are not text
PLAIN_QUOTES = "If quotes are plain text in this file, set workload.quotes=plain."
OTHER_FORM = (
    "For another separator, set workload.separator; if a title comes first, workload.header_line."
)


@dataclass(frozen=True, kw_only=True)
class TableFile(Options):
    """How a table was saved."""

    separator: str | None = option(
        None, "Between the values; null is tab for .tsv, and otherwise comma.", choices=SEPARATORS
    )
    encoding: str = option("utf-8", "Of the file's text, such as cp1252 or utf-16.")
    header_line: int = option(1, "The line that names the columns.", at_least=1)
    quotes: str | None = option(
        None,
        "Whether quotes enclose values or are plain text; null refuses a file that leaves doubt.",
        choices=("enclose", "plain"),
    )
    sheet: str | int | None = option(None, "The name of the sheet, if a workbook has several.")

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"Unknown encoding {self.encoding!r}. Try cp1252 or utf-16.") from None

    def only(self, kind: type[Form]) -> Form:
        """The options that `kind` declares, out of a workload's, in a form that can key a cache."""
        given: dict[str, Any] = {o.name: getattr(self, o.name) for o in dataclasses.fields(kind)}
        given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
        return kind(**given)

    def table_file(self) -> TableFile:
        return self.only(TableFile)


def is_table(path: Path) -> bool:
    return bool({".csv", ".tsv", *TYPED} & {suffix.lower() for suffix in path.suffixes[-2:]})


def read_text(path: Path, form: TableFile) -> str:
    with _explained(path, form):
        return path.read_text(form.encoding).removeprefix("\ufeff")


def read_table(path: Path, form: TableFile, names: Mapping[str, str], **parsing: Any) -> DataFrame:
    """The rows, numbered from 1, under their header. `names` are the columns that options ask for.

    A CSV file's cells are text or NaN, unless `parsing` gives `pandas.read_csv` other arguments.
    """
    with _explained(path, form):
        if path.suffix.lower() in TYPED:
            frame = _typed(path, form)
            _check_header(path, list(frame.columns), names)
        else:
            first = _csv(path, form, header=None, nrows=1, na_filter=False)
            _check_header(path, header := list(first.iloc[0]), names)
            frame = _csv(path, form, header=0, names=range(len(header)), **parsing)
            if "nrows" not in parsing and len(header) > 1:
                _check_rows(path, form, frame)
            frame.columns = header
    return _without_headers(frame.set_axis(range(1, len(frame) + 1)))


def tidy(text: str) -> str:
    """Without what an editor changes unseen."""
    text = unicodedata.normalize("NFC", re.sub("[\ufeff\u200b\x1a]", "", text))
    return " ".join(text.encode(errors="replace").decode().split())  # JSON allows half a pair


def place_of(name: str, header: Sequence[str], option: str, source: str) -> int:
    """The position of the column that the workload's `option` names."""
    found = [at for at, one in enumerate(header) if one == name]
    found = found or [at for at, one in enumerate(header) if _key(one) == _key(name)]
    if not found:
        known = [tidy(one)[:30] for one in header if one.strip()]
        hint = suggest(name, known, map(repr, known[:12]))
        raise InputError(f"{source} has no column {name!r}. Set workload.{option}. {hint}")
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns named {name!r}. Rename one.")
    return found[0]


def _key(name: str) -> str:
    return tidy(name).casefold()


@contextlib.contextmanager
def _explained(path: Path, form: TableFile) -> Iterator[None]:
    with reading(path), step(f"reading {path.name}"):
        check_memory(f"Loading {path}", 8 * path.stat().st_size, "Give a sample of it.")
        try:
            yield
        except UnicodeError:
            raise InputError(
                f"{path} is not {form.encoding} text. Set workload.encoding: Windows saves cp1252 "
                "or utf-16. Of other formats, .xlsx and .parquet are read."
            ) from None
        except ImportError as error:
            if path.suffix.lower() not in TYPED:
                raise
            raise missing_extra(f"Reading {path}", "tables") from error


def _separator(path: Path, form: TableFile) -> str:
    tabs = ".tsv" in [suffix.lower() for suffix in path.suffixes[-2:]]
    return SEPARATORS[form.separator or ("tab" if tabs else "comma")]


def _csv(path: Path, form: TableFile, **parsing: Any) -> DataFrame:
    import pandas as pd

    arguments: dict[str, Any] = {
        "sep": _separator(path, form),
        "encoding": form.encoding,
        "skiprows": form.header_line - 1,
        "quoting": csv.QUOTE_NONE if form.quotes == "plain" else csv.QUOTE_MINIMAL,
        "skipinitialspace": True,
        "dtype": str,
        "keep_default_na": False,
        "na_values": [""],
        "index_col": False,
        "low_memory": False,  # or else each stretch of a column gets a type of its own
    }
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame: DataFrame = pd.read_csv(path, **(arguments | parsing))
    except pd.errors.EmptyDataError:
        raise InputError(
            f"{path} is empty from line {form.header_line} on. Check it, and workload.header_line."
        ) from None
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = str(error).rpartition("C error: ")[2].partition(". ")[0].strip()
        raise InputError(
            f"The rows of {path} do not fit its header ({cause}). Put quotes around a value that "
            f"holds the separator. {PLAIN_QUOTES} {OTHER_FORM}"
        ) from None
    return frame


def _typed(path: Path, form: TableFile) -> DataFrame:
    import pandas as pd

    if path.suffix.lower() in (".parquet", ".pq"):
        frame = pd.read_parquet(path)
        named = any(frame.index.names)
        return frame.reset_index(drop=not named, allow_duplicates=True).rename(columns=str)
    sheets = pd.read_excel(
        path, None, header=None, skiprows=form.header_line - 1, dtype=object, na_filter=False
    )
    filled = [name for name, cells in sheets.items() if cells.size]
    chosen = [name for name in filled if form.sheet is None or str(form.sheet) == name]
    if len(chosen) != 1:
        raise InputError(f"The sheets with rows in {path} are {filled}. Set workload.sheet to one.")
    cells = sheets[chosen[0]]
    frame = cells[1:].mask(cells[1:] == "").infer_objects()
    return frame.set_axis([str(name) for name in cells.iloc[0]], axis=1)


def _check_header(path: Path, header: Sequence[str], names: Mapping[str, str]) -> None:
    for option_name, name in names.items():
        try:
            place_of(name, header, option_name, str(path))
        except InputError as error:
            raise InputError(f"{error} {OTHER_FORM}") from None


def _check_rows(path: Path, form: TableFile, frame: DataFrame) -> None:
    """Refuse what pandas passes over: rows inside a value, and rows with too few fields."""
    separator, width = _separator(path, form).replace(r"\s+", " "), frame.shape[1]
    unsplit = {"sep": "\x1f", "quoting": csv.QUOTE_NONE, "usecols": [0], "low_memory": True}
    lines = _csv(path, form, header=0, dtype=None, **unsplit).iloc[:, 0]
    if len(lines) != len(frame):
        for at in range(width) if form.quotes is None else ():
            _check_quotes(path, frame[at], separator, at, width)
    elif separator != " ":
        short = lines[frame[width - 1].isna()].astype(str)
        fields = 1 + short.str.len() - short.str.replace(separator, "").str.len()
        for row in fields.index[fields.between(2, width - 1)]:  # one field is a footnote
            raise InputError(
                f"{path}, data row {row + 1}, has {fields[row]} fields and the header has {width}. "
                "Give every row all its fields, empty or not."
            )


def _check_quotes(path: Path, cells: Series[Any], separator: str, column: int, width: int) -> None:
    if cells.dtype.kind != "O":
        return
    texts = cells.astype("string")
    texts = texts[texts.str.contains("[\r\n]", na=False)]
    held = texts.map(lambda text: _rows_in(text, separator, column, width)).astype(int)
    # A few lines of prose may have the commas of rows by chance, but hardly all of them.
    for row in held.index[(held * (width - 1) >= 10) | bool(held.all())]:
        raise InputError(
            f"{path}, data row {row + 1}, has a quoted value that holds whole rows. "
            f"{PLAIN_QUOTES} If it is one value, set workload.quotes=enclose."
        )


def _rows_in(value: str, separator: str, column: int, width: int) -> int:
    """How many rows a value swallowed, if its lines have the separators of rows."""
    first, *between, last = [line.count(separator) for line in re.split("[\r\n]+", value)]
    whole = 2 * between.count(width - 1) >= len(between)
    return (1 + len(between)) * (whole and first >= width - 1 - column and last >= column)


def _without_headers(frame: DataFrame) -> DataFrame:
    """Files that were joined repeat their header."""
    if any(dtype.kind != "O" for dtype in frame.dtypes):
        return frame
    repeats = frame
    for at, name in enumerate(frame.columns):
        repeats = repeats[repeats.iloc[:, at].astype(str).str.lstrip("\ufeff") == name]
    return frame.drop(repeats.index)
