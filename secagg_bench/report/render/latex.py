"""Tables as LaTeX that pdflatex compiles with booktabs alone."""

import unicodedata

from secagg_bench.report.document import Cell, Table
from secagg_bench.report.render.outline import Alignment, alignments, cell_columns, cell_rows
from secagg_bench.report.render.text import code_point, one_line

# Widths are counted in characters.
_LINE = 72  # an article's line at the normal size
_LINE_WHEN_WIDE = 100  # the same in the small type of a wide table
_LONGEST_WORD = 24  # longer words may break anywhere
_EM_PER_CHARACTER = 0.54
_NOTE_SCALE = 0.8

_RAGGED = {"left": r"\raggedright", "center": r"\centering", "right": r"\raggedleft"}
_SHRINK_TO_FIT = r"""\ifdim\wd0>\linewidth\ifdefined\resizebox
\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\noindent\usebox0\endgroup"""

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
_SYMBOLS = {
    **{entry[0]: f"$\\{entry[1:]}$" for entry in f"{_GREEK} {_MATHEMATICS}".split()},
    **{character: f"\\{character}" for character in "&%#_"},
    **{character: f"${character}$" for character in "<>|"},
    # After a row's end these would be read as its options.
    **{character: f"{{{character}}}" for character in "[*"},
    # The text font would curl or merge these.
    **{character: rf"\texttt{{\char{ord(character)}}}" for character in '"^'},
    **{"`": r"\`{}", "-": "{-}", "'": "{'}", "−": "$-$", "–": "--{}", "—": "---{}"},
    **{"‘": "{`}", "’": "'{}", "“": "{``}", "”": "''{}", "°": r"$^\circ$", "⁄": "/"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"},
    **{"ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}"},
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
    r"""A tabular for \input. A wide one wraps its cells, and shrinks to fit under graphicx."""
    columns = list(zip(table.header, cell_columns(table), strict=True))
    natural = [_width(heading, cells, wrapped=False) for heading, cells in columns]
    wide = sum(natural) + 2 * len(columns) > _LINE
    widths = natural
    if wide:
        least = [_width(heading, cells, wrapped=True) for heading, cells in columns]
        widths = _share(least, natural, _LINE_WHEN_WIDE - len(columns))

    specification, ragged = "", list[Alignment | None]()
    for (_, cells), width, full, alignment in zip(
        columns, widths, natural, alignments(table), strict=True
    ):
        boxed = width < full or any(cell.note for cell in cells)
        specification += f"p{{{(width + 1) * _EM_PER_CHARACTER:.1f}em}}" if boxed else alignment[0]
        ragged.append(alignment if boxed else None)

    def row(cells: list[Cell]) -> str:
        return " & ".join(map(_cell, cells, ragged)) + r" \tabularnewline"

    between_rows = "\n\\addlinespace[2pt]\n" if any(ragged) else "\n"
    tabular = [
        rf"\begin{{tabular}}{{@{{}}{specification}@{{}}}}",
        r"\toprule",
        row([Cell(heading) for heading in table.header]),
        r"\midrule",
        between_rows.join(map(row, cell_rows(table))) + "%",
        r"\bottomrule",
        r"\end{tabular}%",
    ]
    if wide:
        opening = r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}\sbox0{%"
        tabular = [opening, *tabular, "}%", _SHRINK_TO_FIT]
    needs = "booktabs, and graphicx to shrink it to the line" if wide else "booktabs"
    return "\n".join(
        [f"% Needs {needs}.", f"% \\caption{{{_escape(table.caption)}}}", *tabular, ""]
    )


def _width(heading: str, cells: list[Cell], *, wrapped: bool) -> float:
    """The width of a column's longest line, or of its longest word if it is `wrapped`."""

    def length(text: str) -> int:
        if wrapped:
            return min(max(map(len, text.split()), default=0), _LONGEST_WORD)
        return len(text)

    lengths = [max(length(cell.text), _NOTE_SCALE * length(cell.note)) for cell in cells]
    return max([length(heading), *lengths])


def _share(least: list[float], most: list[float], total: float) -> list[float]:
    """Give each column its least width, and what is left in proportion to its further need."""
    spare, needed = max(total - sum(least), 0), sum(most) - sum(least)
    fraction = 1 if spare >= needed else spare / needed
    return [low + fraction * (high - low) for low, high in zip(least, most, strict=True)]


def _cell(cell: Cell, ragged: Alignment | None) -> str:
    text = _escape(cell.text)
    if cell.tone == "severe":
        text = rf"\textbf{{{text}}}"
    if ragged is None:
        return text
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
    base, *marks = unicodedata.normalize("NFD", character)
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    kind = unicodedata.decomposition(character).partition(" ")[0]
    if kind.startswith("<"):
        plain = "".join(map(_character, unicodedata.normalize("NFKC", character)))
        return f"{_SCRIPTS.get(kind, '')}{{{plain}}}"
    return f"{{{code_point(character)}}}"
