"""Steps and rules on every carrier, and the sums of groups."""

import importlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.aggregators.composed import ONE_SUM, Composed
from secagg_bench.aggregators.rules.builtin import Median
from secagg_bench.experiment.schemes import SCHEMES
from secagg_bench.federation.settings import Dropout
from secagg_bench.transcripts.grouped import LEFT_OUT
from secagg_bench.transcripts.links import NO_MEAN
from tests.helpers import OWN_SCHEMES, encounter, scores

UPDATES = np.random.default_rng(0).normal(0, 0.1, (13, 60))
CARRIERS = {
    "plain": {},
    "secagg": {},
    "ota_uncompressed": {"noise_std": 0},
    "ota_zero_forced": {"noise_std": 0, "channel": {"fading": "rayleigh"}},
    "ota_optimized": {"noise_std": 0, "keep": 1, "compression": 1, "decoder": "linear"},
}


def scheme(name, **options):
    return sb.load_scheme(name, **CARRIERS.get(name, {}), **options)


def groups_of(built, clients=13):
    """Of the first round at seed 0."""
    zeros = np.zeros((clients, 1))
    return built.groups(sb.Round(updates=zeros, weights=zeros, identities=range(clients), seed=0))


def heard_groups(view, clients=13):
    return sorted(np.flatnonzero(row).tolist() for row in view.among(clients).gains[0])


