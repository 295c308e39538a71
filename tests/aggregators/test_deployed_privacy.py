import itertools
import math

import dp_accounting
import numpy as np
import pytest
from scipy.linalg import sqrtm

import secagg_bench as sb
from secagg_bench.aggregators.privacy.correlated import BANDS, INVERSE, squared_sensitivity
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import attempt
from secagg_bench.federation.loop import OVERSPENT
from secagg_bench.federation.settings import Dropout, Federation
from secagg_bench.scoring.privacy import AuditScore
from tests.helpers import encounter, scores, sparse_updates, trial

PRIVATE = ["local_dp", "secagg_dp", "ota_dp", "central_dp"]
ADAPTIVE = ["local_dp", "secagg_dp", "central_dp"]


def root(rounds):
    return sqrtm(np.tril(np.ones((rounds, rounds)))).real


@pytest.mark.parametrize("name", PRIVATE)
def test_epsilon_and_the_noise_multiplier_give_each_other(name):
    given = sb.load_scheme(name, epsilon=2, rounds=5)
    stated = given.guarantee(8, 200)
    derived = sb.load_scheme(name, noise_multiplier=stated.noise_multiplier, rounds=5)
    assert derived.guarantee(8, 200).epsilon == pytest.approx(2, rel=1e-3)
    means = [one.aggregate(np.zeros((8, 2000)), seed=0).mean for one in (given, derived)]
    assert means[0].std() == pytest.approx(means[1].std(), rel=0.08)
    with pytest.raises(sb.InputError, match="Give one"):
        sb.load_scheme(name, epsilon=2, noise_multiplier=1)


@pytest.mark.parametrize("name", ["secagg_dp", "central_dp"])
def test_the_multiplier_is_the_sums_noise_over_the_clipping_norm(name):
    scheme = sb.load_scheme(name, noise_multiplier=1.5, clip_norm=2)
    total = 8 * scheme.aggregate(np.zeros((8, 4000)), seed=0).mean
    assert total.std() == pytest.approx(3, rel=0.04)


@pytest.mark.parametrize(
    ("name", "rho", "published"),
    [("central_dp", 0.25, 4.49), ("central_dp", 1.86, 13.69), ("secagg_dp", 0.81, 8.9)],
)
def test_epsilon_against_published_values(name, rho, published):
    """Gboard's ρ-zCDP and ε at δ = 1e-10 (arXiv 2305.18465). The last came by Rényi orders."""
    multiplier = math.sqrt(6 / (2 * rho))
    scheme = sb.load_scheme(name, noise_multiplier=multiplier, rounds=6, dp_delta=1e-10)
    assert scheme.guarantee(8, 9).epsilon == pytest.approx(published, rel=0.004)


@pytest.mark.parametrize("name", PRIVATE)
def test_every_private_row_states_its_guarantee(name):
    row = attempt(Leakage(), trial(sb.load_scheme(name, rounds=3), "none")).row
    exact = math.sqrt(3) * dp_accounting.get_sigma_gaussian(4, 1e-5)
    assert (row["epsilon"], row["dp_delta"]) == (4, 1e-5)
    assert exact * 0.999 < row["noise_multiplier"] < exact * 1.08
    assert "3 of the rounds" in row["privacy_unit"]
    assert (row["trusts"] == "nobody") == (name == "local_dp")


def test_a_trusted_server_is_scored_as_unprotected_and_a_client_is_not():
    server, client = (scores("central_dp", one) for one in ("curious_server", "curious_client"))
    assert server["epsilon_analytic"] == math.inf
    assert server["client_sent_nmse_db"] < -100
    assert client["epsilon_analytic"] == pytest.approx(4, abs=1e-3)
    assert client["client_sent_nmse_db"] > -1


def test_central_noise_covers_the_heaviest_client():
    scheme = sb.load_scheme("central_dp", noise_multiplier=1)
    mean = scheme.aggregate(np.zeros((3, 4000)), weights=[1, 1, 8], seed=0).mean
    assert mean.std() == pytest.approx(0.8, rel=0.04)


