"""Tables and figures in a real LaTeX document."""

import re
import unicodedata
from pathlib import Path

import pytest

import secagg_bench
from secagg_bench.report.document import Table, TableCell
from secagg_bench.report.render import render
from tests.report.render.helpers import COLUMNS, NAMES, ROWS, document_of, run, scores, write

pytestmark = pytest.mark.slow


def typeset(folder, packages, body):
    """The log and the text of the compiled document."""
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}"
        rf"\begin{{document}}{body}\end{{document}}"
    )
    log = run("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex", cwd=folder)
    return log, run("pdftotext", "-layout", "paper.pdf", "-", cwd=folder)


def typeset_table(folder, rows):
    files = render(document_of(Table("t", "%\n\\stop", ["name"] * len(rows[0]), rows)))
    assert files["tables/t.tex"].isascii()
    return typeset(write(files, folder), "booktabs", r"\input{tables/t}")[1]


def test_names_are_typeset_as_they_were_written(tmp_path):
    names = [name for name in NAMES if "`" not in name]
    text = typeset_table(tmp_path, [[name] for name in names])
    for name in names:
        # LaTeX draws an underscore as a rule, which is not text.
        assert "".join(name.replace("_", "").split()) in "".join(text.split())


def test_symbols_are_typeset_and_unknown_ones_named(tmp_path):
    symbols = "εδσβρ−×≤≥≈±–√"
    text = typeset_table(tmp_path, [[symbols], ["x² ‖g‖ é ß"], ["中"]])
    assert set(symbols + "2ß") <= set(text)
    assert text.count("[U+") == 1
    assert "[U+4E2D]" in text


def test_any_character_compiles_with_booktabs_alone(tmp_path):
    ranges = [(0, 0x500), (0x1D00, 0x2300), (0xFE30, 0xFF70), (0xD800, 0xD802), (0x1F600, 0x1F602)]
    characters = "".join(chr(point) for ends in ranges for point in range(*ends))
    texts = [characters[start : start + 16] for start in range(0, len(characters), 16)]
    rows = [[text, TableCell(text, 1, text, "severe")] for text in [*NAMES, "", "\n\n", *texts]]
    assert "[U+0416]" in typeset_table(tmp_path, rows)


def test_wide_and_long_tables_and_figures_fit_on_the_page(files, tmp_path):
    body = [rf"\input{{{path}}}" for path in files if path.endswith(".tex")]
    body += [rf"\includegraphics{{{path}}}" for path in files if path.endswith(".pdf")]
    log, text = typeset(write(files, tmp_path), "booktabs,graphicx", r"\par ".join(body))
    assert "Overfull" not in log
    assert text.count("not applicable") == 4 * len(COLUMNS)
    assert "NMSE (dB)" in text


def test_every_symbol_that_reports_use_is_typeset(tmp_path):
    root = Path(secagg_bench.__file__).parent
    files = [file for part in ("report", "scoring") for file in (root / part).rglob("*.py")]
    source = "".join(file.read_text("utf-8") for file in files if "render" not in file.parts)
    symbols = sorted(one for one in {*source, "★"} if one > "~" and not unicodedata.combining(one))
    assert "[U+" not in typeset_table(tmp_path, [[" ".join(symbols)]])


@pytest.mark.parametrize("place", ["@", r"\begin{table*}\caption{A caption}@\end{table*}"])
def test_a_long_wide_table_keeps_its_keys_and_headings_on_pages_that_fit(tmp_path, place):
    write(render(document_of(scores())), tmp_path)
    log, text = typeset(tmp_path, "booktabs,graphicx", place.replace("@", r"\input{tables/scores}"))
    assert not re.search("Overfull|too large", log)
    assert text.count("102.6 to") == 60 * 12
    pages = text.split("\f")[:-1]
    assert len(pages) > 3
    assert all(re.search("Scheme +Attack", page) for page in pages)
    rows = [line for line in text.splitlines() if "100.8 dB" in line]
    assert all(re.match(r" *(plain|ota|secagg)[ _a-z]* [a-z]+ +−", row) for row in rows)


def test_the_matrix_fits_across_two_columns_without_shrinking(files, tmp_path):
    body = r"\hoffset=-1in \hsize=7in \linewidth=7in \input{tables/matrix}\par"
    log, text = typeset(write(files, tmp_path), "booktabs", body)
    assert r"Overfull \hbox" not in log
    assert text.count("dB,") + text.count("inconclusive") == len(ROWS) * len(COLUMNS)
