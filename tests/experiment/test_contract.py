"""The contract suite: every built-in scheme keeps it, and each check can fail."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.aggregators.plain import Plain
from secagg_bench.experiment import contract
from secagg_bench.experiment.schemes import SCHEMES
from tests.checks.schemes import Masked
from tests.helpers import OWN_SCHEMES

# Shared noise is calibrated for equal weights, and these schemes say so.
SKIPPED = {"secagg_dp": ["Weighs"], "ota_dp": ["Weighs"]}


@pytest.mark.parametrize("name", OWN_SCHEMES)
@pytest.mark.slow
def test_built_in_schemes_keep_the_contract(name, monkeypatch):
    if issubclass(SCHEMES[name], sb.WireScheme):
        monkeypatch.setattr(contract, "CLIENTS", 6)
    checks = list(contract.run_contract(sb.load_scheme(name)))
    assert len(checks) == len(contract.CHECKS)
    assert [check for check in checks if check.status == "FAILED"] == []
    skipped = [check.claim.split()[0] for check in checks if check.status == "skipped"]
    assert skipped == SKIPPED.get(name, [])


@dataclass(frozen=True)
class Broken(sb.Aggregator):
    """Clear uploads, with the round or its outcome spoilt."""

    before: object = lambda round: round
    after: object = lambda outcome: outcome

    def run_round(self, round):
        return self.after(Plain().run_round(self.before(round)))


def scaled_in_place(round):
    round.updates[:] *= 1.001
    return round


def uploads(change):
    def spoil(outcome):
        transcript = replace(outcome.transcript, uploads=change(outcome.transcript.uploads))
        return replace(outcome, transcript=transcript)

    return Broken(after=spoil)


def means(change):
    return Broken(after=lambda outcome: replace(outcome, mean=change(outcome.mean)))


def jitter(values):
    return np.random.default_rng().normal(values, 1e-5)


def noisy(round):
    return replace(round, updates=round.rng("noise").normal(round.updates, 0.01))


def refuses_colluders(round):
    if round.colluders:
        raise KeyError("colluders")
    return round


class SecretlySparse(Plain):
    def run_round(self, round):
        sent = np.where(np.abs(round.updates) > 0.04, round.updates, 0)
        return replace(super().run_round(replace(round, updates=sent)), sent=sent)


class SecretlyJamming(sb.OverTheAir):
    def modulate(self, sent, matrix, round):
        symbols, variances = super().modulate(sent, matrix, round)
        return round.rng("noise").normal(symbols, 0.1), variances


class PrivateSum(SCHEMES["local_dp"]):
    def run_round(self, round):
        outcome = super().run_round(round)
        return replace(outcome, mean=outcome.mean * len(round.updates))


BROKEN = [
    ("_shapes", Broken(after=lambda outcome: outcome.mean), "Return an sb.Outcome"),
    ("_shapes", means(lambda mean: mean[1:]), "shape (399,)"),
    ("_shapes", means(lambda mean: mean * np.nan), "not finite"),
    ("_shapes", Broken(after=lambda one: replace(one, transcript=[])), "Use sb.ClearUploads"),
    ("_shapes", Broken(after=lambda one: replace(one, sent=one.mean)), "one row"),
    ("_shapes", Broken(lambda round: round.typo), "AttributeError"),
    ("_leaves_inputs", Broken(scaled_in_place), "Copy first"),
    ("_reproducible", means(jitter), "round.rng"),
    ("_accurate", means(lambda mean: 20 * mean), "not a sum"),
    ("_accurate", PrivateSum(epsilon=100), "not a sum"),
    ("_weighted", Broken(lambda one: replace(one, weights=one.weights**0)), "round.mean_of"),
    ("_dropouts", Broken(lambda round: replace(round, dropouts={})), "round.senders()"),
    ("_discloses", SecretlySparse(), "sb.Disclosure"),
    ("_faithful", uploads(lambda rows: rows / 2), "would look private"),
    ("_faithful", uploads(lambda rows: rows[::-1]), "order of their senders"),
    ("_declares_noise", Broken(noisy, lambda one: replace(one, sent=None)), "noise_variance"),
    ("_models_truly", Broken(noisy), "lost before it was sent"),
    ("_declares_noise", SecretlyJamming(), "variances from modulate"),
    ("_models_truly", Masked("public seed"), "secret seed"),
    ("_attackable", Broken(refuses_colluders), "Against collusion the cell is failed: KeyError"),
]


@pytest.mark.parametrize(("check", "scheme", "advice"), BROKEN, ids=[case[2] for case in BROKEN])
def test_a_broken_scheme_trips_its_check_first(check, scheme, advice):
    first = next(one for one in contract.run_contract(scheme) if one.status == "FAILED")
    assert first.claim == getattr(contract, check).__doc__
    assert advice in first.why


def test_every_check_has_a_broken_scheme():
    assert {case[0] for case in BROKEN} == {check.__name__ for check in contract.CHECKS}
