"""No broken scheme gets a reassuring verdict, and sound ones keep theirs."""

from unittest.mock import Mock

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.checks import game, review
from secagg_bench.experiment.contract import run_contract
from secagg_bench.linear import joint, signs
from tests.checks.schemes import BROKEN, MODULAR_FLAWS, Masked, Modular

UPDATES = np.random.default_rng(0).normal(0, 0.1, (8, 200))
MORE, MEAN, DOUBT = "more than the mean", "only the mean", "inconclusive"


def cell(scheme, attack="eavesdropper", updates=UPDATES, **options):
    table = sb.evaluate([scheme], [attack], updates=updates, **{"trials": 1} | options)
    assert set(table["status"]) <= {"ok", "aborted"}, table["reason"][0]
    return table.iloc[0]


@pytest.fixture
def short_game(monkeypatch):
    """The fewest rounds that a game may have. More rounds only find more."""
    monkeypatch.setattr(game, "ROUNDS", 0)
    monkeypatch.setattr(game, "_PLAYED", {})


SEED, SIZE, MIXED = "secret seed", "times the variance that", "Across clients"
ENTRIES, TRAILS, SOUND, LOST = (
    "entry to entry",
    "an attacker with its transcript",
    "passed",
    "not won",
)
# What the model check says, and the game that is won.
REASONS = {
    "masks public seed": (SEED, "swap"),
    "masks seeded by the round": (SEED, "swap"),
    "masks one number": (ENTRIES, "swap"),
    "masks used again": (SOUND, "swap"),
    "masks 64 seeds": (SOUND, "swap"),
    "masks cancel in pairs": (MIXED, "swap"),
    "masks miss the last client": (MIXED, "swap"),
    "masks miss the last entry": (SOUND, "swap"),
    "masks repeat after 100 entries": (ENTRIES, LOST),
    "masks whole numbers": (SOUND, "swap"),
    "masks return after 3 rounds": (SOUND, "swap"),
    "masks pass to the next client": (SOUND, "swap"),
    "masks change sign": (SOUND, "swap"),
    "masks are a thousandth as wide": (SIZE, "swap"),
    "undeclared public masks": (SIZE, "swap"),
    "public signs": (TRAILS, "swap"),
    "public order": (TRAILS, "swap"),
    "secret order of clients": (SIZE, "shift"),
    "other units": (TRAILS, "swap"),
    **{f"modular, {flaw}": (SOUND, "swap") for flaw in MODULAR_FLAWS},
    "modular, total energy": (SOUND, "shift"),
    "modular, shuffled entries": (SOUND, "shift"),
    "public masks in the air": (SIZE, "swap"),
    "the same, declared": (SEED, "swap"),
    "no model": (TRAILS, LOST),
    "noisier than the server's": (TRAILS, LOST),
    "rounded away": ("lost before it was sent", LOST),
}
# Flaws that show in few rounds, or faintly, need the whole game.
FAINT = ("again", "64 seeds", "return", "next client", "change sign", "thousandth", "now and then")


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_scheme_is_caught_for_its_own_flaw(name, request):
    if not any(flaw in name for flaw in FAINT):
        request.getfixturevalue("short_game")
    (said, won), row = REASONS[name], cell(BROKEN[name])
    assert said in row.model_check
    assert (row.verdict, row.same_sum_game) == (DOUBT if won == LOST else MORE, won)
    assert (said if won == LOST else won) in row.verdict_reason


@pytest.mark.parametrize("error", [ZeroDivisionError("of the check"), sb.InputError("")])
@pytest.mark.parametrize(
    ("owner", "check", "said"),
    [(review, "model_fault", "could not be checked"), (game, "advantages", "could not be played")],
)
@pytest.mark.usefixtures("short_game")
def test_a_check_that_crashes_leaves_a_sound_scheme_inconclusive(
    owner, check, said, error, monkeypatch
):
    monkeypatch.setattr(owner, check, Mock(side_effect=error))
    row = cell(Modular())
    assert row.verdict == DOUBT
    assert said in row.verdict_reason
    assert str(error) in row.verdict_reason


