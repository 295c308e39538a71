"""The examples, copied out of the checkout as a user would."""

import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import secagg_bench as sb
from tests.experiment.helpers import FILE, ROOT, open_lab, skip_figures, updates

lab = pytest.fixture(open_lab)
no_figures = pytest.fixture(skip_figures)


@pytest.fixture(autouse=True)
def examples(lab):
    shutil.copytree(ROOT / "examples", "examples")


@pytest.mark.slow
def test_the_schemes_keep_the_contract(lab):
    out = lab.run("--config-dir", "examples", "check-scheme", "jammed,quantised,two_servers").out
    assert {line.split()[0] for line in out.splitlines()} == {
        *("scheme=jammed", "scheme=quantised", "scheme=two_servers", "ok", "verdict")
    }


@pytest.mark.slow
def test_the_schemes_and_the_attack_meet_the_built_in_ones(lab, no_figures):
    grid = "scheme=jammed,quantised,secagg", "attack=eavesdropper_array,differencing"
    size = "workload.clients=4", "workload.samples=1", "trials=1"
    lab.run("--config-dir", "examples", *grid, *size, "out=run")
    table = lab.table().set_index(["scheme", "attack"])
    assert set(table["status"]) == {"ok"}
    errors = table["client_sent_nmse_db"]
    # Masks hide a client within one round, but not between two.
    assert errors["secagg", "differencing"] < -60 < -10 < errors["secagg", "eavesdropper_array"]
    assert -25 < errors["jammed", "eavesdropper_array"] < -5
    assert table["images_identified"]["quantised", "differencing"] == 1
    assert table["uplink_bytes"]["quantised", "differencing"] == 7850 * 4 / 8


@pytest.mark.slow
def test_two_servers_hide_clients_from_one_server_and_a_new_score_shows_it(lab):
    grid = "scheme=two_servers", "attack=curious_server,eavesdropper", "score=cosine"
    out = lab.run("--config-dir", "examples", *grid, *FILE, "trials=1", "out=run").out
    server, outsider = lab.table().itertuples()
    assert server.attacker_rank == 1
    assert server.attacker_mean_nmse_db < -100
    assert server.client_nmse_db == pytest.approx(server.client_nmse_ideal_db, abs=1e-3)
    assert outsider.attacker_rank == 5
    assert outsider.client_nmse_db < -100
    assert server.uplink_bytes == 2 * 60 * 8

    truth = updates()
    mean = truth.mean(axis=0)
    cosine = np.mean(truth @ mean / np.linalg.norm(truth, axis=1) / np.linalg.norm(mean))
    assert server.client_cosine == pytest.approx(cosine, abs=1e-5)
    assert outsider.client_cosine_ideal == pytest.approx(cosine, abs=1e-5)
    assert outsider.client_cosine == pytest.approx(1)
    assert "cosine" in out

    shutil.rmtree("examples")  # a stored run describes its own columns
    lab.run("report", "run", "out=again")
    page = Path("again/report.md").read_text(encoding="utf-8")
    assert "Cosine with a client" in page
    assert f"{cosine:.3g}" in page
    assert "| 960 |" in page


@pytest.mark.slow
def test_the_notebook_ends_in_a_report_of_its_sweep(lab, monkeypatch):
    monkeypatch.syspath_prepend("examples")
    runpy.run_path("examples/notebook.py", run_name="__main__")
    del sys.modules["jammed"]
    errors = lab.table("runs/notebook").groupby("scheme.jamming")["client_sent_nmse_db"].mean()
    assert len(errors) == 3
    assert errors.is_monotonic_increasing
    assert list(Path("runs/notebook/figures").glob("*-by-scheme-jamming.pdf"))


def test_the_protocols_round_gives_the_survivors_mean():
    assert runpy.run_path("examples/protocol_round.py")["mean"].tolist() == [2, 1.5]


def test_a_late_client_is_unmasked_alone():
    assert runpy.run_path("examples/late_client.py")["sums"] == [(0,), (1, 2)]


def test_zero_forced_masks_cancel_at_the_server():
    assert runpy.run_path("examples/zero_forced.py")["mean"] == pytest.approx([0.25] * 4)


def test_the_lowest_poisoner_moves_the_mean_by_its_share():
    poison = runpy.run_path("examples/robust.py")["Lowest"](clients=2)
    sent = np.random.default_rng(0).normal(1, 0.5, size=(10, 500))
    table = sb.evaluate("plain", "none", updates=sent, poison=poison, trials=1)
    mean = sent[:8].mean(axis=0)
    error = np.sum((0.2 * (sent[:8].min(axis=0) - mean)) ** 2) / np.sum(mean**2)
    assert table["mean_nmse_db"][0] == pytest.approx(10 * np.log10(error), abs=1e-3)
