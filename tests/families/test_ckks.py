import sys

import numpy as np
import pytest

import secagg_bench as sb
from tests.families.helpers import UPDATES, WEIGHTS, N, cell, equations

CKKS = sb.load_scheme("ckks")


@pytest.fixture(scope="module")
def tenseal():
    return pytest.importorskip("tenseal")


@pytest.fixture(scope="module")
def result(tenseal):
    return CKKS.aggregate(UPDATES, WEIGHTS)


def test_the_mean_is_weighted_and_bytes_are_those_of_whole_ciphertexts(tenseal, capfd):
    updates = np.random.default_rng(0).normal(0, 0.1, (4, 4097))
    result = CKKS.aggregate(updates, [1, 2, 0, 9], {3: "masked_input"})
    assert np.allclose(result.mean, (updates[0] + 2 * updates[1]) / 3, 1e-6, 1e-7)
    assert result.cost.protocol.sent[0] == pytest.approx([2 * 235_050] * 2 + [0, 0], rel=0.002)
    assert result.cost.protocol.received[0, 0] == pytest.approx(2 * 131_216, rel=0.002)
    assert result.cost.message_rounds == 2
    assert capfd.readouterr().out == ""


def test_only_the_key_opens_a_round_and_then_every_update(result):
    assert equations(result, sb.Outsider()) is None
    assert equations(result, sb.Insider()) is None
    dealer = sb.Insider(helpers=frozenset(["dealer"]))
    for access in (sb.Insider(frozenset([0])), sb.Insider(shared_key=True), dealer):
        assert equations(result, access).rank() == N


def test_the_servers_context_cannot_decrypt(tenseal):
    round = sb.Round(updates=UPDATES, weights=WEIGHTS)
    upload = CKKS.run_round(round).transcript.uploads[0][0]
    _, public = round.state[type(CKKS)]
    with pytest.raises(ValueError, match="secret_key"):
        tenseal.ckks_vector_from(tenseal.context_from(public), upload).decrypt()


def test_a_server_that_hands_out_models_holds_the_mean(tenseal):
    round = sb.Round(updates=UPDATES, weights=WEIGHTS, model_digests=[b""] * N)
    assert equations(CKKS.run_round(round), sb.Insider()).rank() == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("attack", "options", "verdict", "says"),
    [
        ("curious_server", {}, "nothing found", "Assumed: that CKKS"),
        ("curious_client", {}, "only the mean", "Assumed: that CKKS"),
        ("collusion", {"colluders": 1}, "a client's update", ""),
    ],
)
def test_verdicts(tenseal, attack, options, verdict, says):
    row = cell(CKKS, attack, **options)
    assert row["verdict"] == verdict, row["verdict_reason"]
    assert says in row["verdict_reason"]


def test_what_cannot_work_is_refused(tenseal):
    with pytest.raises(sb.InputError, match="can wrap"):
        CKKS.aggregate(UPDATES * 1e7)
    with pytest.raises(sb.InputError, match="only ciphertexts"):
        sb.load_scheme("ckks", sum_size=3).aggregate(UPDATES)


def test_without_the_extra_a_cell_is_refused_alone_and_skipped_among_others(monkeypatch):
    monkeypatch.setitem(sys.modules, "tenseal", None)
    with pytest.raises(sb.InputError, match=r"pip install .*\[he\]"):
        cell(CKKS, "none")
    table = sb.evaluate(["ckks", "plain"], ["none"], updates=UPDATES, trials=1)
    assert table["status"].tolist() == ["not_applicable", "ok"]
    assert "[he]" in table["reason"][0]