@pytest.fixture
def robust(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module("robust")


def test_no_built_in_scheme_inherits_from_another():
    kinds = SCHEMES.values()
    assert not [one for one in kinds for other in kinds if other in one.__mro__[1:]]


@pytest.mark.parametrize("name", CARRIERS)
def test_the_examples_step_and_rule_work_with_every_carrier(name, robust):
    updates = UPDATES.copy()
    updates[5] = 7
    step = {"_target_": "robust.Rounding", "step": 0.05}
    built = scheme(name, client_step=step, rule="robust.Shortest", sum_size=3)
    result = built.aggregate(updates, seed=0)
    assert result.sent / 0.05 == pytest.approx(np.rint(result.sent / 0.05))
    assert np.abs(result.sent - updates).max() < 0.05
    honest = [row for group in groups_of(built) if 5 not in group for row in group]
    assert result.mean == pytest.approx(result.sent[honest].mean(axis=0), abs=1e-5)
    assert {robust.Rounding, robust.Shortest} <= {*built.traits.plug_ins}


@pytest.mark.parametrize(
    "name",
    [one for one in OWN_SCHEMES if issubclass(SCHEMES[one], Composed) and one != "record_dp"],
)
def test_every_composed_scheme_takes_a_step_and_groups(name, robust):
    rule = "mean" if name == "central_dp" else Median()
    built = sb.load_scheme(name, client_step=robust.Rounding(10.0**-6), rule=rule, sum_size=4)
    result = built.aggregate(UPDATES, seed=0)
    assert result.contributors == tuple(range(13))
    assert np.corrcoef(result.sent.ravel(), UPDATES.ravel())[0, 1] > 0.5
    assert np.isfinite(result.mean).all()


def test_clipping_and_noise_come_after_the_users_step():
    class Louder(sb.ClientStep):
        def apply(self, updates, round):
            return 100 * updates

    sent = sb.load_scheme("local_dp", client_step=Louder()).aggregate(UPDATES).sent
    assert np.linalg.norm(sent, axis=1) == pytest.approx(1)


@pytest.mark.parametrize("name", CARRIERS)
@pytest.mark.parametrize("rule", ["mean", "median"])
def test_the_rule_gets_the_weighted_mean_of_each_group(name, rule):
    built, weights = scheme(name, rule=rule, sum_size=3), np.arange(1, 14)
    groups = groups_of(built)
    assert sorted(map(len, groups)) == [3, 3, 3, 4]
    means = [np.average(UPDATES[rows], 0, weights[rows]) for rows in groups]
    expected = np.median(means, axis=0) if rule == "median" else np.average(UPDATES, 0, weights)
    assert built.aggregate(UPDATES, weights, seed=0).mean == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("clients", [5, 6])
def test_the_median_of_clear_uploads_leaves_out_dropouts_and_clients_without_data(clients):
    weights = [0, *range(1, clients)]
    result = scheme("plain", rule="median").aggregate(
        UPDATES[:clients], weights, {1: "masked_input"}
    )
    assert result.mean == pytest.approx(np.median(UPDATES[2:clients], axis=0))


@pytest.mark.parametrize("name", ["secagg", "ota_uncompressed", "ota_zero_forced"])
def test_the_server_holds_each_groups_sum_less_its_colluders(name):
    attack = sb.load_attack("collusion", colluders=2)
    loop = encounter(scheme(name, sum_size=3), attack, UPDATES)
    seen = loop.play().views[0].among(13)
    assert seen.rank() == 4
    assert np.count_nonzero(np.abs(seen.gains[0]).sum(axis=0)) == 11
    assert seen.values == pytest.approx(seen.gains[0] @ UPDATES, abs=1e-4)


def test_a_client_whose_group_colludes_is_exposed_and_smaller_sums_are_more_than_the_mean():
    pairs, whole = (
        scores(scheme("secagg", sum_size=size), "collusion", UPDATES[:12]) for size in (2, None)
    )
    assert pairs["client_nmse_worst_db"] < -60
    assert whole["client_nmse_worst_db"] > -3
    assert (
        scores(scheme("secagg", sum_size=4), "curious_server", UPDATES)["same_sum_advantage"] == 1
    )


def test_groups_are_kept_for_the_run_since_new_ones_give_away_every_client():
    def watched(regroup):
        built = scheme("secagg", sum_size=3, regroup=regroup, shortcut=True)
        return scores(built, sb.load_attack("eavesdropper", rounds=8), UPDATES)

    kept, redrawn = watched(False), watched(True)
    assert (kept["attacker_rank"], redrawn["attacker_rank"]) == (4, 13)
    assert redrawn["client_nmse_db"] < -60


def test_each_group_has_its_own_keys_and_pays_for_its_own_protocol():
    result = scheme("secagg", sum_size=3).aggregate(np.zeros((6, 60)), seed=0)
    alone = scheme("secagg").aggregate(np.zeros((3, 60)), seed=0).cost
    assert result.cost.uplink_bytes == alone.uplink_bytes
    assert result.cost.channel_uses == pytest.approx(2 * alone.channel_uses)
    first, second = (
        {packet.data for packet in one.transcript.record.wire.messages if packet.sender is not None}
        for one in result.transcript.sums
    )
    assert not first & second


def test_a_group_under_its_threshold_is_left_out_and_shows_nothing():
    built = scheme("secagg", sum_size=3)
    lost, *others = sorted(groups_of(built), key=len)
    result = built.aggregate(UPDATES, dropouts={lost[0]: "masked_input"}, seed=0)
    left = sorted(row for group in others for row in group)
    assert list(result.contributors) == left
    assert result.mean == pytest.approx(UPDATES[left].mean(axis=0), abs=1e-5)
    assert LEFT_OUT in result.transcript.warnings()
    heard = result.transcript.view(sb.Insider(), np.random.default_rng(0))
    assert heard_groups(sb.View(tuple(range(13)), np.ones(13), 60, heard, {})) == sorted(others)
    two = dict.fromkeys([lost[0], others[0][0]], "masked_input")
    with pytest.raises(sb.RoundAborted, match=r"Only 2 sums arrived.*needs 3"):
        replace(built, rule="median").aggregate(UPDATES, dropouts=two, seed=0)
    with pytest.raises(sb.RoundAborted, match="No group gave a sum"):
        built.aggregate(UPDATES, dropouts=dict.fromkeys(range(13), "masked_input"))


def test_active_attacks_reach_their_target_within_its_group():
    lied = scores(scheme("secagg_single_mask", sum_size=6), "late_client", UPDATES)
    assert lied["client_nmse_db"] < -60
    radio = sb.load_scheme("ota_uncompressed", sum_size=4, channel={"fading": "rayleigh"})
    assert scores(radio, "channel_lie", UPDATES)["client_nmse_db"] < -15
    spoofed, quiet = (
        scores(radio, sb.load_attack("pilot_spoofing", power=power), UPDATES) for power in (1e6, 0)
    )
    assert spoofed["attacker_mean_nmse_db"] < min(-10, quiet["attacker_mean_nmse_db"] - 5)


def test_the_broadcast_of_a_median_cannot_reassure():
    assert scores(scheme("plain", rule="median"), "curious_client")["model_check"] == NO_MEAN
    assert "model_check" not in scores("plain", "curious_client")


@pytest.mark.parametrize("name", ["secagg_dp", "ota_dp"])
def test_shares_of_noise_are_sized_for_the_smallest_sum(name):
    built = sb.load_scheme(name, sum_size=3, rule="median")
    assert scores(built, "curious_server", UPDATES)["epsilon_analytic"] == pytest.approx(4, 1e-3)
    assert scores(built, "curious_client", UPDATES)["epsilon_analytic"] > 4
    with pytest.raises(sb.InputError, match="none of the 3 clients of a sum"):
        replace(built, tolerated_dropouts=3).check(13, 60)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("secagg", {}, r"needs 3 sums.*give 1.*is the mean.*sum_size=4"),
        ("secagg", {"sum_size": 3, "tolerated_poisoners": 2}, r"needs 5 sums.*13 clients give 4"),
        ("plain", {"tolerated_poisoners": 7}, r"needs 15 sums.*Add clients"),
        ("central_dp", {}, "server's noise is sized for"),
    ],
)
def test_a_rule_whose_condition_fails_is_refused_and_not_applicable(name, options, words):
    with pytest.raises(sb.InputError, match=words) as error:
        scheme(name, rule="median", **options).aggregate(UPDATES)
    assert isinstance(error.value, sb.NotApplicable)


