"""From a real sweep to the figures and tables of a paper."""

import html
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from secagg_bench.report.document import HeatMap, Plot
from secagg_bench.report.sections.sweeps import sweeps
from secagg_bench.report.settings import setting_name
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from tests.experiment.helpers import FILE, PROBE, TINY

NAME = "<b>&_%=1+1"
ERROR = "figures/grid-client_sent_nmse_db"


@pytest.mark.slow
def test_two_swept_keys_and_an_awkward_name_reach_every_output(lab):
    words = "scheme=ota_optimized", f"scheme.name={NAME}", "scheme.snr_db=20,0", "out=run"
    ran = lab.run(*FILE, *words, "attack=curious_server,eavesdropper", "attack.antennas=8,2")
    table, run = lab.table(), Path("run")
    outsider = table.query("attack == 'eavesdropper'")
    errors = outsider.groupby(["attack.antennas", "scheme.snr_db"])["client_sent_nmse_db"]

    (heat,) = run.glob(f"{ERROR}-map-*.csv")
    assert list(pd.read_csv(heat).iloc[:, -1]) == pytest.approx(list(errors.mean()))
    line = pd.read_csv(run / f"{ERROR}-by-attack-antennas.csv")
    half = stats.t.ppf(0.975, 2) * errors.sem()
    assert sorted(line[f"{COLUMNS['client_sent_nmse_db'].axis}, to"]) == pytest.approx(
        sorted(errors.mean() + half)
    )
    assert len(pd.read_csv(run / "figures/grid-mean_nmse_db-by-scheme-snr_db.csv")) == 2
    for data in run.glob("figures/*.csv"):
        assert data.with_suffix(".pdf").read_bytes().startswith(b"%PDF")

    assert set(table["scheme"]) == {NAME}
    assert f"{NAME}, snr_db=20" in ran.out
    assert f"{NAME}, snr_db=20" in set(line.iloc[:, 0])
    page = (run / "report.html").read_text()
    assert html.escape(NAME) in page
    markdown = MarkdownIt("commonmark").enable("table").render((run / "report.md").read_text())
    assert f"<td>{html.escape(NAME)}" in re.sub("<td [^>]*>", "<td>", markdown)
    assert not re.search("<b>&(amp;)?_", page + markdown)

    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")
    lab.write(
        "paper.tex",
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        rf"\includegraphics{{run/{ERROR}-by-attack-antennas.pdf}}"
        r"\input{run/tables/grid-cost.tex}\end{document}",
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    assert NAME in subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True)


def test_a_name_is_neither_a_formula_nor_terminal_markup(lab, no_figures):
    ran = lab.run("scheme=plain", "scheme.name==[bold]1:smile:\x1b[2J", *TINY)
    assert "=[bold]1:smile: [2J" in ran.out
    assert lab.table()["scheme"][0].startswith("'=[bold]")


def test_keys_of_every_kind_become_axes(lab, no_figures):
    np.save("v.npy", 2 * np.load("u.npy"))
    lab.run(*lab.probe("1"), "dropout.rate=0,0.3", "workload.path=u.npy,v.npy")
    results = StoredRun.load(Store(Path("run")))
    blocks = sweeps(results, results.full, "grid")
    axes = {block.x_label: list(block.series[0].x) for block in blocks if isinstance(block, Plot)}
    assert axes == {
        "Dropout rate (fraction of clients)": [0, 0.3],
        "Input file": ["u.npy", "v.npy"],
    }
    assert {(one.x_label, one.y_label) for one in blocks if isinstance(one, HeatMap)} == {(*axes,)}


def test_a_digital_sweep_plots_its_cost_in_bytes(lab, no_figures):
    lab.run("scheme=secagg", "scheme.bits=16,32", *TINY)
    results = StoredRun.load(Store(Path("run")))
    plots = {plot.name: plot for plot in sweeps(results, results.full, "grid")}
    few, many = plots["grid-uplink_bytes-by-scheme.bits"].series[0].y
    assert few < many
    assert not any("channel_uses" in name for name in plots)


def test_a_plug_in_names_its_axis(lab, no_figures):
    source = PROBE.replace("= 1.0", '= field(default=1.0, metadata={"label": "Level (mV)"})')
    words = lab.plug_in(
        "probe.Probe", source.replace("import dataclass", "import dataclass, field")
    )
    lab.run(*words, "scheme.level=1,3", *TINY)
    results = StoredRun.load(Store(Path("run")))
    assert {plot.x_label for plot in sweeps(results, results.full, "grid")} == {"Level (mV)"}


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("scheme.snr_db", "SNR (dB)"),
        ("attack.antennas", "Adversary's antennas"),
        ("attack.channel.phase_error", "Phase error (radians), of the adversary"),
        ("scheme.jamming_gain_db", "Jamming gain (dB)"),
        ("attack.probe_count", "Probe count"),
        ("seed", "Seed"),
    ],
)
def test_a_setting_that_declares_no_name_gets_words_and_its_unit(key, name):
    assert setting_name(key) == name
