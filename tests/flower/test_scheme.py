"""Flower's real code: what it returns, what its messages give away, and what we predict of it."""

import logging
import random
import sys
from importlib import metadata

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.checks.game import Game
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import attempt
from secagg_bench.federation.settings import Dropout
from secagg_bench.flower import library
from secagg_bench.flower.ring import outcomes
from secagg_bench.flower.settings import Settings
from secagg_bench.scoring.catalogue import as_table
from secagg_bench.scoring.verdicts import Verdict, judge
from secagg_bench.workloads.file import FileWorkload
from secagg_bench.workloads.images import ImageWorkload
from tests.experiment.helpers import run_python
from tests.helpers import encounter, error_db, trial

pytest.importorskip("flwr", reason="needs the extra `flower`")
from flwr.server.workflow import SecAggPlusWorkflow

from secagg_bench.flower import driver, unmask

UPDATES = np.random.default_rng(0).normal(0, 0.1, (9, 40)).astype(np.float32)


def flower(**options):
    return sb.load_scheme("flower", **{"max_weight": 1} | options)


def rosters(packets):
    """Each client's group, as Flower's server told it."""
    return {
        packet.recipient: {int(name) - driver.FIRST_NODE for name in fields if name != "stage"}
        for packet in packets
        if packet.stage == "share_keys" and packet.sender is None
        for fields in [driver.fields_of(driver.parse(packet.data))]
    }


def test_it_gives_the_weighted_mean_of_the_survivors_and_counts_real_bytes():
    states = [{"a": row[:30].reshape(5, 6), "b": row[30:]} for row in UPDATES[:5]]
    scheme, counts = flower(max_weight=50, reconstruction_threshold=3), [10, 20, 30, 40, 50]
    result = scheme.aggregate(states, counts, {1: "masked_input", 2: "unmasking"}, seed=0)
    kept = [0, 2, 3, 4]
    truth = np.average(UPDATES[kept], axis=0, weights=np.take(counts, kept))
    assert result.contributors == tuple(kept)
    assert np.r_[result.mean["a"].ravel(), result.mean["b"]] == pytest.approx(truth, abs=6e-6)
    sent = [len(one.data) for one in result.transcript.exchange.packets if one.sender is not None]
    assert result.cost.uplink_bytes == sum(sent) / 5
    costs = result.cost.protocol
    assert 0.7 < (costs.client_cpu.sum() + costs.server_seconds) / result.cost.seconds < 1


def test_a_seed_repeats_the_round_and_the_process_is_left_as_it_was(capfd):
    def state():
        log = logging.getLogger("flwr")
        legacy = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return random.getstate(), legacy, [*log.handlers], {**driver.secaggplus_mod.__globals__}

    before = state()
    results = [flower().aggregate(UPDATES[:2], seed=seed) for seed in (0, 0, 1)]
    first, again, other = (one.transcript.view(sb.Outsider(), None).raw() for one in results)
    assert (first == again).all()
    assert (first != other).all()
    assert state() == before
    assert capfd.readouterr() == ("", "")


def test_it_opens_no_socket_starts_no_ray_and_has_telemetry_off(monkeypatch):
    monkeypatch.delenv("FLWR_TELEMETRY_ENABLED")
    script = """if True:
        import sys
        import secagg_bench as sb
        scheme = sb.load_scheme("flower")
        assert "flwr" not in sys.modules

        def refuse(event, arguments):
            if event.startswith(("socket.", "subprocess.", "os.fork", "os.exec", "urllib.")):
                print(event)
                raise RuntimeError(event)

        sys.addaudithook(refuse)
        scheme.aggregate([[1.0], [2.0]])
        from flwr.supercore import telemetry
        import psutil
        print(telemetry.FLWR_TELEMETRY_ENABLED, "ray" in sys.modules)
        print(psutil.Process().net_connections())
    """
    ran = run_python([sys.executable, "-c", script])
    assert ran.stdout.split() == ["0", "False", "[]"], ran.stderr


@pytest.mark.parametrize("shares", [1, 1.0, 0.1, 0.3, 0.45, 0.85, 1.5, 2, 3, 4, 7, 8, 11, 0.0, -1])
def test_floats_and_integers_are_read_as_flower_reads_them(shares):
    for clients, threshold in (8, 1), (7, 0.1), (8, 0.5), (7, 0.7), (8, 3), (7, 3.0), (8, 7):
        try:
            SecAggPlusWorkflow(shares, threshold)
        except ValueError:
            with pytest.raises(sb.InputError):
                Settings(num_shares=shares, reconstruction_threshold=threshold)
            continue
        settings = Settings(num_shares=shares, reconstruction_threshold=threshold)
        graph, rng = settings.graph(clients), np.random.default_rng(0)
        stage = "share_keys" if threshold == 0.5 else "advertise_keys"
        silent = dict.fromkeys(range(clients), stage)
        packets = driver.play(settings, None, [1] * clients, silent, rng).packets
        told = driver.fields_of(driver.parse(packets[0].data))
        assert (told["share_num"], told["threshold"]) == (graph.shares, graph.threshold)
        if threshold == 0.5:
            assert {len(group) for group in rosters(packets).values()} == {graph.group}