@pytest.mark.parametrize(("scheme", "decoder"), [("ota_optimized", joint), ("ota_sign", signs)])
@pytest.mark.usefixtures("short_game")
def test_a_decoder_skipped_as_too_costly_leaves_the_cell_inconclusive(scheme, decoder, monkeypatch):
    assert cell(scheme).verdict == MORE
    monkeypatch.setattr(decoder, "BUDGET", 1)
    row = cell(scheme)
    assert (row.verdict, row.analysis_failed) == (DOUBT, 1)
    assert decoder.SKIPPED in row.warnings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "attack", "expected"),
    [
        (Masked(), "eavesdropper", MEAN),
        (Masked(), "collusion", MEAN),
        (Modular(), "curious_server", MEAN),
        ("secagg", "collusion", MEAN),
        (sb.load_scheme("secagg_dp", epsilon=1000, clip_norm=0.5), "curious_server", MEAN),
        (sb.load_scheme("ota_optimized", keep=0.05), "curious_server", "held"),
        ("ota_dp", "curious_server", "held"),
        (sb.load_scheme("local_dp", epsilon=0.5), "curious_server", MORE),
        ("ota_dp", "eavesdropper_array", MORE),
        (Masked(declared=False), "eavesdropper", DOUBT),
    ],
    ids=lambda one: one if isinstance(one, str) else type(one).__name__,
)
def test_a_sound_scheme_keeps_its_verdict(scheme, attack, expected):
    row = cell(scheme, attack)
    assert row.verdict in ((MEAN, "nothing found") if expected == "held" else (expected,))
    assert (row.same_sum_advantage > 0) == (expected == MORE)


@pytest.mark.slow
def test_receiver_noise_does_not_hide_a_leak_from_the_small_game():
    """Each entry is far under the noise, and a whole update is far above it."""
    updates = np.random.default_rng(0).normal(0, 1e-3, (5, 20_000))
    scheme = sb.load_scheme("ota_perturbed", noise_std=3e-3)
    assert cell(scheme, "curious_server", updates).same_sum_game == "shift"


@pytest.mark.usefixtures("short_game")
def test_an_outsiders_own_noise_is_not_taken_for_a_mask_that_comes_back():
    deaf = sb.load_attack("eavesdropper", noise_std=100)
    assert cell("ota_uncompressed", deaf).model_check == SOUND


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("masks public seed", "secret seed"),
        ("masks seeded by the round", "secret seed"),
        ("the same, declared", "secret seed"),
        ("masks used again", "comes back"),
        ("masks pass to the next client", "comes back"),
        ("masks repeat after 100 entries", "entry to entry"),
        ("masks miss the last entry", "1 of 400 entries, the first of them at 399"),
        ("masks cancel in pairs", "Across clients"),
        ("masks are a thousandth as wide", "times the variance"),
        ("undeclared public masks", "noise_covariance"),
    ],
)
def test_the_contract_names_a_false_declaration(name, cause):
    assert cause in " ".join(c.why for c in run_contract(BROKEN[name]) if c.status == "FAILED")


def test_the_contract_passes_sound_masks_that_are_declared():
    assert {check.status for check in run_contract(Masked())} == {"ok"}


@pytest.mark.slow
@pytest.mark.usefixtures("short_game")
def test_updates_lost_to_the_encoding_earn_nothing():
    for options in ({"bits": 4}, {"bits": 7}, {"clip": 0.01, "saturate": True}):
        row = cell(sb.load_scheme("secagg", **options), "curious_server")
        assert row.verdict == DOUBT
        assert "round" in row.verdict_reason
    assert "cut to the encoding's range" in row.warnings


def test_one_large_entry_or_tensor_hides_nothing():
    scheme, updates = sb.load_scheme("secagg", saturate=True), UPDATES.copy()
    updates[:, 0] = 3000 + np.arange(8)
    row = cell(scheme, "fake_keys", updates)
    assert (row.verdict, row.client_nmse_db > -1) == ("a client's update", True)
    assert row.client_part_nmse_worst_db < -60
    layers = [{"variance": 3000 + one[:100], "weight": one[100:]} for one in UPDATES]
    assert cell(scheme, "fake_keys", layers).verdict == "a client's update"


@pytest.mark.usefixtures("short_game")
def test_checks_run_once_and_only_where_nobody_was_exposed(monkeypatch):
    calls, play, fault = [], game.Game._play, review.model_fault
    monkeypatch.setattr(game.Game, "_play", lambda *own: calls.append("game") or play(*own))
    monkeypatch.setattr(review, "model_fault", lambda *own: calls.append("model") or fault(*own))
    attacks = {"one": "curious_server", "other": sb.load_attack("collusion", colluders=0)}
    table = sb.evaluate(["plain", Modular()], attacks, updates=UPDATES, trials=3)
    assert calls == ["model", "game", "model"]
    assert list(table["model_check"]) == ["not needed"] * 6 + ["passed"] * 6
    assert set(table["warnings"]) == {""}


def test_a_scheme_too_large_for_the_game_is_inconclusive(monkeypatch):
    monkeypatch.setattr(game, "MOST_CLIENTS", 6)
    row = cell(sb.load_scheme("secagg", threshold=8), "curious_server")
    assert row.verdict == DOUBT
    assert "could not be played" in row.verdict_reason
