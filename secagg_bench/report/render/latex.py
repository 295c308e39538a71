"""Tables as LaTeX that pdflatex compiles with booktabs alone."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from secagg_bench.report.document import Table, TableCell
from secagg_bench.report.render.tables import (
    LONGEST_WORD,
    NOTE_SCALE,
    STRONG,
    Alignment,
    TableColumn,
    columns_of,
    least_width,
    panels,
    rows_of,
)
from secagg_bench.report.render.text import code_point, marked, one_line

_LINE = 105  # characters across a two-column page
_PAGE = 46  # lines down an article's page, with room left for a caption
_EM_PER_CHARACTER = 0.54

_RAGGED = {"left": r"\raggedright", "center": r"\centering", "right": r"\raggedleft"}
_FITTED = r"""\begingroup\footnotesize\setlength{\tabcolsep}{3pt}%
\sbox0{\begin{tabular}{@{}l@{}}
TABULARS
\end{tabular}}%
\ifdefined\resizebox
\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi
\ifdim\dimexpr\ht0+\dp0>.85\textheight\sbox0{\resizebox*{!}{.85\textheight}{\usebox0}}\fi
\fi
\noindent\usebox0\endgroup"""
_NEXT_PAGE = r"""
% A float cannot break, so inside one the rest goes into another.
\par\medskip\begingroup\makeatletter\let\next\endgroup
\@for\name:=table,table*\do{\ifx\name\@currenvir\ifvmode\edef\next{\endgroup
\noexpand\end{\name}\noexpand\begin{\name}\unexpanded{\centering\textit{Continued}\par}}\fi\fi}%
\next
"""

# Each entry is a character followed by its LaTeX.
_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu "
    "µmu νnu ξxi πpi ρrho σsigma ςvarsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma "
    "ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega"
)
_MATHEMATICS = (
    "×times ÷div ±pm ∓mp ≤leq ≥geq ≠neq ≈approx ∼sim ~sim ≪ll ≫gg ∝propto ∞infty √surd ‖| ·cdot "
    "•bullet →rightarrow ←leftarrow ↑uparrow ↓downarrow ∈in ∑Sigma ⊗otimes ⊕oplus ∂partial ∇nabla "
    "ℓell †dagger ⌈lceil ⌉rceil ⌊lfloor ⌋rfloor ★star ☆star ⋆star ✓surd ✔surd ✗times "
    "✘times ●bullet ○circ ◆diamond △triangle ▲triangle ⇒Rightarrow ↔leftrightarrow ≡equiv ⊥perp "
    "⟨langle ⟩rangle ∩cap ∪cup ∅emptyset ‡ddagger §S ′prime $$ {{ }} \\backslash"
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


def latex_table(table: Table) -> str:
    r"""A table for \input, in a float or outside one.

    A wide one wraps its cells and is cut into panels that repeat its keys. A long one is cut into
    pages that repeat its headings. What still does not fit shrinks, if graphicx is loaded.
    """
    pages: list[list[str]] = []
    used = float(_PAGE)
    for panel in panels(columns_of(table), _LINE):
        for tabular, lines in _tabulars(panel):
            if used + lines > _PAGE:
                pages.append([])
                used = 0
            pages[-1].append(tabular)
            used += lines + 1
    gap = "\n\\tabularnewline\\addlinespace[1em]\n"
    return (
        f"% Needs booktabs, and graphicx to shrink it.\n% \\caption{{{_escape(table.caption)}}}\n"
        + _NEXT_PAGE.join(_FITTED.replace("TABULARS", gap.join(page)) for page in pages)
        + "\n"
    )


def _tabulars(columns: Sequence[TableColumn]) -> Iterator[tuple[str, float]]:
    """The rows in tabulars of at most a page, each with its height in lines."""
    widths = _widths(columns)
    specification, ragged = "", list[Alignment | None]()
    for column, width in zip(columns, widths, strict=True):
        boxed = width < column.full_width or any(cell.note for cell in column.cells)
        box = f"p{{{(width + 1) * _EM_PER_CHARACTER:.1f}em}}"
        specification += box if boxed else column.alignment[0]
        ragged.append(column.alignment if boxed else None)

    def line(cells: Sequence[TableCell]) -> str:
        return " & ".join(map(_cell, cells, ragged)) + " \\tabularnewline\n"

    def height(cells: Sequence[TableCell]) -> float:
        return max(map(_lines, cells, widths)) + (0.2 if any(ragged) else 0)

    headings = [TableCell(column.heading) for column in columns]
    head = f"\\begin{{tabular}}{{@{{}}{specification}@{{}}}}\n\\toprule\n{line(headings)}"
    bodies: list[list[str]] = [[]]
    heights = [height(headings) + 1]
    for row in rows_of(columns):
        if bodies[-1] and heights[-1] + height(row) > _PAGE:
            bodies.append([])
            heights.append(height(headings) + 1)
        bodies[-1].append(line(row))
        heights[-1] += height(row)
    gap = "\\addlinespace[2pt]\n" if any(ragged) else ""
    for body, lines in zip(bodies, heights, strict=True):
        yield f"{head}\\midrule\n{gap.join(body)}\\bottomrule\n\\end{{tabular}}%", lines


def _widths(columns: Sequence[TableColumn]) -> list[float]:
    """Give each column its least width, and what is left in proportion to its further need."""
    needs = [max(column.full_width - column.least_width, 0) for column in columns]
    spare = max(_LINE - least_width(columns), 0)
    unmet = 1 - spare / sum(needs) if spare < sum(needs) else 0
    return [column.full_width - unmet * need for column, need in zip(columns, needs, strict=True)]


def _lines(cell: TableCell, width: float) -> float:
    text = textwrap.wrap(cell.text, int(width) + 1)
    note = textwrap.wrap(cell.note, int(width / NOTE_SCALE) + 1)
    return max(len(text), 1) + NOTE_SCALE * len(note)


def _cell(cell: TableCell, ragged: Alignment | None) -> str:
    text = marked(cell.runs, _escape, r"\underline{@}")
    if cell.tone in STRONG:
        text = rf"\textbf{{{text}}}"
    if ragged is None:
        return text
    text = text.replace(r"\_", r"\_\allowbreak{}")
    note = rf"\par\scriptsize {_escape(cell.note)}" if cell.note else ""
    return rf"{_RAGGED[ragged]}\leavevmode {text}{note}"


def _escape(text: str) -> str:
    words = one_line(unicodedata.normalize("NFC", text)).split()
    return " ".join(
        (r"\hspace{0pt}" if len(word) > LONGEST_WORD else "").join(map(_character, word))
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
