"""A plug-in's own transcript is judged at the cell's size, with its weights and its adversary."""

import re

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.checks import game, judging
from secagg_bench.experiment.trial import Trial
from secagg_bench.federation.settings import Dropout
from secagg_bench.wire.findings import Status
from secagg_bench.workloads.file import ArrayWorkload
from tests.checks.plug_ins import DOUBTFUL, LEAKING, SOUND

CASES = {"only the mean": SOUND, "more than the mean": LEAKING, "inconclusive": DOUBTFUL}


@pytest.mark.slow
@pytest.mark.parametrize(("verdict", "name"), [(v, name) for v in CASES for name in CASES[v]])
def test_a_plug_in_gets_its_verdict_for_its_own_reason(verdict, name, monkeypatch):
    monkeypatch.setattr(game.Game, "play", lambda self: {"swap": 0.0})  # tested by itself
    case = CASES[verdict][name]
    row = case.row()
    assert row.verdict == verdict, (row.reason, row.verdict_reason)
    assert re.search(case.says or "no test tells cohorts", row.verdict_reason), row.verdict_reason


@pytest.mark.slow
def test_the_small_game_does_not_accuse_the_last_digits_of_a_mean(monkeypatch):
    monkeypatch.setattr(game, "ROUNDS", 300)
    row = SOUND["float_mean"].row()
    assert (row.verdict, row.same_sum_game) == ("only the mean", "not won")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "clients"),
    [("secagg", {"threshold": 3}, 4), ("flower", {"reconstruction_threshold": 3}, 4)],
)
def test_the_built_in_protocols_pass_the_same_replays(name, options, clients, monkeypatch):
    if name == "flower":
        pytest.importorskip("flwr")
    monkeypatch.setattr(judging, "ROUNDS", 20)
    updates = np.random.default_rng(0).normal(0, 0.1, (clients, 500))
    workload = ArrayWorkload(updates, np.array([300, 300, 500, 700]))
    attack = sb.load_attack("collusion", colluders=1)
    trial = Trial(sb.load_scheme(name, **options), attack, workload, 0, Dropout(0.01))
    found = judging.Case.of(trial).judge()
    assert found.status is Status.HOLDS, found.reason


def test_the_noise_of_colluders_is_in_a_sum_and_gives_no_privacy():
    rng, weights = np.random.default_rng(0), np.array([1.0, 2, 3, 4])
    sent = rng.normal(0, 1, (4, 50_000))
    mean = np.average(rng.normal(sent, 2), 0, weights)
    heard = sb.Sums(mean, {(0, 1, 2, 3): mean}, noise_variance=4)
    view = sb.View((0, 1, 2, 3), weights, 50_000, heard, {3: sent[3]}, {3: sent[3]})
    seen = view.linear()
    assert np.var(seen.values - seen.mixing @ sent) == pytest.approx(seen.disturbance.item(), 0.03)
    assert np.allclose(view.information(seen, 4), np.array([1, 4, 9, 0]) / (4 * 14))
