"""Each rule against its definition, written out, and against independent libraries."""

import importlib
import importlib.util
import sys

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import trim_mean

import secagg_bench as sb
from secagg_bench.aggregators.rules import builtin as rules
from tests.aggregators.test_composition import UPDATES, groups_of, scheme

ROBUST = [name for name in rules.RULES if name != "mean"]


def cases(count=12):
    """Means of several sizes and scales, of which f lie apart; wide ones span several blocks."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        f = int(rng.integers(1, 4))
        means = rng.normal(1, 1, (2 * f + 3 + rng.integers(6), rng.choice([3, 40, 15_000])))
        means[:f] *= rng.choice([-1, 3, 100], (f, 1))
        yield rng.permutation(means) * 10.0 ** rng.integers(-4, 4), f


def apply(rule, means, f, state=None):
    means.flags.writeable = False
    return rule.combine(sb.Groups(means, np.arange(1.0, len(means) + 1), f, state or {}))


def assert_close(found, wanted, within=1e-9):
    assert np.linalg.norm(found - wanted) <= within * np.linalg.norm(wanted)


def by_distance(means, row):
    return sorted(means, key=lambda other: np.linalg.norm(other - row))


def test_median_and_trimmed_mean_are_numpys_and_scipys():
    for means, f in cases():
        assert_close(apply(rules.Median(), means, f), np.median(means, axis=0))
        cut = (f + 0.25) / len(means)
        assert_close(apply(rules.TrimmedMean(), means, f), trim_mean(means, cut))


def test_the_geometric_median_is_scipys_minimum():
    for means, f in cases():
        means = means[:, :3] / np.abs(means[:, :3]).mean()

        def total(point, means=means):
            return np.linalg.norm(means - point, axis=1).sum()

        least = minimize(total, means.mean(axis=0), method="Nelder-Mead", tol=1e-9).fun
        assert total(apply(rules.GeometricMedian(), means, f)) == pytest.approx(least, rel=1e-4)


def test_krum_and_mixing_follow_their_definitions():
    for means, f in cases():
        honest = len(means) - f

        def score(row, means=means, honest=honest):
            return np.sum((by_distance(means, row)[1 : honest - 1] - row) ** 2)

        best = sorted(means, key=score)
        assert_close(apply(rules.Krum(), means, f), best[0])
        assert_close(apply(rules.Krum(selected=99), means, f), np.mean(best[:honest], axis=0))
        mixed = [np.mean(by_distance(means, row)[:honest], axis=0) for row in means]
        assert_close(apply(rules.NearestMixing(rules.Median()), means, f), np.median(mixed, axis=0))


def test_clipping_follows_its_definition_from_round_to_round():
    def step(centre, means):
        lengths = np.linalg.norm(means - centre, axis=1, keepdims=True)
        return centre + np.mean((means - centre) * np.minimum(1, np.median(lengths) / lengths), 0)

    for means, f in cases():
        assert_close(apply(rules.NormBound(), means, f), step(0, means))
        state, centre = {"kept": True}, 0
        for scale in (1, 2):
            centre = step(step(centre, scale * means), scale * means)
            assert_close(apply(rules.CentredClipping(steps=2), scale * means, f, state), centre)


@pytest.mark.slow
def test_the_rules_are_flowers():
    theirs = pytest.importorskip(
        "flwr.server.strategy.aggregate", reason="needs the extra `flower`"
    )
    for means, f in cases():
        results = [([row], 1) for row in means]
        assert_close(apply(rules.Median(), means, f), theirs.aggregate_median(results)[0])
        assert_close(apply(rules.Krum(), means, f), theirs.aggregate_krum(results, f, 0)[0])
        assert_close(
            apply(rules.Krum(selected=3), means, f), theirs.aggregate_krum(results, f, 3)[0]
        )


@pytest.mark.slow
def test_the_rules_are_byzfls(monkeypatch):
    if (spec := importlib.util.find_spec("byzfl")) is None:
        pytest.skip("needs byzfl")
    # The package itself imports torchvision, and its rules do not.
    monkeypatch.setitem(sys.modules, "byzfl", importlib.util.module_from_spec(spec))
    theirs = importlib.import_module("byzfl.aggregators")
    for means, f in cases(6):
        radius = float(np.linalg.norm(means, axis=1).min())
        for ours, wanted in (
            (rules.TrimmedMean(), theirs.TrMean(f)(means)),
            (rules.Krum(), theirs.Krum(f + 1)(means)),  # it counts one neighbour more
            (rules.NormBound(radius), theirs.Clipping(radius)(means.copy()).mean(axis=0)),
            (rules.CentredClipping(radius), theirs.CenteredClipping(L=3, tau=radius)(means)),
            (rules.GeometricMedian(), theirs.GeometricMedian(nu=1e-9 * radius, T=100)(means)),
            (rules.NearestMixing(rules.Mean()), theirs.NNM(f)(means).mean(axis=0)),
        ):
            assert_close(apply(ours, means, f), wanted, within=1e-4)


@pytest.mark.parametrize("name", ROBUST)
def test_a_rule_bears_a_huge_mean_and_equal_ones(name):
    rule, means = rules.RULES[name](), UPDATES.astype(np.float32)
    means[3] = 1e30
    for one in (rule, rules.NearestMixing(rule)):
        assert np.abs(apply(one, means, 1)).max() < 0.5
        assert apply(one, np.ones((5, 4)), 1) == pytest.approx(1)
        assert not apply(one, np.zeros((5, 4)), 1).any()


@pytest.mark.parametrize("carrier", ["plain", "secagg", "ota_uncompressed"])
@pytest.mark.parametrize("name", ROBUST)
def test_a_rule_runs_on_the_sums_of_every_carrier(name, carrier):
    built = scheme(carrier, rule=name, mixing="nearest", sum_size=2)
    means = np.array([UPDATES[rows].mean(axis=0) for rows in groups_of(built)])
    wanted = apply(rules.NearestMixing(rules.RULES[name]()), means, 1)
    assert_close(built.aggregate(UPDATES, seed=0).mean, wanted, within=1e-3)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (
            {"rule": "krum", "tolerated_poisoners": 2},
            "Krum needs 7 sums, and the 13 clients give 6",
        ),
        ({"mixing": "nearest", "tolerated_poisoners": 3}, "needs 7 sums"),
    ],
)
def test_a_failed_condition_is_refused_with_the_numbers(options, said):
    with pytest.raises(sb.InputError, match=said):
        scheme("secagg", sum_size=2, **options).aggregate(UPDATES)
