"""A claimed ε is measured: a false one is refuted for its reason, and a true one is proven."""

import re

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.aggregators.private import LocalDP
from secagg_bench.experiment.checks import game, judging
from secagg_bench.report.gate import gate
from secagg_bench.results.from_table import from_table
from secagg_bench.results.table import StoredRun
from tests.checks.private import FALSE, NO_NOISE, TRUE, Central, OnWire, Shared

pytestmark = pytest.mark.slow
TABLE = {"name": "sample_table", "clients": 4}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(game.Game, "play", lambda self: {"swap": 0.0})
    monkeypatch.setattr(judging, "ROUNDS", 12)


def table(scheme, attack="curious_server", seed=0, **options):
    updates = np.random.default_rng(seed).normal(0, 0.03, (5, 300))
    return sb.evaluate([scheme], [attack], updates=updates, trials=1, seed=seed, **options)


def passes_gate(found):
    return gate(StoredRun(*from_table(found, [], "plain"))).rulings[0]


@pytest.mark.parametrize("name", TRUE)
def test_a_true_claim_stands(name):
    weights = None if name == "in_the_air" else [1, 1, 2, 2, 3]
    row = table(TRUE[name], seed=1, weights=weights).iloc[0]
    assert row.verdict != "inconclusive", row.verdict_reason
    assert row.epsilon_check == "passed", (row.reason, row.epsilon_check)
    assert row.epsilon == 1


@pytest.mark.parametrize("name", FALSE)
def test_a_false_claim_is_refuted_and_fails_the_gate(name):
    scheme, says = FALSE[name]
    found = table(scheme)
    assert re.search(says, found["epsilon_check"][0]), found["epsilon_check"][0]
    assert found["epsilon"][0] > 1.1 or name == "more_turns"  # the cell spends one turn
    ruling = passes_gate(found)
    assert ruling.outcome == "FAILED"
    assert found["epsilon_check"][0] in ruling.why


@pytest.mark.parametrize("attack", ["none", "audit"])
def test_a_cell_without_a_verdict_checks_the_claim_too(attack):
    assert "is false" in table(FALSE["less_than_declared"][0], attack)["epsilon_check"][0]


def test_training_checks_the_claim_and_withdraws_the_limit():
    options = {"workload": TABLE, "measure": {"name": "training", "rounds": 1}, "trials": 1}
    row = sb.evaluate([FALSE["public"][0]], ["curious_server"], **options).iloc[0]
    assert re.search(NO_NOISE, row.epsilon_check)
    assert (row.epsilon, row.records_identified_bound) == (np.inf, 1)


def test_a_trusted_server_is_not_held_against_the_claim():
    assert table(Central())["epsilon_check"][0] == "passed"
    assert "is false" in table(Central(trusts=""))["epsilon_check"][0]


def test_a_poisoner_neither_refutes_a_true_claim_nor_hides_a_false_one():
    class Mine(LocalDP):
        """Its poisoners skip the clipping and the noise."""

    row = table(Mine(), poison="sign_flip").iloc[0]
    assert (row.epsilon_check, row.epsilon) == ("passed", row.epsilon_target)
    false = table(FALSE["less_than_declared"][0], poison="sign_flip")
    assert "is false" in false["epsilon_check"][0]


def test_dropouts_take_their_noise_with_them():
    assert table(Shared(), dropout=0.4)["epsilon_check"][0] == "passed"
    assert "is false" in table(Shared(flaw="counts dropouts"), dropout=0.4)["epsilon_check"][0]


@pytest.mark.parametrize("kind", [Shared, OnWire])
def test_colluders_know_their_own_shares(kind):
    attack = sb.load_attack("collusion", colluders=3)
    unclaimed = table(kind(), attack).iloc[0]
    assert (unclaimed.epsilon_check, unclaimed.verdict) == ("passed", "nothing found")
    assert unclaimed.epsilon == pytest.approx(1.65, abs=0.04)  # with two shares of five
    assert "is false" in table(kind(hides_from=("colluders",)), attack)["epsilon_check"][0]


def test_a_true_claim_gets_its_proven_limit_and_passes_the_gate():
    cheap = sb.load_attack("curious_server", iterations=1)
    found = sb.evaluate([OnWire()], [cheap], workload=TABLE, trials=1)
    assert found["records_identified_bound"][0] == pytest.approx(0.0198, abs=2e-4)  # Φ(z + 1/σ)
    assert (found["records_verdict"][0], passes_gate(found).why) == ("limited", "")