@pytest.mark.slow
def test_flower_halts_and_leaks_on_just_the_rings_that_we_predict():
    scheme, seen = flower(num_shares=3, reconstruction_threshold=2), set()
    cases = [((), (0, 1))] * 3 + [((5,), (0,))] * 3 + [((4, 5), ())] * 3
    for seed, (corrupt, dropped) in enumerate(cases):
        silent = dict.fromkeys(dropped, "masked_input")
        round = sb.Round(
            updates=UPDATES[:6], weights=np.ones(6), dropouts=silent, colluders=frozenset(corrupt)
        )
        try:
            transcript, halted = scheme.start(seed).play(round).transcript, False
        except sb.RoundAborted as abort:
            transcript, halted = abort.transcript, True
        groups, order = rosters(transcript.exchange.packets), [0]
        while len(order) < 6:
            order.append(min(groups[order[-1]] - set(order)))
        flags = (np.isin([order], members) for members in (corrupt, dropped))
        (fails,), (exposes,) = outcomes(scheme.graph(6), *flags)
        assert halted == fails
        means = transcript.view(sb.Insider(round.colluders), None).means
        for group, mean in means.items():
            assert mean == pytest.approx(UPDATES[list(group)].mean(axis=0), abs=4e-6)
        if not halted:
            assert (len(means) - len(corrupt) > 1) == exposes
        seen.add("halts" if halted else bool(exposes))
    assert seen == {"halts", True, False}


@pytest.mark.parametrize(
    ("options", "dropout", "cause"),
    [
        ({"num_shares": 4, "reconstruction_threshold": 2}, Dropout(), "IndexError.*odd number"),
        ({"reconstruction_threshold": 6}, Dropout(), "only 5 clients hold"),
        ({}, Dropout(0.9), "Insufficient available nodes.*fewer than 4"),
        ({"reconstruction_threshold": 2}, Dropout(0.3, "share_keys"), "unmask.*before it has"),
        ({"max_weight": 1e7, "reconstruction_threshold": 2}, Dropout(), "rounded or wrapped"),
    ],
)
def test_a_halt_is_a_result_with_its_cause(options, dropout, cause):
    one = trial(flower(**options), "curious_server", UPDATES[:5], dropout=dropout)
    table = as_table([row := Leakage().run(one).row])
    assert row["status"] == "aborted"
    assert table["warnings"].str.contains(cause).all()
    assert row["reason"] in row["warnings"]


@pytest.mark.parametrize(
    ("options", "value", "count", "wraps"),
    [
        ({"modulus_range": 2**24, "max_weight": 2}, 16.0, 1, False),
        ({"modulus_range": 2**23, "max_weight": 2}, 16.0, 1, True),  # twice the top of the range
        ({"quantization_range": 2**31, "modulus_range": 2**40}, 8.0, 1, True),
        ({"quantization_range": 2**30, "modulus_range": 2**40}, 8.0, 1, False),
        ({}, 1e-3, 600, True),
        ({}, 1e-3, 500, False),
    ],
)
def test_the_sum_wraps_just_where_we_say_that_it_can(options, value, count, wraps):
    result = flower(**options).aggregate(np.full((2, 3), value), [count] * 2, seed=0)
    assert (result.mean != pytest.approx(value, rel=1e-3)) == wraps
    assert any("wrapped" in one for one in result.transcript.warnings()) == wraps
    found = sb.check_parameters(2, weights=[count] * 2, **{"max_weight": 1} | options)
    assert found.can_wrap == wraps


def test_the_attacker_reads_a_mean_that_wraps_for_flower():
    result = flower(modulus_range=2**23, max_weight=3).aggregate(UPDATES[:4], seed=0)
    (attackers,) = result.transcript.view(sb.Outsider(), None).means.values()
    assert error_db(attackers, UPDATES[:4].mean(axis=0)) < -80
    assert error_db(result.mean, UPDATES[:4].mean(axis=0)) > 0


