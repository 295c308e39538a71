"""LightSecAgg, and pair keys that last."""

import math

import numpy as np
import pytest

import secagg_bench as sb
from tests.families.helpers import UPDATES, WEIGHTS, D, N, cell

T, U = 1, 4
LIGHT = sb.load_scheme("light_secagg", private_against=T, threshold=U)


@pytest.mark.parametrize("stage", ["masked_input", "unmasking"])
@pytest.mark.parametrize("dropouts", range(N - U + 1))
def test_light_secagg_costs_the_closed_form_whoever_drops_out(dropouts, stage):
    result = LIGHT.aggregate(UPDATES, WEIGHTS, dict.fromkeys(range(dropouts), stage))
    first, piece = dropouts * (stage == "masked_input"), math.ceil(D / (U - T))
    assert np.allclose(result.mean, np.average(UPDATES[first:], 0, WEIGHTS[first:]), atol=2e-6)
    costs = result.cost.protocol
    assert set(costs.sent[0, dropouts:]) == {4 * (D + N * piece)}
    assert set(costs.received[0, dropouts:]) == {4 * (N - 1) * piece + N}  # and the list
    assert result.cost.message_rounds == 3


def test_light_secagg_refuses_too_few_answers_and_options_that_cannot_work():
    with pytest.raises(sb.RoundAborted, match="Only 3 clients stayed"):
        LIGHT.aggregate(UPDATES, dropouts=dict.fromkeys(range(3), "unmasking"))
    with pytest.raises(sb.InputError, match="above private_against=3"):
        sb.load_scheme("light_secagg", threshold=3).aggregate(UPDATES)
    with pytest.raises(sb.InputError, match="must be a prime"):
        sb.load_scheme("light_secagg", modulus=2**32).aggregate(UPDATES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("colluders", "verdict"),
    [(T, "only the mean"), (T + 1, "more than the mean"), (U, "a client's update")],
)
def test_light_secaggs_thresholds(colluders, verdict):
    row = cell(LIGHT, "collusion", colluders=colluders)
    assert row["verdict"] == verdict, row["verdict_reason"]


def test_lasting_keys_take_one_message_a_round_and_bear_no_dropout():
    run = sb.load_scheme("secagg_lasting_keys").start()
    results = [run.aggregate(UPDATES, WEIGHTS) for _ in range(2)]
    assert np.allclose(results[1].mean, np.average(UPDATES, 0, WEIGHTS), atol=2e-6)
    assert [one.cost.setup_bytes for one in results] == [32, 0]
    assert {(one.cost.uplink_bytes, one.cost.message_rounds) for one in results} == {(8 * D, 1)}
    assert len(results[1].transcript.record.messages) == N
    with pytest.raises(sb.RoundAborted, match="dropped out"):
        run.aggregate(UPDATES, dropouts={2: "masked_input"})


def test_a_repeated_counter_is_refused():
    run = sb.load_scheme("secagg_lasting_keys", restart_every=2).start()
    for _ in range(2):
        run.aggregate(UPDATES)
    with pytest.raises(sb.RoundAborted, match="refused the counter 0") as refusal:
        run.aggregate(UPDATES)
    assert refusal.value.transcript.record.messages == []


@pytest.mark.slow
def test_without_the_check_it_gives_away_the_difference_of_two_updates():
    scheme = sb.load_scheme("secagg_lasting_keys", restart_every=1, check_counter=False)
    run = scheme.start()
    first, second = (run.aggregate(one).transcript for one in (UPDATES, UPDATES[::-1]))
    difference = first.record.messages[-1].values - second.record.messages[-1].values
    assert np.allclose(difference.view(np.int64) * first.steps, UPDATES[-1] - UPDATES[0], atol=1e-5)
    row = cell(scheme, "curious_server")
    assert row["verdict"] == "more than the mean"
    assert "update in round 0 minus" in row["verdict_reason"]
