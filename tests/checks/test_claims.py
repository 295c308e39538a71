"""`check-scheme` holds a scheme to what it claims, and to nothing else."""

from dataclasses import dataclass

import pytest

import secagg_bench as sb
from secagg_bench.cli import main
from secagg_bench.experiment import claims, contract
from secagg_bench.experiment.checks import game, judging
from tests.checks.plug_ins import Own, helped
from tests.checks.private import FALSE, TRUE, Local, gaussian
from tests.wire import broken, sound
from tests.wire.helpers import Scheme

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(game.Game, "play", lambda self: {"swap": 0.0})
    monkeypatch.setattr(judging, "ROUNDS", 4)
    for module in (claims, contract):
        monkeypatch.setattr(module, "CLIENTS", 6)
    monkeypatch.setattr(claims, "MOST_COLLUDERS", 4)


def failures(scheme, colluders=None):
    checks = list(claims.run_claims(scheme, colluders))
    return [f"{one.claim} {one.why}" for one in checks if one.status == "FAILED"], checks[-1].claim


@dataclass(frozen=True, kw_only=True)
class Ring(sb.WireScheme):
    def play(self, wire):
        if wire.senders != wire.clients:
            raise sb.RoundAborted("It takes no dropouts.")
        return sound.pair_masks(wire, peers=broken.ring_peers)


def test_the_command_fails_only_for_as_many_colluders_as_break_the_scheme(tmp_path, capsys):
    (tmp_path / "scheme").mkdir()
    (tmp_path / "scheme/ring.yaml").write_text(f"_target_: {__name__}.Ring")
    words = ["--config-dir", str(tmp_path), "check-scheme", "ring"]
    assert main([*words, "colluders=1"]) == 0
    assert "The fewest colluders that break it: 2 of 6." in capsys.readouterr().out
    assert main([*words, "colluders=2"]) == 1
    assert "FAILED   Hides clients from collusion of 2: a client's" in capsys.readouterr().out


def test_dropouts_are_tried_unasked():
    ((failure,), _) = failures(Scheme(protocol=broken.late_recovery))
    assert "Hides clients from curious_server, with dropouts after the upload" in failure
    assert "learns the update of client" in failure


def test_a_leak_fails_only_a_scheme_that_claims_to_hide():
    class Claiming(Own):
        def guarantee(self, clients, dimension):
            return sb.Guarantee(hides_from=("outsider",))

    leaky = helped(lambda round, i, mask: mask * (i != 4))
    assert failures(Own(leaky))[0] == []
    ((failure,), _) = failures(Claiming(leaky))
    assert "eavesdropper_array: more than the mean" in failure
    assert "from client 4" in failure


def test_a_false_epsilon_fails():
    ((failure,), _) = failures(FALSE["too_little"][0])
    assert "Keeps its ε of 1. The claimed ε = 1 is false" in failure


class Unclaimed(Local):
    def guarantee(self, clients, dimension):
        return sb.Guarantee()


@pytest.mark.parametrize(
    "scheme",
    [
        TRUE["local"],
        TRUE["in_the_air"],
        Unclaimed(),
        Local(
            clip=lambda x: x / (100 * (x**2).sum(axis=1, keepdims=True) ** 0.5).clip(1),
            noise=lambda round, shape: gaussian(round, shape) / 100,
            declared=0.037307,
            sensitivity=0.01,
        ),
    ],
    ids=["local", "in the air", "without a claim", "with a tight clip"],
)
def test_a_correct_scheme_at_an_epsilon_of_one_passes(scheme):
    assert [one for one in contract.run_contract(scheme) if one.status == "FAILED"] == []
    if isinstance(scheme, Local):
        assert failures(scheme)[0] == []