def test_correlated_noise_is_white_once_multiplied_by_the_root_of_the_prefix_sums():
    run = sb.load_scheme("central_dp", noise="correlated", noise_multiplier=1, horizon=6).start(0)
    noise = np.stack([2 * run.aggregate(np.zeros((2, 20000))).mean for _ in range(12)])
    white = np.kron(np.eye(2), root(6)) @ noise  # it starts afresh at the horizon
    assert np.cov(white) == pytest.approx(np.eye(12), abs=0.035)


@pytest.mark.parametrize(("turns", "spacing"), [(1, 1), (2, 4), (3, 2), (3, 5), (9, 1)])
def test_correlated_sensitivity_is_the_worst_over_all_allowed_turns(turns, spacing):
    matrix = root(9)
    worst = max(
        np.sum(matrix[:, list(own)].sum(axis=1) ** 2)
        for count in range(1, turns + 1)
        for own in itertools.combinations(range(9), count)
        if np.diff(own).min(initial=9) >= spacing
    )
    scheme = sb.load_scheme("central_dp", noise="correlated", rounds=turns)
    assert scheme.for_training(9, turns, spacing).composition() == pytest.approx(worst)


def test_past_the_bands_the_columns_still_only_fall():
    rounds = 5 * BANDS
    matrix = np.linalg.inv(sum(one * np.eye(rounds, k=-lag) for lag, one in enumerate(INVERSE)))
    assert matrix[-1, 0] > 0 > np.diff(matrix[:, 0]).max()
    total = matrix[:, 0] + matrix[:, 100]
    assert squared_sensitivity((0, 100), rounds) == pytest.approx(total @ total)


@pytest.mark.parametrize("name", ADAPTIVE)
def test_the_clipping_norm_finds_its_quantile(name):
    updates = np.zeros((12, 30))
    updates[:, 0] = np.arange(1, 13)
    scheme = sb.load_scheme(name, noise_multiplier=0.01, clip_quantile=0.75, clip_rate=1)
    run = scheme.start(0)
    last = [run.aggregate(updates) for _ in range(20)][-1]
    assert 8.5 < last.sent[-1, 0] < 10.5
    assert last.mean == pytest.approx(last.sent.mean(axis=0), abs=0.15)


def test_update_and_vote_share_one_sensitivity():
    updates = np.array([[0, 0], [0.1, 0], [30, 40]])
    scheme = sb.load_scheme("central_dp", clip_norm=2, clip_quantile=0.5, clip_rate=3)
    run = scheme.start(0)
    for _ in range(3):
        joint = run.aggregate(updates).transcript.inner.uploads
        assert not joint[0].any()
        assert np.linalg.norm(joint, axis=1).max() <= 2 + 1e-9
    assert np.linalg.norm(scheme.aggregate(updates).transcript.inner.uploads[2]) == pytest.approx(2)


@pytest.mark.parametrize(
    ("name", "options", "view"),
    [
        ("central_dp", {}, "client"),
        ("central_dp", {"noise": "correlated"}, "client"),
        ("central_dp", {"noise": "correlated", "clip_quantile": 0.5}, "client"),
        ("local_dp", {"clip_quantile": 0.5, "clip_rate": 0.01}, "server"),
        ("secagg_dp", {"shortcut": True, "clip_quantile": 0.5}, "server"),
    ],
)
def test_the_audit_of_all_turns_stays_under_the_accountant(name, options, view):
    attack = sb.load_attack("audit", canaries=800, rounds=3, view=view)
    loop = encounter(sb.load_scheme(name, rounds=3, **options), attack, np.zeros((16, 400)))
    claims = attack.infer(loop.play(), None)
    row = AuditScore().compute(claims, sb.Facts(loop, loop.targets))
    assert row["epsilon_analytic"] == pytest.approx(4, abs=0.01)
    assert 1.5 < row["epsilon_lower_gaussian"] < 4
    assert OVERSPENT not in loop.ledger.warnings