def test_a_rule_under_a_sum_of_everyone_says_that_it_is_the_mean():
    row = scores(scheme("secagg", rule="median", tolerated_poisoners=0), "none", UPDATES)
    assert ONE_SUM in row["warnings"]


@dataclass(frozen=True)
class Misshapen(sb.ServerRule, sb.ClientStep):
    def combine(self, groups):
        return groups.means

    def apply(self, updates, round):
        return updates[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rule": "medain"}, "Did you mean 'median'"),
        ({"rule": "nowhere.Rule"}, "Cannot import nowhere.Rule"),
        ({"rule": "secagg_bench.ServerRule"}, "must implement combine"),
        ({"rule": 3}, "subclass of sb.ServerRule"),
        ({"client_step": "secagg_bench.ServerRule"}, "subclass of sb.ClientStep"),
        ({"rule": Misshapen(), "sum_size": 3}, r"combine must return the shape \(60,\)"),
        ({"client_step": Misshapen()}, r"apply must return floats of the shape \(13, 60\)"),
        ({"sum_size": 1}, "scheme=plain"),
        ({"sum_size": 14}, "more than the 13 clients"),
    ],
)
def test_a_bad_part_names_its_cause(options, words):
    with pytest.raises(sb.InputError, match=words):
        scheme("secagg", **options).aggregate(UPDATES)


@pytest.mark.parametrize(
    ("name", "options"), [("secagg_plus", {}), ("secagg_dp", {"sparse": True})]
)
@pytest.mark.parametrize(("clients", "rate"), [(18, 0.1), (18, 0.2), (7, 0.2)])
@pytest.mark.slow
def test_a_sparse_graph_is_sized_for_the_runs_dropout_rate(name, options, clients, rate):
    def aborts(**sized):
        built, updates = scheme(name, **options, **sized), np.zeros((clients, 4))
        loop = encounter(built, "none", updates, dropout=Dropout(rate))
        return sum(played.result is None for played in loop.rounds([sb.Plan()] * 12))

    assert aborts() == 0
    assert aborts(dropout=0.05) >= 2
