"""Tables as LaTeX that pdflatex compiles with booktabs alone."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from secagg_bench.report.document import Table, TableCell
from secagg_bench.report.render.outline import Alignment, alignments, cell_columns
from secagg_bench.report.render.text import code_point, marked, one_line

_ROWS_PER_PAGE = 22
# Widths are counted in characters.
_LINE = 72  # an article's line at the normal size
_LINE_WHEN_WIDE = 105  # a two-column page, in the small type of a wide table
_LONGEST_WORD = 24  # longer words may break anywhere
_EM_PER_CHARACTER = 0.54
_NOTE_SCALE = 0.8

_RAGGED = {"left": r"\raggedright", "center": r"\centering", "right": r"\raggedleft"}
_WIDE = r"""\begingroup\footnotesize\setlength{\tabcolsep}{3pt}%
\sbox0{\begin{tabular}{@{}l@{}}
PANELS
\end{tabular}}%
\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\noindent\usebox0\endgroup"""

# Each entry is a character followed by its LaTeX.
_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu "
    "µmu νnu ξxi πpi ρrho σsigma ςvarsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma "
    "ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega"
)
_MATHEMATICS = (
    "×times ÷div ±pm ∓mp ≤leq ≥geq ≠neq ≈approx ∼sim ~sim ≪ll ≫gg ∝propto ∞infty √surd ‖| ·cdot "
    "•bullet →rightarrow ←leftarrow ↑uparrow ↓downarrow ∈in ∑Sigma ⊗otimes ⊕oplus ∂partial ∇nabla "
    "ℓell †dagger ⌈lceil ⌉rceil ⌊lfloor ⌋rfloor $$ {{ }} \\backslash"
)
_TEXT = r"-- '' `\`{} −$-$ –-- —--- ‘` ’' “`` ”'' °$^\circ$ ⁄/ ß\ss æ\ae Æ\AE œ\oe ø\o Ø\O ł\l Ł\L"
_SYMBOLS = {
    **{entry[0]: f"$\\{entry[1:]}$" for entry in f"{_GREEK} {_MATHEMATICS}".split()},
    **{character: f"\\{character}" for character in "&%#_"},
    **{character: f"${character}$" for character in "<>|"},
    # After a row's end these would be read as its options.
    **{character: f"{{{character}}}" for character in "[*"},
    # The text font would curl or merge these.
    **{character: rf"\texttt{{\char{ord(character)}}}" for character in '"^'},
    **{entry[0]: f"{{{entry[1:]}}}" for entry in _TEXT.split()},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


@dataclass(frozen=True)
class _Column:
    heading: str
    cells: Sequence[TableCell]
    alignment: Alignment

    def width(self, *, wrapped: bool) -> float:
        """The width of its longest line, or of its longest word if it is `wrapped`."""

        def length(text: str) -> int:
            longest_word = min(max(map(len, re.split(r"[\s_]", text))), _LONGEST_WORD)
            return longest_word if wrapped else len(text)

        lengths = [max(length(cell.text), _NOTE_SCALE * length(cell.note)) for cell in self.cells]
        return max([length(self.heading), *lengths])


def latex_table(table: Table) -> str:
    r"""A tabular for \input.

    A wide table wraps its cells, is cut into panels that repeat its first column, and shrinks to
    the line if graphicx is loaded. A long one is cut into tabulars between which pages can break.
    """
    columns = list(map(_Column, table.header, cell_columns(table), alignments(table)))
    wide = sum(column.width(wrapped=False) + 2 for column in columns) > _LINE
    panels = _panels(columns) if wide else [columns]
    pages = []
    for start in range(0, max(len(table.rows), 1), _ROWS_PER_PAGE):
        tabulars = [_tabular(panel, slice(start, start + _ROWS_PER_PAGE)) for panel in panels]
        stacked = "\n\\tabularnewline\\addlinespace[1em]\n".join(tabulars)
        pages.append(_WIDE.replace("PANELS", stacked) if wide else stacked)
    needs = "booktabs, and graphicx to shrink it to the line" if wide else "booktabs"
    preface = f"% Needs {needs}.\n% \\caption{{{_escape(table.caption)}}}\n"
    return preface + "\n\\par\\medskip\n".join(pages) + "\n"


def _panels(columns: list[_Column]) -> list[list[_Column]]:
    """The fewest equal groups of columns that each fit on the line beside the first column."""
    first, *rest = columns
    panels = [columns]
    for count in range(2, len(rest) + 1):
        if all(
            sum(c.width(wrapped=True) + 2 for c in panel) <= _LINE_WHEN_WIDE for panel in panels
        ):
            break
        size = math.ceil(len(rest) / count)
        panels = [[first, *rest[start : start + size]] for start in range(0, len(rest), size)]
    return panels


def _tabular(columns: list[_Column], rows: slice) -> str:
    natural = [column.width(wrapped=False) for column in columns]
    least = [column.width(wrapped=True) for column in columns]
    widths = _share(least, natural, _LINE_WHEN_WIDE - 2 * len(columns))
    specification, ragged = "", list[Alignment | None]()
    for column, width, full in zip(columns, widths, natural, strict=True):
        boxed = width < full or any(cell.note for cell in column.cells)
        box = f"p{{{(width + 1) * _EM_PER_CHARACTER:.1f}em}}"
        specification += box if boxed else column.alignment[0]
        ragged.append(column.alignment if boxed else None)

    def line(cells: Sequence[TableCell]) -> str:
        return " & ".join(map(_cell, cells, ragged)) + " \\tabularnewline\n"

    body = map(line, zip(*(column.cells[rows] for column in columns), strict=True))
    return (
        f"\\begin{{tabular}}{{@{{}}{specification}@{{}}}}\n\\toprule\n"
        + line([TableCell(column.heading) for column in columns])
        + "\\midrule\n"
        + ("\\addlinespace[2pt]\n" if any(ragged) else "").join(body)
        + "\\bottomrule\n\\end{tabular}%"
    )


def _share(least: list[float], most: list[float], total: float) -> list[float]:
    """Give each column its least width, and what is left in proportion to its further need."""
    spare, needed = max(total - sum(least), 0), sum(most) - sum(least)
    fraction = 1 if spare >= needed else spare / needed
    return [high - (1 - fraction) * (high - low) for low, high in zip(least, most, strict=True)]


def _cell(cell: TableCell, ragged: Alignment | None) -> str:
    text = marked(cell.runs, _escape, r"\underline{@}")
    if cell.tone == "severe":
        text = rf"\textbf{{{text}}}"
    if ragged is None:
        return text
    text = text.replace(r"\_", r"\_\allowbreak{}")
    note = rf"\par\scriptsize {_escape(cell.note)}" if cell.note else ""
    return rf"{_RAGGED[ragged]}\leavevmode {text}{note}"


def _escape(text: str) -> str:
    words = one_line(unicodedata.normalize("NFC", text)).split()
    return " ".join(
        (r"\hspace{0pt}" if len(word) > _LONGEST_WORD else "").join(map(_character, word))
        for word in words
    )


def _character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii():
        return character
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    kind = unicodedata.decomposition(character).partition(" ")[0]
    if kind.startswith("<"):
        plain = "".join(map(_character, unicodedata.normalize("NFKC", character)))
        return f"{_SCRIPTS.get(kind, '')}{{{plain}}}"
    return f"{{{code_point(character)}}}"