def test_colluders_are_subtracted_under_adaptive_clipping():
    scheme = sb.load_scheme("secagg_dp", noise_multiplier=1e-3, clip_quantile=0.5)
    row = scores(scheme, sb.load_attack("collusion", colluders=7))
    assert row["client_sent_nmse_db"] < -25


def test_the_sparse_graph_gives_the_same_mean_for_fewer_bytes():
    updates = sparse_updates(40, 20)
    whole, sparse = (
        sb.load_scheme("secagg_dp", sparse=one).aggregate(updates, seed=0) for one in (False, True)
    )
    assert np.array_equal(whole.mean, sparse.mean)
    assert sparse.cost.uplink_bytes < whole.cost.uplink_bytes / 2
    guarded = sb.load_scheme("secagg_dp", sparse=True, tolerated_colluders=10)
    graph = guarded.aggregate(updates, seed=0).transcript.record.wire.parameters
    assert (graph.neighbours, graph.threshold) == sb.graph_parameters(40, 0.25, 0.05)


@pytest.mark.parametrize("name", ["secagg", "secagg_plus", "secagg_compressed", "secagg_dp"])
def test_the_shortcut_is_the_protocols_equal(name):
    def played(shortcut, attack="curious_server", **rest):
        loop = encounter(sb.load_scheme(name, shortcut=shortcut), attack, **rest)
        return loop.play().views[0], loop.ledger.first and loop.ledger.first[1]

    (view, result), (real_view, real) = played(True), played(False)
    assert np.array_equal(result.mean, real.mean)
    assert np.array_equal(result.cost.protocol.sent, real.cost.protocol.sent)
    assert np.array_equal(view.linear().values, real_view.linear().values)
    assert np.array_equal(view.linear().noise, real_view.linear().noise)
    assert not view.heard.interactive
    assert played(True, "collusion")[0].heard.interactive
    assert played(True, dropout=Dropout(0.6, "unmasking"))[0].heard.interactive


@pytest.mark.parametrize("name", ["local_dp", "secagg_dp", "ota_dp"])
def test_clients_refuse_further_turns_only_when_told_to(name):
    attack = sb.load_attack("disaggregation", rounds=12, participants=4)
    scheme = sb.load_scheme(name, rounds=2)
    free, bound = (
        encounter(scheme, attack, federation=Federation(enforce_turns=one)) for one in (False, True)
    )
    epsilons = [
        scheme.guarantee(4, 200).epsilon_for(attack.infer(loop.play(), None).information)
        for loop in (free, bound)
    ]
    assert max(free.ledger.turns.values()) > 2 == max(bound.ledger.turns.values())
    assert epsilons[0] > 6
    assert epsilons[1] == pytest.approx(4, abs=0.01)
    assert "does not hold" in " ".join(free.ledger.warnings)
    assert "Too few clients had a turn left." in bound.ledger.aborts


class Signs(sb.Aggregator):
    def __init__(self, reports):
        self.reports = reports

    def run_round(self, round):
        sent, senders = np.sign(round.updates), round.senders()
        transcript = sb.ClearUploads(tuple(senders), sent)
        return sb.Outcome(round.mean_of(sent, senders), transcript, sent if self.reports else None)


def test_error_feedback_works_on_any_reported_loss():
    updates, run = np.full((2, 3), 0.2), Signs(reports=True).start(0, error_feedback=True)
    assert np.mean([run.aggregate(updates).mean for _ in range(50)]) == pytest.approx(0.2, abs=0.03)
    assert not run.warnings


@pytest.mark.parametrize(
    ("scheme", "said"),
    [
        (Signs(reports=False), "no effect"),
        (sb.load_scheme("local_dp", clip_norm=0.01), "clipping"),
        (sb.load_scheme("plain"), ""),
        (sb.load_scheme("secagg"), ""),
    ],
)
def test_error_feedback_says_when_it_cannot_work(scheme, said):
    run = scheme.start(0, error_feedback=True)
    run.aggregate(sparse_updates())
    assert [said in one for one in run.warnings] == [True] * bool(said)
