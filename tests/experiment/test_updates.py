"""The user's own updates, from the file to results.csv."""

from pathlib import Path

import numpy as np
import pytest
import torch

from secagg_bench import evaluate
from tests.experiment.helpers import updates

pytestmark = pytest.mark.usefixtures("no_report")


def array(folder):
    np.savez(folder / "u é (1).npz", updates=updates(), counts=np.ones(5))
    return folder / "u é (1).npz"


def state_dicts(folder):
    rows = torch.from_numpy(updates())
    torch.save([{"w": row[:50].reshape(5, 10), "b": row[50:]} for row in rows], folder / "u.pt")
    return folder / "u.pt"


def one_file_each(folder):
    for client, row in enumerate(updates()):
        np.save(folder / f"client {client * 5}.npy", row)
    return folder


@pytest.mark.parametrize("save", [array, state_dicts, one_file_each])
def test_every_layout_gives_the_scores_of_the_same_updates(lab, save):
    Path("données (1), b").mkdir()
    path = save(Path("données (1), b"))
    words = "scheme=secagg", "attack=curious_server,imprint", "trials=1", "out=run"
    lab.run("workload=file", f"workload.path={path}", *words)
    curious, imprint = (row for _, row in lab.table().iterrows())
    truth = updates()
    errors = np.sum((truth - truth.mean(axis=0)) ** 2, axis=1) / np.sum(truth**2, axis=1)
    assert curious["client_sent_nmse_from_mean_db"] == pytest.approx(10 * np.log10(errors.min()))
    assert (curious["status"], imprint["status"]) == ("ok", "not_applicable")
    assert np.isnan(curious["images_identified"])
    assert all("updates only" in row["reason"] for row in (curious, imprint))


def test_recorded_rounds_limit_an_attack_over_rounds(lab):
    np.save("rounds.npy", np.stack([updates(seed) for seed in range(3)]))
    words = "scheme=secagg", "attack=disaggregation", "attack.participants=3", "trials=1", "out=run"
    assert "hold 3" in lab.refuse("workload=file", "workload.path=rounds.npy", *words)
    lab.run("workload=file", "workload.path=rounds.npy", "attack.rounds=3", *words)
    assert list(lab.table()["rounds"]) == [3]


def test_a_job_that_cannot_fit_in_memory_is_refused_from_the_header(lab, monkeypatch):
    lab.write("limit", "1000000000")
    monkeypatch.setattr("secagg_bench.base.checks.MEMORY_LIMITS", ["limit"])
    np.lib.format.open_memmap("big.npy", "w+", np.float32, (10, 5_000_000))  # sparse on disk
    message = lab.refuse("workload=file", "workload.path=big.npy", "scheme=plain", "out=run")
    assert "GB of memory and this machine has 1.0 GB" in message
    assert not Path("run").exists()


def test_base_and_tensors_give_the_scores_of_the_changes(lab):
    Path("sites").mkdir()
    for client, row in enumerate(updates()):
        np.savez(f"sites/site{client}.npz", w=3.0 + row.astype(float), kappa=client)
    np.savez("sites/global (1).npz", w=np.full(updates().shape[1], 3.0))
    np.save("changes.npy", updates())
    words = "workload=file", "scheme=secagg", "attack=curious_server", "trials=1", "out=run"
    lab.run(*words, "workload.path=changes.npy")
    expected = list(lab.table()["client_sent_nmse_from_mean_db"])
    options = "workload.base=global (1).npz", "workload.tensors=[*,-kappa]"
    lab.run(*words, "workload.path=sites/*.npz", *options)
    assert list(lab.table()["client_sent_nmse_from_mean_db"]) == pytest.approx(expected, rel=1e-5)


def test_evaluate_scores_lists_of_layers_like_the_array():
    layers = [[row[:50].reshape(5, 10), row[50:]] for row in updates()]
    scores = [
        evaluate(["secagg"], ["curious_server"], updates=given, trials=1)["client_sent_nmse_db"][0]
        for given in (layers, updates())
    ]
    assert scores[0] == pytest.approx(scores[1])
