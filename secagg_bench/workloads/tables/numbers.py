"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import math
import re

UNKNOWN = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?")
GAPS = (*UNKNOWN, "none", "-", "–", "—", ".")  # among numbers; any of these last could be a class
UNITS = re.compile(r"[$€£¥₹%]|\b(?:USD|EUR|GBP|CHF)\b")
# By decimal mark: the other mark, spaces and apostrophes may group thousands.
FORMS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{other} '’]\d{{2,3}})*[{other} '’]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def number(text: str, mark: str) -> float:
    """NaN unless `text` is a finite number with this decimal mark."""
    text = UNITS.sub("", text).replace("−", "-").strip().removeprefix("'")
    text = re.sub(r"^\( ?(.*?) ?\)$|^(.*?) ?-$|^- (.*)", r"-\1\2\3", text)  # as accountants write
    if not FORMS[mark].fullmatch(text):
        return math.nan
    value = float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
    return value if abs(value) < 1e150 else math.nan  # its square must be finite
