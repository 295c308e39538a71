"""Text stays text in HTML, Markdown, CSV and file names."""

import csv
import functools
import io
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from secagg_bench.base.errors import InputError
from secagg_bench.report.document import Code, GalleryRow, HeatMap, Number, Series, Table, TableCell
from secagg_bench.report.render import render
from secagg_bench.report.render.text import csv_text
from tests.report.render.helpers import DECIBELS, NAMES, SHARE, document_of, everywhere


class Page(HTMLParser):
    """The elements and the text of a page, as an independent parser reads them."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if tag not in ("wbr", "span"):  # these only guard underscores and dollars
            self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@functools.lru_cache(8)
def page_of(name, path):
    text = render(everywhere(name))[path].decode()
    if path.endswith(".md"):
        text = MarkdownIt().enable(["table", "strikethrough"]).render(text)
    return Page(text)


def check_stays_text(name, path):
    page, control = page_of(name, path), page_of("Harmless", path)
    assert page.tags == control.tags
    assert page.text.split() == control.text.replace("Harmless", name).split()


@pytest.mark.parametrize("path", ["report.html", "report.md"])
@pytest.mark.parametrize("name", NAMES)
def test_a_name_adds_no_element_and_loses_no_character(name, path):
    check_stays_text(name, path)


@given(st.text(r"""\`*_{}[]()<>#+-.!|~&$=:;"'a1""", min_size=1, max_size=8))
def test_any_punctuation_stays_text_in_markdown(name):
    check_stays_text(name, "report.md")


def test_markdown_hides_dollars_and_addresses_from_github():
    text = render(everywhere("$x$ www.a.org http://b"))["report.md"].decode()
    assert text.startswith(r"# <span>$</span>x<span>$</span> www\.a.org http\://b")


def test_code_cannot_close_its_fence():
    code = "```\n# inside\n````"
    tokens = MarkdownIt().parse(render(document_of(Code(code)))["report.md"].decode())
    assert [token.content for token in tokens if token.type == "fence"] == [code + "\n"]


def test_every_link_leads_to_a_file(files):
    markdown = re.findall(r"\]\((.*?)\)", files["report.md"].decode())
    html = re.findall(r'<a href="([^#].*?)"', files["report.html"].decode())
    assert set(markdown) == set(files) - {"report.html", "report.md"}
    assert set(html) == {path for path in markdown if not path.endswith(".png")}


def test_file_names_are_safe_and_unique():
    names = [*NAMES, "Cost", "cost", "cost-2", "", "中", "é" * 300]
    files = render(document_of(*(Table(name, "", ["a"], []) for name in names)))
    paths = [path for path in files if path.endswith(".tex")]
    assert len(paths) == len(names)
    assert all(re.fullmatch(r"tables/[a-z0-9][a-z0-9_-]{0,90}\.tex", path) for path in paths)


def read(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_csv_neutralises_formulas(formula, dtype):
    frame = pd.DataFrame({formula: pd.Series([formula, "<b>&_%=1+1"], dtype=dtype)})
    assert read(csv_text(frame)) == [[f"'{formula}"], [f"'{formula}"], ["<b>&_%=1+1"]]


def test_a_line_break_cannot_start_a_csv_row():
    assert read(csv_text(pd.DataFrame({"a": ["x\r=1"]}))) == [["a"], ["x\n=1"]]


def test_csv_leaves_numbers_and_the_frame_untouched():
    frame = pd.DataFrame(
        {
            "float": [-0.1 - 0.2, np.nan, -np.inf],
            "single": np.array([-0.1, 1, 2], np.float32),
            "count": pd.array([-(2**60), None, 3], dtype="Int64"),
            "mixed": [-1, None, "-1e-3"],
        },
        index=[5, 5, 2],
    )
    before = frame.copy()
    assert csv_text(frame) == frame.to_csv(index=False, lineterminator="\n")
    pd.testing.assert_frame_equal(frame, before)


def test_a_table_csv_has_what_the_page_shows_and_no_sort_key():
    rows = [["=x", TableCell("only the mean", 2.59, "66% identified")], ["y", "–"]]
    assert read(render(document_of(Table("t", "", ["a", "a"], rows)))["tables/t.csv"].decode()) == [
        ["a", "a", "a (note)"],
        ["'=x", "only the mean", "66% identified"],
        ["y", "–", ""],
    ]


def test_a_table_csv_holds_numbers_and_their_intervals():
    rows = [[Number(-3.04, DECIBELS, (-4, -2)), Number(0.125, SHARE)], [Number(np.nan), "not run"]]
    text = render(document_of(Table("t", "", ["a", "b"], rows)))["tables/t.csv"].decode()
    assert read(text) == [
        ["a (dB)", "a (dB), from", "a (dB), to", "b (%)", "b (text)"],
        ["-3.04", "-4", "-2", "12.5", ""],
        ["", "", "", "", "not run"],
    ]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Table("bad", "", ["a"], [["1", "2"]]),
        lambda: Series("bad", [1, 2], [1]),
        lambda: Series("bad", [1], [1], low=[0]),
        lambda: HeatMap("bad", "", "", "", "", ["a", "b"], ["c"], [[1], [2]]),
        lambda: GalleryRow("bad", np.zeros((1, 1, 2, 2))),
        lambda: GalleryRow("bad", np.zeros((1, 2, 2, 3), np.uint8)),
    ],
)
def test_a_misshapen_block_is_refused_by_name(build):
    with pytest.raises(InputError, match="'bad' needs"):
        build()
