"""Runs that would lose work, stall or mislead."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.cli import launch
from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.experiment import keys
from secagg_bench.experiment.measures.training import Training
from secagg_bench.experiment.trial import attempt
from secagg_bench.federation.settings import Federation
from secagg_bench.report.page import document
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun
from secagg_bench.workloads.file import ArrayWorkload
from secagg_bench.workloads.images import ImageWorkload
from tests.experiment.helpers import FILE, TINY, updates
from tests.helpers import encounter, scores, sparse_updates, trial


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.slow
def test_a_report_never_replaces_another_run(lab, no_report):
    lab.run("scheme=plain", *TINY, "out=a")
    lab.run("scheme=secagg", *TINY, "out=b")
    before = contents("b")
    assert "another run" in lab.refuse("report", "a", "out=b")
    table = sb.evaluate(["plain"], ["none"], updates=updates(), trials=1)
    with pytest.raises(sb.InputError, match="another run"):
        sb.write_report(table, "b")
    assert contents("b") == before

    sb.write_report(table, "notebook")
    assert "another run" in lab.refuse("scheme=plain", *TINY, "out=notebook")
    for words in ("a out=c", "a out=c", "a b out=c", "a b out=b"):  # these lose nothing
        lab.run("report", *words.split())
    assert set(lab.table("b")["scheme"]) == {"plain", "secagg"}


@pytest.mark.slow
def test_the_terminal_and_the_report_say_what_was_read(lab):
    out = lab.run("scheme=plain", *TINY).out
    for text in (out, Path("run/report.md").read_text(), lab.run("report", "run").out):
        assert "Clients: 5" in text
        assert "Entries: 60" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("scheme=ota_optimized scheme.antennas=1e9", "GB of memory"),
        ("scheme=ota_optimized scheme.channel.subcarriers=1e9", "GB of memory"),
        ("attack=eavesdropper attack.channel.subcarriers=1e9", "GB of memory"),
        ("attack=eavesdropper attack.rounds=1e9", "GB of memory"),
        ("attack=disaggregation attack.rounds=1e9", "GB of memory"),
        ("attack=audit attack.canaries=1e12", "GB of memory"),
        ("scheme=secagg_plus attack=disaggregation", "attack.participants=2"),
        ("scheme=secagg_plus measure=training measure.participants=2", "measure.participants=2"),
        ("attack=disaggregation attack.rounds=40 workload.path=three.npy", "hold 3"),
        ("attack=eavesdropper attack.rounds=4 workload.path=three.npy", "hold 3"),
    ],
)
def test_a_cell_that_cannot_run_is_refused_beforehand(lab, words, cause):
    np.save("three.npy", np.tile(updates(), (3, 1, 1)))
    assert cause in lab.refuse("scheme=plain", *TINY, *words.split())
    assert not Path("run").exists()


class Twice(sb.Attack):
    def plan(self, public, rng):
        return [sb.Plan()] * 4

    def targets(self, clients):
        return [0]


def test_a_plug_in_gets_no_rounds_or_clients_that_do_not_exist():
    with pytest.raises(sb.InputError, match="4 rounds and the updates hold 3"):
        scores("plain", Twice(), ArrayWorkload(np.tile(updates(), (3, 1, 1))))
    with pytest.raises(sb.NotApplicable, match="holds any data"):
        scores("plain", Twice(), ArrayWorkload(updates(), [0, 3, 3, 3, 3]))


@pytest.mark.parametrize(
    ("scheme", "attack"), [("secagg", "fake_keys"), ("secagg_single_mask", "late_client")]
)
def test_a_lie_is_aimed_at_a_client_with_data(scheme, attack):
    workload = ArrayWorkload(sparse_updates(), [0, 0, 3, 3, 3, 3, 3, 3])
    assert encounter(scheme, attack, workload).targets == [2]
    assert scores(scheme, attack, workload)["client_nmse_db"] < -60


@dataclass(frozen=True)
class Homemade(sb.Aggregator):
    def run_round(self, round):
        return sb.Outcome(round.updates.mean(axis=0), SimpleNamespace(contributors=range(5)))


def test_an_unreadable_transcript_is_refused():
    with pytest.raises(sb.InputError, match="Attacks cannot read"):
        Homemade().aggregate(updates())
    with pytest.warns(UserWarning, match="subclass sb.Transcript"):
        table = sb.evaluate([Homemade()], ["eavesdropper"], updates=updates(), trials=1)
    assert list(table["status"]) == ["failed"]


@pytest.mark.slow
def test_training_that_diverges_fails_and_names_the_round():
    workload = ImageWorkload(clients=2, model="mlp")
    measure = Training(rounds=5, optimiser="sgd", learning_rate=1e30)
    row = attempt(measure, trial("plain", "none", workload)).row
    assert row["status"] == "failed"
    assert "in round 2" in row["reason"]
    listening = sb.load_attack("eavesdropper", rounds=5)
    with pytest.raises(sb.BenchError, match="in round 2"):
        scores("plain", listening, workload, federation=Federation(learning_rate=1e30))


def test_a_manifest_cell_without_a_scheme_is_named(lab, no_report):
    lab.run("scheme=plain", *TINY)
    stored = json.loads(Path("run/manifest.json").read_text())
    for broken in ({}, {"scheme": "plain"}, {"scheme": {}}):
        config = stored["cells"][0]["config"]
        cell = stored["cells"][0] | {
            "config": {k: config[k] for k in config if k != "scheme"} | broken
        }
        lab.write("run/manifest.json", json.dumps(stored | {"cells": [cell]}))
        assert "is damaged" in lab.refuse("report", "run")


def test_a_bug_in_a_study_is_not_taken_for_missing_results(lab, no_figures, monkeypatch):
    lab.run("scheme=plain", *TINY)
    results = StoredRun.load(Store(Path("run")))
    monkeypatch.setattr("secagg_bench.report.studies.paper.sections", lambda results: {}["typo"])
    with pytest.raises(KeyError, match="typo"):
        document(replace(results, manifest=replace(results.manifest, layout="paper")))


@pytest.mark.slow
def test_slurm_jobs_ask_for_the_gpu_that_the_login_node_lacks(lab, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    words = "scheme=plain", "attack=none", *FILE, "device=cuda"
    assert "needs a CUDA GPU" in lab.refuse(*words)
    for own, gpus in ((), 1), (("hydra.launcher.gres='gpu:a100:1'",), None):
        grid = plan(Configs(None), [*words, "hydra/launcher=slurm", *own])
        launcher = grid.config.hydra.launcher.copy()
        launch._ask_for_gpu(launcher, grid.jobs)
        assert launcher.gpus_per_node == gpus
    with pytest.raises(sb.InputError, match="needs a CUDA GPU"):
        ImageWorkload().draw(0, "cuda")


def test_a_library_outside_site_packages_is_hashed_and_not_parsed(lab, monkeypatch):
    lab.write("net.py", "import library")
    for number in range(keys.LIBRARY_FILES + 1):
        lab.write(f"library/part{number}.py", "")
    lab.write("library/__init__.py", "from . import part0")
    monkeypatch.syspath_prepend(lab.folder)
    monkeypatch.setattr(keys, "INSTALLED", ())
    parsed, imports = [], keys._imports
    monkeypatch.setattr(keys, "_imports", lambda *given: parsed.append(given[0]) or imports(*given))
    module = type(sys)("net")
    module.__file__ = str(lab.folder / "net.py")
    before = keys._source_digest.__wrapped__(module)
    assert {file.name for file in parsed} == {"net.py"}
    lab.write("library/part7.py", "edited = True")
    assert keys._source_digest.__wrapped__(module) != before
