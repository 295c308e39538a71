"""The manual's commands and examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from secagg_bench.cli import main
from secagg_bench.scoring.catalogue import manual
from tests.experiment.helpers import compose_once, skip_figures

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def tokens(page):
    return MarkdownIt("gfm-like", {"linkify": False}).parse(page.read_text(encoding="utf-8"))


def blocks(page):
    return [
        one for one in tokens(page) if one.type == "fence" and one.info in ("python", "console")
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    if page.name == "flower.md":
        pytest.importorskip("flwr", reason="needs the extra `flower`")
    compose_once(monkeypatch)
    if page.name != "README.md":  # its commands stand for the drawing of the others' figures
        skip_figures(monkeypatch)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page):
        if block.info == "python":
            exec(block.content, names)
            continue
        commands = re.findall(r"^\$ (.*)", block.content.replace("\\\n", ""), re.MULTILINE)
        assert commands
        for command in commands:
            program, *arguments = shlex.split(command, comments=True)
            assert program == "secagg-bench"
            assert main(arguments) == command.endswith("# exits with 1"), command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    for link in filter(None, (one.attrGet("href") or one.attrGet("src") for one in inline)):
        if "://" in link:
            continue
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
            ]


def test_the_list_of_columns_is_what_the_scores_declare():
    assert manual() in (ROOT / "docs/results.md").read_text(encoding="utf-8"), "Paste in manual()."
