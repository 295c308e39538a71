import functools
import math

import numpy as np
import pytest
from scipy import stats

import secagg_bench as sb
from secagg_bench.experiment.feasibility import forward_model
from secagg_bench.ota.feasibility import bound_probability, perturbed_operator
from secagg_bench.ota.matrices import build_matrix
from tests.helpers import OWN_SCHEMES

check = functools.partial(sb.check_feasibility, clients=5, dimension=24)
PERTURBED = sb.load_scheme("ota_perturbed", sigma=0.3)


@pytest.fixture(scope="module")
def literal():
    """cond(L) of the perturbed scheme, from dense matrices."""
    matrix, rng = build_matrix("harmonic", 12, 24), np.random.default_rng(1)
    operators = (perturbed_operator(matrix, [1] * 5, 0.3, rng) for _ in range(1000))
    return np.array([np.linalg.cond(operator.dense()) for operator in operators])


@pytest.mark.parametrize("name", OWN_SCHEMES)
@pytest.mark.parametrize(
    "form",
    [{"form": "sure"}, {"form": "mean"}, {"form": "probability", "probability": 0.8}],
    ids=lambda form: form["form"],
)
def test_every_scheme_meets_proposition_2(name, form):
    bound = functools.partial(sb.feasibility_bound, t=3)
    found = check(sb.load_scheme(name), bound, draws=20, **form)
    assert found.bound < math.inf
    assert found.verdict == ("not_refuted" if form["form"] == "sure" else "holds")


def test_proposition_1_is_met_with_equality_under_fading():
    scheme = sb.load_scheme("ota_gaussian", channel={"fading": "positive"}, power_control="none")
    condition = np.linalg.cond(build_matrix("gaussian", 12, 24).dense())
    assert check(scheme, condition).verdict == "not_refuted"
    assert check(scheme, 0.999 * condition).verdict == "violated"


def test_one_draw_refutes_the_sure_form(literal):
    found = check(PERTURBED, np.quantile(literal, 0.95), draws=300)
    assert found.verdict == "violated"
    assert found.estimate > 0.9


@pytest.mark.parametrize(
    ("factor", "verdict"), [(0.98, "violated"), (1, "not_refuted"), (1.02, "holds")]
)
def test_the_mean_form(factor, verdict, literal):
    found = check(PERTURBED, factor * literal.mean(), form="mean")
    assert found.verdict == verdict
    assert found.interval == pytest.approx(
        stats.ttest_1samp(found.conditions, 0).confidence_interval()
    )


@pytest.mark.parametrize(
    ("probability", "verdict"), [(0.5, "holds"), (0.7, "not_refuted"), (0.9, "violated")]
)
def test_the_probabilistic_form(probability, verdict, literal):
    found = check(PERTURBED, np.quantile(literal, 0.7), form="probability", probability=probability)
    assert found.verdict == verdict
    within = int((found.conditions <= found.bound).sum())
    assert found.interval == pytest.approx(stats.binomtest(within, 100).proportion_ci())


def test_the_gains_are_the_channels_when_there_is_no_power_control():
    scheme = sb.load_scheme("ota_perturbed", channel={"fading": "positive"}, power_control="none")
    link = scheme.aggregate(np.ones((5, 24)), seed=0).transcript.transmission.link
    gains = forward_model(scheme, 5, 24, seed=0).gains
    np.testing.assert_allclose(gains, link.gains.ravel() / link.gains.max())
    bound = functools.partial(sb.feasibility_bound, t=2)
    found = check(scheme, bound, form="probability", probability=bound_probability(2))
    assert found.verdict == "holds"


@pytest.mark.parametrize("options", [{"antennas": 2}, {"channel": {"subcarriers": 2}}])
def test_the_papers_operator_needs_one_antenna_and_flat_fading(options):
    with pytest.raises(sb.NotApplicable, match="one antenna and flat fading"):
        check(sb.load_scheme("ota_optimized", **options), 2.0)


@pytest.mark.parametrize(
    ("wrong", "word"),
    [
        ({"form": "always"}, "form"),
        ({"form": "probability"}, "probability"),
        ({"probability": 0.5}, "probability"),
        ({"bound": 0.5}, "bound"),
        ({"draws": 0}, "draws"),
        ({"scheme": "ota_perturbed"}, "load_scheme"),
    ],
)
def test_bad_arguments_are_named(wrong, word):
    with pytest.raises(sb.InputError, match=word):
        check(**{"scheme": PERTURBED, "bound": 2.0} | wrong)