def test_clipping_and_rounding_are_as_large_as_we_predict(tmp_path):
    rng, counts = np.random.default_rng(0), [100, 200, 900]
    base = np.r_[30, rng.normal(0, 1, 4999)].astype(np.float32)
    np.save(tmp_path / "base.npy", base)
    np.save(tmp_path / "w.npy", base + rng.normal(0, 1e-5, (3, 5000)).astype(np.float32))
    files = FileWorkload(tmp_path / "w.npy", counts=counts, base=tmp_path / "base.npy")
    loop = encounter(sb.load_scheme("flower"), "eavesdropper", files)
    seen = loop.play().views[0].linear()
    round, result = loop.ledger.first
    error = result.mean - round.mean_of(round.updates, range(3))
    losses = Settings().losses(round.updates, base, round.weights)
    assert (losses.clipped, error[0]) == (1, pytest.approx((8 - 27) / 1.2, rel=1e-4))
    assert losses.clipping == pytest.approx(error[0] ** 2, rel=1e-4)
    assert losses.rounding == pytest.approx(error[1:] @ error[1:], rel=0.1)
    assert seen.noise.item() == pytest.approx(error[1:].var(), rel=0.1)
    assert seen.values[0] == pytest.approx(result.mean, abs=1e-9)
    assert sum("cut values" in one or "rounding spoils" in one for one in loop.ledger.warnings) == 2


def judged(attack, clients, monkeypatch, **options):
    """Without the game, which the manual's page plays."""
    monkeypatch.setattr(Game, "play", lambda game: {"swap": 0.0})
    one = trial(flower(**options), attack, np.tile(UPDATES[:clients], 25))
    (row,) = Leakage().review([one], [attempt(Leakage(), one).row])
    return judge(as_table([row])), row


@pytest.mark.parametrize("attack", ["split_view", "fake_keys"])
def test_a_lying_server_exposes_its_target_outside_the_threat_model(attack, monkeypatch):
    found, row = judged(attack, 4, monkeypatch)
    assert (found.verdict, row["status"], row["refusals"]) == (Verdict.UPDATE, "ok", 0)
    assert max(row["client_nmse_db"], row["mean_nmse_db"]) < -80
    assert "outside the semi-honest" in row["warnings"]


@pytest.mark.parametrize(
    ("attack", "threshold", "verdict"),
    [
        (sb.load_attack("collusion", colluders=2), 2, Verdict.UPDATE),
        (sb.load_attack("collusion", colluders=1), 2, Verdict.MEAN),
        # One or two masks stand between the attacker and an upload.
        (sb.load_attack("collusion", colluders=2), 3, Verdict.INCONCLUSIVE),
        ("late_client", 2, Verdict.INCONCLUSIVE),
    ],
)
def test_masks_hold_unless_keys_are_rebuilt_or_seeds_could_be_searched(
    attack, threshold, verdict, monkeypatch
):
    found, row = judged(attack, 5, monkeypatch, reconstruction_threshold=threshold)
    assert found.verdict == verdict
    assert ("32 bits" in found.why) == (verdict == Verdict.INCONCLUSIVE)
    assert ("semi-honest" in row["warnings"]) == (attack == "late_client")
    assert f"Flower {metadata.version('flwr')} " in row["warnings"]


def test_a_dead_model_makes_the_sum_one_clients_update():
    images = ImageWorkload(clients=3, samples=1, model="mlp")
    loop = encounter(flower(), "model_inconsistency", images)
    claims = loop.adversary.infer(loop.play(), np.random.default_rng(0))
    assert error_db(claims.clients[0], loop.ledger.first[0].updates[0]) < -40
    assert any("models of its own making" in one for one in loop.ledger.warnings)


def test_the_raw_view_is_the_uploads_as_numbers(monkeypatch):
    def zeros(seed, modulus, shapes):
        return [np.zeros(shape, np.int64) for shape in shapes]

    monkeypatch.setitem(driver.secaggplus_mod.__globals__, "pseudo_rand_gen", zeros)
    small = flower(num_shares=51, reconstruction_threshold=30).miniature(np.ones(100))
    with_zeros = small.aggregate(UPDATES[:3], seed=0)
    words = with_zeros.transcript.view(sb.Insider(), None).raw().reshape(3, -1)[:, 1:]
    assert words * small.step - 8 == pytest.approx(UPDATES[:3], abs=5e-6)


def test_an_outsider_holds_no_secret_and_the_server_only_its_colluders():
    loop = encounter(flower(), sb.load_attack("collusion", colluders=1), UPDATES[:3])
    assert list(loop.play().views[0].heard.secrets) == [2]
    assert not loop.ledger.first[1].transcript.view(sb.Outsider(), None).secrets
    assert unmask.folds_seeds()


def test_an_untested_version_is_named(monkeypatch):
    assert library.is_tested(library.load())
    monkeypatch.setattr(library, "load", lambda: "1.420.0")
    assert "1.420.0 is untested" in str(flower().aggregate(UPDATES[:2]).transcript.warnings())
