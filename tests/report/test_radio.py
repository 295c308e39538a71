"""The findings on the radio follow the results, and a sweep of distortion gives its figure."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from secagg_bench.report.document import Plot
from secagg_bench.report.page import document
from secagg_bench.report.sections import conjecture
from secagg_bench.report.studies import radio
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import as_table
from tests.experiment.helpers import FILE, ROOT, open_lab, skip_figures

lab = pytest.fixture(open_lab)
no_figures = pytest.fixture(skip_figures)


def cells(settings, **common):
    """Three trials of each setting, in which the error on a client varies by 1 dB."""
    rows = pd.DataFrame(
        {"cell": at, "trial": trial, "status": "ok", "scheme": "mine", "records_scored": 80}
        | {"records_attributed_chance": 0.05, "measure": "leakage", **common, **setting}
        for at, setting in enumerate(settings)
        for trial in range(3)
    )
    rows = as_table(rows.to_dict("records")).combine_first(rows)
    return rows.assign(
        client_sent_nmse_db=rows["client_sent_nmse_db"] + rows["trial"] * rows["cell"] % 3 / 2
    )


@pytest.mark.parametrize(
    ("costs", "attributed", "words"),
    [
        ((9, 9), 0.9, ("hinders an eavesdropper holds:", "does not protect the records")),
        ((9, 0), 0.9, ("holds at some SNRs",)),
        ((0, -9), 0.0, ("is not supported",)),
    ],
)
def test_the_verdict_on_the_conjecture_follows_its_intervals(costs, attributed, words):
    settings = [
        {"scheme.snr_db": snr, "attack.condition": imposed, "client_sent_nmse_db": -20 + added}
        for snr, cost in zip((5, 15), costs, strict=True)
        for imposed, added in ((1, 0), (100, cost))
    ]
    rows = cells(settings, part="spread", records_identified=0.9, records_attributed=attributed)
    text = " ".join(conjecture.findings(conjecture.cells(rows)))
    assert all(one in text for one in words)
    assert ("does not protect" in text) == bool(attributed)


@pytest.mark.parametrize(
    ("attributed", "words"),
    [((0.9, 0.5), "50% of the"), ((0.9, 0), "from 1 times"), ((0, 0), "no more")],
)
def test_the_reach_is_the_last_distance_at_which_records_are_attributed(attributed, words):
    settings = [
        {"attack.antennas": 4, "attack.distance": distance, "records_attributed": share}
        for distance, share in zip((1, 8), attributed, strict=True)
    ]
    assert words in next(radio._reach(cells(settings)))


@pytest.mark.slow
def test_one_command_sweeps_a_plug_in_over_snr_and_distance(lab, no_figures):
    shutil.copytree(ROOT / "examples", "examples")
    lab.run(
        *("--config-dir", "examples", "scheme=jammed", "attack=eavesdropper_array"),
        *("measure=distortion", "scheme.channel.path_loss_exponent=3", "scheme.snr_db=0,20"),
        *("attack.distance=1,10", *FILE, "out=run"),
    )
    sections = document(StoredRun.load(Store(Path("run")))).sections
    plot = next(one for each in sections for one in each.blocks if isinstance(one, Plot))
    server, near, far = plot.series
    assert [server.label, far.label] == ["Server", "Adversary, distance 10"]
    means = lab.table().groupby(["attack.distance", "scheme.snr_db"]).mean(numeric_only=True)
    assert near.y == pytest.approx(means["attacker_mse_db"][1].tolist())
    assert far.theory == pytest.approx(means["attacker_mse_closed_db"][10].tolist())
