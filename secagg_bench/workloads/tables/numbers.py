"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable

UNKNOWN = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?")
GAPS = (*UNKNOWN, "none", "-", "–", "—", ".")  # among numbers; any of these last could be a class
LARGEST = 1e150  # its square must be finite
CURRENCY = r"[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|[SND][EOK]K|kr\.?|Rs\.?"
# A currency may come anywhere, and another unit only after the number.
UNIT = re.compile(rf"{CURRENCY}|(?<=\d) ?[%°]? ?(?:[^\W\d][^\s\d]{{0,9}}|[%°])$")
# By decimal mark: the other mark, spaces and apostrophes may group thousands.
FORMS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{other} '’]\d{{2,3}})*[{other} '’]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def unit(text: str) -> str:
    return "".join(UNIT.findall(text)).replace(" ", "")


def _bare(text: str) -> str:
    text = UNIT.sub("", text).replace("−", "-").strip().removeprefix("'")
    return re.sub(r"^\( ?(.*?) ?\)$|^(.*?) ?-$|^- (.*)", r"-\1\2\3", text)  # as accountants write


def number(text: str, mark: str) -> float:
    """NaN unless `text` is a finite number with this decimal mark, and perhaps a unit."""
    text = _bare(text)
    if not FORMS[mark].fullmatch(text):
        return math.nan
    value = float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
    return value if abs(value) < LARGEST else math.nan


def marks_of(text: str) -> list[str]:
    """The decimal marks with which `text` is a number."""
    bare = _bare(text)
    return [mark for mark, form in FORMS.items() if form.fullmatch(bare)]


def settled_mark(texts: Iterable[str]) -> str | None:
    """That of the first number which only one mark can read, such as 0.5 or 1.234,5."""
    found = (marks_of(text) for text in texts if "." in text or "," in text)
    return next((marks[0] for marks in found if len(marks) == 1), None)
