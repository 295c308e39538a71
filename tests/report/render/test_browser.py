"""The page in real Chromium, read by a script added to a copy of it."""

import html
import json
import math
import os
import re

import pytest

from secagg_bench.report.document import Number, Table, TableCell
from secagg_bench.report.render import render
from tests.report.render.helpers import (
    COLUMNS,
    DECIBELS,
    ROWS,
    SHARE,
    document_of,
    everywhere,
    matrix,
    run,
    scores,
)

pytestmark = pytest.mark.slow
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
LAYOUT = """
    const top = selector => document.querySelector(selector).getBoundingClientRect().top;
    const box = document.querySelector(".scroll");
    const name = box.querySelector("tbody th"), tableTop = top("table");
    document.querySelectorAll("details").forEach(details => details.open = true);
    box.scrollLeft = 300;
    return {
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        scrolled: box.scrollLeft,
        nameOffset: name.getBoundingClientRect().left - box.getBoundingClientRect().left,
        chartTops: [...document.querySelectorAll(".charts img")].map(image => image.y),
        loaded: [...document.images].map(image => image.naturalWidth > 0 && image.alt !== ""),
        requests: performance.getEntriesByType("resource").length + blocked,
        tableTop,
    };
"""


def chromium(folder, page, *arguments):
    (folder / "page.html").write_text(page, encoding="utf-8")
    profile = f"--user-data-dir={folder / 'profile'}"
    return run("chromium", *FLAGS, profile, *arguments, (folder / "page.html").as_uri())


def probes(folder, pages, script, width=1366):
    """What `script` returns on each page. Frames can be narrower than a window."""
    frames = ""
    for at, page in enumerate(pages):
        added = f"""<head><script>
            let blocked = 0;
            addEventListener("securitypolicyviolation", () => blocked++);
            onerror = message => parent.seen[{at}] = message;
            onload = () => parent.seen[{at}] = (() => {{ {script} }})();
        </script>"""
        framed = html.escape(page.decode().replace("<head>", added, 1))
        frames += f'<iframe width="{width}" height="768" srcdoc="{framed}"></iframe>'
    gather = "<script>seen = []; onload = () => document.title = JSON.stringify(seen)</script>"
    dumped = chromium(folder, f'<meta charset="utf-8">{gather}{frames}', "--dump-dom")
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", dumped)[1]))


def probe(folder, page, script, width=1366):
    return probes(folder, [page], script, width)[0]


def test_on_a_desktop_the_answer_comes_first_and_nothing_is_fetched(files, tmp_path):
    seen = probe(tmp_path, files["report.html"], LAYOUT)
    assert (seen["overflow"], seen["scrolled"], seen["requests"]) == (0, 0, 0)
    assert seen["tableTop"] < 300
    assert seen["chartTops"][0] == seen["chartTops"][1]
    assert seen["loaded"] == [True] * 7


def test_on_a_phone_only_tables_scroll_sideways_whatever_the_names(files, tmp_path):
    pages = files["report.html"], render(everywhere("w" * 200))["report.html"]
    seen, long_names = probes(tmp_path, pages, LAYOUT, width=360)
    assert (seen["overflow"], seen["scrolled"], seen["nameOffset"]) == (0, 300, 0)
    assert seen["chartTops"][0] < seen["chartTops"][1]
    assert long_names["overflow"] == 0


def test_headings_take_the_focus_and_sort(tmp_path):
    values = {"n10": 9, "n2": float("nan"), "n1": float("inf"), "n3": -20, "n4": 1e-7, "n5": 10}
    rows = [[name, TableCell("text", value)] for name, value in values.items()]
    page = render(document_of(Table("t", "", ["name", "value"], rows)))["report.html"]
    script = """
        return [1, 1, 1, 1, 0].map(column => {
            document.querySelectorAll("th button")[column].focus();
            document.activeElement.click();
            const all = selector => [...document.querySelectorAll(".scroll " + selector)];
            return [
                all("tbody th").map(cell => cell.textContent).join(" "),
                ...all("thead th").map(cell => cell.ariaSort),
            ];
        });
    """
    assert probe(tmp_path, page, script) == [
        ["n3 n4 n10 n5 n1 n2", None, "ascending"],
        ["n1 n5 n10 n4 n3 n2", None, "descending"],
        ["n10 n2 n1 n3 n4 n5", None, None],
        ["n3 n4 n10 n5 n1 n2", None, "ascending"],
        ["n1 n2 n3 n4 n5 n10", "ascending", None],
    ]


def test_numbers_sort_by_value_before_words(tmp_path):
    numbers = [Number(-20, DECIBELS), Number(0.1, SHARE), *map(Number, (26, 1000, math.inf))]
    up = ["−20.0 dB", "10%", "26", "1,000", "∞"]
    rows = [[one] for one in ["–", *numbers[1::2], "not run", *numbers[::2]]]
    page = render(document_of(Table("t", "", ["σ"], rows)))["report.html"]
    script = """
        return [1, 2].map(() => {
            document.querySelector("th button").click();
            return [...document.querySelectorAll(".scroll tbody th")].map(cell => cell.textContent);
        });
    """
    assert probe(tmp_path, page, script) == [[*one, "not run", "–"] for one in (up, up[::-1])]


def test_on_a_phone_keys_stay_no_row_hides_and_the_focus_is_in_sight(tmp_path):
    script = """
        document.querySelector("details").open = true;
        const box = document.querySelector(".scroll");
        const buttons = [...box.querySelectorAll("button")];
        pinKeys(box.querySelector("table"));
        const shows = element => {
            const { left, right, top, bottom } = element.getBoundingClientRect();
            const at = x => document.elementFromPoint(x, (top + bottom) / 2);
            return [left + 1, right - 1].every(x => element.contains(at(x)));
        };
        box.scrollIntoView();
        box.scrollTo(1e4, 1e4);
        const [scheme, attack] = box.querySelector("tbody tr").cells;
        return {
            scrolled: box.scrollLeft > 500 && box.scrollHeight === box.clientHeight,
            stayed: [scheme, attack, buttons[0], buttons[1], buttons.at(-1)].map(shows),
            hidden: [...buttons, ...buttons.toReversed()].filter(button => {
                button.focus();
                button.dispatchEvent(new FocusEvent("focusin", { bubbles: true }));
                return !shows(button);
            }).length,
        };
    """
    seen = probe(tmp_path, render(document_of(scores()))["report.html"], script, width=390)
    assert seen == {"scrolled": True, "stayed": [True] * 5, "hidden": 0}


def test_print_shows_whole_tables_and_words_under_their_headings(tmp_path):
    page = render(document_of(matrix(), scores()))["report.html"].decode()
    chromium(tmp_path, page, "--no-pdf-header-footer", f"--print-to-pdf={tmp_path / 'page.pdf'}")
    text = run("pdftotext", "-raw", tmp_path / "page.pdf", "-")
    assert text.count("dB,") + text.count("inconclusive") == len(ROWS) * len(COLUMNS)
    assert text.count("−102.6 to −99.1") == 60 * 12
    assert "LaTeX" not in text
    pages = [page for page in text.split("\f") if "−100.8 dB" in page]
    assert len(pages) > 2
    assert all("Scheme Attack" in page and "Reconstruction" in page for page in pages)
    written = re.sub("<.*?>", " ", page.partition("<body>")[2].partition("<script>")[0])
    assert set(re.findall("[a-z]+", text)) <= set(re.findall("[a-z]+", written))
