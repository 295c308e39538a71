import csv
import html
import io
import re

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from secagg_bench.report.document import Document, Paragraph, Section, Table, TableCell
from secagg_bench.report.render import render
from tests.experiment.helpers import open_lab
from tests.text.tiny import HOSTILE, sentences

lab = pytest.fixture(open_lab)


def words_of(page, tag):
    return [html.unescape(one) for one in re.findall(f"<{tag}>(.*?)</{tag}>", page)]


def test_marked_words_stay_text_in_every_format():
    text = " ".join(["=A1", *HOSTILE])
    marks = [(text.index(word), text.index(word) + len(word)) for word in HOSTILE[::2]]
    table = Table("t", "", ["From", "Recovered"], [["a", TableCell(text, marks=marks)]])
    files = render(Document("", "", [Section("s", [table])]))
    page, markdown = files["report.html"].decode(), files["report.md"].decode()
    page = page.partition('<div class="paper">')[0]  # the copy for print follows
    for shown, tag in ((page, "mark"), (MarkdownIt().enable("table").render(markdown), "ins")):
        assert words_of(shown, tag) == HOSTILE[::2]
        (cell,) = re.findall("<td[^>]*>(=A1.*?)</td>", shown)
        assert html.unescape(re.sub(f"</?{tag}>", "", cell)) == text
        assert "<script>alert" not in shown
    latex = files["tables/t.tex"].decode()
    assert r"\underline{=1+1}" in latex
    assert r"\input" not in latex
    row = list(csv.reader(io.StringIO(files["tables/t.csv"].decode())))[1]
    assert row == ["a", f"'{text}", " ".join(HOSTILE[::2])]


@pytest.mark.slow
def test_a_run_shows_its_sentences_and_says_where_none_were_sought(lab, models, monkeypatch):
    def tables_only(document):
        blocks = [block for section in document.sections for block in section.blocks]
        kept = [block for block in blocks if isinstance(block, Table | Paragraph)]
        return render(Document("", "", [Section("s", kept)]))

    monkeypatch.setattr("secagg_bench.report.publish.render", tables_only)
    lines = [f"{HOSTILE[at % 6]} {line}" for at, line in enumerate(sentences(30))]
    lab.write("a.txt", "\n".join(lines))
    job = "workload=text", "workload.path=a.txt", f"workload.model={models('gpt2')}", "trials=1"
    sizes = "workload.clients=3", "workload.samples=1", "workload.length=9"
    lab.run(
        *job,
        *sizes,
        "scheme=secagg",
        "attack=curious_server",
        "workload.lora_rank=null,4",
        "study.show_records=true",
        "out=run",
    )
    exact = pd.read_csv(lab.folder / "run/results.csv")["records_exact"]
    np.testing.assert_equal(exact.to_numpy(), [1, np.nan])
    (table,) = lab.folder.glob("run/tables/*recovered*.csv")
    shown = pd.read_csv(table).map(lambda text: text.removeprefix("'"))
    assert len(shown) == 3
    assert shown["Recovered"].tolist() == shown["Private"].tolist()
    assert set(shown["Private"]) <= set(lines)
    assert "The toolkit reads no text" in (lab.folder / "run/report.md").read_text("utf-8")
    assert not list(lab.folder.glob("run/cells/*.step"))
