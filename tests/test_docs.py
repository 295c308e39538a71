"""The manual's commands and examples work, its links lead somewhere, and its reference is current.

On each page, in order: a `console` block's commands run, and print the lines that it shows; a
`python` block runs; a block whose first line names a file is saved as that file; and the commands
of an `sh` block, which take long or need the reader's data, are planned.
"""

import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from secagg_bench.cli import main
from secagg_bench.scoring.catalogue import COLUMNS, LABELS, TEXTS
from tests.experiment.helpers import compose_once, skip_figures

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "docs/reference"
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, *sorted([*REFERENCE.glob("*.md"), *ROOT.glob("[a-z]*/README.md")])]


def name(page):
    return page.relative_to(ROOT).as_posix()


def text(page):
    return page.read_text(encoding="utf-8")


def tokens(page):
    return MarkdownIt("gfm-like", {"linkify": False}).parse(text(page))


def blocks(page):
    return [one for one in tokens(page) if one.type == "fence" and one.info != "text"]


def words(output):
    """Without its figures and spacing, which vary with the processor and the terminal."""
    return " ".join(re.sub(r"−?[\d.]+", "0", output).split())


def write_a_readers_data():
    rng = np.random.default_rng(0)
    np.save("updates.npy", rng.normal(0, 0.1, (10, 50)))
    kinds = {"outcome": ["ill", "well"], "hospital": list("abcde"), "hiv": ["yes", "no"]}
    columns = {key: rng.choice(values, 400) for key, values in kinds.items()}
    pd.DataFrame(columns | {"age": rng.normal(50, 9, 400)}).to_csv("patients.csv", index=False)
    lines = [" ".join(rng.choice(["see", "you", "at", "two", "or", "so"], 8)) for _ in range(400)]
    Path("messages.txt").write_text("\n".join(lines), encoding="utf-8")


def run(session, capsys):
    command, *shown = session.splitlines()
    program, *arguments = shlex.split(command, comments=True)
    if program == "python":
        runpy.run_path(*arguments, run_name="__main__")
        return
    assert program == "secagg-bench"
    status, printed = main(arguments), capsys.readouterr()
    assert status == command.endswith("# exits with 1"), (command, printed)
    for line in shown:
        assert words(line) in words(printed.out)


def plan(command, capsys):
    match shlex.split(command, comments=True):
        case ["make", target]:
            assert f"\n{target}:" in text(ROOT / "Makefile")
        case ["pip", "install", "-c", "constraints.txt", project]:
            declared = tomllib.loads(text(ROOT / "pyproject.toml"))["project"]
            assert set(re.findall(r"\w+", project)) <= set(declared["optional-dependencies"])
        case ["secagg-bench", *arguments] if "check-scheme" in arguments:
            with patch("secagg_bench.cli.check_scheme.run_claims", return_value=()) as claims:
                assert main(arguments) == 0  # the contract alone: the claims take the time
            claims.assert_called_once()
        case ["secagg-bench", *arguments]:
            status, error = main([*arguments, "--dry-run"]), capsys.readouterr().err
            if "Cannot fetch" in error or "[hf]" in error:
                pytest.skip(f"The rest of the page needs a pretrained model. {error}")
            assert status == 0, (command, error)
        case _:
            pytest.fail(f"Nothing checks {command}")


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(blocks, MANUAL)), ids=name)
def test_examples_work_in_order(page, tmp_path, monkeypatch, capsys):
    if page.name == "flower.md":
        pytest.importorskip("flwr", reason="needs the extra `flower`")
    compose_once(monkeypatch)
    if page.name != "tutorial.md":  # its commands stand for the drawing of the others' figures
        skip_figures(monkeypatch)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setenv("COLUMNS", "160")
    write_a_readers_data()
    names = {}
    for block in blocks(page):
        content = block.content.replace("\\\n", "")
        if file := re.match(r"# (\S+\.(py|yaml))\n", content):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(content, encoding="utf-8")
        elif block.info == "python":
            exec(content, names)
        elif block.info == "console":
            assert content.startswith("$ ")
            for session in content[2:].split("\n$ "):
                run(session, capsys)
        else:
            assert block.info == "sh"
            for command in content.splitlines():
                plan(command, capsys)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    for link in filter(None, (one.attrGet("href") or one.attrGet("src") for one in inline)):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
            ]


def test_pages_that_the_source_names_exist():
    patterns = ("secagg_bench/**/*.py", "attacks/**/*.py", "conf/**/*.yaml", "CHANGELOG.md")
    files = [file for pattern in patterns for file in ROOT.glob(pattern)]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", text(file))}
    assert named
    assert named <= set(map(name, PAGES))


def test_the_index_lists_every_committed_report():
    listed = re.findall(r"\((\w+)/report\.md\)", text(ROOT / "reports/README.md"))
    assert sorted(listed) == sorted(one.parent.name for one in ROOT.glob("reports/*/report.md"))


def test_the_reference_is_what_the_code_declares():
    pages = runpy.run_path(str(REFERENCE / "generate.py"))["pages"]()
    assert {one.name: text(one) for one in REFERENCE.glob("*.md")} == pages, "Run: make reference"


def test_the_reference_explains_exactly_the_columns_that_are_written():
    rows = re.findall(r"^\| (`[^|]*)", text(REFERENCE / "columns.md"), re.MULTILINE)
    explained = [column for row in rows for column in row.split("`")[1::2]]
    assert sorted(explained) == sorted([*LABELS, *TEXTS, *COLUMNS])
