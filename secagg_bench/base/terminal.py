"""Printing. Names and headers come from files, and a terminal would obey the codes in them."""

import re
import sys

# Control codes, marks that reorder or break a line, and the bytes of a name that is not Unicode.
_UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str) -> str:
    """With each unsafe character as Python writes it, such as \\x1b. Line feeds stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(line: str) -> None:
    print(escaped(line).replace("\n", " "), flush=True)


def complain(line: str) -> None:
    """`say`, on the standard error."""
    print(escaped(line).replace("\n", " "), file=sys.stderr, flush=True)
